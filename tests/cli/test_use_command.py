import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reid_core.config.params import complete_params
from reid_core.config.recipes import RECIPES
from reid_core.storage.yaml_file import read_yaml
from tests.support.workspace import PROJECT

PARAMS = Path("params.yaml")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, reid):
    root = tmp_path / "workspace"
    shutil.copytree(PROJECT / "inputs", root / "inputs")
    (root / "data/market").mkdir(parents=True)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(PROJECT / name, root)
    monkeypatch.chdir(root)
    assert reid("use", "demo")[0] == 0
    return root


def test_no_argument_lists_the_recipes(reid):
    status, out, _ = reid("use")
    assert (status, re.findall(r"^\S+", out, re.MULTILINE)) == (0, list(RECIPES))
    assert re.search(r"ddfe-market\n.*\n  Published.*91\.6 mAP.*\n.*CC BY-NC", out)


def test_ddfe_market_is_the_papers_settings(reid):
    reid("use", "ddfe-market", "--source", "data/market")
    params = read_yaml(PARAMS)
    assert params == complete_params(params)
    paper = {
        "model": {"backbone": "convnextv2_tiny.fcmae_ft_in1k", "pretrained": True, "branches": 2}
        | {"height": 256, "width": 128, "last_stride": 1, "drop_path": 0.1},
        "loss": {"triplet": 1, "normalize_triplet": False, "itm": True, "itm_cross_entropy": 0.05}
        | {"curricular_face": 0.05, "margin": 0.4, "scale": 30, "cross_entropy": 0},
        "train": {"epochs": 120, "identities_per_batch": 16, "images_per_identity": 4}
        | {"optimizer": "adam", "lr": 3.5e-4, "weight_decay": 0, "schedule": "steps"},
    }
    for section, values in paper.items():
        assert {key: params[section][key] for key in values} == values


def test_comments_stay_and_nothing_lingers(reid):
    PARAMS.write_text(PARAMS.read_text().replace("  k1: 20", "  k1: 20  # mine"))
    before = PARAMS.read_text()
    settings = ["--set", "rerank.k1=7", "--set", "train.lr=1e-5", "--set", "train.decay_at=[0.5]"]
    reid("use", "cpu-market", "--source", "data/market", *settings)
    assert re.findall("#.*", PARAMS.read_text()) == re.findall("#.*", before)
    assert read_yaml(PARAMS)["train"]["lr"] == 1e-5
    reid("use", "demo")
    assert PARAMS.read_text() == before


def test_only_runtime_and_the_source_carry_over(reid):
    settings = ["--set", "runtime.workers=3", "--set", "rerank.k1=7"]
    reid("use", "cpu-market", "--source", "data/market", *settings)
    PARAMS.write_text(PARAMS.read_text().replace("  k2:", "  k3:"))
    reid("use", "ddfe-market")
    params = read_yaml(PARAMS)
    assert (params["data"]["source"], params["runtime"]["workers"]) == ("data/market", 3)
    assert params["rerank"] == {"method": "k_reciprocal", "k1": 20, "k2": 6, "lambda": 0.3}


@pytest.mark.parametrize("name", ["2024", "null", "a: b #c", "王 $(x)", "1e3"])
def test_a_source_is_stored_as_text_relative_to_the_workspace(reid, workspace, monkeypatch, name):
    (workspace / name).mkdir()
    monkeypatch.chdir("data")
    assert reid("use", "cpu-market", "--source", f"../{name}")[0] == 0
    assert read_yaml(workspace / PARAMS)["data"]["source"] == name


