"""Filling the report's template. Everything is escaped, and every picture is inside the page."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_core.evaluation.labels import (
    RANKING_LABELS,
    Metrics,
    metrics_table,
    queries_sentence,
    roc_sentence,
)
from reid_core.report.ranked_lists import RankedLists


def render_page(
    dataset: dict[str, Any],
    metrics: Metrics,
    charts: dict[str, bytes | None],
    ranked_lists: list[RankedLists],
) -> str:
    templates = Environment(
        loader=PackageLoader("reid_core.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates.get_template("page.html").render(
        dataset=dataset,
        queries=" ".join([queries_sentence(metrics), *roc_sentence(metrics)]),
        charts=charts,
        ranked_lists=ranked_lists,
        ranking_labels=RANKING_LABELS,
        table=metrics_table(metrics),
    )
