"""The rankings of a features file."""

from collections.abc import Mapping

from reid_core.config.rerank import RerankSettings
from reid_core.data.features import Features
from reid_core.data.features_format import EMBEDDING
from reid_core.errors import BadInput
from reid_core.retrieval.distances import Points
from reid_core.retrieval.k_reciprocal import KReciprocal
from reid_core.retrieval.protocol import Protocol
from reid_core.retrieval.ranking import rank
from reid_core.retrieval.rankings_file import Rankings


def rank_features(
    features: Features,
    rerank: RerankSettings | None,
    min_frame_gap: int,
    block_size: int,
    normalize: bool = True,
    also: Mapping[str, str] | None = None,
) -> Rankings:
    """`also` gives further plain rankings, from the name of each to its column."""
    protocol = Protocol(features.query, features.gallery, min_frame_gap)
    if not protocol.scorable:
        raise BadInput(protocol.why_nothing_scores())

    def points_of(column: str) -> Points:
        return Points(features.vectors(column, nonzero=normalize), len(features.query), normalize)

    points = points_of(EMBEDDING)
    reranked = KReciprocal(points, rerank, block_size).distances if rerank else None
    lists = rank(points, protocol, reranked, block_size)
    del points
    for name, column in (also or {}).items():
        lists[name] = rank(points_of(column), protocol, None, block_size)["plain"]
    return Rankings(lists, protocol.description())
