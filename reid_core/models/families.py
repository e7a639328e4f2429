"""The backbone families. Each entry owns its feature map, its last stride and its DropPath."""

from typing import Any, ClassVar

from timm.models.convnext import ConvNeXt, ConvNeXtBlock, checkpoint_filter_fn
from timm.models.resnest import ResNestBottleneck
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

from reid_core.models.drop_path import DropPath
from reid_core.models.extra import ibn  # noqa: F401  (importing it registers it with timm)
from reid_core.models.extra.hornet import HorBlock, HorNet
from reid_core.models.extra.moganet import MogaBlock, MogaNet


class Family:
    """Any timm network, which then runs as it is. A subclass says what it knows of the insides."""

    trunk_type: ClassVar[type[nn.Module]] = nn.Module
    block_types: ClassVar[tuple[type[nn.Module], ...]] = ()  # those that DropPath drops
    last_downsampling: ClassVar[str | None] = None
    norm_after_pooling: ClassVar[str | None] = None  # which is then applied at each position
    timm_options: ClassVar[dict[str, Any]] = {}
    # Whether each pass launches the same kernels and reads no value back, as CUDA graphs need.
    can_be_graphed: ClassVar[bool] = False

    def fits(self, trunk: nn.Module) -> bool:
        """Tell whether a network is of this family."""
        return isinstance(trunk, self.trunk_type) and bool(self.blocks_of(trunk))

    def blocks_of(self, trunk: nn.Module) -> list[Any]:
        """Return the residual blocks, from first to last."""
        return [part for part in trunk.modules() if type(part) in self.block_types]

    def feature_map(self, trunk: Any, images: Tensor) -> Tensor:
        """Return the N x channels x height x width map that GeM pools."""
        features: Tensor = trunk.forward_features(images)
        return features

    def remove_last_stride(self, trunk: Any) -> None:
        """Set the stride of the last downsampling to 1, and change nothing else."""
        for part in trunk.get_submodule(self.last_downsampling).modules():
            if isinstance(part, nn.Conv2d):
                part.stride = (1, 1)
            elif isinstance(part, nn.AvgPool2d):
                # ResNeSt's 3x3 pool stays; the 2x2 pool of a shortcut has nothing left to do.
                part.stride, part.kernel_size = 1, 3 if part.kernel_size == 3 else 1

    def attach_drop_path(self, block: Any, drop_path: DropPath) -> None:
        """Make the block drop its residual."""
        block.drop_path = drop_path

    def to_timm_names(self, weights: dict[str, Any], trunk: Any) -> dict[str, Any]:
        """Return a checkpoint of the network's authors under timm's names."""
        return weights


class ConvNeXtFamily(Family):
    trunk_type, block_types = ConvNeXt, (ConvNeXtBlock,)
    last_downsampling, norm_after_pooling = "stages.3.downsample", "head.norm"
    can_be_graphed = True

    def to_timm_names(self, weights: dict[str, Any], trunk: Any) -> dict[str, Any]:
        is_the_authors = "downsample_layers.0.0.weight" in weights
        return dict(checkpoint_filter_fn(weights, trunk)) if is_the_authors else weights


class ResNetFamily(Family):
    trunk_type, last_downsampling = ResNet, "layer4.0"
    block_types: ClassVar[tuple[type[nn.Module], ...]] = (BasicBlock, Bottleneck)
    can_be_graphed = True

    def fits(self, trunk: nn.Module) -> bool:
        # An anti-aliased ResNet strides in a blur layer.
        blurs = (getattr(block, "aa", None) for block in self.blocks_of(trunk))
        return super().fits(trunk) and all(isinstance(blur, nn.Identity | None) for blur in blurs)


class ResNeStFamily(ResNetFamily):
    block_types = (ResNestBottleneck,)

    def remove_last_stride(self, trunk: Any) -> None:
        super().remove_last_stride(trunk)
        for part in trunk.layer4[1:].modules():
            if isinstance(part, nn.Conv2d) and part.kernel_size == (3, 3):
                part.dilation = part.padding = (2, 2)

    def attach_drop_path(self, block: Any, drop_path: DropPath) -> None:
        # timm applies the block's `drop_path` to the shortcut's input, not to the residual.
        block.residual_drop_path = drop_path
        block.bn3.register_forward_hook(lambda _, __, residual: drop_path(residual))


class MogaNetFamily(Family):
    trunk_type, block_types, last_downsampling = MogaNet, (MogaBlock,), "patch_embed4"
    can_be_graphed = True


class HorNetFamily(Family):
    trunk_type, block_types = HorNet, (HorBlock,)
    last_downsampling, norm_after_pooling = "downsample_layers.3", "norm"
    can_be_graphed = True


class ViTFamily(Family):
    block_types = (Block,)
    timm_options: ClassVar[dict[str, Any]] = {"dynamic_img_size": True}  # to resize its positions
    can_be_graphed = True

    def fits(self, trunk: nn.Module) -> bool:
        return type(trunk) is VisionTransformer

    def feature_map(self, trunk: Any, images: Tensor) -> Tensor:
        patches: Tensor = trunk.forward_features(images)[:, trunk.num_prefix_tokens :]
        grid: Tensor = patches.mT.unflatten(
            2, trunk.patch_embed.dynamic_feat_size(images.shape[2:])
        )
        return grid

    def attach_drop_path(self, block: Any, drop_path: DropPath) -> None:
        block.drop_path1 = block.drop_path2 = drop_path


FAMILIES = (
    ConvNeXtFamily(),
    ResNetFamily(),
    ResNeStFamily(),
    MogaNetFamily(),
    HorNetFamily(),
    ViTFamily(),
)


def family_of(trunk: nn.Module) -> Family:
    """Return the first family that fits, or else the one that knows nothing of the network."""
    return next((family for family in FAMILIES if family.fits(trunk)), Family())
