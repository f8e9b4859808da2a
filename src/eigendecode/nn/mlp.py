"""The spectral MLP, and the linear model that is its case without hidden layers."""

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.gspconv import spectral_filter
from eigendecode.nn.layers import NormReLU, Readout, Step, uniform_weights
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
        self.norms = nn.ModuleList(NormReLU(hidden) for _ in range(depth - 1))
        self.layers = nn.ParameterList(
            uniform_weights(hidden, hidden, fan_in=hidden, generator=generator) for _ in self.norms
        )
        self.readout = Readout(hidden, n_classes, generator)
        self.to(self.basis)

    def classify(self, coefficients: Tensor, step: Step) -> Tensor:
        x = coefficients @ self.thetas[0].squeeze(-2)
        for norm, weight in zip(self.norms, self.layers, strict=True):
            x = norm(x, step) @ weight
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

    def classify(self, coefficients: Tensor, step: Step) -> Tensor:
        return coefficients @ self.thetas[0].squeeze(-2) + self.bias.unsqueeze(-2)
