"""Connectomes: checking a given one, and estimating one from maps or time series."""

from collections.abc import Sequence

import numpy as np

from eigendecode.errors import InputError
from eigendecode.regions import listing
from eigendecode.scaling import z_scored

ROUNDING = 2e-4  # asymmetry up to this share of the largest weight comes from saving few digits


def clean_connectome(
    matrix: np.ndarray, names: Sequence[str] | None, source: str, symmetrize: bool = False
) -> np.ndarray:
    """A symmetric copy of a square matrix, with a zero diagonal and a lone triangle mirrored."""
    weights = matrix.copy()
    np.fill_diagonal(weights, 0)
    filled = (weights != 0) & ~np.isnan(weights)
    for triangle, other in ((np.triu, np.tril), (np.tril, np.triu)):
        if not other(filled).any():
            weights = triangle(weights) + triangle(weights).T
            break
    labels = range(len(weights)) if names is None else names
    if (holes := (~np.isfinite(weights)).sum(axis=1)).any():
        worst = [labels[i] for i in np.flatnonzero(holes == holes.max()).tolist()]
        raise InputError(
            f"There are missing or infinite weights in {source}, most of all for regions "
            f"{listing(worst)}. Write 0 where two regions have no link."
        )
    if not weights.any():
        raise InputError(f"All weights between regions in {source} are 0. Check that it is right.")
    halves = weights / 2
    asymmetry = np.abs(halves - halves.T)
    if not symmetrize and asymmetry.max() > ROUNDING * np.abs(halves).max():
        row, column = divmod(int(asymmetry.argmax()), len(weights))
        raise InputError(
            f"The weights in {source} are not symmetric: {weights[row, column]:g} one way between "
            f"regions {listing([labels[row], labels[column]])}, {weights[column, row]:g} the "
            "other. Average both directions with `eigendecode graph FILE --symmetrize --out "
            "graph.tsv`, or (matrix + matrix.T) / 2. If it is a time series, give that command "
            "--kind time-by-region or --kind region-by-time."
        )
    return halves + halves.T


def correlation(samples: np.ndarray) -> np.ndarray:
    """Pearson's r between the columns. It is 0 for a constant column, and on the diagonal."""
    scores = z_scored(samples)
    products = scores.T @ scores
    length = np.sqrt(np.maximum(products.diagonal(), 1))
    np.fill_diagonal(products, 0)
    return np.clip(products / np.outer(length, length), -1, 1)
