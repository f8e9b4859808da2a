"""Adam and SGD for a stack of fits, each with its own rate, step count and decay."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from eigendecode.nn.decay import decay_strength
from eigendecode.recipes import Phase

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-8
ACTIVE, STRENGTH, LOSS_WEIGHT = 0, 5, 6  # columns of the controls


class Slot(NamedTuple):
    """One parameter of the stack with its optimizer state, each as (fits, rows, columns)."""

    master: Tensor
    working: Tensor | None  # the low-precision copy that the model computes with, if any
    momentum: Tensor
    square: Tensor | None  # Adam only


Update = Callable[[Sequence[Tensor], Sequence[Tensor], Tensor], None]  # gradients, decays, controls


def adam(
    w: Any, m: Any, v: Any, gradient: Any, decay: Any, rate: Any, first: Any, second: Any, eps: Any
) -> tuple[Any, Any, Any]:
    """For tensors or numbers. `first` and `second` are 1 − β; `schedule` corrects the bias."""
    gradient = gradient + decay * w
    m = m + first * (gradient - m)
    v = v + second * (gradient * gradient - v)
    return w - rate * m / (square_root(v) + eps), m, v


def sgd(
    w: Any, m: Any, gradient: Any, decay: Any, active: Any, rate: Any, first: Any
) -> tuple[Any, Any]:
    """With Nesterov momentum 1 − `first`, for tensors or numbers."""
    gradient = gradient + decay * w
    m = m - first * m + active * gradient
    return w - rate * (gradient + m - first * m), m


def square_root(value: Any) -> Any:
    return value.sqrt()


def schedule(phase: Phase, epoch: int, n_steps: int) -> np.ndarray:
    """One fit's controls, a row for each step of an epoch."""
    done = epoch * n_steps + np.arange(n_steps)
    progress = done / (phase.epochs * n_steps)
    rate = phase.rate * 0.1 ** np.searchsorted(phase.milestones, progress, side="right")
    if phase.one_cycle:
        rate *= np.minimum((done + 1) / (0.1 * phase.epochs * n_steps), (1 - progress) / 0.9)
    correction = np.sqrt(1 - SQUARE_MOMENTUM ** (done + 1))
    if phase.optimizer == "adam":
        rate *= correction / (1 - MOMENTUM ** (done + 1))
    strength = decay_strength(progress, *phase.selective_decay or (1, 1))
    per_pass = n_steps // len(phase.passes)
    loss_weight = (np.arange(n_steps) >= n_steps - per_pass) / per_pass  # the last pass's mean
    moments = 1 - MOMENTUM, 1 - SQUARE_MOMENTUM, EPSILON * correction
    columns = 1.0, rate, *moments, strength, loss_weight
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def sitting_out(controls: Tensor, fits: Tensor) -> None:
    """Change `controls` (..., 7) so that the steps in the mask `fits` move nothing."""
    controls[fits] = controls.new_tensor([0, 0, 0, 0, 1, 0, 0])


def update_slot(slot: Slot, gradient: Tensor, decay: Tensor, controls: Tensor) -> None:
    """One step, in place. `decay` (fits, rows) adds decay·w to the gradient."""
    master, working, momentum, square = slot
    active, rate, first, second, eps = controls.T[:5, :, None, None]
    m, gradient = momentum.to(master), gradient.to(master)
    if square is None:
        w, m = sgd(master, m, gradient, decay.unsqueeze(-1), active, rate, first)
    else:
        w, m, v = adam(master, m, square, gradient, decay.unsqueeze(-1), rate, first, second, eps)
        square.copy_(v)
    master.copy_(w)
    momentum.copy_(m)
    if working is not None:
        working.copy_(w)
