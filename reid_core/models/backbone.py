"""A timm network as a feature-map extractor, with the papers' changes.

Only the stride of the last downsampling changes, so ConvNeXt's 2x2 kernel gives a 15x7 map
at 256x128. A final LayerNorm that the network applies after pooling is applied at each position
instead, since GeM takes the pooling's place. Networks outside `families` run only as they are.
"""

from collections.abc import Mapping
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from reid_core.config.model import Architecture
from reid_core.config.section import nearest
from reid_core.errors import BadInput
from reid_core.models.drop_path import DropPath
from reid_core.models.families import attach, family_of
from reid_core.models.non_local import can_take_non_local, insert_non_local

ALTERNATIVE = "choose a ConvNeXt, ResNet, ResNeSt, MogaNet or HorNet"


def create_trunk(name: str) -> Any:
    """timm's network without a classifier, randomly initialised."""
    design = name.partition(".")[0]
    if not timm.is_model(design):
        raise BadInput(
            f"model.backbone is {name}, which timm does not know. "
            f"Did you mean {nearest(design, timm.list_models())}?"
        )
    trunk = timm.create_model(design, num_classes=0)
    if type(trunk) is VisionTransformer:  # to fit its position embedding to our input
        return timm.create_model(design, num_classes=0, dynamic_img_size=True)
    return trunk


class Backbone(nn.Module):
    def __init__(self, architecture: Architecture, weights: Mapping[str, Tensor] | None) -> None:
        super().__init__()
        self._name = architecture.backbone
        self.trunk = create_trunk(self._name)
        if weights is not None:
            self.trunk.load_state_dict(weights)
        self.channels: int = self.trunk.num_features
        self.final_norm: nn.Module = nn.Identity()
        self._family = family = family_of(self.trunk)
        if family and family.norm_after_pooling:
            self.final_norm = dict(self.trunk.named_modules()).get(
                family.norm_after_pooling, self.final_norm
            )
            delattr(self.trunk, family.norm_after_pooling.partition(".")[0])
        if architecture.last_stride == 1:
            if family is None:
                raise self._refusal("its last stride cannot be changed. Set model.last_stride to 2")
            family.remove_last_stride(self.trunk)
        if architecture.non_local:
            if family is None or not can_take_non_local(self.trunk):
                raise BadInput(
                    f"{self._name} has no place for non-local blocks. Set model.non_local to "
                    "false, or choose a ResNet at least as deep as resnet34."
                )
            insert_non_local(self.trunk, architecture.non_local_width)
        if family is None:
            self._check_that_it_serves(architecture)

    def forward(self, images: Tensor) -> Tensor:
        features = self.trunk.forward_features(images).float()
        if type(self.trunk) is VisionTransformer:
            grid = self.trunk.patch_embed.dynamic_feat_size(images.shape[2:])
            features = features[:, self.trunk.num_prefix_tokens :].mT.unflatten(2, grid)
        feature_map: Tensor = self.final_norm(features)
        return feature_map

    def set_drop_path(self, rate: float, rule: str, share: tuple[int, int] = (0, 1)) -> None:
        """Block i of n is dropped at rate/i (`inverse`, DDFE's), or rate*(i-1)/(n-1) (timm's)."""
        if self._family is None:
            if rate:
                raise self._refusal("DropPath cannot be added to it. Set model.drop_path to 0")
            return
        blocks = self._family.blocks_of(self.trunk)
        for index, block in enumerate(blocks):
            factor = 1 / (index + 1) if rule == "inverse" else index / (len(blocks) - 1)
            attach(DropPath(rate * factor, share), block)

    def _check_that_it_serves(self, architecture: Architecture) -> None:
        size = f"{architecture.height}x{architecture.width}"
        try:
            with torch.enable_grad():
                feature_map = self.eval()(
                    torch.zeros(2, 3, architecture.height, architecture.width)
                )
        except Exception as error:  # each network objects in its own way
            raise self._refusal(
                f"it cannot take images of {size} ({error}). Change that"
            ) from error
        self.train()
        channels_last = getattr(self.trunk, "output_fmt", "NCHW") != "NCHW"
        if channels_last or feature_map.ndim != 4 or feature_map.shape[1] != self.channels:
            raise self._refusal("it gives no channels-first feature map. Name another")
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(feature_map.sum(), parameters, allow_unused=True)
        if any(gradient is None for gradient in gradients):
            raise self._refusal(
                "it has layers after its pooling, which GeM would skip. Name another"
            )

    def _refusal(self, cause_and_fix: str) -> BadInput:
        return BadInput(f"model.backbone is {self._name}, and {cause_and_fix}, or {ALTERNATIVE}.")
