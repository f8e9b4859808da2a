"""A fitted classifier of K coefficients: the weighted opinions of one or two models."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from eigendecode.io.bundle import Bundle
from eigendecode.solvers.discriminant import Discriminant
from eigendecode.solvers.mixture import Mixture
from eigendecode.solvers.votes import log_softmax

_ARRAYS = ("frequencies", "log_prior", "votes", "whitening")
_FACTS = ("linear_vote", "val_accuracy", "val_balanced_accuracy", "seconds", "history")


@dataclass
class Classifier:
    """The default recipe has a discriminant, and perhaps a mixture or a network beside it.

    The paper's recipe has a network alone.
    """

    frequencies: np.ndarray
    log_prior: np.ndarray  # (classes,)
    discriminant: Discriminant | None = None
    whitening: np.ndarray | None = None  # (K, K), from the discriminant's values to the other's
    mixture: Mixture | None = None
    network: Bundle | None = None
    votes: np.ndarray = field(default_factory=lambda: np.ones(1))
    linear_vote: float = 1.0  # of the discriminant, if it judged without the mixture
    val_accuracy: float = np.nan
    val_balanced_accuracy: float = np.nan
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)  # a row per epoch

    @property
    def n_parameters(self) -> int:
        count = self.network.meta["parameters"] if self.network else 0
        count += self.mixture.prototypes.size if self.mixture else 0
        linear = self.discriminant
        return count + (linear.weight.size + linear.bias.size if linear else 0)

    def inputs(self, coefficients: np.ndarray) -> np.ndarray:
        """What the mixture or the network sees."""
        if self.discriminant is None:
            return coefficients
        return self.discriminant.centered(coefficients) @ self.whitening

    def opinions(
        self, coefficients: np.ndarray, device: str = "cpu", precision: str = "float64"
    ) -> np.ndarray:
        """Logits (maps, classes, models). In float64, a map's do not vary with those beside it."""
        parts = [self.discriminant.log_likelihood(coefficients)] if self.discriminant else []
        if self.mixture:
            parts.append(self.mixture.log_likelihood(self.inputs(coefficients)))
        if self.network:
            from eigendecode.training.weights import logits

            parts.append(logits(self.network, self.inputs(coefficients), device, precision))
            if self.discriminant:  # the network has learnt the shares, and the prior is added later
                parts[-1] -= np.maximum(self.discriminant.log_shares, -10)
        return np.stack(parts, axis=-1)

    def log_proba(self, coefficients: np.ndarray, device: str = "cpu") -> np.ndarray:
        return log_softmax(self.opinions(coefficients, device) @ self.votes + self.log_prior)

    def to_bundle(self) -> Bundle:
        models = {"discriminant": self.discriminant, "mixture": self.mixture}
        return Bundle(
            {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None},
            {name: getattr(self, name) for name in _FACTS},
            {name: Bundle(dict(vars(model))) for name, model in models.items() if model}
            | ({"network": self.network} if self.network else {}),
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        kinds: dict[str, Any] = {"discriminant": Discriminant, "mixture": Mixture}
        parts = {
            name: kinds[name](**part.arrays) if name in kinds else part
            for name, part in bundle.parts.items()
        }
        return cls(**{**bundle.arrays, **bundle.meta, **parts})
