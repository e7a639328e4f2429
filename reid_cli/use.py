"""`reid use`."""

import os
from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_core.errors import BadInput


def use(
    recipe: Annotated[str | None, Argument(help="Leave it out to list the recipes.")] = None,
    source: Annotated[str | None, Option(help="The dataset: a folder or a zip.")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a setting, like train.epochs=2."),
    ] = None,
) -> None:
    """Write a recipe into params.yaml."""
    from reid_core.config.overrides import PATH_KEYS, parse_overrides
    from reid_core.config.params import write_params
    from reid_core.config.recipes import RECIPES, apply_recipe
    from reid_core.config.yaml_file import read_yaml
    from tasks.stage.paths import PARAMS

    if recipe is None:
        if source or assignments:
            raise BadInput(f"Name a recipe to apply these options to: {', '.join(RECIPES)}.")
        for name, listed in RECIPES.items():
            print(f"{name:<13}{listed.summary}")
        return
    workspace = _find_workspace()
    overrides = parse_overrides(assignments or [])
    if source is not None:
        overrides["data.source"] = source
    for key in PATH_KEYS:
        if isinstance(path := overrides.get(key), str) and path:
            overrides[key] = _as_seen_from(workspace, path)
    with chdir(workspace):
        params = apply_recipe(recipe, read_yaml(PARAMS), overrides)
        source = params["data"]["source"]
        if not os.path.exists(source):
            raise BadInput(f"The source {source} does not exist. Name the dataset with --source.")
        write_params(PARAMS, params)
    print(f"{PARAMS} now holds {recipe} on {source}. Next: dvc repro")


def _find_workspace() -> Path:
    from tasks.stage.paths import PARAMS, PIPELINE

    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PIPELINE).is_file() and (folder / PARAMS).is_file():
            return folder
    raise BadInput(f"No {PIPELINE} and {PARAMS} here or above. Run this inside the project.")


def _as_seen_from(workspace: Path, path: str) -> str:
    """Relative inside the workspace, so that it holds in a clone too; otherwise absolute."""
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    inside = absolute.is_relative_to(workspace)
    return (absolute.relative_to(workspace) if inside else absolute).as_posix()
