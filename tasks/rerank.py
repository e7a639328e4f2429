"""rerank: each query's ranking, plain, re-ranked and by each branch alone."""

from reid_core.config.evaluate import EvaluateSettings
from reid_core.config.rerank import RerankSettings
from reid_core.data.features import Features
from reid_core.data.features_format import branch_column
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.from_features import rank_features
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def rerank(stage: Stage) -> None:
    settings = stage.settings("rerank", RerankSettings)
    gap = stage.settings("evaluate", EvaluateSettings).min_frame_gap
    comparison = Comparison(Features(paths.FEATURES), gap)
    rankings = rank_features(comparison, settings, stage.runtime)
    for number in (1, 2):
        if (column := branch_column(number)) in comparison.features.columns:
            alone = rank_features(comparison, None, stage.runtime, column)
            rankings.lists[f"branch{number}"] = alone.lists["plain"]
    rankings.write(stage.output(paths.RANKINGS))


if __name__ == "__main__":
    main("rerank", rerank)
