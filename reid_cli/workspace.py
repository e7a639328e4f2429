"""Finding the workspace that a command is run in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from reid_core.errors import BadInput
from tasks.stage.paths import PARAMS, PIPELINE

if TYPE_CHECKING:
    from reid_core.config.data import DataSettings
    from reid_core.config.params import Params
    from reid_core.config.runtime import RuntimeSettings


def find_workspace() -> Path:
    """Return the nearest folder at or above this one that holds the pipeline."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        has_files = (folder / PIPELINE).is_file() and (folder / PARAMS).is_file()
        # Any DVC project has those two, and another's params are not ours to read or write.
        if has_files and b"tasks.prepare" in (folder / PIPELINE).read_bytes():
            return folder
    raise BadInput(
        f"No {PIPELINE} of this pipeline is here or above. "
        "Run this inside a workspace, or make one with `reid init DIR`."
    )


def workspace_params() -> tuple[Path, dict[str, Any]]:
    """Return the workspace and its params; outside one, the current folder and none."""
    from reid_core.storage.yaml_file import read_yaml

    try:
        workspace = find_workspace()
    except BadInput:
        return Path.cwd(), {}
    return workspace, read_yaml(workspace / PARAMS)


def runtime_of(params: dict[str, Any]) -> "RuntimeSettings":
    """Return the `runtime` section of these params, or the defaults if they have none."""
    from reid_core.config.runtime import RuntimeSettings

    return RuntimeSettings.parse(params.get("runtime", {}), "runtime")


def params_for_source(source: str, assignments: list[str]) -> tuple["Params", "DataSettings"]:
    """Return the params with which prepare would read a source, and `data` as seen from here."""
    from reid_core.config.data import DataSettings
    from reid_core.config.overrides import anchor_paths, apply_overrides, parse_overrides
    from reid_core.config.params import check_input_paths

    workspace, current = workspace_params()
    overrides = anchor_paths(parse_overrides(assignments) | {"data.source": source}, workspace)
    params = apply_overrides(current, overrides)
    check_input_paths(params, workspace)
    from_here = anchor_paths({"data.source": source}, Path.cwd())["data.source"]
    return params, DataSettings.parse(params["data"] | {"source": from_here}, "data")
