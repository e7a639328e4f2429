"""Every recipe, with its own backbone but without its weights, at a small size."""

import shutil
import time

import pytest

from reid_core.config.recipes import RECIPES, apply_recipe
from reid_core.config.train import TrainSettings
from reid_core.training.schedule import Schedule
from tasks.evaluate import evaluate
from tasks.extract import extract
from tasks.prepare import prepare
from tasks.rerank import rerank
from tasks.stage.runner import run_stage
from tasks.train import train
from tests.support.market import write_market
from tests.support.workspace import Workspace

SMALL = {
    "data.source": "market",
    "model.pretrained": False,
    "model.height": 64,
    "model.width": 32,
    "train.max_steps": 2,
    "train.identities_per_batch": 2,
    "train.images_per_identity": 2,
    "runtime.device": "cpu",
}
DDFE_TERMS = [f"branch{n}_{term}" for n in (1, 2) for term in ("triplet", "curricular_face")]
DDFE_TERMS += ["itm_triplet", "itm_cross_entropy"]
SHORT_RUNS = ("fast", "balanced", "accurate", "tracks")
AGW_TERMS = ["branch1_triplet", "branch1_cross_entropy"]


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.slow
def test_it_trains_extracts_and_scores(recipe, reid, tmp_path, monkeypatch):
    workspace = Workspace.create(tmp_path / "project")
    write_market(workspace / "market")
    monkeypatch.chdir(workspace.root)
    monkeypatch.setattr("tasks.stage.inputs.STARTED_NS", time.time_ns())
    is_a_vit = recipe in ("balanced", "accurate")
    in_patches = {"model.height": 112, "model.width": 112} if is_a_vit else {}
    options = (f"--set={key}={value}" for key, value in (SMALL | in_patches).items())
    assert reid("use", recipe, *options)[0] == 0
    for work in (prepare, train, extract, rerank, evaluate):
        run_stage(work.__name__, work)
    header, *steps = (workspace / "metrics/train.csv").read_text().splitlines()
    terms, last = (AGW_TERMS, "branch1") if recipe.startswith("agw") else (DDFE_TERMS, "itm")
    terms = ["branch1_cosine_classifier", "branch1_pair"] if recipe in SHORT_RUNS else terms
    assert header.split(",")[4:] == terms + [f"{last}_focal_tversky"] * ("tversky" in recipe)
    assert len(steps) == 2
    assert workspace.metrics()["queries"]["scored"] == 4
    assert 0 < workspace.metrics()["plain"]["mAP"] <= 100
    shutil.rmtree(workspace.root)  # each leaves up to a gigabyte


@pytest.mark.parametrize(
    ("recipe", "images", "epochs", "decays"),
    [
        ("agw-market", 12_936, 120, (49, 99)),
        ("agw-tversky-market", 12_936, 200, (49, 99)),
        ("agw-tversky-duke", 16_522, 200, (47, 97)),
    ],
)
def test_the_agw_schedule(recipe, images, epochs, decays):
    settings = apply_recipe(recipe, {}, {"data.source": "data", "train.lr": 1})["train"]
    schedule, epoch = Schedule(TrainSettings(**settings), images), images // 64
    assert schedule.steps == epochs * epoch
    steps = [0, 1000, 2000, *(decay * epoch + offset for decay in decays for offset in (-1, 0))]
    assert list(map(schedule.rate, steps)) == pytest.approx([0.1, 0.55, 1, 1, 0.1, 0.1, 0.01])
