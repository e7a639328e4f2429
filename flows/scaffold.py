"""A workspace for the installed package: the checkout's files, with a pin in place of its code."""

from contextlib import chdir
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from flows.repository import Repository
from reid_core.config.params import write_params
from reid_core.config.recipes import apply_recipe
from reid_core.config.yaml_file import read_yaml
from reid_core.errors import BadInput
from reid_core.storage.atomic import atomically
from tasks.stage import paths
from tasks.stage.pin import TEMPLATE, current_pin, is_code

COPIED_ONCE = (
    "params.yaml",
    "inputs/synthetic.yaml",
    "inputs/no-local-weights",
    "prefect.toml",
    "prefect.yaml",
    ".dvc/config",
)
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")
# Not the checkout's own, which may name its owner's remote.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def create_workspace(root: Path) -> None:
    taken = [name for name in (paths.PIPELINE, paths.PARAMS) if (root / name).exists()]
    if taken:
        raise BadInput(f"{root} already has a {taken[0]} of its own. Choose another folder.")
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make {root} ({error.strerror}). Choose another folder.") from error
    repository = Repository(root)
    repository.git("init", "--quiet")
    _write_files(root)
    with chdir(root):
        write_params(paths.PARAMS, apply_recipe("demo", {}, {}))
    ours = [*COPIED_ONCE, *IGNORE_FILES, str(paths.PIPELINE), str(paths.PIN)]
    repository.git("add", "--force", "--", *ours)
    repository.git(
        *("commit", "--quiet", "--no-gpg-sign", "--message", "Start a re-identification workspace"),
        *("--", *ours),
        environment=repository.identity(),
    )


def move_pin(root: Path) -> list[str]:
    """Bring a workspace up to the installed version. Returns the stages whose code changed."""
    before, installed = read_yaml(root / paths.PIN).get("code", {}), current_pin()["code"]
    theirs = read_yaml(root / paths.PIPELINE)["stages"] if (root / paths.PIPELINE).exists() else {}
    for name in installed.keys() & theirs.keys() - before.keys():
        if f"tasks.{name}" not in str(theirs[name]):
            raise BadInput(
                f"This version has a stage called {name}. Rename yours in {paths.PIPELINE}."
            )
    _write_files(root)
    return [name for name, code in installed.items() if before.get(name) != code]


def _write_files(root: Path) -> None:
    for name in COPIED_ONCE:
        if not (root / name).exists():
            text = DVC_CONFIG if name == ".dvc/config" else (TEMPLATE / name).read_text("utf-8")
            _write(root / name, text)
    for name in IGNORE_FILES:
        present = (root / name).read_text("utf-8").splitlines() if (root / name).exists() else []
        wanted = (TEMPLATE / name).read_text("utf-8").splitlines()
        if missing := [line for line in wanted if line not in present]:
            _write(root / name, "\n".join(present + missing) + "\n")
    _dump(root / paths.PIN, current_pin(), "The installed code that this workspace runs.")
    _dump(root / paths.PIPELINE, _pinned_pipeline(root), "Stages that you add here are kept.")


def _pinned_pipeline(root: Path) -> dict[str, Any]:
    ours = read_yaml(TEMPLATE / paths.PIPELINE)
    for name, stage in ours["stages"].items():
        stage["deps"] = [dependency for dependency in stage["deps"] if not is_code(dependency)]
        stage["params"].append({str(paths.PIN): [f"code.{name}"]})
    theirs = read_yaml(root / paths.PIPELINE) if (root / paths.PIPELINE).exists() else {}
    return ours | theirs | {"stages": theirs.get("stages", {}) | ours["stages"]}


def _write(path: Path, text: str) -> None:
    with atomically(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _dump(path: Path, values: dict[str, Any], remark: str) -> None:
    with atomically(path) as partial, partial.open("w", encoding="utf-8") as stream:
        stream.write(f"# Written by `reid init`; run it again after an upgrade. {remark}\n")
        YAML().dump(values, stream)