def test_a_source_outside_the_workspace_is_stored_absolute(reid, tmp_path):
    (tmp_path / "market.zip").touch()
    reid("use", "cpu-market", "--source", "../market.zip")
    assert read_yaml(PARAMS)["data"]["source"] == str(tmp_path / "market.zip")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("cpu-markt", "Did you mean cpu-market"),
        ("cpu-market", "--source"),
        ("cpu-market --source gone", "gone does not exist"),
        ("cpu-market --source .", "own outputs"),
        ("--source data/market", "Name a recipe"),
        ("demo --set train.epoch=3", "Did you mean train.epochs"),
        ("demo --set rerank.lamda=0.1", "Did you mean rerank.lambda?"),
        ("demo --set trian.epochs=3", "Did you mean train"),
        ("demo --set epochs=3", "SECTION.KEY"),
        ("demo --set train.epochs", "KEY=VALUE"),
        ("demo --set train.epochs=-1", "train.epochs is -1"),
        ("demo --set train.epochs=true", "valid integer"),
        ("demo --set train.lr=.nan", "finite"),
        ("demo --set train.decay_at=[40,70]", "less than or equal to 1"),
        ("demo --set train.decay_at=[", "YAML"),
        ("demo --set train.precision=bf16", "bfloat16"),
        ("demo --set train.optimizer=adamv", "Did you mean adam"),
        ("demo --set model.backbone=test_vit", "model.last_stride to 2"),
        (
            "cpu-market --source data --set model.backbone=convnext_tiny.fb_in21k",
            "Did you mean convnext_tiny.fb_in",
        ),
        ("demo --set model.branches=1", "loss.itm"),
        ("demo --set model.init_from=artifacts/model/model.safetensors", "DVC deletes"),
    ],
)
def test_bad_input_leaves_the_file_as_it_was(reid, arguments, advice):
    before = PARAMS.read_bytes()
    status, _, err = reid("use", *arguments.split())
    assert (status, PARAMS.read_bytes()) == (65, before)
    assert advice in err


def test_a_file_saved_by_notepad_reads_the_same(reid):
    clean = read_yaml(PARAMS)
    PARAMS.write_text(PARAMS.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert reid("use", "demo")[0] == 0
    assert read_yaml(PARAMS) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"train: [", "not valid YAML"), ("a: 1".encode("utf-16"), "UTF-8"), (b"", "name: value")],
)
def test_an_unreadable_file_is_left_alone(reid, content, cause):
    PARAMS.write_bytes(content)
    status, _, err = reid("use", "demo")
    assert (status, PARAMS.read_bytes()) == (65, content)
    assert cause in err


def test_outside_a_workspace(reid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, err = reid("use", "demo")
    assert status == 65
    assert "dvc.yaml" in err


def test_it_imports_nothing_heavy():
    program = "from reid_cli.settings import use; use('demo'); import sys; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    imported = output.splitlines()[-1].split()
    assert "pydantic" in imported
    assert not {"torch", "pyarrow", "numpy", "dvc"} & set(imported)


def test_the_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "reid_cli", "--help"]
    times = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in times.splitlines()}
    assert "reid_cli.search" in imported
    assert not {"torch", "pyarrow", "numpy", "dvc"} & imported


def test_a_manifest_names_its_folder_and_how_to_read_carries_over_with_it(reid):
    def data():
        return [read_yaml(PARAMS)["data"][key] for key in ("source", "manifest", "pattern")]

    reid("use", "cpu-market", "--source", "data/market/people.csv")
    reid("use", "ddfe-market")
    assert data() == ["data/market", "people.csv", None]
    reid("use", "cpu-market", "--source", "data", "--set", "data.pattern={camera}_{identity}_*")
    assert data() == ["data", None, "{camera}_{identity}_*"]


def test_set_changes_those_settings_and_no_others(reid):
    reid("use", "cpu-market", "--source", "data/market", "--set", "data.pattern={identity}_*")
    PARAMS.write_text(re.sub(r"  k2: .*\n", "", PARAMS.read_text()))
    before = PARAMS.read_text()
    Path("data/market").rename("data/moved")
    assert "reid set data.source=" in reid("check", "data/market")[2]
    status, out, _ = reid("set", "data.source=data/moved", "train.decay_at=[0.5]")
    expected = before.replace("data/market", "data/moved").replace("0.33333333, 0.58333333", "0.5")
    assert (status, PARAMS.read_text()) == (0, expected)
    assert 'data.source: "data/market" → "data/moved"' in out
    assert 'train.decay_at has no effect while train.schedule is "cosine"' in out
    assert (reid("set", "train.epoch=1")[0], PARAMS.read_text()) == (65, expected)


def test_params_yaml_lists_every_setting():
    shipped = read_yaml(PROJECT / PARAMS)
    assert shipped == complete_params(shipped)
