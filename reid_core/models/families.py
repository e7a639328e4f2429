"""The backbones whose insides are known: where their blocks, last stride and final norm are."""

from dataclasses import dataclass
from typing import Any

from timm.models.convnext import ConvNeXt, ConvNeXtBlock
from timm.models.resnest import ResNestBottleneck
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import nn

from reid_core.models.drop_path import DropPath
from reid_core.models.extra import ibn  # noqa: F401  (importing it registers it with timm)
from reid_core.models.extra.hornet import HorBlock, HorNet
from reid_core.models.extra.moganet import MogaBlock, MogaNet


@dataclass(frozen=True)
class Family:
    trunk: type[nn.Module]
    blocks: tuple[type[nn.Module], ...]
    last_downsampling: str
    norm_after_pooling: str | None = None

    def blocks_of(self, trunk: nn.Module) -> list[Any]:
        return [part for part in trunk.modules() if type(part) in self.blocks]

    def remove_last_stride(self, trunk: nn.Module) -> None:
        for part in trunk.get_submodule(self.last_downsampling).modules():
            if isinstance(part, nn.Conv2d):
                part.stride = (1, 1)
            elif isinstance(part, nn.AvgPool2d):
                # ResNeSt's 3x3 pool stays; the 2x2 pool of a shortcut has nothing left to do.
                part.stride, part.kernel_size = 1, 3 if part.kernel_size == 3 else 1
        if ResNestBottleneck in self.blocks:
            for part in trunk.get_submodule("layer4")[1:].modules():  # type: ignore[index]
                if isinstance(part, nn.Conv2d) and part.kernel_size == (3, 3):
                    part.dilation = part.padding = (2, 2)


FAMILIES = (
    Family(ConvNeXt, (ConvNeXtBlock,), "stages.3.downsample", "head.norm"),
    Family(ResNet, (BasicBlock, Bottleneck), "layer4.0"),
    Family(ResNet, (ResNestBottleneck,), "layer4.0"),
    Family(MogaNet, (MogaBlock,), "patch_embed4"),
    Family(HorNet, (HorBlock,), "downsample_layers.3", "norm"),
)


def family_of(trunk: nn.Module) -> Family | None:
    for family in FAMILIES:
        blocks = family.blocks_of(trunk) if isinstance(trunk, family.trunk) else []
        # An anti-aliased ResNet strides in a blur layer.
        if blocks and all(isinstance(getattr(b, "aa", None), nn.Identity | None) for b in blocks):
            return family
    return None


def attach(drop_path: DropPath, block: Any) -> None:
    if isinstance(block, ResNestBottleneck):
        # Its own `drop_path` is applied to the shortcut's input, not to the residual.
        block.residual_drop_path = drop_path
        block.bn3.register_forward_hook(lambda _, __, residual: drop_path(residual))
    else:
        block.drop_path = drop_path
