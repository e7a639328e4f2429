"""evaluate: the metrics, the CMC curve and each query's scores."""

import json

from reid_core.config.evaluate import EvaluateSettings
from reid_core.data.features import Features
from reid_core.evaluation.scores import Scores, summarize
from reid_core.evaluation.tables import write_cmc, write_query_scores
from reid_core.progress import say
from reid_core.retrieval.rankings_file import read_rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def evaluate(stage: Stage) -> None:
    settings = stage.settings("evaluate", EvaluateSettings)
    scores = {name: Scores.of(table) for name, table in read_rankings(paths.RANKINGS).items()}
    metrics = summarize(scores)
    stage.output(paths.METRICS).write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
    write_cmc(stage.output(paths.CMC_CURVE), scores, settings.max_rank)
    write_query_scores(stage.output(paths.QUERY_SCORES), scores, Features(paths.FEATURES).query)
    for name, values in metrics.items():
        say(f"{name}: " + ", ".join(f"{key} {round(value, 2)}" for key, value in values.items()))


if __name__ == "__main__":
    main("evaluate", evaluate)
