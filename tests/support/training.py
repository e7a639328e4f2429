"""A trainer small enough to run within a test."""

from contextlib import nullcontext

import torch

from reid_core.data.tracks import Tracks
from reid_core.losses.objective import LOSS_TERMS
from reid_core.models.initial_weights import InitialWeights
from reid_core.training.distributed import SINGLE_PROCESS
from reid_core.training.trainer import Trainer, TrainingParams
from tests.support.sources import label_table

LABELS = torch.arange(32) // 4
PIXELS = torch.randint(
    256, (32, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
)


EVERY_TERM = dict.fromkeys(LOSS_TERMS, 1.0)
# One of each family, with the settings that it needs.
BACKBONES = {
    "test_convnext": {},
    "test_resnet": {},
    "resnest14d": {},
    "moganet_tiny": {},
    "hornet_tiny_gf": {},
    "test_vit": {"last_stride": 2},
    "resnet34": {"non_local": True},
}


class TinyData:
    """Stands in for TrainingData, and interrupts training after `stop_after` batches."""

    labels, has_validation = LABELS, True
    # Each person has two images on each of two cameras.
    tracks = Tracks.of(
        label_table([{"camera": str(n // 2 % 2), "tracklet": str(n // 4)} for n in range(32)])
    )

    def __init__(self, stop_after=None, validation=None, pixels=PIXELS):
        self._left, self._validation, self._pixels = stop_after, validation, pixels

    def open(self, architecture, device, *_):
        def read(rows):
            if self._left == 0:
                raise KeyboardInterrupt
            self._left = self._left and self._left - 1
            return self._pixels[rows].to(device)

        return nullcontext((read, self._validation))


def tiny_trainer(
    device="cpu",
    backbone="test_resnet",
    context=SINGLE_PROCESS,
    drop_path=0.1,
    data=None,
    loss=None,
    checkpoint_seconds=1000,
    model=None,
    **train,
):
    """Four steps an epoch, for two epochs."""
    params = {
        "model": {"backbone": backbone, "height": 32, "width": 32, "drop_path": drop_path}
        | (model or {}),
        "loss": loss or {},
        "train": {"epochs": 2, "identities_per_batch": 4, "images_per_identity": 2} | train,
        "runtime": {"device": device, "checkpoint_seconds": checkpoint_seconds},
    }
    return Trainer(TrainingParams.of(params), data or TinyData(), InitialWeights(), context)


def tracks_trainer(stop_after=None, **settings):
    """It has no identities to look at. A person's images are alike, so that they can be linked."""
    data = TinyData(stop_after, pixels=PIXELS[LABELS] // 2 + PIXELS // 32)
    data.labels = None
    loss = {"triplet": 0, "curricular_face": 0, "itm": False, "cosine_classifier": 1, "pair": 1}
    usual = {"labels": "tracks", "relink_at": [0.25, 0.625], "backbone": "test_convnext"}
    return tiny_trainer(data=data, loss=loss, **usual | settings)
