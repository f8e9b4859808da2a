"""Logistic regression and the linear SVM, for all classes and many strengths at once.

They minimise scikit-learn's objective, ½‖W‖² + C Σ weight · loss. On whitened maps that takes a
tenth of the iterations, which keeps the rivals of a large study quick.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from eigendecode.solvers.votes import log_softmax

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
Line = tuple[np.ndarray, np.ndarray]  # weights (regions, classes) and biases
CURVATURE = 0.3  # of the loss, roughly, over the number of classes


def cross_entropy(scores: np.ndarray, is_true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss and its gradient, both (maps, classes)."""
    log_proba = log_softmax(scores)
    return -log_proba * is_true, np.exp(log_proba) - is_true


def squared_hinge(scores: np.ndarray, is_true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class against the rest."""
    signs = 2 * is_true - 1
    shortfall = np.maximum(1 - signs * scores, 0)
    return shortfall**2, -2 * signs * shortfall


def margin_path(
    maps: np.ndarray, labels: np.ndarray, loss: Loss, strengths: Sequence[float]
) -> Iterator[Line]:
    """The solution for each C. The classes weigh equally."""
    counts, centre = np.bincount(labels), maps.mean(axis=0)
    is_true = (labels[:, None] == np.arange(len(counts))).astype(np.float32)
    balance = (len(labels) / (len(counts) * counts))[labels, None].astype(np.float32)
    variances, axes = np.linalg.eigh(maps.T @ maps - len(maps) * np.outer(centre, centre))
    rotated = np.column_stack([(maps - centre) @ axes, np.ones(len(maps))]).astype(np.float32)
    variances, penalised = (
        np.append(variances.clip(0), len(maps)),
        np.arange(len(axes) + 1) < len(axes),
    )
    curvature = (1 if loss is squared_hinge else CURVATURE) / np.sqrt(len(counts))
    weights = np.zeros((len(variances), len(counts)))
    for strength in strengths:
        step = 1 / np.sqrt(penalised + strength * curvature * variances)[:, None]

        def objective(
            flat: np.ndarray, C: float = strength, step: np.ndarray = step
        ) -> tuple[float, np.ndarray]:
            trial = flat.reshape(len(step), -1) * step
            losses, slopes = loss(rotated @ trial.astype(np.float32), is_true)
            penalty = trial * penalised[:, None]
            value = C * (balance * losses).sum(dtype=np.float64) + np.square(penalty).sum() / 2
            return value, ((C * (rotated.T @ (balance * slopes)) + penalty) * step).ravel()

        start, stop = (weights / step).ravel(), {"ftol": 1e-5, "maxiter": 300, "maxcor": 5}
        weights = (
            minimize(objective, start, jac=True, method="L-BFGS-B", options=stop).x.reshape(
                weights.shape
            )
            * step
        )
        yield axes @ weights[:-1], weights[-1] - centre @ axes @ weights[:-1]
