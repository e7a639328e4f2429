"""Each stage declares exactly what it imports and reads."""

import json
from pathlib import Path

import grimp
import pytest

from reid_core.storage.yaml_file import read_yaml
from tasks.stage.code import Code
from tasks.stage.pin import read_pin
from tests.support.workspace import PROJECT, STAGES, Workspace, copy

CODE = Code.in_folder(PROJECT)


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_code_is_what_another_tool_finds_in_its_imports(stage):
    graph = grimp.build_graph("reid_core", "tasks", cache_dir=None)
    imported, pending = set(), {f"tasks.{stage}"}
    while pending:
        imported.add(module := pending.pop())
        package = module.rpartition(".")[0] or module
        pending |= {package, *graph.find_modules_directly_imported_by(module)} - imported
    files = (file for file in CODE.files_of(stage) if file.endswith(".py"))
    assert {
        file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files
    } == imported


def hash_of(**modules):
    return Code({f"tasks/{name}.py": text.encode() for name, text in modules.items()}).hash_of("a")


def test_the_hash_follows_meaning_and_imports_inside_functions():
    stage = "def f():\n    from . import b\n"
    first = hash_of(a=stage, b="x = {'k': 1}", c="y = 1")
    assert first == hash_of(a=f'"""Doc."""\n{stage}', b='x = {\n  "k": 1,  # one\n}', c="y = 2")
    others = [
        "x = {'k': 1.0}",
        "x = {'k': True}",
        "x = {'k': '1'}",
        "x = {'k': None}",
        "x = {**k}",
        "x = {'k': []}",
    ]
    assert len({first, *(hash_of(a=stage, b=other) for other in others)}) == 7


@pytest.mark.parametrize(
    "stage",
    [
        "try: pass\nexcept A:\n  import tasks.b",
        "try: pass\nfinally:\n  import tasks.b",
        "match x:\n  case 1:\n    import tasks.b",
        "for x in y: pass\nelse:\n  with z:\n    import tasks.b",
        "class A:\n  async def f():\n    if x:\n      import tasks.b",
    ],
)
def test_an_import_counts_in_any_kind_of_block(stage):
    assert hash_of(a=stage, b="x = 1") != hash_of(a=stage, b="x = 2")


def test_the_hash_is_the_same_on_every_python():
    text = (
        "class A(B):\n  async def f(x, /, *y, z=u'é'):\n    return f'{x!r:>{z}}a' 'b', [*y][1:]\n"
    )
    assert hash_of(a=text) == "734ee7165acfefcc99365db62864ffd588a64e0a407a1963c4aba0c5fb98d8b2"


def test_the_committed_pin_is_that_of_the_code():
    assert read_pin(PROJECT)["code"] == {stage: CODE.hash_of(stage) for stage in STAGES}, (
        "run `make demo`"
    )


def files_under(root, names):
    paths = [path for name in names for path in [root / name, *(root / name).rglob("*")]]
    return {path.relative_to(root): path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_makes_the_same_bytes_from_its_declared_inputs_alone(finished, tmp_path, stage):
    recorded = read_yaml(finished / "dvc.lock")["stages"][stage]
    for name in [
        "dvc.yaml",
        "reid-pin.yaml",
        *CODE.files_of(stage),
        *(dep["path"] for dep in recorded["deps"]),
    ]:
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
