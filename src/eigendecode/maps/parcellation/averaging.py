"""One map to one value per region, from the voxels or vertices that were measured."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.images.space import Image, is_measured
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.atlas.placement import place
from eigendecode.regions import is_background, match_regions

# A map to three numbers per region: its value, its measured size, and its whole size.
Averager = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

# With less of a probabilistic region measured, least squares multiplies the noise at its rim.
_LEAST_COVERAGE = 0.25


def averager(atlas: Atlas, image: Image) -> Averager:
    """The averaging of every image that has this one's layout."""
    if image.parcels is not None:
        return _parcels(atlas, image)
    regions = atlas.regions
    entries, positions = place(regions, image)
    if atlas.inside is not None:
        entries, positions = entries[atlas.inside[entries]], positions[atlas.inside[entries]]
    owners, seen = regions.owners[entries], positions >= 0
    weights = None if regions.weights is None else regions.weights[entries].astype(np.float64)
    sizes = np.bincount(owners, None if weights is None else np.abs(weights), len(atlas.names))
    if weights is None:
        return _means(owners[seen], positions[seen], sizes)
    return _least_squares(owners[seen], positions[seen], weights[seen], sizes)


def _means(owners: np.ndarray, positions: np.ndarray, sizes: np.ndarray) -> Averager:
    present, starts = np.unique(owners, return_index=True)
    positions = positions.astype(np.intp)

    def average(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = values.take(positions)
        measured = is_measured(values)
        values[~measured] = 0
        sums, counts = np.zeros((2, len(sizes)))
        sums[present] = np.add.reduceat(values, starts, dtype=np.float64)
        counts[present] = np.add.reduceat(measured, starts, dtype=np.int32)
        return sums / np.where(counts > 0, counts, np.nan), counts, sizes

    return average


def _least_squares(
    owners: np.ndarray, positions: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> Averager:
    """argmin_a ‖x − W a‖ over the measured points, as nilearn's NiftiMapsMasker defines it."""
    from scipy import sparse  # label atlases do without this import

    used, rows = np.unique(positions, return_inverse=True)
    matrix: Any = sparse.csr_array((weights, (rows, owners)), shape=(len(used), len(sizes)))
    if 8 * matrix.nnz > len(used) * len(sizes):  # such as ICA maps, where dense products win
        matrix = matrix.toarray()

    def moments(points: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        part = matrix[points]
        gram = part.T @ part
        return gram.toarray() if sparse.issparse(gram) else gram, abs(part).sum(axis=0)

    whole_gram, whole_counts = moments(slice(None))
    latest: tuple[Any, ...] = (None,) * 3  # maps in a row tend to share a mask

    def average(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nonlocal latest
        values = values.take(used).astype(np.float64)
        measured = is_measured(values)
        values[~measured] = 0
        pattern, inverse, counts = latest
        if not np.array_equal(pattern, measured):
            lost_gram, lost_counts = moments(np.flatnonzero(~measured))
            # Scaled by each region's whole norm, so the cut-off ignores the units of the maps.
            norms = np.sqrt(np.where(whole_counts > 0, np.diag(whole_gram), 1))
            scale = np.outer(norms, norms)
            inverse = np.linalg.pinv((whole_gram - lost_gram) / scale, 1e-11, True) / scale
            counts = (whole_counts - lost_counts).clip(0)
            latest = measured, inverse, counts
        loadings = inverse @ (matrix.T @ values)
        return np.where(counts > _LEAST_COVERAGE * sizes, loadings, np.nan), counts, sizes

    return average


def _parcels(atlas: Atlas, image: Image) -> Averager:
    if atlas.inside is not None:
        raise InputError(f"{image.name} is parcellated already, so it takes no mask. Drop --mask.")
    names = image.parcels or ()
    own = [at for at, name in enumerate(names) if name in atlas.names or not is_background(name)]
    have = [names[at] for at in own]
    order = np.take(
        own, match_regions(have, atlas.names, have_from=image.name, want_from="the atlas")
    )
    return _means(np.arange(len(order)), order, np.ones(len(order)))
