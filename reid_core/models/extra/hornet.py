"""HorNet-T with global filters (Rao et al., 2022). DropPath drops a block's two steps together."""

from itertools import pairwise

import torch
from timm.layers.norm import LayerNorm2d
from timm.models import register_model
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.models.extra.published import finish

WIDTHS, DEPTHS, ORDERS = (64, 128, 256, 512), (2, 3, 18, 2), (2, 3, 4, 5)
# The stored size of each stage's Fourier map; None is a depthwise 7x7 instead.
SPECTRA = (None, None, (14, 8), (7, 4))
EPSILON = INITIAL_SCALE = 1e-6


class GlobalLocalFilter(nn.Module):
    def __init__(self, channels: int, spectrum: tuple[int, int]) -> None:
        super().__init__()
        half = channels // 2
        self.dw = nn.Conv2d(half, half, 3, padding=1, groups=half, bias=False)
        self.complex_weight = nn.Parameter(0.02 * torch.randn(half, *spectrum, 2))
        self.pre_norm = LayerNorm2d(channels, eps=EPSILON)
        self.post_norm = LayerNorm2d(channels, eps=EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        local, wide = self.pre_norm(x).chunk(2, dim=1)
        local = self.dw(local)
        with torch.autocast(x.device.type, enabled=False):
            spectrum = torch.fft.rfft2(wide.float(), norm="ortho")
            parts = self.complex_weight.permute(3, 0, 1, 2)
            real, imaginary = F.interpolate(
                parts, spectrum.shape[2:], mode="bilinear", align_corners=True
            )
            wide = torch.fft.irfft2(
                spectrum * torch.complex(real, imaginary), x.shape[2:], norm="ortho"
            )
        interleaved: Tensor = self.post_norm(
            torch.stack([local.float(), wide], dim=2).flatten(1, 2)
        )
        return interleaved


class RecursiveGates(nn.Module):
    def __init__(self, channels: int, order: int, spectrum: tuple[int, int] | None) -> None:
        super().__init__()
        self.widths = [channels >> halvings for halvings in reversed(range(order))]
        gates = sum(self.widths)
        self.proj_in = nn.Conv2d(channels, 2 * channels, 1)
        self.dwconv = (
            GlobalLocalFilter(gates, spectrum)
            if spectrum
            else nn.Conv2d(gates, gates, 7, padding=3, groups=gates)
        )
        self.pws = nn.ModuleList(
            nn.Conv2d(narrow, wide, 1) for narrow, wide in pairwise(self.widths)
        )
        self.proj_out = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        value, rest = self.proj_in(x).split([self.widths[0], sum(self.widths)], dim=1)
        first, *later = (self.dwconv(rest) / 3).split(self.widths, dim=1)
        value = value * first
        for widen, gate in zip(self.pws, later, strict=True):
            value = widen(value) * gate
        mixed: Tensor = self.proj_out(value)
        return mixed


class HorBlock(nn.Module):
    def __init__(self, channels: int, order: int, spectrum: tuple[int, int] | None) -> None:
        super().__init__()
        self.norm1 = LayerNorm2d(channels, eps=EPSILON)
        self.gnconv = RecursiveGates(channels, order, spectrum)
        self.norm2 = nn.LayerNorm(channels, eps=EPSILON)
        self.pwconv1 = nn.Linear(channels, 4 * channels)
        self.pwconv2 = nn.Linear(4 * channels, channels)
        self.gamma1 = nn.Parameter(torch.full((channels,), INITIAL_SCALE))
        self.gamma2 = nn.Parameter(torch.full((channels,), INITIAL_SCALE))
        self.drop_path: nn.Module = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first = self.gamma1[:, None, None] * self.gnconv(self.norm1(x))
        hidden = F.gelu(self.pwconv1(self.norm2((x + first).permute(0, 2, 3, 1))))
        second = (self.gamma2 * self.pwconv2(hidden)).permute(0, 3, 1, 2)
        residual: Tensor = self.drop_path(first + second)
        return x + residual


class HorNet(nn.Module):
    num_features = WIDTHS[-1]

    def __init__(self, classes: int) -> None:
        super().__init__()
        stem = nn.Sequential(
            nn.Conv2d(3, WIDTHS[0], 4, stride=4), LayerNorm2d(WIDTHS[0], eps=EPSILON)
        )
        self.downsample_layers = nn.ModuleList([stem]).extend(
            nn.Sequential(LayerNorm2d(before, eps=EPSILON), nn.Conv2d(before, after, 2, stride=2))
            for before, after in pairwise(WIDTHS)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(HorBlock(width, order, spectrum) for _ in range(depth)))
            for width, depth, order, spectrum in zip(WIDTHS, DEPTHS, ORDERS, SPECTRA, strict=True)
        )
        self.norm = LayerNorm2d(self.num_features, eps=EPSILON)
        self.head = nn.Linear(self.num_features, classes) if classes else nn.Identity()

    def forward_features(self, x: Tensor) -> Tensor:
        for downsample, stage in zip(self.downsample_layers, self.stages, strict=True):
            x = stage(downsample(x))
        return x

    def forward(self, x: Tensor) -> Tensor:
        pooled = self.forward_features(x).mean(dim=(2, 3), keepdim=True)
        logits: Tensor = self.head(self.norm(pooled).flatten(1))
        return logits


@register_model
def hornet_tiny_gf(pretrained: bool = False, num_classes: int = 1000, **_: object) -> HorNet:
    return finish(HorNet(num_classes), "hornet_tiny_gf", "head", pretrained)
