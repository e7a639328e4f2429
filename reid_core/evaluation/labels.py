"""What people read for the keys of metrics/eval.json."""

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


def metrics_table(metrics: dict[str, dict[str, float]]) -> list[list[str]]:
    """The header, then a row for each ranking."""
    return [["%", *METRIC_LABELS.values()]] + [
        [label, *(f"{metrics[name][key]:.2f}" for key in METRIC_LABELS)]
        for name, label in RANKING_LABELS.items()
        if name in metrics
    ]
