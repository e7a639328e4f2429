"""The report's curves, as SVG."""

import csv
import io
import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reid_core.evaluation.labels import RANKING_LABELS


def loss_chart(path: Path) -> bytes | None:
    """None if the run took no step."""
    columns = _read_columns(path)
    steps = columns.pop("step")
    for other in ("epoch", "lr", "val_mAP"):
        columns.pop(other, None)
    curves = {"total": columns.pop("loss")}
    curves |= {name.replace("_", " "): values for name, values in columns.items()}
    return _chart(steps, curves, "step", "loss (terms unweighted)", "log") if steps else None


def validation_chart(path: Path) -> bytes | None:
    """None if no identities were held out."""
    columns = _read_columns(path)
    rows = zip(columns["step"], columns.get("val_mAP", []), strict=False)
    scores = {step: score for step, score in rows if not math.isnan(score)}
    curves = {"held-out training identities": list(scores.values())}
    return _chart(list(scores), curves, "step", "mAP, %", "linear") if scores else None


def cmc_chart(path: Path) -> bytes:
    columns = _read_columns(path)
    ranks = columns.pop("rank")
    curves = {RANKING_LABELS[name]: values for name, values in columns.items()}
    return _chart(ranks, curves, "rank", "queries matched, %", "linear")


def _read_columns(path: Path) -> dict[str, list[float]]:
    with path.open(newline="", encoding="utf-8") as stream:
        return {
            name: [float(cell or "nan") for cell in cells]
            for name, *cells in zip(*csv.reader(stream), strict=True)
        }


def _chart(
    x: list[float], curves: dict[str, list[float]], x_label: str, y_label: str, y_scale: str
) -> bytes:
    # The salt fixes the SVG's ids, so that the same run gives the same page.
    with matplotlib.rc_context({"svg.hashsalt": "reid", "font.size": 9}):
        figure = Figure(figsize=(5.6, 4), layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, yscale=y_scale)
        for index, (label, values) in enumerate(curves.items()):
            width, layer = (1.8, 3) if index == 0 else (1, 2)
            axes.plot(
                x,
                values,
                label=label,
                linewidth=width,
                zorder=layer,
                marker="." if len(x) < 20 else "",
            )
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
