"""A timm network as a feature-map extractor, with the papers' changes.

Only the stride of the last downsampling changes, so ConvNeXt's 2x2 kernel gives a 15x7 map
at 256x128. A final LayerNorm that the network applies after pooling is applied at each position
instead, since GeM takes the pooling's place.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from reid_core.config.model import Architecture, ModelSettings
from reid_core.config.section import nearest
from reid_core.errors import BadInput, bullets
from reid_core.models.drop_path import DropPath
from reid_core.models.families import family_of
from reid_core.models.non_local import can_take_non_local, insert_non_local

# The calls with which torch and timm draw random weights, a truncated normal's steps included.
_FILLS = {"kaiming_uniform_", "normal_", "uniform_", "erfinv_", "mul_", "add_", "clamp_"}


class WithoutRandomWeights(TorchFunctionMode):
    """Leaves new parameters unfilled, since drawing them takes longer than loading them.

    The meta device would also leave out the buffers that a network computes and does not store.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        if isinstance(target, nn.Parameter) and func.__name__ in _FILLS:
            return target
        return func(*args, **kwargs)


def create_trunk(name: str) -> Any:
    """Return timm's network without a classifier, randomly initialised."""
    design = name.partition(".")[0]
    if not timm.is_model(design):
        raise BadInput(
            f"model.backbone is {name}, which timm does not know. "
            f"Did you mean {nearest(design, timm.list_models())}?"
        )
    trunk = timm.create_model(design, num_classes=0)
    options = family_of(trunk).timm_options
    return timm.create_model(design, num_classes=0, **options) if options else trunk


class Backbone(nn.Module):
    def __init__(
        self, architecture: Architecture, weights: Mapping[str, Tensor] | None, check: bool = True
    ) -> None:
        """Build the backbone. With `check`, refuse with every setting that it cannot honour."""
        super().__init__()
        self.trunk = create_trunk(architecture.backbone)
        if weights is not None:
            self.trunk.load_state_dict(weights)
        self.channels: int = self.trunk.num_features
        self.family, self.final_norm = family_of(self.trunk), nn.Identity()
        if norm := self.family.norm_after_pooling:
            self.final_norm = dict(self.trunk.named_modules()).get(norm, self.final_norm)
            delattr(self.trunk, norm.partition(".")[0])
        if check and (problems := list(self._problems(architecture))):
            raise BadInput(
                f"model.backbone is {architecture.backbone}. Change these settings, or choose a "
                f"ConvNeXt, ResNet, ResNeSt, MogaNet or HorNet:{bullets(problems)}"
            )
        if architecture.last_stride == 1:
            self.family.remove_last_stride(self.trunk)
        if architecture.non_local:
            insert_non_local(self.trunk, architecture.non_local_width)

    def forward(self, images: Tensor) -> Tensor:
        feature_map: Tensor = self.final_norm(self.family.feature_map(self.trunk, images).float())
        return feature_map

    def set_drop_path(self, rate: float, rule: str, share: tuple[int, int] = (0, 1)) -> None:
        """Drop block i of n at rate/i (`inverse`, DDFE's), or at rate*(i-1)/(n-1) (timm's)."""
        blocks = self.family.blocks_of(self.trunk)
        for index, block in enumerate(blocks):
            factor = 1 / (index + 1) if rule == "inverse" else index / max(len(blocks) - 1, 1)
            self.family.attach_drop_path(block, DropPath(rate * factor, share))

    def _problems(self, architecture: Architecture) -> Iterator[str]:
        has_blocks = bool(self.family.blocks_of(self.trunk))
        if architecture.last_stride == 1 and not self.family.last_downsampling:
            yield "Its last stride cannot be changed. Set model.last_stride to 2."
        if isinstance(architecture, ModelSettings) and architecture.drop_path and not has_blocks:
            yield "DropPath cannot be added to it. Set model.drop_path to 0."
        if architecture.non_local and not (has_blocks and can_take_non_local(self.trunk)):
            yield (
                "It has no place for non-local blocks, which need a ResNet at least as deep as "
                "resnet34. Set model.non_local to false."
            )
        if not self.family.last_downsampling and (problem := self._try_a_step(architecture)):
            yield problem

    def _try_a_step(self, architecture: Architecture) -> str | None:
        """Return why a network whose stages are unknown cannot serve, if it cannot."""
        size = architecture.height, architecture.width
        try:
            with torch.enable_grad():
                feature_map = self.eval()(torch.zeros(2, 3, *size))
                total = feature_map.sum()
        except Exception as error:  # each network objects in its own way
            return (
                f"It cannot take images of {size[0]}x{size[1]} ({error}). "
                "Change model.height and model.width."
            )
        self.train()
        channels_last = getattr(self.trunk, "output_fmt", "NCHW") != "NCHW"
        if channels_last or feature_map.ndim != 4 or feature_map.shape[1] != self.channels:
            return "It gives no channels-first feature map. Name another."
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if any(g is None for g in torch.autograd.grad(total, parameters, allow_unused=True)):
            return "It has layers after its pooling, which GeM would skip. Name another."
        return None
