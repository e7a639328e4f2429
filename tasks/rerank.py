"""rerank: each query's ranking, plain, re-ranked and by each branch alone."""

from reid_core.config.evaluate import EvaluateSettings
from reid_core.config.rerank import RerankSettings
from reid_core.data.features import Features
from reid_core.data.features_format import branch_column
from reid_core.retrieval.from_features import rank_features
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def rerank(stage: Stage) -> None:
    settings = stage.settings("rerank", RerankSettings)
    gap = stage.settings("evaluate", EvaluateSettings).min_frame_gap
    features = Features(paths.FEATURES)
    branches = {
        f"branch{n}": branch_column(n) for n in (1, 2) if branch_column(n) in features.columns
    }
    rankings = rank_features(features, settings, gap, stage.runtime.block_size, also=branches)
    rankings.write(stage.output(paths.RANKINGS))


if __name__ == "__main__":
    main("rerank", rerank)
