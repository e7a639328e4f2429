"""The code that a stage runs, when it is an installed package's and DVC cannot see it.

A workspace from `reid init` commits a hash of each stage's code, which stands in for that code
among the stage's dependencies, as a lock file would.
"""

import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from reid_core.config.yaml_file import read_yaml
from reid_core.errors import BadInput
from reid_core.storage.fingerprints import file_fingerprint, value_fingerprint
from tasks.stage import paths

CODE_ROOT = Path(__file__).parents[2]
# A wheel carries the checkout's dvc.yaml, params.yaml and the like in this folder.
_PACKAGED = CODE_ROOT / "tasks/template"
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else CODE_ROOT
# As in .dvcignore.
IGNORED_NAMES = ("__pycache__", ".DS_Store", "Thumbs.db")


def is_code(dependency: str) -> bool:
    return dependency.partition("/")[0] in ("reid_core", "tasks")


def files_in(path: str) -> Iterator[str]:
    """The files that DVC hashes for a dependency."""
    if not os.path.isdir(path):
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in IGNORED_NAMES]
        yield from (os.path.join(parent, name) for name in names if name not in IGNORED_NAMES)


def installed_code(stage: str) -> list[str]:
    declared = read_yaml(TEMPLATE / paths.PIPELINE)["stages"][stage]["deps"]
    return [str(CODE_ROOT / dependency) for dependency in declared if is_code(dependency)]


def code_hash(stage: str) -> str:
    files = (Path(file) for path in installed_code(stage) for file in files_in(path))
    return value_fingerprint(
        {f.relative_to(CODE_ROOT).as_posix(): file_fingerprint(f) for f in files}
    )


def current_pin() -> dict[str, Any]:
    stages = read_yaml(TEMPLATE / paths.PIPELINE)["stages"]
    return {"version": version("reid-pipeline"), "code": {name: code_hash(name) for name in stages}}


def check_pin(stage: str) -> str:
    """The stage's pinned hash, if that is the code which is running."""
    pin = read_yaml(paths.PIN)
    installed = code_hash(stage)
    if pin.get("code", {}).get(stage) != installed:
        raise BadInput(
            f"The installed code of {stage} is not the code that {paths.PIN} pins (version "
            f"{pin.get('version')}). Install that, or move the pin with `reid init .`"
        )
    return installed
