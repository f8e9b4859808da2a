"""Matrices with named regions, from arrays, frames and files."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigendecode.errors import InputError
from eigendecode.limits import MAX_REGIONS, check_limit
from eigendecode.regions import check_unique, match_regions, names_of

Names = Sequence[str] | str | os.PathLike[str]


def check_region_count(count: int, source: str) -> None:
    check_limit(count, MAX_REGIONS, f"regions in {source}", "Use a coarser atlas.")


def as_numbers(values: object, source: str) -> np.ndarray:
    """`values` as a float64 array, or an error that says they are not real numbers."""
    try:
        if np.iscomplexobj(np.asarray(values)):
            raise TypeError("complex values")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected only real numbers in {source} ({error}).") from error


def load_square(
    matrix: Any, regions: Names | None, source: str
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A square float64 matrix, and the names of its regions if it or `regions` gives them."""
    if isinstance(matrix, str | os.PathLike):
        from eigendecode.io.tables import read_tsv

        matrix = read_tsv(matrix).set_index("region")
    names, values = names_of(matrix), as_numbers(matrix, source)
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise InputError(f"A connectome must be square, but {source} has shape {values.shape}.")
    check_region_count(len(values), source)
    if names and (rows := names_of(matrix.T)):
        values = values[match_regions(rows, names, have_from="its rows", want_from="its columns")]
    if names is None and regions is not None:
        names = tuple(map(str, regions))  # type: ignore[union-attr]
    check_unique(names or (), source)
    return values, names
