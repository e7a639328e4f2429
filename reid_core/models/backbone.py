"""A timm ConvNeXt or ResNet as a feature-map extractor, with DDFE's changes.

Only the stride of the last downsampling changes, so ConvNeXt's 2x2 kernel gives a 15x7 map
at 256x128. ConvNeXt's final LayerNorm, which timm applies after pooling, is applied at each
position instead, since GeM takes the pooling's place.
"""

from collections.abc import Mapping
from typing import Any

import timm
from timm.models.convnext import ConvNeXt, ConvNeXtBlock
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

from reid_core.config.section import nearest
from reid_core.errors import BadInput


def create_trunk(name: str) -> Any:
    """timm's network without a classifier, randomly initialised."""
    family = name.partition(".")[0]
    if not timm.is_model(family):
        raise BadInput(
            f"model.backbone is {name}, which timm does not know. "
            f"Did you mean {nearest(family, timm.list_models())}?"
        )
    trunk = timm.create_model(family, num_classes=0)
    if not _residual_blocks(trunk):
        raise BadInput(
            f"model.backbone is {name}, on which last stride and DropPath cannot be set. "
            "Choose a ConvNeXt, a ConvNeXt V2 or a plain ResNet, such as convnext_tiny.fb_in1k."
        )
    return trunk


class DropPath(nn.Module):
    """Drops a block's residual for each image. `share` is (i, n) for the i-th of n equal parts.

    The draw is for the whole batch, so that splitting it among processes changes nothing.
    """

    def __init__(self, rate: float, share: tuple[int, int]) -> None:
        super().__init__()
        self.rate, self._share = rate, share

    def forward(self, residual: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return residual
        part, parts = self._share
        kept = residual.new_empty(len(residual) * parts, 1, 1, 1).bernoulli_(1 - self.rate)
        return residual * kept.div_(1 - self.rate).chunk(parts)[part]


class Backbone(nn.Module):
    def __init__(self, name: str, last_stride: int, weights: Mapping[str, Tensor] | None) -> None:
        super().__init__()
        trunk = create_trunk(name)
        if weights is not None:
            trunk.load_state_dict(weights)
        self.channels: int = trunk.num_features
        self.trunk = trunk
        self.final_norm: nn.Module = nn.Identity()
        if isinstance(trunk, ConvNeXt):
            self.final_norm = getattr(trunk.head, "norm", self.final_norm)
            del trunk.head
        if last_stride == 1:
            _remove_last_stride(trunk)

    def forward(self, images: Tensor) -> Tensor:
        feature_map: Tensor = self.final_norm(self.trunk.forward_features(images).float())
        return feature_map

    def set_drop_path(self, rate: float, rule: str, share: tuple[int, int] = (0, 1)) -> None:
        """Block i of n is dropped at rate/i (`inverse`, DDFE's), or rate*(i-1)/(n-1) (timm's)."""
        blocks = _residual_blocks(self.trunk)
        for index, block in enumerate(blocks):
            factor = 1 / (index + 1) if rule == "inverse" else index / (len(blocks) - 1)
            block.drop_path = DropPath(rate * factor, share)


def _residual_blocks(trunk: Any) -> list[Any]:
    """The blocks from first to last, or none if this is no family that is handled."""
    if isinstance(trunk, ConvNeXt):
        return [module for module in trunk.modules() if isinstance(module, ConvNeXtBlock)]
    if isinstance(trunk, ResNet):
        blocks = [block for stage in range(1, 5) for block in getattr(trunk, f"layer{stage}")]
        if all(type(b) in (BasicBlock, Bottleneck) and type(b.aa) is nn.Identity for b in blocks):
            return blocks
    return []


def _remove_last_stride(trunk: Any) -> None:
    opening = "stages.3.downsample" if isinstance(trunk, ConvNeXt) else "layer4.0"
    for module in trunk.get_submodule(opening).modules():
        if isinstance(module, nn.Conv2d):
            module.stride = (1, 1)
        elif isinstance(module, nn.AvgPool2d):  # the shortcut of ResNet-D
            module.kernel_size = module.stride = 1
