"""train: the network, from the start or from this very run's checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import timm
import torch

from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.train import TrainSettings
from reid_core.data.dataset import Dataset
from reid_core.models.compute import Compute
from reid_core.models.pretrained import starting_weights, weights_fingerprint
from reid_core.models.store import save_model
from reid_core.progress import say
from reid_core.storage.fingerprints import value_fingerprint
from reid_core.training.history import write_history
from reid_core.training.image_bank import ImageBank, open_image_bank
from reid_core.training.loop import train_to_end
from reid_core.training.trainer import Trainer, TrainingParams
from tasks.checkpoints import Checkpoints
from tasks.stage import paths
from tasks.stage.runner import Stage, main


def train(stage: Stage) -> None:
    params = TrainingParams(
        stage.settings("model", ModelSettings),
        stage.settings("loss", LossSettings),
        stage.settings("train", TrainSettings),
    )
    compute = Compute.choose(stage.runtime.device, params.train.precision)
    dataset = Dataset(paths.DATASET)
    identities = dataset.labels("train")["identity"].combine_chunks().dictionary_encode()
    labels = torch.tensor(identities.indices.to_numpy(), dtype=torch.int64)
    weights = starting_weights(params.model)
    trainer = Trainer(params, labels, compute, weights)
    made_from = {
        "inputs": stage.inputs.fingerprint(),
        "dataset": dataset.fingerprint,
        "starting_weights": weights_fingerprint(weights) if weights else None,
        "precision": compute.precision,
        "torch": str(torch.__version__),
        "timm": timm.__version__,
    }
    del weights
    say(f"Training on {compute.device} in {compute.precision} for {trainer.schedule.steps} steps")

    checkpoints = Checkpoints(stage.runtime)
    with checkpoints.claim(value_fingerprint(made_from)) as folder:
        train_to_end(
            trainer,
            partial(_checked_images, stage, dataset, trainer, folder),
            folder / "checkpoint.pt",
            stage.runtime.checkpoint_seconds,
        )
        model = stage.output(paths.MODEL)
        details = {"device": compute.device.type, "params": stage.inputs.params}
        save_model(model, trainer.network, made_from | details)
        write_history(stage.output(paths.TRAIN_CURVE), trainer)
        checkpoints.mark_finished(folder, model)


@contextmanager
def _checked_images(
    stage: Stage, dataset: Dataset, trainer: Trainer, scratch: Path
) -> Iterator[ImageBank]:
    architecture, device = trainer.network.architecture, trainer.compute.device
    with open_image_bank(dataset, architecture, device, stage.runtime, scratch) as images:
        # All inputs are read by now, so no later edit can reach a checkpoint under this key.
        stage.inputs.check_unchanged()
        yield images


if __name__ == "__main__":
    main("train", train)
