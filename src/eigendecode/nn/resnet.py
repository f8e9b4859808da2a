"""The spectral ResNet."""

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.gspconv import gft, igft, mix_channels, spectral_filter
from eigendecode.nn.layers import Dropout, Mask, NormReLU, Readout, Step
from eigendecode.nn.model import SpectralModel


class SpectralResNet(SpectralModel):
    """GSPConv(1 → channels), `depth` residual blocks, the mean over regions, a linear layer.

    A block is `x = drop(x); x = x + drop(conv(drop(conv(x))))`, where `conv` is a GSPConv,
    batch norm and ReLU.
    """

    maps_at_once = 50

    def __init__(
        self,
        basis: Tensor | np.ndarray,
        n_classes: int,
        depth: int = 4,
        channels: int = 128,
        dropout: float = 0.5,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(basis, n_classes, depth)
        regions, frequencies = self.basis.shape
        self.n_masks = 3 * depth
        for c_in in [1] + 2 * depth * [channels]:
            self.thetas.append(spectral_filter(frequencies, c_in, channels, generator))
        self.norms = nn.ModuleList(NormReLU(channels) for _ in self.thetas)
        self.dropout = Dropout(dropout, regions, channels)
        self.readout = Readout(channels, n_classes, generator)
        self.to(self.basis)

    def classify(self, coefficients: Tensor, step: Step) -> Tensor:
        *stack, batch, _ = coefficients.shape
        regions = self.basis.shape[-2]
        masks = iter(self.dropout.masks((*stack, self.n_masks, batch), step.dropout_keys))

        def conv(layer: int, spectrum: Tensor, mask: Mask | None) -> Tensor:
            """To (..., regions × batch, channels)."""
            z = igft(self.basis, mix_channels(spectrum, self.thetas[layer]))
            return self.norms[layer](z.flatten(-3, -2), step, mask)

        def spectrum(x: Tensor) -> Tensor:
            return gft(self.basis, x.unflatten(-2, (regions, batch)))

        # The first block's `drop(x)` rides along with the first layer.
        x = conv(0, coefficients.mT.contiguous().unsqueeze(-1), next(masks, None))
        for block in range(self.depth):
            if block:
                x = step.kernels.drop(x, next(masks))
            branch = conv(2 * block + 1, spectrum(x), next(masks))
            x = x + conv(2 * block + 2, spectrum(branch), next(masks))
        return self.readout(x.unflatten(-2, (regions, batch)).sum(dim=-3) / regions)
