"""Each stage declares exactly what it imports and reads."""

import json
from pathlib import Path

import grimp
import pytest

from reid_core.config.yaml_file import read_yaml
from tests.support.workspace import PROJECT, STAGES, Workspace, copy

LAYOUTS = "reid_core.data.sources.layouts"
PACKAGES = ("reid_core", "tasks")


def python_files(path):
    return set(path.rglob("*.py")) if path.is_dir() else {path}


@pytest.mark.parametrize("stage", STAGES)
def test_declared_code_is_the_imported_code(stage):
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imported, pending = set(), {f"tasks.{stage}"}
    while pending:
        module = pending.pop()
        if module == LAYOUTS:  # which are imported by lying there
            pending |= graph.find_children(module) - imported
        imported.add(module)
        package = module.rpartition(".")[0] or module
        pending |= {package, *graph.find_modules_directly_imported_by(module)} - imported
    paths = [PROJECT / module.replace(".", "/") for module in imported]
    needed = {path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths}

    listed = Workspace(PROJECT).declared(stage)["deps"]
    declared = {
        f for dep in listed if dep.startswith(PACKAGES) for f in python_files(PROJECT / dep)
    }
    assert not needed - declared, f"add these to {stage} in dvc.yaml"
    assert not declared - needed, f"remove these from {stage} in dvc.yaml"


def files_under(root, names):
    paths = [path for name in names for path in [root / name, *(root / name).rglob("*")]]
    return {path.relative_to(root): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_makes_the_same_bytes_from_its_declared_inputs_alone(finished, tmp_path, stage):
    recorded = read_yaml(finished / "dvc.lock")["stages"][stage]
    for name in ["dvc.yaml", *(dep["path"] for dep in recorded["deps"])]:
        copy(finished / name, tmp_path / "alone" / name)
    alone = Workspace(tmp_path / "alone")
    # Other `runtime` settings too, since no stage may depend on them.
    runtime = {"workers": 3, "memory_gb": 0, "block_size": 3, "checkpoint_seconds": 0}
    params = {"runtime": runtime}
    for dotted, value in recorded.get("params", {}).get("params.yaml", {}).items():
        section, _, key = dotted.partition(".")
        params[section] = {key: value} if key else value
    (alone / "params.yaml").write_text(json.dumps(params))
    alone.run(*recorded["cmd"].split())
    outputs = [Path(out["path"]) for out in recorded["outs"]]
    assert files_under(alone.root, outputs) == files_under(finished.root, outputs)


def test_no_param_reaches_a_command_and_the_run_cache_stays_on():
    for stage in STAGES:
        declared = Workspace(PROJECT).declared(stage)
        assert declared["cmd"] == f"python -m tasks.{stage}"
        assert "runtime" not in declared["params"]
        # An option on an output, `persist` or `cache: false`, would turn the run cache off.
        assert all(isinstance(output, str) for output in declared.get("outs", []))
