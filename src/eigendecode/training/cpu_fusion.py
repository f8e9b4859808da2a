"""`cpu_kernels` as PyTorch functions that stand in for those of `nn.layers` and `optimizer`."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from eigendecode.nn.layers import NORM_EPSILON, Mask
from eigendecode.training import cpu_kernels
from eigendecode.training.optimizer import Slot, Update


def use_threads(count: int) -> None:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(count)  # starting Numba's threads resets OpenMP's count


def updater(slots: list[Slot]) -> Update:
    """`optimizer.update` on `slots`."""
    states: list[Any] = [
        [part if part is None else _array(part) for part in slot] for slot in slots
    ]

    def update(gradients: Sequence[Tensor], decays: Sequence[Tensor], controls: Tensor) -> None:
        numbers = controls.numpy()
        for state, gradient, decay in zip(states, gradients, decays, strict=True):
            values = _array(gradient.contiguous()).reshape(state[0].shape)
            cpu_kernels.update(*state, values, decay.numpy(), numbers)

    return update


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mask, out, shape = mask, _empty_like(x), (*mask.offsets.shape, -1)
        values, result = (_array(tensor).reshape(shape) for tensor in (x.contiguous(), out))
        cpu_kernels.drop(values, *map(_array, mask), result)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return drop(gradient, ctx.mask), None


def drop(x: Tensor, mask: Mask | None) -> Tensor:
    return x if mask is None else _Drop.apply(x, mask)


class _Layout:
    """(fits, rows, channels) as the kernels see it: a line for each window of the mask."""

    def __init__(self, z: Tensor, mask: Mask | None, dtype: np.dtype) -> None:
        self.n_fits, self.n_rows, self.channels = z.shape
        if mask is None:
            self.table, self.offsets = (
                np.ones(self.channels, dtype),
                np.zeros(z.shape[:2], np.int32),
            )
        else:
            self.table, self.offsets = map(_array, mask)
        self.rows_in_line = self.n_rows // self.offsets.shape[1]

    def lines(self, tensor: Tensor) -> np.ndarray:
        return _array(tensor.contiguous()).reshape(*self.offsets.shape, -1)

    def along_line(self, *by_channel: np.ndarray) -> np.ndarray:
        repeated = np.array(by_channel)[:, :, None].repeat(self.rows_in_line, axis=2)
        return repeated.reshape(len(by_channel), self.n_fits, -1)

    def row_means(self, kernel: Any, *arguments: np.ndarray) -> np.ndarray:
        """The two sums that `kernel` takes over the rows, as means (2, fits, channels)."""
        blocks, length = (
            -(-self.offsets.shape[1] // cpu_kernels.BLOCK),
            self.rows_in_line * self.channels,
        )
        sums = np.zeros((self.n_fits, blocks, 2, length), self.table.dtype)
        kernel(*arguments, sums.reshape(-1, 2, length))
        by_row = sums.sum(axis=1).reshape(self.n_fits, 2, self.rows_in_line, self.channels)
        return by_row.sum(axis=2).swapaxes(0, 1) / self.n_rows


class _NormReLUDrop(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, z: Tensor, weight: Tensor, bias: Tensor, mask: Mask | None
    ) -> tuple[Tensor, Tensor]:
        gain, out = _array(weight), _empty_like(z)
        layout = ctx.layout = _Layout(z, mask, gain.dtype)
        values = layout.lines(z)
        ctx.mean, mean_square = layout.row_means(cpu_kernels.sum_moments, values)
        variance = np.maximum(mean_square - ctx.mean**2, 0)
        ctx.precision = 1 / np.sqrt(variance + NORM_EPSILON)
        ctx.scale = gain * ctx.precision
        affine = layout.along_line(ctx.scale, _array(bias) - ctx.mean * ctx.scale)
        ctx.gate = *affine, layout.table, layout.offsets
        cpu_kernels.activate(values, *ctx.gate, layout.lines(out))
        unbiased = variance * (layout.n_rows / (layout.n_rows - 1))
        moments = torch.from_numpy(np.array([ctx.mean, unbiased]))
        ctx.save_for_backward(z)
        ctx.mark_non_differentiable(moments)
        return out, moments

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        layout, (z,), scale = ctx.layout, ctx.saved_tensors, ctx.scale
        out = _empty_like(z)
        incoming, values, result = map(layout.lines, (gradient, z, out))
        by_bias, by_z = layout.row_means(
            cpu_kernels.gate_gradient, incoming, values, *ctx.gate, result
        )
        by_weight = (by_z - ctx.mean * by_bias) * ctx.precision
        slope = -scale * ctx.precision * by_weight
        constant = -scale * by_bias - slope * ctx.mean
        cpu_kernels.blend(result, values, *layout.along_line(scale, slope, constant))
        for_weight, for_bias = torch.from_numpy(np.array([by_weight, by_bias]) * layout.n_rows)
        return out, for_weight, for_bias, None


norm_relu_drop = _NormReLUDrop.apply


def _empty_like(tensor: Tensor) -> Tensor:
    """From NumPy: glibc reuses its blocks, while PyTorch's aligned ones fragment the heap."""
    values = np.empty(tensor.shape, f"i{tensor.itemsize}")
    return torch.from_numpy(values).view(tensor.dtype)


def _array(tensor: Tensor) -> Any:
    """A view. Gradients are off wherever this is called, so PyTorch allows it."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
