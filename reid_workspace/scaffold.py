"""A workspace for the installed package: the checkout's files, with a pin in place of its code."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from reid_core.config.params import write_params
from reid_core.config.recipes import apply_recipe
from reid_core.errors import BadInput
from reid_core.storage.atomic import write_atomically
from reid_core.storage.outputs import writing
from reid_core.storage.yaml_file import read_yaml, write_yaml
from reid_workspace.repository import Repository
from tasks.stage import paths
from tasks.stage.code import PACKAGES, Code
from tasks.stage.dvc_files import locked_stages
from tasks.stage.pin import CODE_ROOT, hold_pin_to, is_checkout, pinned_stages, read_pin, write_pin

# A wheel carries the checkout's dvc.yaml, params.yaml and the like in this folder.
_PACKAGED = CODE_ROOT / "tasks/template"
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else CODE_ROOT
COPIED_ONCE = (
    "params.yaml",
    "inputs/synthetic.yaml",
    "inputs/no-local-weights",
    "prefect.toml",
    "prefect.yaml",
    ".dvc/config",
)
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")
# These would hide the files that `dvc add` writes in those folders.
HARMFUL_IGNORES = ("/data/", "/models/")
# Not the checkout's own, which may name its owner's remote.
DVC_CONFIG = b"[core]\n    analytics = false\n    check_update = false\n"


def create_workspace(root: Path) -> None:
    """Make a workspace for the installed package, with its first commit."""
    taken = [name for name in (paths.PIPELINE, paths.PARAMS) if (root / name).exists()]
    if taken:
        raise BadInput(f"{root} already has a {taken[0]} of its own. Choose another folder.")
    with writing(root):
        root.mkdir(parents=True, exist_ok=True)
    repository = Repository(root)
    repository.git("init", "--quiet")
    _write_files(root)
    write_params(root / paths.PARAMS, apply_recipe("demo", {}, {}))
    ours = [*COPIED_ONCE, *IGNORE_FILES, str(paths.PIPELINE), str(paths.PIN)]
    repository.git("add", "--force", "--", *ours)
    repository.git(
        *("commit", "--quiet", "--no-gpg-sign", "--message", "Start a re-identification workspace"),
        *("--", *ours),
        environment=repository.identity(),
    )


def move_pin(root: Path) -> list[str]:
    """Bring a workspace up to its code, and return the stages that last ran with other code."""
    theirs = read_yaml(root / paths.PIPELINE)["stages"] if (root / paths.PIPELINE).exists() else {}
    if is_checkout(root):
        hashes = hold_pin_to(Code.in_folder(root), pinned_stages(theirs), root)
    else:
        for name in read_yaml(TEMPLATE / paths.PIPELINE)["stages"].keys() & theirs.keys():
            if f"tasks.{name}" not in str(theirs[name]) and name not in read_pin(root).get(
                "code", {}
            ):
                raise BadInput(
                    f"This version has a stage called {name}. Rename yours in {paths.PIPELINE}."
                )
        _write_files(root)
        hashes = read_pin(root)["code"]
    ran = {name: record.get("params", {}) for name, record in locked_stages(root).items()}
    return [
        name
        for name, code in hashes.items()
        if name in ran and ran[name].get(str(paths.PIN), {}).get(f"code.{name}") != code
    ]


def _write_files(root: Path) -> None:
    for name in COPIED_ONCE:
        if not (root / name).exists():
            content = DVC_CONFIG if name == ".dvc/config" else (TEMPLATE / name).read_bytes()
            write_atomically(root / name, content)
    for name in IGNORE_FILES:
        present = (root / name).read_text("utf-8").splitlines() if (root / name).exists() else []
        wanted = (TEMPLATE / name).read_text("utf-8").splitlines()
        lines = [line for line in present if line not in HARMFUL_IGNORES]
        lines += [line for line in wanted if line not in present]
        if lines != present:
            write_atomically(root / name, "\n".join([*lines, ""]).encode())
    pipeline, code = _pipeline_without_code(root), Code.in_folder(CODE_ROOT)
    hashes = {name: code.hash_of(name) for name in pinned_stages(pipeline["stages"])}
    write_pin(root, {"version": version("reid-pipeline"), "code": hashes})
    remark = "Written by `reid init`; run it again after an upgrade. Stages that you add are kept."
    write_yaml(root / paths.PIPELINE, pipeline, remark)


def _pipeline_without_code(root: Path) -> dict[str, Any]:
    ours = read_yaml(TEMPLATE / paths.PIPELINE)
    for stage in ours["stages"].values():
        stage["deps"] = [dependency for dependency in stage["deps"] if dependency not in PACKAGES]
        # Without -P, a tasks.py of the user's own would be imported in place of ours.
        stage["cmd"] = stage["cmd"].replace("python -m", "python -P -m")
    theirs = read_yaml(root / paths.PIPELINE) if (root / paths.PIPELINE).exists() else {}
    return ours | theirs | {"stages": theirs.get("stages", {}) | ours["stages"]}
