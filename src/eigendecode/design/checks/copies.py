"""Maps that stand again, perhaps rounded, under another subject or in another fold."""

import numpy as np
from scipy.spatial import KDTree

from eigendecode.design.checks.screening import TELLING_REGIONS
from eigendecode.design.design import Design
from eigendecode.errors import InputError
from eigendecode.scaling import z_scored
from eigendecode.solvers.discriminant import squared_lengths

NEAR = 0.1  # of the typical distance to the tenth nearest map
SLIP = 1 / 500  # of the maps: so few copies are a clerical slip, and not how the table was made


def stray_copies(maps: np.ndarray, rows: np.ndarray, design: Design) -> np.ndarray:
    """The positions of the few copies to leave out. More than a few are refused."""
    pairs = _near_pairs(maps)
    pairs = pairs[design.uncut[pairs[:, 0]] != design.uncut[pairs[:, 1]]]
    if len(copies := np.unique(pairs)) > SLIP * len(maps):
        first, second = np.sort(rows[pairs[0]])
        sides = "in different folds" if design.units is None else "under different subjects"
        raise InputError(
            f"{len(copies):,} maps have a copy or a near copy {sides}, which would inflate the "
            f"scores. Counted from 0, rows {first} and {second} are such a pair. Remove the "
            "copies, or keep them in one fold with --group."
        )
    return copies


def _near_pairs(maps: np.ndarray) -> np.ndarray:
    # Maps of a few values, such as small lesions, can be equal without being copies.
    steps = (np.diff(np.sort(maps[:, :256]), axis=1) > 0).sum(axis=1)
    if len(varied := np.flatnonzero(steps + 1 >= TELLING_REGIONS)) < 2:
        return np.zeros((0, 2), dtype=int)
    scores, random = z_scored(maps[varied]), np.random.default_rng(0)
    lengths, some = squared_lengths(scores), random.permutation(len(scores))[:64]
    squares = np.sort(lengths[some, None] + lengths - 2 * scores[some] @ scores.T)
    radius = NEAR * np.sqrt(max(np.median(squares[:, :11][:, -1]), 1e-12))
    # A few random directions keep distances roughly, and let a tree skip most pairs.
    glimpse = scores @ random.normal(size=(scores.shape[1], 12)) / np.sqrt(12)
    _, near = KDTree(glimpse).query(glimpse, 4, distance_upper_bound=1.5 * radius)
    first, column = np.nonzero((near < len(scores)) & (near != np.arange(len(scores))[:, None]))
    pairs = np.column_stack([first, near[first, column]])
    return varied[pairs[squared_lengths(scores[pairs[:, 0]] - scores[pairs[:, 1]]) <= radius**2]]
