"""rerank: each query's ranking, plain, re-ranked and by each branch alone."""

from reid_core.config.rerank import RerankSettings
from reid_core.data.features import Features
from reid_core.data.features_format import EMBEDDING, branch_column
from reid_core.retrieval.distances import Points
from reid_core.retrieval.protocol import Protocol
from reid_core.retrieval.ranking import rank
from reid_core.retrieval.rankings_file import write_rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def rerank(stage: Stage) -> None:
    settings, block_size = stage.settings("rerank", RerankSettings), stage.runtime.block_size
    features = Features(paths.FEATURES)
    protocol = Protocol(features.query, features.gallery)

    def points(column: str) -> Points:
        return Points(features.vectors(column), len(features.query), normalize=True)

    rankings = rank(points(EMBEDDING), protocol, settings, block_size)
    for number in (1, 2):
        if (column := branch_column(number)) in features.columns:
            rankings[f"branch{number}"] = rank(points(column), protocol, None, block_size)["plain"]
    write_rankings(stage.output(paths.RANKINGS), rankings)


if __name__ == "__main__":
    main("rerank", rerank)
