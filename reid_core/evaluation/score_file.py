"""From a features file straight to its metrics."""

from pathlib import Path

from reid_core.config.evaluate import EvaluateSettings
from reid_core.config.rerank import RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.data.features import Features
from reid_core.evaluation.labels import Metrics
from reid_core.evaluation.roc import Roc
from reid_core.evaluation.summary import summarize
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.from_features import rank_features


def score_file(
    source: Path,
    rerank: RerankSettings | None,
    settings: EvaluateSettings,
    runtime: RuntimeSettings,
    normalize: bool = True,
    with_roc: bool = False,
) -> Metrics:
    comparison = Comparison(Features(source), settings.min_frame_gap, normalize)
    rankings = rank_features(comparison, rerank, runtime)
    block_size = runtime.block_size
    roc = Roc.of(comparison.points(), comparison.protocol, block_size) if with_roc else None
    return summarize(rankings, settings, roc)[1]
