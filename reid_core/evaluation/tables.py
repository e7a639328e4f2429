"""The CMC curve and the per-query scores, as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from reid_core.evaluation.scores import Scores, percent

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_cmc(path: Path, scores: dict[str, Scores], max_rank: int) -> None:
    ranks = range(1, max_rank + 1)
    curves = {name: [own.cmc(rank) for rank in ranks] for name, own in scores.items()}
    _write_columns(path, {"rank": ranks, **curves})


def write_query_scores(path: Path, scores: dict[str, Scores], query: pa.Table) -> None:
    """One row for each scored query, plain and re-ranked."""
    scored = query.take(scores["plain"].queries)
    columns: dict[str, Iterable[object]] = {
        label: map(_as_text, scored[label].to_pylist()) for label in ("path", "identity", "camera")
    }
    for name in ("plain", "reranked"):
        columns[f"{name}_ap"] = map(percent, scores[name].average_precision)
        columns[f"{name}_inp"] = map(percent, scores[name].inverse_negative_penalty)
        columns[f"{name}_first_rank"] = scores[name].first_rank.tolist()
    _write_columns(path, columns)


def _as_text(label: str | None) -> str | None:
    """A leading quote keeps a spreadsheet from running the label as a formula."""
    return f"'{label}" if label and label.startswith(FORMULA_STARTS) else label


def _write_columns(path: Path, columns: dict[str, Iterable[object]]) -> None:
    rows: Iterable[Sequence[object]] = zip(*columns.values(), strict=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, lineterminator="\n").writerows([list(columns), *rows])
