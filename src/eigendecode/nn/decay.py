"""Selective weight decay over graph frequencies (Tessier et al. 2022)."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor


def importance(weights: Sequence[Tensor]) -> Tensor:
    """The L2 norm of all Θ[l, ·, ·] over every layer, as (..., frequencies)."""
    norms = [torch.linalg.vector_norm(theta, dim=(-2, -1)) for theta in weights]
    return torch.linalg.vector_norm(torch.stack(norms), dim=0)


def most_important(weights: Sequence[Tensor], keep: int) -> Tensor:
    """The `keep` most important frequencies, ascending."""
    return importance(weights).topk(keep).indices.sort().values


def decay_strength(progress: Any, a_min: float, a_max: float) -> Any:
    """a = a_min (a_max / a_min)^(s/S), for a number or an array of s/S."""
    return a_min * (a_max / a_min) ** progress


def decay_by_frequency(weights: Sequence[Tensor], keep: int, strength: Tensor) -> Tensor:
    """`strength` (...,) for all but the `keep` most important frequencies, else 0."""
    scores = importance(weights)
    spared = scores.topk(keep, sorted=False).indices
    return strength.unsqueeze(-1).expand_as(scores).scatter(-1, spared, 0)


class SelectiveWeightDecay:
    """Adds a·w to the gradient of all but the `keep` most important frequencies.

    Call `step()` between `loss.backward()` and `optimizer.step()`. The strength a grows from
    `a_min` to `a_max` over `steps` calls. Then `model.keep_frequencies(decay.kept())` prunes.
    `weights` is `model.spectral_weights()`, or the `theta` of your own `GSPConv` layers.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        keep: int,
        steps: int,
        a_min: float = 1e-6,
        a_max: float = 1e4,
    ) -> None:
        self.weights = list(weights)
        if not 1 <= keep <= (frequencies := self.weights[0].shape[-3]):
            raise ValueError(f"keep must be from 1 to the {frequencies} frequencies, not {keep}.")
        self.keep, self.steps, self.a_min, self.a_max = keep, steps, a_min, a_max
        self.steps_done = 0

    @property
    def strength(self) -> float:
        """The a of the next step."""
        return decay_strength(min(self.steps_done / self.steps, 1), self.a_min, self.a_max)

    @torch.no_grad()
    def step(self) -> None:
        strength = self.weights[0].new_tensor(self.strength)
        decay = decay_by_frequency(self.weights, self.keep, strength)[..., None, None]
        for theta in self.weights:
            if theta.grad is None:
                raise RuntimeError("There is no gradient yet. Call `loss.backward()` first.")
            theta.grad.addcmul_(decay, theta)
        self.steps_done += 1

    @torch.no_grad()
    def kept(self) -> Tensor:
        """The frequencies that are spared now, ascending."""
        return most_important(self.weights, self.keep)
