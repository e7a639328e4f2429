"""Everything that a training step reads and changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reid_core.config.loss import LossSettings
from reid_core.config.model import ModelSettings
from reid_core.config.train import TrainSettings
from reid_core.losses.objective import Objective
from reid_core.models.compute import Compute
from reid_core.models.network import Network
from reid_core.models.start import Start
from reid_core.training.acceleration import accelerate
from reid_core.training.augment import erase, flip_and_shift
from reid_core.training.schedule import Schedule
from reid_core.training.team import ALONE, Team


@dataclass(frozen=True)
class TrainingParams:
    model: ModelSettings
    loss: LossSettings
    train: TrainSettings


class Layers(nn.Module):
    """From a batch to its loss, as the one module that DistributedDataParallel needs."""

    def __init__(
        self, network: Network, objective: Objective, compute: Compute, team: Team
    ) -> None:
        super().__init__()
        self.network, self.objective, self._compute, self._team = network, objective, compute, team

    def forward(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        with self._compute.autocast():
            shares = self.network(self._team.share(images))
        pooled = [self._team.gather(share) for share in shares]
        total, terms = self.objective(pooled, self.network.neck, labels)
        return total, terms


class Trainer:
    def __init__(
        self,
        params: TrainingParams,
        labels: Tensor,
        compute: Compute,
        start: Start,
        team: Team = ALONE,
    ) -> None:
        """`labels` holds the class of each training image, counting from 0."""
        self.settings, self.labels, self.compute = params.train, labels, compute
        self.team = team
        self.schedule = Schedule(params.train, len(labels))
        torch.manual_seed(params.train.seed)
        self.network = start.network(params.model)
        self.objective = Objective(
            params.loss, params.model.branches, self.network.dimensions, len(labels.unique())
        )
        self._layers = Layers(self.network, self.objective, compute, team)
        compute.place(self._layers)
        self._compute_loss = team.synchronize(self._layers, self.network)
        # After that, since it replaces the BatchNorms that ResNeSt's DropPath hooks on to.
        for backbone in self.network.backbones():
            share = team.rank, team.size
            backbone.set_drop_path(params.model.drop_path, params.model.drop_path_rule, share)
        accelerate(self.network, compute, self.schedule.steps, team)
        self._optimizer = _optimizer(self._layers.parameters(), params.train)
        self._scaler = torch.amp.GradScaler(
            compute.device.type, enabled=compute.precision == "float16"
        )
        self.step = 0
        # One row a step: the total, then each term. On the device, so that no step waits for it.
        self.losses = torch.zeros(
            self.schedule.steps, 1 + len(self.objective.term_names), device=compute.device
        )
        self.validation_scores: dict[int, float] = {}  # from step to mAP
        self._best_network: dict[str, Tensor] = {}

    def record_validation(self, score: float) -> None:
        is_best = score > max(self.validation_scores.values(), default=-1)
        self.validation_scores[self.step] = score
        if is_best and self.settings.keep == "best":
            state = self.network.state_dict()
            self._best_network = {name: value.to("cpu", copy=True) for name, value in state.items()}

    def finish(self) -> int:
        """Leave in `network` the weights to keep, and return the step that they are from."""
        if not self._best_network:
            return self.step
        self.network.load_state_dict(self._best_network)
        return max(self.validation_scores, key=self.validation_scores.__getitem__)

    def take_step(self, pixels: Tensor, labels: Tensor) -> None:
        """Every member of a team is given the whole batch."""
        settings = self.settings
        # Each step has its own seed, so that a resumed run needs no generator's state.
        seeds = np.random.SeedSequence(settings.seed, spawn_key=(self.step,))
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        for group in self._optimizer.param_groups:
            group["lr"] = self.schedule.rate(self.step)
        images = self.network.normalize(flip_and_shift(pixels, settings.flip, settings.pad))
        total, terms = self._compute_loss(erase(images, settings.erase), labels)
        self._optimizer.zero_grad()
        self._scaler.scale(total).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.losses[self.step] = torch.cat([total[None], terms]).detach()
        self.step += 1

    def weights_are_finite(self) -> bool:
        tensors = self._layers.state_dict().values()
        return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "losses": self.losses,
            "validation_scores": self.validation_scores,
            "best_network": self._best_network,
            "layers": self._layers.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.step = state["step"]
        self.losses.copy_(state["losses"])
        self.validation_scores = state["validation_scores"]
        self._best_network = state["best_network"]
        self._layers.load_state_dict(state["layers"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._scaler.load_state_dict(state["scaler"])


def _optimizer(
    parameters: Iterable[nn.Parameter], settings: TrainSettings
) -> torch.optim.Optimizer:
    trainable = [parameter for parameter in parameters if parameter.requires_grad]
    common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay}
    if settings.optimizer == "sgd":
        sgd = torch.optim.SGD(trainable, momentum=0.9, fused=True, **common)
        # The fused kernel leaves these uninitialised if loss scaling skips the first step.
        for parameter in trainable:
            sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return sgd
    kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
    return kind(trainable, fused=True, **common)
