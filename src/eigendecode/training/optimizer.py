"""Adam and SGD for a stack of fits, each with its own rate, step count and selective decay."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from eigendecode.nn.decay import decay_by_frequency, decay_strength
from eigendecode.training.recipes import Phase

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-8


class Slot(NamedTuple):
    """One parameter of the stack, (fits, ...), with its optimizer state."""

    master: Tensor
    working: Tensor | None  # the low-precision copy that the model computes with, if any
    momentum: Tensor
    square: Tensor | None  # Adam only
    spectral: bool


def schedule(phase: Phase, epoch: int, n_steps: int) -> np.ndarray:
    """One fit's `update` controls for each step of an epoch, as (steps, 4)."""
    done = epoch * n_steps + np.arange(n_steps)
    progress = done / (phase.epochs * n_steps)
    rate = phase.rate * 0.1 ** np.searchsorted(phase.milestones, progress, side="right")
    if phase.one_cycle:
        rate *= np.minimum((done + 1) / (0.1 * phase.epochs * n_steps), (1 - progress) / 0.9)
    if phase.optimizer == "adam":
        rate /= 1 - MOMENTUM ** (done + 1)
    square_correction = (1 - SQUARE_MOMENTUM ** (done + 1)) ** -0.5
    strength = decay_strength(progress, *phase.selective_decay or (1, 1))
    return np.stack([np.ones(n_steps), rate, square_correction, strength], axis=1)


@torch.no_grad()
def update(
    slots: list[Slot],
    gradients: list[Tensor],
    controls: Tensor,
    keep: Tensor | None,
    weight_decay: float,
) -> None:
    """One step, in place. A fit whose `controls` (fits, 4) are zero does not move."""
    if keep is not None:
        thetas = [slot.master for slot in slots if slot.spectral]
        decay = decay_by_frequency(thetas, keep, controls[:, 3])
    for (master, working, stored, square, spectral), raw in zip(slots, gradients, strict=True):
        active, rate, correction, _ = controls.T[(..., *[None] * (master.ndim - 1))]
        gradient, momentum = raw.to(master.dtype), stored.to(master.dtype)
        if keep is not None and spectral:
            gradient = gradient.addcmul(decay, master)
        if weight_decay:
            gradient = gradient.add(master, alpha=weight_decay)
        if square is None:  # SGD with Nesterov momentum
            momentum.lerp_(gradient.add(momentum, alpha=MOMENTUM), active)
            master.addcmul_(gradient.add(momentum, alpha=MOMENTUM), -rate)
        else:
            momentum.lerp_(gradient, active * (1 - MOMENTUM))
            square.lerp_(gradient * gradient, active * (1 - SQUARE_MOMENTUM))
            spread = square.sqrt().mul_(correction).add_(EPSILON)
            master.addcmul_(momentum / spread, -rate)
        if working is not None:
            stored.copy_(momentum)
            working.copy_(master)
