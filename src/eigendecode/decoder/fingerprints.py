"""Recognise a model's training maps, from a few numbers of each that cannot give one back."""

import numpy as np
from scipy.spatial import KDTree

from eigendecode.design.checks.screening import TELLING_REGIONS
from eigendecode.io.bundle import Bundle
from eigendecode.scaling import Scaling

NUMBERS = 6  # random projections of each z-scored map
NEAR = 0.03  # in deviations, which allows for a table that was rounded


def fingerprints(maps: np.ndarray) -> Bundle:
    """They are sorted, so that their order says nothing of people or labels."""
    scaling = Scaling.of(maps)
    directions = np.random.default_rng(0).normal(size=(maps.shape[1], NUMBERS))
    points = scaling.apply(maps) @ (directions := directions / np.sqrt(len(directions)))
    points = np.unique(points.astype(np.float32), axis=0)
    # Where maps are much alike, a new one must not pass for one of them.
    apart = np.quantile(KDTree(points).query(points[:: 1 + len(points) // 500], 2)[0][:, 1], 0.25)
    radius = min(NEAR, apart / 10) * (np.isfinite(scaling.scale).sum() >= TELLING_REGIONS)
    arrays = {"points": points, "directions": directions, **scaling._asdict()}
    return Bundle(arrays, {"radius": float(radius)})


def recognised(stored: Bundle, maps: np.ndarray) -> np.ndarray:
    """A mask of the maps that were among the training maps."""
    arrays, radius = stored.arrays, stored.meta["radius"]
    points = Scaling(arrays["mean"], arrays["scale"]).apply(maps)
    tree = KDTree(arrays["points"])
    return tree.query(points @ arrays["directions"], distance_upper_bound=NEAR)[0] < radius
