"""How much each model's opinion counts, which also calibrates the probabilities."""

import numpy as np
from scipy.optimize import minimize

from eigendecode.solvers.discriminant import UNSEEN

BOUNDS = (0.01, 3)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's checks cost more than the sums, on the small arrays of a fit."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def calibrate(opinions: np.ndarray, log_prior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The votes of least cross-entropy on validation maps, near ½ if those are few.

    `opinions` are logits (maps, classes, models), and `log_prior` is (maps, classes).
    """
    seen = log_prior[np.arange(len(labels)), labels] > UNSEEN
    opinions, log_prior, truth = (
        opinions[seen],
        log_prior[seen],
        (np.arange(seen.sum()), labels[seen]),
    )
    flat, observed = opinions.reshape(-1, opinions.shape[-1]), opinions[truth].sum(axis=0)

    def loss(votes: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = log_softmax((flat @ votes).reshape(log_prior.shape) + log_prior)
        value = np.square(votes - 0.5).sum() - log_proba[truth].sum()
        return value, 2 * (votes - 0.5) + np.exp(log_proba).ravel() @ flat - observed

    start = np.full(flat.shape[1], 0.5)
    return minimize(loss, start, jac=True, bounds=[BOUNDS] * len(start), tol=1e-6).x
