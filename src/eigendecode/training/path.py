"""The `default` recipe's pruning: one path for all K that follows the labels, not the variance."""

import hashlib

import numpy as np

from eigendecode.training.discriminant import (
    class_moments,
    length_floor,
    normalised,
    shrinkage,
    shrunk,
)

MOST_PAIRS = 2_000  # of classes; the closest ones decide the error
_PATHS: dict[bytes, np.ndarray] = {}  # every K and model of a fold asks for the same path


def pruning_path(
    coefficients: np.ndarray, labels: np.ndarray, n_classes: int, noise: np.ndarray
) -> np.ndarray:
    """All frequencies, from the last to be pruned to the first."""
    digest = hashlib.sha256(np.ascontiguousarray(coefficients).data)
    digest.update(labels.tobytes() + noise[:, 0].tobytes())
    if (key := digest.digest()) not in _PATHS:
        if len(_PATHS) >= 1_000:
            _PATHS.clear()
        _PATHS[key] = _eliminate(coefficients, labels, n_classes, noise.T @ noise)
    return _PATHS[key]


def _eliminate(
    coefficients: np.ndarray, labels: np.ndarray, n_classes: int, noise: np.ndarray
) -> np.ndarray:
    """Remove, round by round, the frequencies that the linear discriminant misses least."""
    x = normalised(coefficients, length_floor(coefficients))
    counts, means, covariance = class_moments(x, labels, n_classes)
    means = means[counts > 0]
    first, second = np.triu_indices(len(means), 1)
    kept, pruned = np.arange(x.shape[1]), []
    while len(kept) > 1 and len(first):
        # Choosing among many frequencies overfits more than weighing them, so shrink more.
        block, share = np.ix_(kept, kept), shrinkage(len(kept), len(x) / 2)
        precision = np.linalg.inv(shrunk(covariance[block], noise[block], share))
        weights = means[:, kept] @ precision
        products = weights @ means[:, kept].T
        distances = products[first, first] + products[second, second] - 2 * products[first, second]
        pairs = np.argsort(distances)[:MOST_PAIRS]
        # Without frequency l, a pair's squared Mahalanobis distance falls by w_l² / P_ll.
        fall = np.square(weights[first[pairs]] - weights[second[pairs]]) / precision.diagonal()
        exponents = (fall - distances[pairs, None]) / 8  # of the Bhattacharyya bound on error
        largest = exponents.max(axis=0)
        log_error = largest + np.log(np.exp(exponents - largest).sum(axis=0))
        order = np.argsort(log_error, kind="stable")
        n_pruned = max(len(kept) // (8 if len(kept) > 400 else 24), 1)
        pruned += kept[order[:n_pruned]].tolist()
        kept = np.sort(kept[order[n_pruned:]])
    return np.array([*kept, *reversed(pruned)])
