"""Z-scoring of regions, with gaps."""

from typing import NamedTuple, Self

import numpy as np


class Scaling(NamedTuple):
    """Each region's mean and deviation. A constant or empty region has an infinite deviation."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, maps: np.ndarray) -> Self:
        measured = np.isfinite(maps)
        counts = np.maximum(measured.sum(axis=0), 1)
        centred = np.where(measured, maps, np.float64(0))
        mean = centred.sum(axis=0) / counts
        centred -= mean
        centred *= measured
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / counts)
        return cls(mean, np.where(deviation > 1e-10 * np.abs(mean), deviation, np.inf))

    def apply(self, maps: np.ndarray) -> np.ndarray:
        """A missing value becomes the mean, which is 0."""
        scores = maps - self.mean
        scores[~np.isfinite(scores)] = 0
        scores /= self.scale
        return scores


def z_scored(maps: np.ndarray) -> np.ndarray:
    return Scaling.of(maps).apply(maps)
