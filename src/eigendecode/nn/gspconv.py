"""The spectral convolution, on signals laid out as (..., regions, batch, channels).

With regions first, the GFT and the IGFT are one matrix product each, and ⊗ is one `bmm`.
"""

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.layers import uniform_weights


def gft(basis: Tensor, x: Tensor) -> Tensor:
    """x̂ = Uᵀx, to (..., frequencies, batch, channels)."""
    return (basis.mT @ x.flatten(-2)).unflatten(-1, x.shape[-2:])


def igft(basis: Tensor, spectrum: Tensor) -> Tensor:
    """x = U x̂, to (..., regions, batch, channels)."""
    return (basis @ spectrum.flatten(-2)).unflatten(-1, spectrum.shape[-2:])


def mix_channels(spectrum: Tensor, theta: Tensor) -> Tensor:
    """(x̂ ⊗ Θ)[l, c] = Σ_c′ x̂[l, c′] Θ[l, c′, c]."""
    return spectrum * theta if theta.shape[-2] == 1 else spectrum @ theta


def basis_tensor(basis: Tensor | np.ndarray) -> Tensor:
    """A copy of (regions, frequencies) eigenvectors. An array takes PyTorch's default type."""
    if isinstance(basis, Tensor):
        return basis.detach().clone(memory_format=torch.contiguous_format)
    return torch.tensor(np.ascontiguousarray(basis), dtype=torch.get_default_dtype())


def spectral_filter(
    frequencies: int, c_in: int, c_out: int, generator: torch.Generator | None
) -> nn.Parameter:
    """A fresh Θ, of shape (frequencies, c_in, c_out)."""
    return uniform_weights(frequencies, c_in, c_out, fan_in=frequencies * c_in, generator=generator)


class GSPConv(nn.Module):
    """U ((UᵀX) ⊗ Θ), from (batch, c_in, regions) to (batch, c_out, regions).

    `basis` holds the kept eigenvectors as columns, such as `graph.eigenvectors[:, :32]`.
    Like `torch.nn.Conv1d`, the layer leaves normalisation and activation to the caller.
    """

    basis: Tensor

    def __init__(self, basis: Tensor | np.ndarray, c_in: int, c_out: int) -> None:
        super().__init__()
        self.register_buffer("basis", basis_tensor(basis))
        self.theta = spectral_filter(basis.shape[1], c_in, c_out, None)
        self.to(self.basis)

    def forward(self, x: Tensor) -> Tensor:
        spectrum = mix_channels(gft(self.basis, x.movedim(-1, -3)), self.theta)
        return igft(self.basis, spectrum).movedim(-3, -1)
