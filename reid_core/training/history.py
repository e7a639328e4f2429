"""The loss curve, as a CSV file small enough for git."""

import csv
from pathlib import Path

from reid_core.training.trainer import Trainer

MAX_ROWS = 500


def write_history(path: Path, trainer: Trainer) -> None:
    """A row holds the mean losses since the row before; the terms are unweighted."""
    schedule, losses = trainer.schedule, trainer.losses.cpu().double()
    window = max(1, -(-schedule.steps // MAX_ROWS))
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["step", "epoch", "lr", "loss", *trainer.objective.term_names])
        for start in range(0, schedule.steps, window):
            end = min(start + window, schedule.steps)
            means = losses[start:end].mean(dim=0).tolist()
            values = [end / schedule.steps_per_epoch, schedule.rate(end - 1), *means]
            writer.writerow([end, *(f"{value:.5g}" for value in values)])
