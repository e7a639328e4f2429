"""The trainer: its state, one step, and the resumable loop over all steps."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.train import TrainSettings
from reid_core.data.protocol import Rows
from reid_core.errors import BadInput
from reid_core.losses.objective import Objective
from reid_core.models.compute import Compute, send
from reid_core.models.initial_weights import InitialWeights
from reid_core.models.network import Network
from reid_core.progress import Forecast, Progress, say
from reid_core.training.acceleration import accelerate
from reid_core.training.checkpoint import CheckpointWriter, diverged, load_checkpoint
from reid_core.training.cuda_graphs import Forward, GraphedForward
from reid_core.training.data import TrainingData
from reid_core.training.distributed import (
    SINGLE_PROCESS,
    DistributedContext,
    check_world_size,
    launch_ddp,
)
from reid_core.training.image_cache import ImageCache
from reid_core.training.monitor import Monitor
from reid_core.training.optimizer import create_optimizer
from reid_core.training.schedule import Schedule
from reid_core.training.supervision import Identities, Learner, LinkedTracks
from reid_core.training.transforms import erase, flip_and_shift, shrink
from reid_core.training.validation import embed_rows
from reid_core.training.whitening import DescriptorMoments

# Reading a loss makes the host wait for the device, so it is done by the clock, not every step.
SECONDS_BETWEEN_LOOKS = 0.5
# A GPU can finish an epoch in little more than the time of a save.
MAX_SHARE_SAVING = 0.05


@dataclass(frozen=True)
class TrainingParams:
    model: ModelSettings
    loss: LossSettings
    train: TrainSettings
    runtime: RuntimeSettings

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Self:
        """Take the four sections from the contents of params.yaml."""
        return cls(
            ModelSettings.parse(params.get("model", {}), "model"),
            LossSettings.parse(params.get("loss", {}), "loss"),
            TrainSettings.parse(params.get("train", {}), "train"),
            RuntimeSettings.parse(params.get("runtime", {}), "runtime"),
        )


class ModelWithLoss(nn.Module):
    """The one module from a batch to its loss, as DDP needs it."""

    def __init__(
        self, network: Network, objective: Objective, compute: Compute, context: DistributedContext
    ) -> None:
        super().__init__()
        self.network, self.objective = network, objective
        self._compute, self._context = compute, context
        whitens = network.architecture.whitening
        self.statistics = DescriptorMoments(network.dimensions) if whitens else None
        self._pool: Forward = self._pool_eagerly
        is_one_gpu = compute.device.type == "cuda" and context.world_size == 1
        if is_one_gpu and next(network.backbones()).family.can_be_graphed:
            self._pool = GraphedForward(self._pool_eagerly, network)

    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        shares = self._pool(self._context.share(images))
        pooled = [self._context.gather(share) for share in shares]
        total, terms = self.objective(pooled, self.network.neck, labels)
        if self.statistics:
            self.statistics.update(pooled, self.network.neck)
        return total, terms

    def _pool_eagerly(self, images: Tensor) -> list[Tensor]:
        with self._compute.autocast():
            pooled: list[Tensor] = self.network(images)
        return pooled


class Trainer:
    def __init__(
        self,
        params: TrainingParams,
        data: TrainingData,
        initial: InitialWeights | None = None,
        context: DistributedContext = SINGLE_PROCESS,
        device: torch.device | None = None,
    ) -> None:
        """Build the run at step 0. `context` and `device` are for DDP's workers."""
        self.params, self.data, self.context = params, data, context
        if params.train.keep == "best" and not data.has_validation:
            raise BadInput(
                "train.keep is best, and only validation identities may choose a checkpoint. "
                "Raise data.val_fraction, or set train.keep to last."
            )
        self.compute = Compute.choose(str(device or params.runtime.device), params.train.precision)
        params.loss.check_labels(params.train.labels)
        self.supervision = (
            LinkedTracks(data.tracks, params.train)
            if params.train.labels == "tracks"
            else Identities(data.labels, params.train)
        )
        self.schedule = Schedule(params.train, self.supervision.images)
        initial = initial or InitialWeights.load(params.model, will_train=self.schedule.steps > 0)
        torch.manual_seed(params.train.seed)
        self.network = initial.network(params.model)
        classes, branches = self.supervision.classes, params.model.branches
        self.objective = Objective(params.loss, branches, self.network.dimensions, classes)
        if classes > 1:  # with fewer, no step is ever taken
            self.objective.freeze_unused(self.network.neck, branches)
        # The process that only launches DDP's workers leaves the GPUs to them.
        self._launches = params.runtime.processes > context.world_size
        here = (
            Compute(torch.device("cpu"), self.compute.precision) if self._launches else self.compute
        )
        self._model = ModelWithLoss(self.network, self.objective, here, context)
        here.place(self._model)
        self._compute_loss = context.wrap(self._model, self.network)
        # After wrapping, which replaces the BatchNorms that ResNeSt's DropPath hooks on to.
        for backbone in self.network.backbones():
            share = context.rank, context.world_size
            backbone.set_drop_path(params.model.drop_path, params.model.drop_path_rule, share)
        size, count = (params.model.height, params.model.width), params.train.batch_size
        sizes = sorted({size, params.train.start_size(*size)})
        shapes = [(count // context.world_size, 3, *one) for one in sizes]
        accelerate(self.network, here, self.schedule.steps, shapes)
        self._optimizer = create_optimizer(self.network, self.objective, params.train)
        self._scaler = torch.amp.GradScaler(here.device.type, enabled=here.precision == "float16")
        self.step = 0
        # One row a step: the total, then each term. On the device, so that no step waits for it.
        columns = 1 + len(self.objective.term_names)
        self.losses = torch.zeros(self.schedule.steps, columns, device=here.device)
        self.validation_scores: dict[int, float] = {}  # from step to mAP
        self._best_network: dict[str, Tensor] = {}

    def fit(self, checkpoint: Path | None = None, log_dir: Path | None = None) -> int:
        """Train to the end, from `checkpoint` if it exists, and keep that file up to date.

        `log_dir` gets the curves for TensorBoard.
        Afterwards `network` holds the weights to keep. Returns the step that they are from.
        """
        if checkpoint is None:
            with tempfile.TemporaryDirectory() as folder:
                return self.fit(Path(folder, "checkpoint.pt"), log_dir)
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if self._launches:
            self._fit_with_ddp(checkpoint, log_dir)
        else:
            self._fit_here(checkpoint, log_dir)
        if not self._best_network:
            return self.step
        self.network.load_state_dict(self._best_network)
        return max(self.validation_scores, key=self.validation_scores.__getitem__)

    def train_step(self, pixels: Tensor, labels: Tensor) -> None:
        """Take one step. Under DDP, every process is given the whole batch."""
        settings = self.params.train
        # Each step has its own seed, so that a resumed run needs no generator's state.
        seeds = np.random.SeedSequence(settings.seed, spawn_key=(self.step,))
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        for group in self._optimizer.param_groups:
            group["lr"] = self.schedule.rate(self.step) * group["lr_scale"]
        images = self.network.normalize(flip_and_shift(pixels, settings.flip, settings.pad))
        if not self.schedule.has_grown(self.step):
            images = shrink(images, settings.start_size(*images.shape[2:]))
        total, terms = self._compute_loss(erase(images, settings.erase), labels)
        self._optimizer.zero_grad()
        self._scaler.scale(total).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.losses[self.step] = torch.cat([total[None], terms]).detach()
        self.step += 1

    def state_dict(self) -> dict[str, Any]:
        """Return all that a resumed run needs."""
        return {
            "step": self.step,
            "losses": self.losses,
            "validation_scores": self.validation_scores,
            "best_network": self._best_network,
            "model": self._model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "supervision": self.supervision.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a state that `state_dict` gave."""
        self.step = state["step"]
        self.losses.copy_(state["losses"])
        self.validation_scores = state["validation_scores"]
        self._best_network = state["best_network"]
        self._model.load_state_dict(state["model"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._scaler.load_state_dict(state["scaler"])
        self.supervision.state.copy_(state["supervision"])

    def _fit_with_ddp(self, checkpoint: Path, log_dir: Path | None) -> None:
        """The workers get their first weights, and hand back their last, through the checkpoint."""
        world_size, device = self.params.runtime.processes, self.compute.device
        check_world_size(world_size, self.params.train.batch_size, self.network, device)
        if not checkpoint.exists():
            with CheckpointWriter(checkpoint) as writer:
                writer.save(self.state_dict())
        initial = InitialWeights(normalization=self.network.normalization)
        launch_ddp(
            partial(_fit_as_worker, self.params, self.data, initial, checkpoint, log_dir),
            world_size,
            device.type,
        )
        self.load_state_dict(load_checkpoint(checkpoint))

    def _fit_here(self, checkpoint: Path, log_dir: Path | None) -> None:
        """Validate and save after each epoch and the last step, and also save by the clock."""
        schedule, runtime, device = self.schedule, self.params.runtime, self.compute.device
        batch_size, is_first = self.params.train.batch_size, self.context.rank == 0
        if checkpoint.exists():
            self.load_state_dict(load_checkpoint(checkpoint))
        if self.step:
            say(f"Resuming at step {self.step} of {schedule.steps}")
        if self.step == schedule.steps:
            return
        opened = self.data.open(self.params.model, device, runtime, checkpoint.parent, is_first)
        with (
            opened as (images, validation),
            self._progress() as progress,
            Monitor(log_dir if is_first else None, self.step, self.objective.term_names) as monitor,
            CheckpointWriter(checkpoint) as writer,
        ):
            saved_at = looked_at = time.monotonic()
            steps_seen, pause = self.step, 0.0
            forecast = Forecast(self.step, schedule.steps, schedule.work)
            learner = Learner(partial(self._embed, images), self.objective.restart_classes)
            for rows, labels in self.supervision.batches(self.step, schedule.steps, learner):
                self.train_step(images(rows), send(labels, device))
                now, step = time.monotonic(), self.step
                ends_epoch = step == schedule.steps or step % schedule.steps_per_epoch == 0
                epoch_is_due = ends_epoch and (step == schedule.steps or now - saved_at >= pause)
                must_save = epoch_is_due or now - saved_at >= runtime.checkpoint_seconds
                if must_save or now - looked_at >= SECONDS_BETWEEN_LOOKS:
                    losses = self._losses_since(steps_seen, writer)
                    note = f"step {step}/{schedule.steps}, loss {losses[:, 0].mean():.3f}"
                    progress.advance(len(losses) * batch_size, note)
                    monitor.steps(step, losses, schedule.rate(step - 1), len(losses) * batch_size)
                    forecast.update(step)
                    looked_at, steps_seen = now, step
                if ends_epoch and (validation or step == schedule.steps):
                    self._fit_whitening()
                if validation and ends_epoch:
                    self._record(validation.mean_average_precision(self.network, self.compute))
                    monitor.validation(step, self.validation_scores[step])
                if must_save:
                    started = time.monotonic()
                    if is_first:
                        writer.save(self.state_dict())
                    saved_at = time.monotonic()  # in every process, or the others would stay due
                    if device.type == "cuda":
                        pause = (saved_at - started) / MAX_SHARE_SAVING

    def _progress(self) -> Progress:
        schedule, batch_size = self.schedule, self.params.train.batch_size
        return Progress(
            "train",
            schedule.steps * batch_size,
            done=self.step * batch_size,
            work=lambda images: schedule.work(images // batch_size),
        )

    def _fit_whitening(self) -> None:
        if self._model.statistics:
            self._model.statistics.fit(self.network)

    def _embed(self, images: ImageCache, rows: Rows) -> Tensor:
        self._fit_whitening()
        return self.context.agreed(embed_rows(self.network, self.compute, images, rows)).cpu()

    def _losses_since(self, step: int, writer: CheckpointWriter) -> Tensor:
        losses = self.losses[step : self.step].cpu()
        if not (is_finite := losses[:, 0].isfinite()).all():
            first = step + int(is_finite.byte().argmin()) + 1
            writer.wait()
            raise diverged(f"The loss is not finite at step {first}", writer.file)
        return losses

    def _record(self, score: float) -> None:
        say(f"Validation mAP {score:.2f} at step {self.step}")
        is_best = score > max(self.validation_scores.values(), default=-1)
        self.validation_scores[self.step] = score
        if is_best and self.params.train.keep == "best":
            state = self.network.state_dict()
            self._best_network = {name: value.to("cpu", copy=True) for name, value in state.items()}


def _fit_as_worker(
    params: TrainingParams,
    data: TrainingData,
    initial: InitialWeights,
    checkpoint: Path,
    log_dir: Path | None,
    context: DistributedContext,
    device: torch.device,
) -> None:
    Trainer(params, data, initial, context, device).fit(checkpoint, log_dir)
