"""A study's files, written anew as each run ends."""

import json
from collections.abc import Mapping
from pathlib import Path

from reid_core.data.spreadsheets import write_columns
from reid_core.errors import BadInput
from reid_core.html.charts import roc_chart, sweep_chart
from reid_core.html.page import check_page_output
from reid_core.storage.atomic import atomically, write_atomically
from reid_core.storage.outputs import check_output
from reid_workspace.history.pages import Shown, write_page
from reid_workspace.history.revisions import Revision
from reid_workspace.markdown import markdown_table, plain_text
from reid_workspace.repository import Repository
from reid_workspace.studies.plan import Plan
from reid_workspace.studies.results import (
    SHOWN,
    Row,
    RunOutcome,
    collect_rows,
    remarks,
    table_cells,
)

SUMMARY = "summary.json"


def check_study_output(folder: Path) -> None:
    """Refuse a folder in which the study would replace or delete a file that is not a study's."""
    holds_a_study = (folder / SUMMARY).is_file() and b'"remarks"' in (folder / SUMMARY).read_bytes()
    for name in (SUMMARY, "results.md", "results.csv", "roc.svg", "sweeps.svg"):
        check_output(folder / name, "a study's result", lambda _: holds_a_study)
    check_page_output(folder / "index.html")
    if not holds_a_study and (folder / "index.html").exists():
        raise BadInput(f"{folder / 'index.html'} is not a study's page. Name another folder.")


def write_results(plan: Plan, outcomes: Mapping[str, RunOutcome]) -> str:
    """Write the table and the plots, and return the Markdown."""
    rows = collect_rows(plan, outcomes)
    cells, notes = table_cells(rows), remarks(plan, rows)
    parts = [f"# {plain_text(plan.study.title)}", markdown_table(cells), *map(plain_text, notes)]
    page = "\n\n".join(parts) + "\n"
    summary = {"table": cells, "remarks": notes, "failed": any(row.failures for row in rows)}
    files = {SUMMARY: json.dumps(summary, indent=2).encode(), "results.md": page.encode()}
    # The page comes last, and one of an earlier study must not stand beside this table.
    for name, content in (files | _plots(plan, rows) | {"index.html": None}).items():
        if content is None:
            (plan.output / name).unlink(missing_ok=True)
        else:
            write_atomically(plan.output / name, content)
    with atomically(plan.output / "results.csv") as partial:
        _write_csv(partial, rows)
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


def write_study_page(plan: Plan, outcomes: Mapping[str, RunOutcome]) -> None:
    """Write the page, with the curves and lists of each variant's first seed."""
    rows, repository = collect_rows(plan, outcomes), Repository(plan.workspace)
    runs = {
        row.name: Shown(Revision.named(repository, row.done[0].ref), row.ranking)
        for row in rows
        if row.done
    }
    tables = {"Results": table_cells(rows)}
    write_page(plan.output / "index.html", plan.study.title, remarks(plan, rows), tables, runs)


def _plots(plan: Plan, rows: list[Row]) -> dict[str, bytes | None]:
    """ROC is of plain distances, so other rankings have none. It is the first seed's."""
    done = {row.name: row for row in rows if row.done}
    sweeps = {
        key: {
            value: (done[name].mean("mAP") or 0, done[name].deviation("mAP") or 0)
            for value, name in names.items()
            if name in done
        }
        for key, names in plan.study.sweeps.items()
    }
    curves = {name: row.done[0].roc for name, row in done.items() if row.ranking == "plain"}
    return {"roc.svg": roc_chart(curves), "sweeps.svg": sweep_chart(sweeps) if sweeps else None}
