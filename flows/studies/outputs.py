"""A study's files, written anew as each run ends."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from flows.markdown import markdown_table, plain_text
from flows.studies.plan import Plan
from flows.studies.results import SHOWN, Outcome, Row, collect_rows, remarks, table_cells
from reid_core.evaluation.spreadsheet import write_columns
from reid_core.storage.atomic import atomically

SUMMARY = "summary.json"


def write_results(plan: Plan, outcomes: Mapping[str, Outcome]) -> str:
    """Returns the Markdown."""
    rows = collect_rows(plan, outcomes)
    cells, notes = table_cells(rows), remarks(plan, rows)
    parts = [f"# {plain_text(plan.study.title)}", markdown_table(cells), *map(plain_text, notes)]
    page = "\n\n".join(parts) + "\n"
    summary = {"table": cells, "remarks": notes, "failed": any(row.failures for row in rows)}
    writers: dict[str, Callable[[Path], object]] = {
        "results.md": lambda path: path.write_text(page, encoding="utf-8"),
        SUMMARY: lambda path: path.write_text(json.dumps(summary, indent=2), encoding="utf-8"),
        "results.csv": lambda path: _write_csv(path, rows),
        "roc.svg": lambda path: _roc_figure(rows).savefig(path, format="svg"),
    }
    if plan.study.sweeps:
        writers["sweeps.svg"] = lambda path: _sweep_figure(plan, rows).savefig(path, format="svg")
    for name, write in writers.items():
        with atomically(plan.output / name) as partial:
            write(partial)
    return page


def _write_csv(path: Path, rows: list[Row]) -> None:
    def rounded(value: float | None) -> float | None:
        return None if value is None else round(value, 4)

    columns: dict[str, list[object]] = {"variant": [row.name for row in rows]}
    for position, metric in enumerate(SHOWN):
        columns[metric] = [rounded(row.mean(metric)) for row in rows]
        columns[f"{metric}_deviation"] = [rounded(row.deviation(metric)) for row in rows]
        columns[f"{metric}_published"] = [
            dict(enumerate(row.published)).get(position) for row in rows
        ]
    columns["mAP_difference"] = [rounded(row.gain_over(rows[0])) for row in rows]
    columns["seeds"] = [row.status for row in rows]
    columns["experiments"] = [" ".join(run.experiment for run in row.done) for row in rows]
    write_columns(path, columns)


def _finish(axes: Axes) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _roc_figure(rows: list[Row]) -> Figure:
    """The mean over the seeds. ROC is of plain distances, so other rankings have no curve."""
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="false-positive rate", ylabel="true-positive rate, %"
    )
    shown = [row for row in rows if row.done and row.ranking == "plain"]
    lines = []
    for index, row in enumerate(shown):
        rates = sorted(set.intersection(*(set(run.roc) for run in row.done)))
        found = [sum(run.roc[rate] for run in row.done) / len(row.done) for rate in rates]
        lines += axes.plot(rates, found, ("-", "--", ":")[index // 10 % 3])
    if shown:
        names = [row.name.replace("$", r"\$") for row in shown]
        figure.legend(lines, names, loc="outside right upper", frameon=False, fontsize=8)
    _finish(axes)
    return figure


def _sweep_figure(plan: Plan, rows: list[Row]) -> Figure:
    sweeps, by_name = plan.study.sweeps, {row.name: row for row in rows}
    figure = Figure(figsize=(3.2 * len(sweeps) + 0.6, 3.4), layout="constrained")
    [panels] = figure.subplots(1, len(sweeps), sharey=True, squeeze=False)
    panels[0].set_ylabel("mAP, %")
    for axes, (key, names) in zip(panels, sweeps.items(), strict=True):
        values = sorted(value for value, name in names.items() if by_name[name].done)
        own = [by_name[names[value]] for value in values]
        spread = [row.deviation("mAP") or 0 for row in own]
        axes.errorbar(list(map(str, values)), [row.mean("mAP") for row in own], spread, fmt="o-")
        axes.set_xlabel(key)
        _finish(axes)
    return figure
