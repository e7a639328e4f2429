"""The network of both papers: DDFE with two branches, and AGW with one.

Backbones with separate weights share one GeM pooling and one BatchNorm neck. The classifiers and
the Integration Training Module serve training only, and live in `losses.objective`.
"""

from collections.abc import Iterator, Mapping
from typing import cast

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.config.model import Architecture
from reid_core.models.backbone import Backbone

PREPROCESSING = {
    "colour": "RGB",
    "resize": "bicubic",
    "mean": list(IMAGENET_DEFAULT_MEAN),
    "std": list(IMAGENET_DEFAULT_STD),
}


class GeM(nn.Module):
    """Generalised mean over positions: mean(max(x, 1e-6)^p)^(1/p)."""

    def __init__(self, p: float, learnable: bool) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor([p]), requires_grad=learnable)

    def forward(self, feature_map: Tensor) -> Tensor:
        return feature_map.clamp(min=1e-6).pow(self.p).mean(dim=(2, 3)).pow(1 / self.p)


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self, architecture: Architecture, backbone_weights: Mapping[str, Tensor] | None = None
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.branches = nn.ModuleList(
            Backbone(architecture, backbone_weights) for _ in range(architecture.branches)
        )
        self.dimensions = next(self.backbones()).channels
        self.pool = GeM(architecture.gem_p, architecture.gem_learnable)
        self.neck = nn.BatchNorm1d(self.dimensions)
        self.neck.bias.requires_grad_(False)
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_DEFAULT_STD), persistent=False)

    def backbones(self) -> Iterator[Backbone]:
        return cast(Iterator[Backbone], iter(self.branches))

    def normalize(self, pixels: Tensor) -> Tensor:
        """From N x H x W x 3 bytes to the N x 3 x H x W floats, channels-last, of `forward`."""
        return ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Each branch's pooled vector, before the neck and in float32."""
        feature_maps = [branch(images) for branch in self.branches]
        with torch.autocast(images.device.type, enabled=False):
            return [self.pool(feature_map) for feature_map in feature_maps]

    def describe(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The fused descriptor, normalised after summing, and each branch's own, normalised."""
        descriptors = [self.neck(pooled) for pooled in self(self.normalize(pixels))]
        fused = torch.stack(descriptors).sum(dim=0)
        return F.normalize(fused), [F.normalize(descriptor) for descriptor in descriptors]
