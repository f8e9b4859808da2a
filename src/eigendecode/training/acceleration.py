"""Ways to run the same step faster: fused kernels and CUDA graphs."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from eigendecode.nn import layers
from eigendecode.nn.layers import Kernels
from eigendecode.training.backend import Backend
from eigendecode.training.batches import Batch
from eigendecode.training.optimizer import Slot, Update, update_slot

logger = logging.getLogger(__name__)


def choose_kernels(slots: list[Slot], backend: Backend, compile: bool) -> tuple[Kernels, Update]:
    """Only the work between matrix products is compiled, so one compilation serves every K."""
    if compile and not backend.on_gpu:
        from eigendecode.training import cpu_fusion

        cpu_fusion.use_threads(backend.threads)
        return Kernels(cpu_fusion.norm_relu_drop, cpu_fusion.drop), cpu_fusion.updater(slots)
    kernels = Kernels(layers.norm_relu_drop, layers.drop)
    update_one = _compiled(update_slot, dynamic=True) if compile else update_slot

    def update(gradients: Sequence[Tensor], decays: Sequence[Tensor], controls: Tensor) -> None:
        for slot, gradient, decay in zip(slots, gradients, decays, strict=True):
            update_one(slot, gradient.reshape(slot.master.shape), decay, controls)

    return Kernels(*map(_compiled, kernels)) if compile else kernels, update


@functools.cache
def _compiled(function: Callable[..., Any], dynamic: bool = False) -> Callable[..., Any]:
    """`function` compiled, or as it is on a machine where compiling fails."""
    from torch import _dynamo

    fast = torch.compile(function, dynamic=dynamic, options={"deterministic": True})
    fast = _dynamo.config.patch(recompile_limit=256)(fast)

    def run(*arguments: Any) -> Any:
        nonlocal fast
        try:
            return fast(*arguments)
        except _dynamo.exc.ShortenTraceback as error:  # what every backend failure derives from
            logger.warning("Training goes on uncompiled: %s", str(error).splitlines()[0])
            fast = function
            return function(*arguments)

    return run


class CapturedStep:
    """Runs `step` once as it is, records it as a CUDA graph, and from then on replays that."""

    def __init__(self, step: Callable[[Batch], None]) -> None:
        self._step = step
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Batch) -> None:
        if self._graph is not None:
            for slot, values in zip(self._batch, batch, strict=True):
                slot.copy_(values)
            self._graph.replay()
            return
        self._batch: Batch = Batch(*(values.clone() for values in batch))
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step(self._batch)
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            self._step(self._batch)  # recorded, not run
