"""`reid log`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from reid_cli.options import AsJson
from reid_cli.tables import print_table
from reid_cli.workspace import find_workspace


def log(
    most: Annotated[int, Option("--max-count", "-n", min=1, help="How many commits.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the commits that changed the metrics, newest first."""
    from flows.history.log import metrics_log
    from flows.history.wording import shown
    from flows.repository import Repository

    entries = metrics_log(Repository(find_workspace()), most)
    if as_json:
        print(json.dumps(list(map(asdict, entries)), indent=2, default=str))
        return
    if not entries:
        print("No commit has metrics yet. Run `dvc repro`, and commit metrics/ and dvc.lock.")
        return
    rows = [
        [
            f"{entry.commit[:7]} {entry.date} {entry.subject}",
            *(f"{entry.plain[name]:.2f}" if entry.plain else "" for name in ("mAP", "rank1")),
            "\n".join(
                f"{key}: {shown(old)} → {shown(new)}" for key, (old, new) in entry.params.items()
            ),
        ]
        for entry in entries
    ]
    print_table([["Commit", "mAP", "Rank-1", "Params that changed"], *rows])
