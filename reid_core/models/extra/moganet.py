"""MogaNet-T (Li et al., 2022). DropPath drops a block's two steps together, as DDFE describes."""

from collections import OrderedDict

import torch
from timm.models import register_model
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.models.extra.published import finish

WIDTHS, DEPTHS, FEED_FORWARD_RATIOS = (32, 64, 128, 256), (3, 3, 12, 2), (8, 8, 4, 4)
INITIAL_SCALE = 1e-5


def _scale(channels: int) -> nn.Parameter:
    return nn.Parameter(torch.full((1, channels, 1, 1), INITIAL_SCALE))


def _depthwise(channels: int, size: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, size, 1, size // 2 * dilation, dilation, groups=channels)


class Sharpen(nn.Module):
    """x + σ·(x - a smoother version of x)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = _scale(channels)

    def forward(self, x: Tensor, smooth: Tensor) -> Tensor:
        return x + self.scale * (x - smooth)


class MultiOrderValue(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.parts = [channels // 8, 3 * channels // 8, channels // 2]
        self.DW_conv0 = _depthwise(channels, 5)
        self.DW_conv1 = _depthwise(self.parts[1], 5, dilation=2)
        self.DW_conv2 = _depthwise(self.parts[2], 7, dilation=3)
        self.PW_conv = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        near, middle, far = self.DW_conv0(x).split(self.parts, dim=1)
        mixed: Tensor = self.PW_conv(
            torch.cat([near, self.DW_conv1(middle), self.DW_conv2(far)], 1)
        )
        return mixed


class SpatialMixer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.proj_1, self.gate, self.proj_2 = (nn.Conv2d(channels, channels, 1) for _ in range(3))
        self.value = MultiOrderValue(channels)
        self.sigma = Sharpen(channels)

    def forward(self, u: Tensor) -> Tensor:
        v = self.proj_1(u)
        v = F.silu(self.sigma(v, v.mean(dim=(2, 3), keepdim=True)))
        mixed: Tensor = self.proj_2(F.silu(self.gate(v)) * F.silu(self.value(v)))
        return u + mixed


class ChannelMixer(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2d(channels, hidden, 1), nn.Conv2d(hidden, channels, 1)
        self.dwconv = _depthwise(hidden, 3)
        self.decompose = nn.Conv2d(hidden, 1, 1)
        self.sigma = Sharpen(hidden)

    def forward(self, u: Tensor) -> Tensor:
        h = F.gelu(self.dwconv(self.fc1(u)))
        mixed: Tensor = self.fc2(self.sigma(h, F.gelu(self.decompose(h))))
        return mixed


class MogaBlock(nn.Module):
    def __init__(self, channels: int, ratio: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.BatchNorm2d(channels), nn.BatchNorm2d(channels)
        self.attn, self.mlp = SpatialMixer(channels), ChannelMixer(channels, ratio * channels)
        self.layer_scale_1, self.layer_scale_2 = _scale(channels), _scale(channels)
        self.drop_path: nn.Module = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first = self.layer_scale_1 * self.attn(self.norm1(x))
        second = self.layer_scale_2 * self.mlp(self.norm2(x + first))
        residual: Tensor = self.drop_path(first + second)
        return x + residual


def _opening(before: int | None, width: int) -> nn.Module:
    def halve(inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        return nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs)

    if before is None:
        stem = nn.Sequential(*halve(3, width // 2), nn.GELU(), *halve(width // 2, width))
        return nn.Sequential(OrderedDict(projection=stem))
    return nn.Sequential(
        OrderedDict(zip(("projection", "norm"), halve(before, width), strict=True))
    )


class MogaNet(nn.Module):
    num_features = WIDTHS[-1]

    def __init__(self, classes: int) -> None:
        super().__init__()
        stages = zip((None, *WIDTHS), WIDTHS, DEPTHS, FEED_FORWARD_RATIOS, strict=False)
        for number, (before, width, depth, ratio) in enumerate(stages, 1):
            self.add_module(f"patch_embed{number}", _opening(before, width))
            blocks = nn.Sequential(*(MogaBlock(width, ratio) for _ in range(depth)))
            self.add_module(f"blocks{number}", blocks)
            self.add_module(f"norm{number}", nn.BatchNorm2d(width))
        self.head = nn.Linear(self.num_features, classes) if classes else nn.Identity()

    def forward_features(self, x: Tensor) -> Tensor:
        for name, part in self.named_children():
            x = x if name == "head" else part(x)
        return x

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.forward_features(x).mean(dim=(2, 3)))
        return logits


@register_model
def moganet_tiny(pretrained: bool = False, num_classes: int = 1000, **_: object) -> MogaNet:
    return finish(MogaNet(num_classes), "moganet_tiny", "head", pretrained)
