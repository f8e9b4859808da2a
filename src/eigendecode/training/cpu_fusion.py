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
        ctx.mask, out = mask, _empty_like(x)
        cpu_kernels.drop(_array(x.contiguous()), *map(_array, mask), _array(out))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return drop(gradient, ctx.mask), None


def drop(x: Tensor, mask: Mask | None) -> Tensor:
    return x if mask is None else _Drop.apply(x, mask)


class _NormReLUDrop(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, z: Tensor, weight: Tensor, bias: Tensor, mask: Mask | None
    ) -> tuple[Tensor, Tensor]:
        values, out, (n_fits, n_rows, channels) = _array(z), _empty_like(z), z.shape
        gain = _array(weight)
        keep_all = np.ones(channels, gain.dtype), np.zeros((n_fits, n_rows), np.int32)
        ctx.mask = keep_all if mask is None else tuple(map(_array, mask))
        mean, mean_square = _row_means(cpu_kernels.sum_moments, values, gain.dtype, values)
        variance = np.maximum(mean_square - mean**2, 0)
        ctx.mean, ctx.precision = mean, 1 / np.sqrt(variance + NORM_EPSILON)
        ctx.affine = gain * ctx.precision, _array(bias) - mean * gain * ctx.precision
        cpu_kernels.activate(values, *ctx.affine, *ctx.mask, _array(out))
        moments = torch.from_numpy(np.array([mean, variance * (n_rows / (n_rows - 1))]))
        ctx.save_for_backward(z)
        ctx.mark_non_differentiable(moments)
        return out, moments

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (z,) = ctx.saved_tensors
        values, out, scale = _array(z), _empty_like(z), ctx.affine[0]
        arguments = _array(gradient.contiguous()), values, *ctx.affine, *ctx.mask, _array(out)
        by_bias, by_z = _row_means(cpu_kernels.gate_gradient, values, scale.dtype, *arguments)
        by_weight = (by_z - ctx.mean * by_bias) * ctx.precision
        slope = -scale * ctx.precision * by_weight
        cpu_kernels.blend(_array(out), values, scale, slope, -scale * by_bias - slope * ctx.mean)
        n_rows = z.shape[1]
        return out, torch.from_numpy(by_weight * n_rows), torch.from_numpy(by_bias * n_rows), None


norm_relu_drop = _NormReLUDrop.apply


def _row_means(kernel: Any, z: np.ndarray, dtype: np.dtype, *arguments: np.ndarray) -> np.ndarray:
    """The two sums that `kernel` takes over the rows of z, as means (2, fits, channels)."""
    n_fits, n_rows, channels = z.shape
    sums = np.zeros((n_fits, -(-n_rows // cpu_kernels.BLOCK), 2, channels), dtype)
    kernel(*arguments, sums.reshape(-1, 2, channels))
    return (sums.sum(axis=1) / n_rows).swapaxes(0, 1)


def _empty_like(tensor: Tensor) -> Tensor:
    """From NumPy: glibc reuses its blocks, while PyTorch's aligned ones fragment the heap."""
    values = np.empty(tensor.shape, f"i{tensor.itemsize}")
    return torch.from_numpy(values).view(tensor.dtype)


def _array(tensor: Tensor) -> Any:
    """A view. Gradients are off wherever this is called, so PyTorch allows it."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
