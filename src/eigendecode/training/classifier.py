"""A trained classifier of K coefficients: a network, a linear discriminant, or both."""

import copy
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from eigendecode.nn import SpectralLinear, SpectralMLP, SpectralModel, SpectralResNet
from eigendecode.training.discriminant import UNSEEN, Discriminant


def build_model(
    name: str,
    basis: np.ndarray,
    n_classes: int,
    depth: int,
    width: int,
    dropout: float = 0.0,
    seed: int = 0,
) -> SpectralModel:
    """A fresh float32 model, which leaves PyTorch's global random state alone."""
    generator = torch.Generator().manual_seed(seed)
    vectors = torch.tensor(basis, dtype=torch.float32)
    if name == "resnet":
        return SpectralResNet(vectors, n_classes, depth, width, dropout, generator)
    if name == "mlp":
        return SpectralMLP(vectors, n_classes, depth, width, generator)
    return SpectralLinear(vectors, n_classes, generator)


@dataclass
class Classifier:
    """With a discriminant, its evidence and the network's are weighted by `votes` and added."""

    frequencies: np.ndarray
    discriminant: Discriminant | None = None
    network: SpectralModel | None = None
    votes: np.ndarray = field(default_factory=lambda: np.ones(0))
    equal_priors: bool = False

    @property
    def n_parameters(self) -> int:
        count = sum(p.numel() for p in self.network.parameters()) if self.network else 0
        if self.discriminant:
            count += self.discriminant.weight.size + self.discriminant.bias.size
        return count

    def network_inputs(self, coefficients: np.ndarray) -> np.ndarray:
        return self.discriminant.whiten(coefficients) if self.discriminant else coefficients

    def log_proba(self, coefficients: np.ndarray, device: str = "cpu") -> np.ndarray:
        """In float64, so that a map's result does not vary with the maps beside it."""
        return self.combine(self.opinions(coefficients, device, torch.float64))

    def opinions(self, coefficients: np.ndarray, device: str, dtype: torch.dtype) -> np.ndarray:
        """The logits of each part, as (maps, classes, parts)."""
        parts = [self.discriminant.log_likelihood(coefficients)] if self.discriminant else []
        if self.network:
            network = copy.deepcopy(self.network).to(device, dtype)
            inputs = torch.tensor(self.network_inputs(coefficients), dtype=dtype, device=device)
            logits = network.infer(inputs).double().cpu().numpy()
            if self.discriminant:  # the network has learnt the prior, which `combine` adds
                logits -= np.maximum(self.discriminant.log_prior, -10)
            parts.append(logits)
        return np.stack(parts, axis=-1)

    def combine(self, opinions: np.ndarray) -> np.ndarray:
        """Log probabilities (maps, classes)."""
        if self.discriminant is None:
            return log_softmax(opinions[..., 0], axis=1)
        log_prior = self.discriminant.log_prior
        if self.equal_priors:
            log_prior = np.where(log_prior > np.log(UNSEEN), 0, log_prior)
        return log_softmax(opinions @ self.votes + log_prior, axis=1)

    def calibrate(self, opinions: np.ndarray, labels: np.ndarray) -> None:
        """Set `votes` to minimise the cross-entropy of validation maps, near ½ if those are few."""
        truth = np.arange(len(labels)), labels

        def loss(votes: np.ndarray) -> tuple[float, np.ndarray]:
            self.votes = votes
            log_proba = self.combine(opinions)
            expected = np.einsum("mc,mcp->p", np.exp(log_proba), opinions)
            value = np.square(votes - 0.5).sum() - log_proba[truth].sum()
            return value, 2 * (votes - 0.5) + expected - opinions[truth].sum(axis=0)

        start = np.full(opinions.shape[-1], 0.5)
        self.votes = minimize(loss, start, jac=True, bounds=[(0.01, 3)] * len(start)).x
