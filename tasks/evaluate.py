"""evaluate: the metrics, the CMC and ROC curves, and each query's scores."""

import json

from reid_core.config.evaluate import EvaluateSettings
from reid_core.data.features import Features
from reid_core.evaluation.labels import metrics_table, queries_sentence
from reid_core.evaluation.provenance import provenance
from reid_core.evaluation.roc import Roc
from reid_core.evaluation.summary import summarize
from reid_core.evaluation.tables import write_cmc, write_query_scores, write_roc
from reid_core.progress import say
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.rankings_file import Rankings
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def evaluate(stage: Stage) -> None:
    settings = stage.settings("evaluate", EvaluateSettings)
    comparison = Comparison(Features(paths.FEATURES), settings.min_frame_gap)
    roc = Roc.of(comparison.points(), comparison.protocol, stage.runtime.block_size)
    scores, metrics = summarize(Rankings.read(paths.RANKINGS), settings, roc)
    records = {paths.METRICS: metrics, paths.PROVENANCE: provenance(comparison.features)}
    for path, record in records.items():
        stage.output(path).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    write_cmc(stage.output(paths.CMC_CURVE), scores, settings.max_rank)
    write_query_scores(stage.output(paths.QUERY_SCORES), scores, comparison.features.query)
    write_roc(stage.output(paths.ROC_CURVE), roc)
    for label, *cells in metrics_table(metrics):
        say(f"{label:<14}" + "".join(f"{cell:>9}" for cell in cells))
    say(queries_sentence(metrics))


if __name__ == "__main__":
    main("evaluate", evaluate)
