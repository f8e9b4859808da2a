"""Ways to run the same step faster: `torch.compile` and CUDA graphs."""

import functools
import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

from eigendecode.training.batches import Batch

logger = logging.getLogger(__name__)


@functools.cache
def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` compiled, or as it is on a machine where compiling fails."""
    from torch._dynamo.exc import BackendCompilerFailed

    options = {"deterministic": True, "size_asserts": False}
    fast = torch.compile(function, fullgraph=True, dynamic=False, options=options)

    def run(*arguments: Any) -> Any:
        nonlocal fast
        try:
            return fast(*arguments)
        except BackendCompilerFailed as error:
            reason = str(error.inner_exception).splitlines()[0]
            logger.warning("Training goes on uncompiled, which is slower: %s", reason)
            fast = function
            return function(*arguments)

    return run


def sizes_free(axes: Iterable[tuple[Tensor, int]]) -> AbstractContextManager[None]:
    """What compiles in this context serves any length of these (tensor, axis) pairs."""
    from torch import _dynamo

    for tensor, axis in axes:
        _dynamo.maybe_mark_dynamic(tensor, axis % tensor.ndim)
    return _dynamo.config.patch(  # type: ignore[attr-defined]
        force_parameter_static_shapes=False,
        force_nn_module_property_static_shapes=False,
        recompile_limit=256,
    )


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
