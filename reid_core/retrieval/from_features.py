"""The rankings of a features file."""

from reid_core.config.rerank import RerankSettings
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.k_reciprocal import KReciprocal
from reid_core.retrieval.ranking import rank
from reid_core.retrieval.rankings_file import Rankings


def rank_features(
    comparison: Comparison, rerank: RerankSettings | None, block_size: int
) -> Rankings:
    points, protocol = comparison.points(), comparison.protocol
    reranked = KReciprocal(points, rerank, block_size).distances if rerank else None
    return Rankings(rank(points, protocol, reranked, block_size), protocol.description())
