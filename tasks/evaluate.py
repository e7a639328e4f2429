"""evaluate: the metrics, the CMC curve and each query's scores."""

import json

from reid_core.config.evaluate import EvaluateSettings
from reid_core.data.features import Features
from reid_core.evaluation.labels import metrics_table, queries_sentence
from reid_core.evaluation.scores import Scores
from reid_core.evaluation.summary import summarize
from reid_core.evaluation.tables import write_cmc, write_query_scores
from reid_core.progress import say
from reid_core.retrieval.rankings_file import Rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def evaluate(stage: Stage) -> None:
    settings = stage.settings("evaluate", EvaluateSettings)
    rankings = Rankings.read(paths.RANKINGS)
    scores = {name: Scores.of(table) for name, table in rankings.lists.items()}
    metrics = summarize(scores, rankings.protocol)
    stage.output(paths.METRICS).write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
    write_cmc(stage.output(paths.CMC_CURVE), scores, settings.max_rank)
    write_query_scores(stage.output(paths.QUERY_SCORES), scores, Features(paths.FEATURES).query)
    for label, *cells in metrics_table(metrics):
        say(f"{label:<14}" + "".join(f"{cell:>9}" for cell in cells))
    say(queries_sentence(metrics))


if __name__ == "__main__":
    main("evaluate", evaluate)
