"""Draw the README's chart of mAP against CPU time, from the first table of docs/results.md."""

import re
from dataclasses import dataclass
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from reid_core.config.recipes import RECIPES

DOCS = Path(__file__).parents[1] / "docs"
COLOUR = "#1f5fa8"


@dataclass(frozen=True)
class Point:
    recipe: str
    cpu_minutes: float
    mean_average_precision: float


def read_points(page: str) -> list[Point]:
    """Return a point for each row of the first table that names a recipe and nothing else."""
    table = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)[0]
    header, _, *rows = ([cell.strip() for cell in row.split("|")] for row in table.splitlines())
    points = []
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        if (recipe := cells["Recipe"].strip("`")) in RECIPES:
            points.append(Point(recipe, float(cells["CPU minutes"]), float(cells["mAP"])))
    return points


def draw(points: list[Point], file: Path) -> None:
    """Write the chart as an SVG file, which is the same for the same points."""
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(12, 1000), ylim=(48, 98))
    axes.set(xlabel="CPU minutes of the whole dvc repro", ylabel="mAP on Market-1501, %")
    axes.set_xticks(ticks := [15, 30, 60, 120, 240, 480], map(str, ticks))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    published = RECIPES["ddfe-market"].published
    assert published
    level = published.figures["plain"]["mAP"]
    axes.axhline(level, color="grey", linestyle=":")
    axes.text(13, level + 1, f"DDFE as published, {level}", color="dimgrey")
    previous = 0.0
    for point in sorted(points, key=lambda one: one.cpu_minutes):
        place = point.cpu_minutes, point.mean_average_precision
        axes.plot(*place, "o", color=COLOUR)
        label = f"{point.recipe}, {place[1]:.2f}"
        # A label keeps clear of the point before it, and of the published level's line.
        is_below = place[1] < previous or place[1] > level - 5
        offset, edge = ((-4, -6), "top") if is_below else ((-4, 6), "bottom")
        axes.annotate(label, place, offset, textcoords="offset points", va=edge)
        previous = place[1]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(read_points((DOCS / "results.md").read_text("utf-8")), DOCS / "time-to-accuracy.svg")
