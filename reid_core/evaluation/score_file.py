"""From a features file straight to its metrics."""

from pathlib import Path

from reid_core.config.rerank import RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.data.features import Features
from reid_core.evaluation.scores import Scores, summarize
from reid_core.retrieval.distances import Points
from reid_core.retrieval.protocol import Protocol
from reid_core.retrieval.ranking import rank


def score_file(
    source: Path, rerank: RerankSettings | None = None, normalize: bool = True
) -> dict[str, dict[str, float]]:
    features = Features(source)
    protocol = Protocol(features.query, features.gallery)
    points = Points(features.vectors(nonzero=normalize), len(features.query), normalize)
    rankings = rank(points, protocol, rerank, RuntimeSettings().block_size)
    return summarize({name: Scores.of(table) for name, table in rankings.items()})
