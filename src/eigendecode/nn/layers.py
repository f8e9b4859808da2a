"""The ordinary layers, written so that the fits of a stack stay independent."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Step(NamedTuple):
    """What the training loop decides for each fit in one step."""

    dropout_keys: Tensor  # (..., masks, batch), from `draw_keys`
    active: Tensor  # (...,): 0 for a fit that sits this step out, else 1


def uniform_weights(*shape: int, fan_in: int, generator: torch.Generator | None) -> nn.Parameter:
    """PyTorch's usual start: uniform within ±1/√fan_in."""
    bound = fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


def widened(values: Tensor) -> Tensor:
    """At least float32, for sums that bfloat16 is too coarse for."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def draw_keys(*shape: int, generator: torch.Generator | None = None) -> Tensor:
    """Random odd 32-bit integers."""
    return torch.randint(-(2**31), 2**31, shape, generator=generator, dtype=torch.int32) | 1


class Dropout(nn.Module):
    """Dropout whose masks are a multiply-shift hash of one random key per map.

    Drawing a random number per element would be most of a CPU step. The hash is one integer
    product, is cheap to redo in the backward pass, and ignores the other fits of a stack.
    """

    region_keys: Tensor
    channel_keys: Tensor

    def __init__(self, rate: float, regions: int, channels: int) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"dropout must be at least 0 and under 1, not {rate}.")
        self.rate = rate
        fixed = torch.Generator().manual_seed(0)
        self.register_buffer("region_keys", draw_keys(regions, 1, generator=fixed), False)
        self.register_buffer("channel_keys", draw_keys(channels, generator=fixed), False)

    @property
    def gain(self) -> float:
        """What makes up for the dropped values. The caller applies it where that is cheapest."""
        return 1 / (1 - self.rate) if self.training else 1.0

    def forward(self, x: Tensor, keys: Tensor) -> Tensor:
        """Zero a share of x (..., regions, batch, channels), given keys (..., batch)."""
        if not self.training or self.rate == 0:
            return x
        hashed = (self.region_keys * keys.unsqueeze(-2)).unsqueeze(-1) * self.channel_keys
        # The shift and mask stand for a comparison, which PyTorch does not vectorise on a CPU.
        kept = ((hashed >> 8) + round((1 - self.rate) * 2**24 + 2**23)) >> 24
        return x * kept.to(x.dtype)


class BatchNorm(nn.Module):
    """`torch.nn.BatchNorm1d`, as a scale and a shift that follow from a batch's moments."""

    MOMENTUM, EPSILON = 0.1, 1e-5
    running: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running", torch.stack([torch.zeros(channels), torch.ones(channels)]))

    def from_batch(
        self, mean: Tensor, variance: Tensor, count: int, step: Step | None
    ) -> tuple[Tensor, Tensor]:
        """Scale and shift (..., channels) in training. Also moves the running moments."""
        with torch.no_grad():
            moments = torch.stack([mean, variance * (count / max(count - 1, 1))], dim=-2)
            rate = self.MOMENTUM * (1 if step is None else step.active[..., None, None])
            self.running += rate * (moments - self.running)
        return self._affine(mean, variance)

    def from_running(self) -> tuple[Tensor, Tensor]:
        """Scale and shift outside training, which do not depend on the batch."""
        return self._affine(*self.running.unbind(dim=-2))

    def _affine(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        scale = self.weight * (variance + self.EPSILON).rsqrt()
        return scale, self.bias - mean * scale


class Readout(nn.Module):
    """The last linear layer, from (..., batch, features) to (..., batch, classes)."""

    def __init__(self, features: int, classes: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.weight = uniform_weights(features, classes, fan_in=features, generator=generator)
        self.bias = uniform_weights(classes, fan_in=features, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias.unsqueeze(-2)
