"""What the spectral models share: a basis, weights by frequency, pruning and stacking."""

import copy
from collections.abc import Sequence
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from eigendecode.nn.gspconv import basis_tensor
from eigendecode.nn.layers import Step


class SpectralModel(nn.Module):
    """A classifier of maps that sees only their coefficients on the columns of `basis`."""

    basis: Tensor  # (..., regions, frequencies)
    n_masks = 0  # dropout masks in one forward pass
    maps_at_once = 2_000

    def __init__(self, basis: Tensor | np.ndarray, n_classes: int, depth: int) -> None:
        super().__init__()
        self.n_classes, self.depth = n_classes, depth
        self.register_buffer("basis", basis_tensor(basis))
        self.thetas = nn.ParameterList()

    def forward(self, maps: Tensor) -> Tensor:
        """Logits (..., batch, classes) of maps (..., batch, regions)."""
        return self.classify(maps @ self.basis, Step())

    def classify(self, coefficients: Tensor, step: Step) -> Tensor:
        """Logits of the maps' GFT (..., batch, frequencies)."""
        raise NotImplementedError

    @torch.no_grad()
    def infer(self, coefficients: Tensor) -> Tensor:
        """`classify` in evaluation mode, a few maps at a time so that memory stays bounded."""
        self.eval()
        parts = coefficients.split(self.maps_at_once, dim=-2)
        return torch.cat([self.classify(part, Step()) for part in parts], dim=-2)

    def spectral_weights(self) -> list[Tensor]:
        """Every Θ, each of shape (..., frequencies, c_in, c_out)."""
        return list(self.thetas)

    @torch.no_grad()
    def keep_frequencies(self, kept: Tensor | Sequence[int]) -> Self:
        """Remove, in place, all but the basis columns `kept` (..., K) and their weights."""
        kept = torch.as_tensor(kept, device=self.basis.device)
        self.basis = self.basis.take_along_dim(kept.unsqueeze(-2), dim=-1)
        for layer, theta in enumerate(self.thetas):
            self.thetas[layer] = nn.Parameter(theta.take_along_dim(kept[..., None, None], dim=-3))
        return self

    def unstack(self, number: int) -> Self:
        """A copy of one model of a stack."""
        return self._with_tensors([tensor[number].detach().clone() for tensor in self._tensors()])

    def _tensors(self) -> list[Tensor]:
        return list(self.state_dict(keep_vars=True).values())

    def _with_tensors(self, tensors: Sequence[Tensor]) -> Self:
        swaps = {
            id(old): nn.Parameter(new) if isinstance(old, nn.Parameter) else new
            for old, new in zip(self._tensors(), tensors, strict=True)
        }
        return copy.deepcopy(self, memo=swaps)


Model = TypeVar("Model", bound=SpectralModel)


@torch.no_grad()
def stack_models(models: Sequence[Model]) -> Model:
    """One model that runs same-shaped `models` side by side, along a new leading axis."""
    tensors = zip(*(model._tensors() for model in models), strict=True)
    return models[0]._with_tensors([torch.stack(alike) for alike in tensors])
