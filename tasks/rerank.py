"""rerank: each query's ranking, plain, re-ranked and by each branch alone."""

from reid_core.config.evaluate import EvaluateSettings
from reid_core.config.rerank import RerankSettings
from reid_core.data.features import Features
from reid_core.data.features_format import branch_column
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.from_features import rank_features
from reid_core.retrieval.ranking import rank
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def rerank(stage: Stage) -> None:
    settings = stage.settings("rerank", RerankSettings)
    gap = stage.settings("evaluate", EvaluateSettings).min_frame_gap
    comparison, block_size = Comparison(Features(paths.FEATURES), gap), stage.runtime.block_size
    rankings = rank_features(comparison, settings, block_size)
    for number in (1, 2):
        if (column := branch_column(number)) in comparison.features.columns:
            alone = rank(comparison.points(column), comparison.protocol, None, block_size)
            rankings.lists[f"branch{number}"] = alone["plain"]
    rankings.write(stage.output(paths.RANKINGS))


if __name__ == "__main__":
    main("rerank", rerank)
