"""A trainer small enough to run within a test."""

from contextlib import nullcontext

import torch

from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.train import TrainSettings
from reid_core.models.compute import Compute
from reid_core.models.start import Start
from reid_core.training.team import ALONE
from reid_core.training.trainer import Trainer, TrainingParams

LABELS = torch.arange(32) // 4
PIXELS = torch.randint(
    256, (32, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
)


def tiny_trainer(device="cpu", backbone="test_resnet", team=ALONE, drop_path=0.1, **train):
    """Four steps an epoch, for two epochs."""
    train = {"epochs": 2, "identities_per_batch": 4, "images_per_identity": 2} | train
    params = TrainingParams(
        ModelSettings(backbone=backbone, height=32, width=32, drop_path=drop_path),
        LossSettings(),
        TrainSettings(**train),
    )
    return Trainer(params, LABELS, Compute.choose(device, params.train.precision), Start(), team)


def images(stop_after=None, device="cpu", validation=None):
    """What train_to_end takes as `open_data`; interrupts after `stop_after` batches."""
    served = []

    def read(rows):
        if len(served) == stop_after:
            raise KeyboardInterrupt
        served.append(rows)
        return PIXELS[rows].to(device)

    return lambda: nullcontext((read, validation))
