"""Replaying a network's forward and backward pass as CUDA graphs.

Python takes two or three times as long to launch a step's kernels as a large GPU takes to run them.
The losses stay outside the graphs, so a new term may do whatever Python can.
"""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from reid_core.models.network import Network
from reid_core.training.acceleration import buffers_restored

Forward = Callable[[Tensor], Sequence[Tensor]]


class GraphedForward:
    """Stands in for `forward`, a training pass through `network`. Call it outside autocast.

    It keeps the graphs of the latest batch shape only, since they hold a whole step's memory.
    """

    def __init__(self, forward: Forward, network: Network) -> None:
        self._forward, self._network = forward, network
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._shape: torch.Size | None = None
        self._replay: Any = None
        # torch captures on a stream of its own, and would warn that the gradients cross streams.
        torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)

    def __call__(self, images: Tensor) -> Sequence[Tensor]:
        if images.shape != self._shape:
            self._capture(images)
        pooled: Sequence[Tensor] = self._replay(images, *self._trained)
        return pooled

    def _capture(self, images: Tensor) -> None:
        self._replay = None
        self._network.zero_grad()  # the gradients lie in the old graphs' memory
        gc.collect()  # an old graph that was freed in the middle of a capture would end it
        # The warm-up passes must leave no trace, or a resumed run would differ.
        with (
            torch.cuda.device(images.device),
            torch.random.fork_rng([images.device]),
            buffers_restored(self._network),
        ):
            self._replay = torch.cuda.make_graphed_callables(
                lambda batch, *_: self._forward(batch),
                (images.clone(), *self._trained),
                allow_unused_input=True,  # the BNNeck comes after the pass
            )
        self._shape = images.shape
