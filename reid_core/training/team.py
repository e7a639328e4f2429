"""Several processes that together compute what one would.

Each runs the backbones on its share of the batch. The pooled vectors are then gathered, and every
process computes the whole loss, so the triplet's mining, the neck's statistics and
CurricularFace's t are those of the whole batch.
"""

from dataclasses import dataclass
from typing import Any

import torch
from timm.layers.norm_act import convert_sync_batchnorm
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from reid_core.errors import BadInput
from reid_core.models.network import Network


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def share(self, batch: Tensor) -> Tensor:
        return batch.chunk(self.size)[self.rank]

    def gather(self, share: Tensor) -> Tensor:
        return share if self.size == 1 else _Gather.apply(share, self)

    def synchronize(self, layers: nn.Module, network: Network) -> nn.Module:
        """`layers`, which hold `network`, with gradients averaged over the team."""
        if self.size == 1:
            return layers
        # In place, and not the neck, which sees the whole batch already.
        convert_sync_batchnorm(network.branches)
        return DistributedDataParallel(layers, broadcast_buffers=False)


ALONE = Team()


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, share: Tensor, team: Team) -> Tensor:
        ctx.team = team
        shares = [torch.empty_like(share) for _ in range(team.size)]
        distributed.all_gather(shares, share.contiguous())
        return torch.cat(shares)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The backbones' gradients must be summed over the shares, and DDP will average them.
        return ctx.team.share(gradient) * ctx.team.size, None


def check_team(size: int, batch_size: int, network: Network, device: torch.device) -> None:
    if batch_size % size:
        raise BadInput(
            f"A batch of {batch_size} does not divide among {size} processes. Change "
            "runtime.processes, train.identities_per_batch or train.images_per_identity."
        )
    if device.type == "cuda":
        if device.index is not None or size > torch.cuda.device_count():
            raise BadInput(
                f"Each of the {size} processes needs a GPU, and torch finds "
                f"{torch.cuda.device_count()}. Set runtime.processes to at most that and "
                "runtime.device to auto; CUDA_VISIBLE_DEVICES chooses among them."
            )
    elif any(isinstance(part, nn.BatchNorm2d) for part in network.branches.modules()):
        raise BadInput(
            f"The BatchNorm of {network.architecture.backbone} can be synchronised only on CUDA, "
            "and without that the result would depend on the number of processes. "
            "Set runtime.processes to 1, or choose a ConvNeXt."
        )
