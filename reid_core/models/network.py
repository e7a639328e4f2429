"""The network of both papers: DDFE with two branches, and AGW with one.

Backbones with separate weights share one GeM pooling and one BNNeck. The classifiers and
the Integration Training Module serve training only, and live in `losses.objective`.
"""

from collections.abc import Iterator, Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.config.model import Architecture
from reid_core.data.normalization import IMAGENET, Normalization
from reid_core.models.backbone import Backbone


class GeM(nn.Module):
    """Generalised mean over positions: mean(max(x, 1e-6)^p)^(1/p)."""

    def __init__(self, p: float, learnable: bool) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor([p]), requires_grad=learnable)

    def forward(self, feature_map: Tensor) -> Tensor:
        # Through exp and log, whose kernels and gradients are several times faster than pow's.
        powers = (feature_map.clamp(min=1e-6).log() * self.p).exp()
        return powers.mean(dim=(2, 3)).pow(1 / self.p)


class BNNeck(nn.BatchNorm1d):
    """The BatchNorm between the pooling and the classifiers (Luo et al., 2019), with no shift."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.bias.requires_grad_(False)


class Network(nn.Module):
    mean: Tensor
    std: Tensor
    whitening: Tensor | None  # a matrix, which training fits

    def __init__(
        self,
        architecture: Architecture,
        backbone_weights: Mapping[str, Tensor] | None = None,
        normalization: Normalization = IMAGENET,
        check: bool = True,
    ) -> None:
        super().__init__()
        self.architecture, self.normalization = architecture, normalization
        self.branches = nn.ModuleList(
            Backbone(architecture, backbone_weights, check) for _ in range(architecture.branches)
        )
        self.dimensions = next(self.backbones()).channels
        self.pool = GeM(architecture.gem_p, architecture.gem_learnable)
        self.neck = BNNeck(self.dimensions)
        self.register_buffer(
            "whitening", torch.eye(self.dimensions) if architecture.whitening else None
        )
        self.register_buffer("mean", 255 * torch.tensor(normalization.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(normalization.std), persistent=False)

    def backbones(self) -> Iterator[Backbone]:
        return cast(Iterator[Backbone], iter(self.branches))

    def normalize(self, pixels: Tensor) -> Tensor:
        """Turn N x H x W x 3 bytes into the channels-last N x 3 x H x W floats of `forward`."""
        width = pixels.shape[2]  # whole rows vectorise, where three channels would not
        rows = pixels.flatten(2).float().sub_(self.mean.repeat(width)).div_(self.std.repeat(width))
        return rows.view(pixels.shape).permute(0, 3, 1, 2)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return each branch's pooled vector, before the neck and in float32."""
        feature_maps = [branch(images) for branch in self.branches]
        with torch.autocast(images.device.type, enabled=False):
            return [self.pool(feature_map) for feature_map in feature_maps]

    def embed(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the fused descriptor, normalised after summing, and each branch's own."""
        return self.embed_normalized(self.normalize(pixels))

    def embed_normalized(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Do what `embed` does, for images that are normalised already."""
        vectors = self(images)
        if self.architecture.flip_average:
            vectors = [(a + b) / 2 for a, b in zip(vectors, self(images.flip(3)), strict=True)]
        descriptors = [self.neck(pooled) for pooled in vectors]
        fused = torch.stack(descriptors).sum(dim=0)
        if self.whitening is not None:
            with torch.autocast(images.device.type, enabled=False):
                fused = fused @ self.whitening
        return F.normalize(fused), [F.normalize(descriptor) for descriptor in descriptors]
