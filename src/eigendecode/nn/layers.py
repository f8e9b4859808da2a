"""The ordinary layers, written so that the fits of a stack stay independent."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

NORM_MOMENTUM, NORM_EPSILON = 0.1, 1e-5
WINDOWS, LONG_WINDOW = 2**16, 512


class Mask(NamedTuple):
    """A dropout mask: equal windows on `table`, laid end to end, that start at `offsets`."""

    table: Tensor
    offsets: Tensor


def drop(x: Tensor, mask: Mask | None) -> Tensor:
    """Dropout on (..., rows, channels)."""
    if mask is None:
        return x
    windows = mask.table.to(x.dtype).unfold(0, x.numel() // mask.offsets.numel(), 1)
    return x * windows.index_select(0, mask.offsets.flatten()).view_as(x)


def norm_relu_drop(
    z: Tensor, weight: Tensor, bias: Tensor, mask: Mask | None
) -> tuple[Tensor, Tensor]:
    """Batch norm over the rows of (..., rows, channels), ReLU and dropout, in training.

    Also gives the batch's mean and unbiased variance, as (2, ..., channels).
    """
    rows_first = z.movedim(-2, 0)
    mean, variance = (weight.new_zeros(weight.numel()) for _ in range(2))
    normed = nn.functional.batch_norm(
        rows_first.flatten(1),
        mean,
        variance,
        weight.flatten(),
        bias.flatten(),
        training=True,
        momentum=1.0,
        eps=NORM_EPSILON,
    )
    activated = normed.relu_().view(rows_first.shape).movedim(0, -2).contiguous()
    return drop(activated, mask), torch.stack([mean, variance]).view(2, *weight.shape)


class Kernels(NamedTuple):
    """The work between the matrix products. The training loop may swap in fused versions."""

    norm_relu_drop: Callable[[Tensor, Tensor, Tensor, Mask | None], tuple[Tensor, Tensor]]
    drop: Callable[[Tensor, Mask | None], Tensor]


class Step(NamedTuple):
    """What the training loop decides for each fit in one step."""

    dropout_keys: Tensor | None = None  # (..., masks, batch); None draws them
    active: Tensor | None = None  # (...,): 0 for a fit that sits this step out, else 1
    kernels: Kernels = Kernels(norm_relu_drop, drop)


class Dropout(nn.Module):
    """Masks that are randomly placed windows on one long random sequence.

    Drawing a random number per value would be most of a CPU step. A window costs nothing to
    make or to keep for the backward pass, and ignores the other fits of a stack.
    """

    table: Tensor
    region_keys: Tensor

    def __init__(self, rate: float, regions: int, channels: int) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and under 1, not {rate}.")
        self.rate, self.channels = rate, channels
        fixed = torch.Generator().manual_seed(0)
        kept = torch.randperm(WINDOWS, generator=fixed) >= rate * WINDOWS
        table = kept[torch.arange(WINDOWS + max(channels, LONG_WINDOW)) % WINDOWS] / (1 - rate)
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("region_keys", _draw_keys((regions, 1), fixed) | 1, persistent=False)

    def masks(self, shape: tuple[int, ...], keys: Tensor | None) -> list[Mask | None]:
        """Masks over regions × batch rows, from random keys of `shape` (..., masks, batch)."""
        if not self.training:  # at rate 0 the masks are all ones, and still set the windows
            return [None] * shape[-2]
        keys = _draw_keys(shape).to(self.table.device) if keys is None else keys
        # A window spans several maps, since short ones are slow to loop over.
        most = max(LONG_WINDOW // self.channels, 1)
        maps = max(count for count in range(1, most + 1) if shape[-1] % count == 0)
        products = keys[..., ::maps].movedim(-2, 0).contiguous().unsqueeze(-2) * self.region_keys
        offsets = (products >> 16) & (WINDOWS - 1)  # a multiply-shift hash
        return [Mask(self.table, rows) for rows in offsets.flatten(-2)]


class NormReLU(nn.Module):
    """`BatchNorm1d`, `ReLU` and an optional dropout mask, on (..., rows, channels)."""

    running: Tensor  # (..., 2, channels): mean and variance

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running", torch.stack([torch.zeros(channels), torch.ones(channels)]))

    def forward(self, z: Tensor, step: Step, mask: Mask | None = None) -> Tensor:
        if not self.training:
            mean, variance = self.running.unbind(dim=-2)
            scale = self.weight * (variance + NORM_EPSILON).rsqrt()
            shift = self.bias - mean * scale
            return torch.addcmul(shift.unsqueeze(-2).to(z), z, scale.unsqueeze(-2).to(z)).relu_()
        activated, moments = step.kernels.norm_relu_drop(z, self.weight, self.bias, mask)
        share = 1.0 if step.active is None else step.active[..., None, None]
        self.running.lerp_(moments.detach().movedim(0, -2), NORM_MOMENTUM * share)
        return activated


class Readout(nn.Module):
    """The last linear layer, from (..., batch, features) to (..., batch, classes)."""

    def __init__(self, features: int, classes: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.weight = uniform_weights(features, classes, fan_in=features, generator=generator)
        self.bias = uniform_weights(classes, fan_in=features, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias.unsqueeze(-2)


def uniform_weights(*shape: int, fan_in: int, generator: torch.Generator | None) -> nn.Parameter:
    """PyTorch's usual start: uniform within ±1/√fan_in."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


def _draw_keys(shape: tuple[int, ...], generator: torch.Generator | None = None) -> Tensor:
    return torch.randint(-(2**31), 2**31, shape, generator=generator, dtype=torch.int32)
