"""The spectral MLP, and the linear model that is its case without hidden layers."""

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.gspconv import spectral_filter
from eigendecode.nn.layers import BatchNorm, Readout, Step, uniform_weights, widened
from eigendecode.nn.model import SpectralModel


class SpectralMLP(SpectralModel):
    """The GFT, `depth` layers of `hidden` units, then a linear layer.

    The hidden layers have no bias, batch norm on all but the last, and ReLU.
    """

    def __init__(
        self,
        basis: Tensor | np.ndarray,
        n_classes: int,
        depth: int = 3,
        hidden: int = 1024,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(basis, n_classes, depth)
        self.thetas.append(spectral_filter(basis.shape[1], 1, hidden, generator))
        self.norms = nn.ModuleList(BatchNorm(hidden) for _ in range(depth - 1))
        self.layers = nn.ParameterList(
            uniform_weights(hidden, hidden, fan_in=hidden, generator=generator) for _ in self.norms
        )
        self.readout = Readout(hidden, n_classes, generator)
        self.to(self.basis)

    def classify(self, coefficients: Tensor, step: Step | None = None) -> Tensor:
        x = coefficients @ self.thetas[0].squeeze(-2)
        norm: BatchNorm
        for norm, weight in zip(self.norms, self.layers, strict=True):  # type: ignore[assignment]
            wide = widened(x)
            if self.training:
                mean = wide.mean(dim=-2)
                variance = (wide - mean.unsqueeze(-2)).square().mean(dim=-2)
                scale, shift = norm.from_batch(mean, variance, x.shape[-2], step)
            else:
                scale, shift = norm.from_running()
            x = (wide * scale.unsqueeze(-2) + shift.unsqueeze(-2)).to(x.dtype).relu_() @ weight
        return self.readout(x.relu())


class SpectralLinear(SpectralModel):
    """One weight per frequency and class, and a bias."""

    def __init__(
        self, basis: Tensor | np.ndarray, n_classes: int, generator: torch.Generator | None = None
    ) -> None:
        super().__init__(basis, n_classes, depth=0)
        self.thetas.append(spectral_filter(basis.shape[1], 1, n_classes, generator))
        self.bias = nn.Parameter(torch.zeros(n_classes))
        self.to(self.basis)

    def classify(self, coefficients: Tensor, step: Step | None = None) -> Tensor:
        return coefficients @ self.thetas[0].squeeze(-2) + self.bias.unsqueeze(-2)
