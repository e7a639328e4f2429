"""From a features file straight to its metrics."""

from pathlib import Path

from reid_core.config.rerank import RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.data.features import Features
from reid_core.evaluation.labels import Metrics
from reid_core.evaluation.scores import Scores
from reid_core.evaluation.summary import summarize
from reid_core.retrieval.from_features import rank_features


def score_file(
    source: Path, rerank: RerankSettings | None, normalize: bool, min_frame_gap: int
) -> Metrics:
    block_size = RuntimeSettings().block_size
    rankings = rank_features(Features(source), rerank, min_frame_gap, block_size, normalize)
    scores = {name: Scores.of(table) for name, table in rankings.lists.items()}
    return summarize(scores, rankings.protocol)
