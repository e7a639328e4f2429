"""`reid init`, `reid keep` and `reid checkpoints`: the commands that look after a workspace."""

import shlex
import shutil
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_cli.console import print_table
from reid_cli.model_choice import Rev, model_place
from reid_cli.settings import change_params
from reid_cli.workspace import find_workspace, runtime_of, workspace_params
from reid_core.errors import BadInput
from tasks.stage import paths

SHORT_KEY = 12


def init(
    folder: Annotated[Path, Argument(help="A new folder, or a workspace to upgrade.")],
) -> None:
    """Make a workspace for the installed package, or bring one up to it."""
    from reid_workspace.scaffold import create_workspace, move_pin

    root = folder.resolve()
    if not (root / paths.PIN).exists():
        create_workspace(root)
        print(f"Made a workspace. Next: cd {shlex.quote(str(folder))} && dvc repro")
    elif changed := move_pin(root):
        print(
            f"The code of {', '.join(changed)} changed. `dvc repro` will run that again, and each "
            "later stage whose inputs then differ."
        )
        if "train" in changed:
            print("That trains again. To keep the trained model instead, first run `reid keep`.")
        elif "prepare" in changed:
            print("It trains again only if the training images or their labels come out otherwise.")
    else:
        print("No stage's code has changed since it ran.")


def keep(rev: Rev = None) -> None:
    """Keep the trained model: copy it to models/, and have train pass it on without training."""
    from reid_core.config.overrides import with_overrides
    from reid_core.storage.atomic import atomically
    from reid_core.storage.formats import MODEL_FORMAT
    from reid_core.storage.yaml_file import read_yaml

    workspace = find_workspace()
    with model_place(None, rev, allow_the_demos=True) as model:
        description = MODEL_FORMAT.read(model)
        kept = Path("models", description["fingerprint"][:12])
        if not (workspace / kept).exists():
            with atomically(workspace / kept) as partial:
                shutil.copytree(model, partial, copy_function=shutil.copyfile)
    chosen = {f"model.{name}": value for name, value in description["architecture"].items()}
    chosen |= {"model.init_from": str(kept), "train.epochs": 0, "train.keep": "last"}
    if description["architecture"]["branches"] == 1:
        chosen |= {"loss.itm": False, "loss.itm_focal_tversky": 0.0}
    values = with_overrides(read_yaml(workspace / paths.PARAMS), chosen)
    change_params(workspace, values, (), keep_as="before-keep")
    print(f"`dvc repro` now scores {kept} as it is. To train again, run `reid use RECIPE`.")


def checkpoints(
    remove: Annotated[
        list[str] | None, Option(metavar="KEY", help="Remove this run's checkpoint; may repeat.")
    ] = None,
    remove_older_than: Annotated[
        float | None, Option(metavar="DAYS", min=0, help="Remove the stopped runs of this age.")
    ] = None,
) -> None:
    """List the checkpoints of unfinished runs, or remove some. One that is training stays."""
    from tasks.stage.checkpoints import Checkpoints

    store = Checkpoints(runtime_of(workspace_params()[1]), find_workspace())
    runs = {run.key[:SHORT_KEY]: run for run in store.saved_runs()}
    for key in set(remove or []) - runs.keys():
        raise BadInput(f"No checkpoint has the key {key}. `reid checkpoints` lists them.")
    cutoff = 0.0 if remove_older_than is None else time.time() - remove_older_than * 86_400
    rows = []
    for key, run in runs.items():
        is_chosen = key in (remove or []) or (run.state == "stopped" and run.saved_at < cutoff)
        state = "removed" if is_chosen and store.remove(run.key) else run.state
        saved = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.saved_at))
        rows.append([key, state, saved, f"{run.size / 1e6:,.0f}", run.about])
    if rows:
        print_table([["Key", "State", "Saved", "MB", "Run"], *rows])
    else:
        print(f"{store.root} holds no checkpoints.")
