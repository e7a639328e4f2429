"""train: the network, from the start or from this very run's checkpoint."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import timm
import torch

from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.train import TrainSettings
from reid_core.data.dataset import Dataset
from reid_core.models.compute import Compute
from reid_core.models.pretrained import starting_weights, weights_fingerprint
from reid_core.models.store import save_model
from reid_core.progress import say
from reid_core.storage.fingerprints import value_fingerprint
from reid_core.training.history import write_history
from reid_core.training.image_bank import ImageBank, open_image_bank
from reid_core.training.launch import run_in_team
from reid_core.training.loop import load_checkpoint, save_checkpoint, train_to_end
from reid_core.training.team import ALONE, Team, check_team
from reid_core.training.trainer import Trainer, TrainingParams
from tasks.checkpoints import Checkpoints
from tasks.stage import paths
from tasks.stage.inputs import Inputs
from tasks.stage.runner import Stage, main


@dataclass(frozen=True)
class Job:
    """All that a training process needs. It pickles, so that a team's members can be sent it."""

    params: TrainingParams
    precision: str
    dataset: Dataset
    inputs: Inputs
    runtime: RuntimeSettings

    def trainer(
        self, team: Team, device: torch.device, weights: Mapping[str, torch.Tensor] | None
    ) -> Trainer:
        identities = self.dataset.labels("train")["identity"].combine_chunks().dictionary_encode()
        labels = torch.tensor(identities.indices.to_numpy(), dtype=torch.int64)
        return Trainer(self.params, labels, Compute(device, self.precision), weights, team)

    def run(self, trainer: Trainer, checkpoint: Path) -> None:
        @contextmanager
        def open_images() -> Iterator[ImageBank]:
            model, device = self.params.model, trainer.compute.device
            with open_image_bank(
                self.dataset, model, device, self.runtime, checkpoint.parent
            ) as bank:
                # All inputs are read by now, so no later edit can reach this key's checkpoint.
                self.inputs.check_unchanged()
                yield bank

        train_to_end(trainer, open_images, checkpoint, self.runtime.checkpoint_seconds)

    def run_as_member(self, checkpoint: Path, team: Team, device: torch.device) -> None:
        self.run(self.trainer(team, device, weights=None), checkpoint)


def train(stage: Stage) -> None:
    params = TrainingParams(
        stage.settings("model", ModelSettings),
        stage.settings("loss", LossSettings),
        stage.settings("train", TrainSettings),
    )
    processes = stage.runtime.processes
    compute = Compute.choose(stage.runtime.device, params.train.precision)
    job = Job(params, compute.precision, Dataset(paths.DATASET), stage.inputs, stage.runtime)
    weights = starting_weights(params.model)
    trainer = job.trainer(ALONE, compute.device if processes == 1 else torch.device("cpu"), weights)
    made_from = {
        "inputs": stage.inputs.fingerprint(),
        "dataset": job.dataset.fingerprint,
        "starting_weights": weights_fingerprint(weights) if weights else None,
        "precision": compute.precision,
        "torch": str(torch.__version__),
        "timm": timm.__version__,
    }
    del weights
    say(f"Training on {compute.device} in {compute.precision} for {trainer.schedule.steps} steps")

    checkpoints = Checkpoints(stage.runtime)
    with checkpoints.claim(value_fingerprint(made_from)) as folder:
        checkpoint = folder / "checkpoint.pt"
        if processes == 1:
            job.run(trainer, checkpoint)
        else:
            # The team gets its first weights, and hands back its last, through the checkpoint.
            check_team(processes, params.train.batch_size, trainer.network, compute.device)
            if not checkpoint.exists():
                save_checkpoint(trainer, checkpoint)
            run_in_team(partial(job.run_as_member, checkpoint), processes, compute.device.type)
            load_checkpoint(trainer, checkpoint)
        model = stage.output(paths.MODEL)
        details = {"device": compute.device.type, "processes": processes}
        save_model(model, trainer.network, made_from | details | {"params": stage.inputs.params})
        write_history(stage.output(paths.TRAIN_CURVE), trainer)
        checkpoints.mark_finished(folder, model)


if __name__ == "__main__":
    main("train", train)
