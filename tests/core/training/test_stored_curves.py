"""Short runs of both papers' losses, which any refactor must reproduce.

After a deliberate change to training, run this module with `python -m` to store them anew.
"""

import json

import numpy as np
import pytest
import torch

from reid_core.config.recipes import apply_recipe
from reid_core.data.images import decode_resized
from reid_core.training.trainer import Trainer, TrainingParams
from tests.support import REFERENCE
from tests.support.market import jpeg
from tests.support.training import TinyData

STORED = REFERENCE / "curves.json"
SMALL = {
    "data.source": "unused",
    "model.height": 64,
    "model.width": 32,
    "model.pretrained": False,
    "train.max_steps": 8,
    "train.precision": "float32",
    "runtime.device": "cpu",
    "train.warmup": 0.25,
    "train.weight_decay": 5e-4,
    "train.identities_per_batch": 4,
}
# The settings that the curves were stored with, where the recipes have others.
AGW = {
    "model.backbone": "test_resnet",
    "model.non_local": False,
    "loss.triplet_softmax": "exact",
    "loss.classifier_std": 0.001,
}
# Adam turns the rounding of a gradient near zero into a whole step, so its rate is kept low.
RUNS = {
    "ddfe": ("ddfe-tversky-market", {"model.backbone": "test_convnext", "train.lr": 1e-4}),
    "agw": ("agw-tversky-market", AGW | {"train.lr": 1e-4, "train.decay_at": [0.2, 0.45]}),
    "agw-sgd": ("agw-market", AGW | {"train.optimizer": "sgd", "train.decay_at": [1 / 3, 0.75]}),
}


def run(name):
    recipe, overrides = RUNS[name]
    params = apply_recipe(recipe, {}, SMALL | overrides)
    pixels = torch.from_numpy(decode_resized([jpeg(n) for n in range(32)], 64, 32, 1))
    trainer = Trainer(TrainingParams.of(params), TinyData(pixels=pixels))
    trainer.fit()
    with torch.no_grad():
        descriptors = trainer.network.eval().embed(pixels[:2])[0]
    names = ["total", *trainer.objective.term_names]
    curves = dict(zip(names, trainer.losses.T.tolist(), strict=True))
    return curves | {"descriptors": descriptors.ravel().tolist()}


@pytest.mark.parametrize("name", RUNS)
def test_a_short_run_gives_the_stored_losses_and_descriptors(name):
    found, stored = run(name), json.loads(STORED.read_text())[name]
    assert list(found) == list(stored)
    for key, values in stored.items():
        np.testing.assert_allclose(found[key], values, rtol=2e-4, atol=1e-4, err_msg=key)


if __name__ == "__main__":
    runs = {name: {k: np.round(v, 6).tolist() for k, v in run(name).items()} for name in RUNS}
    STORED.write_text(json.dumps(runs).replace('], "', '],\n"').replace("}, ", "},\n") + "\n")
