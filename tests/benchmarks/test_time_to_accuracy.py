import re

from benchmarks.time_to_accuracy import DOCS, Point, draw, read_points

PAGE = """Text.

| Recipe | CPU minutes | mAP |
|---|---:|---:|
| `fast` | 20.5 | 70.25 |
| `fast`, twice as long | 41 | 72 |
| `accurate` | 400 | 90 |

| Recipe | CPU minutes | mAP |
|---|---:|---:|
| `balanced` | 1 | 2 |
"""


def test_the_points_are_the_first_tables_recipes():
    assert read_points(PAGE) == [Point("fast", 20.5, 70.25), Point("accurate", 400, 90)]


def test_the_readmes_chart_has_the_scores_of_the_results(tmp_path):
    draw(read_points((DOCS / "results.md").read_text("utf-8")), tmp_path / "chart.svg")
    drawn, committed = (
        re.findall(r">([^<>]+, \d\d\.\d+)</text>", file.read_text("utf-8"))
        for file in (tmp_path / "chart.svg", DOCS / "time-to-accuracy.svg")
    )
    assert drawn == committed
    assert len(drawn) > 3
