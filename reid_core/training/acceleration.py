"""Changes to how a network trains on each kind of device. They alter only its rounding."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_core.machine import keep_freed_memory
from reid_core.models.compute import Compute
from reid_core.models.network import Network
from reid_core.progress import say

MIN_STEPS_TO_COMPILE = 10_000  # a shorter run would not win back the compiler's time

Shapes = Iterable[tuple[int, int, int, int]]  # of the batches that one process will train on


def accelerate(network: Network, compute: Compute, steps: int, shapes: Shapes) -> None:
    """Apply the changes that make this network train faster on this device."""
    if compute.device.type == "cpu":
        keep_freed_memory()
        if compute.precision == "bfloat16":
            speed_up_depthwise(network)
    elif steps >= MIN_STEPS_TO_COMPILE:
        say("Compiling the network.")
        compile_branches(network, compute, shapes)


def compile_branches(
    network: Network, compute: Compute, shapes: Shapes, backend: Any = "inductor"
) -> bool:
    """Compile the branches for training, if a whole step then works, and tell whether it does."""
    for branch in network.backbones():
        compiled = torch.compile(branch.forward, backend=backend, dynamic=False)
        branch.forward = partial(_compiled_in_training, branch, compiled)  # type: ignore[method-assign]
    trained = [parameter for parameter in network.branches.parameters() if parameter.requires_grad]
    try:
        for shape in shapes:  # the backward pass is compiled only when it first runs
            images = torch.ones(shape, device=compute.device)
            with buffers_restored(network):
                with compute.autocast():
                    pooled = network(images.contiguous(memory_format=torch.channels_last))
                torch.autograd.grad(torch.stack(pooled).sum(), trained)
    except Exception as error:  # without Triton or a C compiler, for one, and each has its own type
        for branch in network.backbones():
            del branch.forward
        cause = str(error).strip().partition("\n")[0]
        say(f"Compiling failed ({cause}). Training goes on uncompiled, which is slower.")
        return False
    return True


@contextmanager
def buffers_restored(network: Network) -> Iterator[None]:
    """Undo what trial passes do to BatchNorm's statistics."""
    buffers = [buffer.clone() for buffer in network.buffers()]
    try:
        yield
    finally:
        for buffer, earlier in zip(network.buffers(), buffers, strict=True):
            buffer.copy_(earlier)


def _compiled_in_training(branch: nn.Module, compiled: Any, images: Tensor) -> Any:
    """Validation has batches of other sizes, each of which would be compiled again."""
    return compiled(images) if branch.training else type(branch).forward(branch, images)


def speed_up_depthwise(network: nn.Module) -> None:
    for layer in filter(_is_wide_depthwise, network.modules()):
        layer.forward = partial(_depthwise, layer)


def _is_wide_depthwise(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and layer.groups == layer.in_channels == layer.out_channels
        and layer.stride == layer.dilation == (1, 1)
        and layer.kernel_size in ((5, 5), (7, 7))
        and layer.padding == (layer.kernel_size[0] // 2,) * 2
        and layer.padding_mode == "zeros"
    )


def _depthwise(layer: Any, images: Tensor) -> Tensor:
    if not torch.is_autocast_enabled("cpu"):
        return nn.Conv2d.forward(layer, images)
    bias = None if layer.bias is None else layer.bias.bfloat16()
    result: Tensor = _Depthwise.apply(images.bfloat16(), layer.weight.bfloat16(), bias)
    return result


class _Depthwise(torch.autograd.Function):
    """oneDNN has no fast kernel for a wide depthwise weight gradient. But that gradient is itself a
    depthwise convolution, of each image with its own gradient, and those are fast."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(images, weight)
        return F.conv2d(images, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        images, weight = ctx.saved_tensors
        count, channels, height, width = images.shape
        padding = weight.shape[-1] // 2
        by_image = F.conv2d(gradient, weight.flip(2, 3), padding=padding, groups=channels)
        planes = images.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        kernels = gradient.reshape(-1, 1, height, width)
        shares = F.conv2d(planes, kernels, padding=padding, groups=count * channels)
        by_weight = shares.reshape(count, *weight.shape).sum(dim=0, dtype=torch.float32)
        return by_image, by_weight, gradient.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
