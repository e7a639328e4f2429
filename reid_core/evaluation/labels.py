"""What people read for the keys of metrics/eval.json."""

from typing import Any

Metrics = dict[str, dict[str, Any]]

RANKING_LABELS = {
    "plain": "Plain",
    "reranked": "Re-ranked",
    "branch1": "Branch 1 alone",
    "branch2": "Branch 2 alone",
}
METRIC_LABELS = {
    "mAP": "mAP",
    "rank1": "Rank-1",
    "rank5": "Rank-5",
    "rank10": "Rank-10",
    "mINP": "mINP",
}
PROTOCOL_RULES = {
    "cross-camera": "a query ignores its own person on its own camera",
    "single-camera": "a query ignores its own image and tracklet",
    "frame-gap": "within a person's only track, a match lies at least {min_frame_gap} frames away",
}


def queries_sentence(metrics: Metrics) -> str:
    protocol = metrics["protocol"]
    counts = "{scored:,} queries scored, {skipped:,} skipped".format(**metrics["queries"])
    rule = PROTOCOL_RULES[protocol["name"]].format(**protocol)
    return f"{counts} for lack of a match. Protocol {protocol['name']}: {rule}."


def metrics_table(metrics: Metrics) -> list[list[str]]:
    """The header, then a row for each ranking."""
    return [["%", *METRIC_LABELS.values()]] + [
        [label, *(f"{metrics[name][key]:.2f}" for key in METRIC_LABELS)]
        for name, label in RANKING_LABELS.items()
        if name in metrics
    ]
