"""The cache never lies."""

import json

import pytest
import timm
from safetensors.torch import save_file

from tests.support.market import jpeg
from tests.support.workspace import tripwire

AN_IMAGE = "data/market/bounding_box_train/0001_c1s1_000000_00.jpg"


def test_a_second_run_does_nothing_nor_does_one_with_other_runtime_settings(workspace):
    assert workspace.repro().ran == []
    assert workspace.run("git", "status", "--porcelain").output == ""
    workspace.use_tiny({"runtime.device": "cpu", "runtime.workers": 1, "runtime.block_size": 2})
    assert workspace.stale_stages() == []


def test_k1_reruns_rerank_and_later_and_dvc_shows_the_difference(workspace):
    before = workspace.metrics()
    workspace.use_tiny({"rerank.k1": 2, "rerank.k2": 1})
    assert workspace.repro().ran == ["rerank", "evaluate", "report"]
    diff = json.loads(workspace.run("dvc", "metrics", "diff", "--json").output)
    assert diff["metrics/eval.json"]["reranked.mAP"]["old"] == before["reranked"]["mAP"]
    assert "plain.mAP" not in diff["metrics/eval.json"]
    plots = json.loads(workspace.run("dvc", "plots", "diff", "--json").output)
    assert "errors" not in plots
    assert {"metrics/train.csv", "metrics/cmc.csv"} < set(plots["data"])
    assert all(len(plot[0]["revisions"]) == 2 for plot in plots["data"].values())

    workspace.use_tiny()
    assert workspace.repro().ran == []
    assert workspace.metrics() == before


def test_the_reports_code_and_the_recipes_rerun_the_report_alone(workspace):
    workspace.append("reid_core/report/templates/base.html", "<!-- edited -->")
    for name in ("report/charts.py", "config/report.py", "config/recipes.py", "config/params.py"):
        workspace.append(f"reid_core/{name}", "# edited\n")
    assert workspace.repro().ran == ["report"]
    assert "<!-- edited -->" in (workspace / "artifacts/report/index.html").read_text()


def test_a_changed_image_retrains(workspace, finished):
    (workspace / AN_IMAGE).write_bytes(jpeg(999))
    assert workspace.repro("train").ran == ["prepare", "train"]
    assert workspace.weights() != finished.weights()


def test_a_changed_loss_weight_retrains(workspace, finished):
    workspace.use_tiny({"loss.curricular_face": 0.5})
    assert workspace.repro("train").ran == ["train"]
    assert workspace.weights() != finished.weights()


def test_a_changed_local_weights_file_retrains(workspace):
    workspace.use_tiny({"model.init_from": "start.safetensors"})
    results = []
    for _ in range(2):
        save_file(timm.create_model("test_resnet").state_dict(), workspace / "start.safetensors")
        assert workspace.repro("train").ran == ["train"]
        description = json.loads((workspace / "artifacts/model/model.json").read_text())
        results.append((workspace.weights(), description["made_from"]["starting_weights"]))
    assert all(first != second for first, second in zip(*results, strict=True))


def appending(name, text):
    return f"open({name!r}, 'a').write({text!r})"


def replacing(name, old, new):
    return f"t = open({name!r}).read(); open({name!r}, 'w').write(t.replace({old!r}, {new!r}))"


@pytest.mark.parametrize(
    ("moment", "edit", "named"),
    [
        ("mid-run", replacing("params.yaml", "data/market", "inputs"), "`data` in params.yaml"),
        ("mid-run", appending("reid_core/data/images.py", "# edited"), "data/images.py"),
        ("imports", appending("reid_core/errors.py", "# edited"), "reid_core/errors.py"),
        ("mid-run", appending(AN_IMAGE, "edited"), AN_IMAGE),
        ("mid-run", f"os.remove({AN_IMAGE!r})", AN_IMAGE),
        ("mid-run", appending("data/market/query/0011_c2.jpg", "new"), "0011_c2.jpg"),
    ],
    ids=["params", "code", "code during imports", "image", "removed image", "new image"],
)
def test_an_edit_while_a_stage_runs_fails_it(workspace, moment, edit, named):
    moments = {"mid-run": ("open", "dataset.json"), "imports": ("import", "tasks.stage.runner")}
    lock = (workspace / "dvc.lock").read_text()
    wire = tripwire("tasks.prepare", *moments[moment], edit)
    outcome = workspace.repro("--force", "prepare", env=wire, check=False)
    assert "exited with 65" in outcome.output
    assert named in outcome.output.partition("changed while it ran")[2]
    assert not (workspace / "artifacts/dataset").exists()
    assert (workspace / "dvc.lock").read_text() == lock


def test_an_edit_during_training_fails_it_and_undoing_the_edit_loses_nothing(untrained, finished):
    edit = replacing("params.yaml", "margin: 0.4", "margin: 0.2")
    wire = tripwire("tasks.train", "os.rename", ".checkpoint.pt.partial", edit)
    assert "`loss` in params.yaml" in untrained.repro("train", env=wire, check=False).output
    assert not (untrained / "artifacts/model").exists()
    assert not (untrained / "metrics/train.csv").exists()

    untrained.use_tiny()
    # An edit to what training does not depend on is harmless.
    edit = replacing("params.yaml", "k1: 20", "k1: 10")
    wire = tripwire("tasks.train", "open", "checkpoint.pt", edit)
    assert "Resuming at step 12 of 12" in untrained.repro("train", env=wire).output
    assert "k1: 10" in (untrained / "params.yaml").read_text()
    assert untrained.weights() == finished.weights()
