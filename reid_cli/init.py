"""`reid init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument


def init(
    folder: Annotated[Path, Argument(help="A new folder, or a workspace to upgrade.")],
) -> None:
    """Make a workspace for the installed package, or bring one up to it."""
    from flows.scaffold import create_workspace, move_pin
    from tasks.stage.paths import PIN

    root = folder.resolve()
    if not (root / PIN).exists():
        create_workspace(root)
        print(f"Made a workspace. Next: cd {shlex.quote(str(folder))} && dvc repro")
    elif changed := move_pin(root):
        print(f"Moved the pin. The code of {', '.join(changed)} changed. Next: commit, dvc repro")
    else:
        print("No stage's code changed.")
