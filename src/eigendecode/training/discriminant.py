"""The `default` recipe's linear solution: normalise, whiten, and compare with class means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

PRIOR_COEFFICIENTS = 16
WHITENING_SHRINKAGE = 0.5
UNSEEN = 1e-30  # the prior of a class with no training map
ENOUGH_MAPS = 4_000  # to know a region's variance


def shrunk(covariance: np.ndarray, noise: np.ndarray, share: float) -> np.ndarray:
    """Move `share` of the way to `noise`, tilted slightly to each frequency's own variance."""
    variances = covariance.diagonal() + 1e-9 * covariance.diagonal().mean() + 1e-18
    tilt = variances**0.15
    target = noise * np.outer(tilt, tilt)
    return (1 - share) * covariance + share * target * (variances.sum() / target.trace())


def shrinkage(n_frequencies: int, n_maps: float) -> float:
    return n_frequencies / (n_frequencies + 0.6 * n_maps)


def region_noise(
    coefficients: np.ndarray, labels: np.ndarray, n_classes: int, basis: np.ndarray
) -> np.ndarray:
    """The basis, with each region scaled by its deviation within classes.

    Its Gram matrix is the covariance that coefficients would have if regions were independent.
    """
    rows = np.random.default_rng(0).permutation(len(labels))[:ENOUGH_MAPS]
    maps = normalised(coefficients[rows], length_floor(coefficients[rows])) @ basis.T
    _, means = class_means(maps, labels[rows], n_classes)
    variances = np.square(maps - means[labels[rows]]).mean(axis=0)
    return basis * np.sqrt(variances + 1e-3 * variances.mean() + 1e-18)[:, None]


def class_means(x: np.ndarray, labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's count and mean."""
    counts = np.bincount(labels, minlength=n_classes)
    return counts, np.stack([x[labels == c].sum(axis=0) / max(n, 1) for c, n in enumerate(counts)])


def class_moments(x: np.ndarray, labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, ...]:
    """Each class's count and mean, and the covariance within classes."""
    counts, means = class_means(x, labels, n_classes)
    residuals = x - means[labels]
    return counts, means, residuals.T @ residuals / len(x)


def length_floor(coefficients: np.ndarray) -> float:
    """What typical coefficients add to each squared length: few of its own say little of scale."""
    typical = float(np.median(np.square(coefficients).mean(axis=1)))
    return PRIOR_COEFFICIENTS * typical + 1e-18


def normalised(coefficients: np.ndarray, floor: float) -> np.ndarray:
    """Each map over its length, which evens out strong and weak responders."""
    return coefficients / np.sqrt(np.square(coefficients).sum(axis=1, keepdims=True) + floor)


@dataclass
class Discriminant:
    """Shrinkage LDA on K kept coefficients, and the whitening that networks share."""

    floor: np.ndarray  # ()
    center: np.ndarray  # (K,)
    whitening: np.ndarray  # (K, K)
    weight: np.ndarray  # (K, classes)
    bias: np.ndarray  # (classes,)
    log_prior: np.ndarray  # (classes,)

    @classmethod
    def fit(
        cls, coefficients: np.ndarray, labels: np.ndarray, n_classes: int, noise: np.ndarray
    ) -> Self:
        """`noise` holds the kept columns of `region_noise`."""
        floor = length_floor(coefficients)
        x = normalised(coefficients, floor)
        center = x.mean(axis=0)
        counts, means, covariance = class_moments(x - center, labels, n_classes)
        share, noise = shrinkage(x.shape[1], len(x)), noise.T @ noise
        weight = np.linalg.solve(shrunk(covariance, noise, share), means.T)
        variances, axes = np.linalg.eigh(shrunk(covariance, noise, max(share, WHITENING_SHRINKAGE)))
        whitening = (axes / np.sqrt(variances)) @ axes.T  # symmetric: frequency l stays itself
        whitening /= np.sqrt(np.square((x - center) @ whitening).mean()) + 1e-18
        bias = -0.5 * (means.T * weight).sum(axis=0)
        log_prior = np.log(np.maximum(counts / len(x), UNSEEN))
        return cls(np.array(floor), center, whitening, weight, bias, log_prior)

    def whiten(self, coefficients: np.ndarray) -> np.ndarray:
        return self._centered(coefficients) @ self.whitening

    def log_likelihood(self, coefficients: np.ndarray) -> np.ndarray:
        """(maps, classes), up to a constant for each map."""
        return self._centered(coefficients) @ self.weight + self.bias

    def _centered(self, coefficients: np.ndarray) -> np.ndarray:
        return normalised(coefficients, float(self.floor)) - self.center
