"""Whether maps that were joined to a graph by position list their regions in its order."""

import numpy as np

from eigendecode.errors import InputError
from eigendecode.scaling import z_scored

ROUGH = 0.8  # real maps score 0.5 to 0.7 in the right order, and 0.85 to 1 in wrong ones
SWAP_GAIN = 0.005
FEWEST_MAPS, MOST_MAPS, FEWEST_REGIONS = 10, 1_000, 16
_REMEDY = (
    "Name the regions on both sides, so that they join by name: a header row in each file, "
    "--regions FILE, or BrainGraph.from_connectome(..., regions=names) and a DataFrame of maps."
)


def check_order(maps: np.ndarray, eigenvalues: np.ndarray, eigenvectors: np.ndarray) -> None:
    """Refuse a clear mismatch. Maps with no spatial structure show nothing, and pass."""
    if len(maps) < FEWEST_MAPS or maps.shape[1] < FEWEST_REGIONS:
        return
    scores = z_scored(maps[:: -(-len(maps) // MOST_MAPS)])
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-12)
    spectra = scores @ eigenvectors
    given = roughness(spectra, eigenvalues)
    if given > ROUGH and _has_foreign_structure(spectra):
        raise InputError(
            "The maps and the graph were joined by position, but seem to list their regions in "
            f"different orders: the maps' roughness on the graph is {given:.2f}, where the right "
            f"order gives under {ROUGH}. {_REMEDY}"
        )
    if maps.shape[1] % 2 == 0:
        swapped = roughness(np.roll(scores, maps.shape[1] // 2, axis=1) @ eigenvectors, eigenvalues)
        if swapped < min(ROUGH, given - SWAP_GAIN):
            raise InputError(
                "The maps and the graph were joined by position, but seem to list the hemispheres "
                f"in opposite orders: the maps' roughness on the graph falls from {given:.3f} to "
                f"{swapped:.3f} with the two halves swapped. {_REMEDY}"
            )


def roughness(spectra: np.ndarray, eigenvalues: np.ndarray) -> float:
    """Mean xᵀLx = Σ λ x̂² over the maps."""
    return float(np.mean(spectra**2 @ eigenvalues))


def _has_foreign_structure(spectra: np.ndarray) -> bool:
    """Whether the maps covary strongly along patterns that are not the graph's frequencies.

    White noise, and signal at high frequencies, are rough in the right order too. Both sums are
    the squared departure of the covariance from white noise, from products of two halves of the
    maps so that sampling noise cancels: once in full, once on the graph's frequencies alone.
    """
    first, second = np.array_split(spectra, 2)
    n_regions = spectra.shape[1]
    in_full = n_regions * np.mean((first @ second.T) ** 2) - 1
    on_frequencies = n_regions * np.mean(first**2, axis=0) @ np.mean(second**2, axis=0) - 1
    return bool(in_full > 0.5 and on_frequencies < 0.1 * in_full)
