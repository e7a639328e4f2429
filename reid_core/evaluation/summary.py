"""The contents of metrics/eval.json."""

from collections.abc import Mapping

from reid_core.evaluation.labels import Metrics
from reid_core.evaluation.scores import Scores


def summarize(scores: dict[str, Scores], protocol: Mapping[str, object]) -> Metrics:
    counts = {"scored": len(scores["plain"].queries), "skipped": scores["plain"].skipped}
    summaries = {name: own.summary() for name, own in scores.items()}
    return {**summaries, "queries": counts, "protocol": dict(protocol)}
