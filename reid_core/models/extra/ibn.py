"""ResNet-50 IBN-a (Pan et al., 2018): in stages 1 to 3, half of each first norm is per image."""

from typing import Any

import torch
from timm.models import register_model
from timm.models.resnet import Bottleneck, ResNet
from torch import Tensor, nn

from reid_core.models.extra.published import finish


class HalfInstanceNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels // 2)

    def forward(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=1)
        return torch.cat([self.IN(first), self.BN(second)], dim=1)


@register_model
def resnet50_ibn_a(pretrained: bool = False, num_classes: int = 1000, **_: object) -> ResNet:
    layout: dict[str, Any] = {"block": Bottleneck, "layers": (3, 4, 6, 3)}
    model = ResNet(**layout, num_classes=num_classes)
    for stage in (1, 2, 3):
        for block in getattr(model, f"layer{stage}"):
            block.bn1 = HalfInstanceNorm(block.bn1.num_features)
    return finish(model, "resnet50_ibn_a", "fc", pretrained)
