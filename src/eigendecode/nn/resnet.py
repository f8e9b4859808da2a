"""The spectral ResNet."""

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.gspconv import gft, igft, mix_channels, spectral_filter
from eigendecode.nn.layers import BatchNorm, Dropout, Readout, Step, draw_keys, widened
from eigendecode.nn.model import SpectralModel


class SpectralResNet(SpectralModel):
    """GSPConv(1 → channels), `depth` residual blocks, the mean over regions, a linear layer.

    A block is `x = drop(x); x = x + drop(conv(drop(conv(x))))`, where `conv` is a GSPConv,
    batch norm and ReLU. The columns of `basis` must be orthonormal.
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
        gram = self.basis.T @ self.basis
        if not torch.allclose(gram, torch.eye(frequencies).to(gram), atol=1e-3):
            raise ValueError("The basis is not orthonormal. Pass columns of `graph.eigenvectors`.")
        self.n_masks = 3 * depth
        for c_in in [1] + 2 * depth * [channels]:
            self.thetas.append(spectral_filter(frequencies, c_in, channels, generator))
        self.norms = nn.ModuleList(BatchNorm(channels) for _ in self.thetas)
        self.drop = Dropout(dropout, regions, channels)
        self.readout = Readout(channels, n_classes, generator)
        self.to(self.basis)

    def classify(self, coefficients: Tensor, step: Step | None = None) -> Tensor:
        shape = (*coefficients.shape[:-2], self.n_masks, coefficients.shape[-2])
        if step is not None:
            keys = step.dropout_keys
        elif self.training:
            keys = draw_keys(*shape).to(coefficients.device)
        else:
            keys = coefficients.new_empty(shape)  # never read
        gain = self.drop.gain
        x = self._conv(0, coefficients.mT.unsqueeze(-1), step, 1.0)
        for block in range(self.depth):
            first, second, third = keys[..., 3 * block : 3 * block + 3, :].unbind(dim=-2)
            x = self.drop(x, first) * gain
            branch = self.drop(self._conv(2 * block + 1, gft(self.basis, x), step, gain), second)
            branch = self._conv(2 * block + 2, gft(self.basis, branch), step, gain)
            x = x + self.drop(branch, third)
        return self.readout(x.sum(dim=-3) / x.shape[-3])

    def _conv(self, layer: int, spectrum: Tensor, step: Step | None, gain: float) -> Tensor:
        """gain · ReLU(BatchNorm(U (x̂ ⊗ Θ))), with all but the shift applied to the spectrum."""
        norm: BatchNorm = self.norms[layer]  # type: ignore[assignment]
        spectrum = mix_channels(spectrum, self.thetas[layer])
        if self.training:
            # U is orthonormal, so the moments over regions follow from the coefficients.
            count = self.basis.shape[-2] * spectrum.shape[-2]
            wide, column_sums = widened(spectrum), widened(self.basis).sum(dim=-2)
            mean = (wide.sum(dim=-2) * column_sums.unsqueeze(-1)).sum(dim=-2) / count
            variance = (wide * wide).sum(dim=-2).sum(dim=-2) / count - mean.square()
            affine = norm.from_batch(mean, variance.clamp(min=0), count, step)
        else:
            affine = norm.from_running()
        scale, shift = ((gain * part)[..., None, None, :].to(spectrum.dtype) for part in affine)
        return (igft(self.basis, spectrum * scale) + shift).relu_()
