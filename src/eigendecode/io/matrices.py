"""Matrices with named regions, from arrays, frames and files."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.limits import MAX_REGIONS, check_limit
from eigendecode.regions import check_unique, is_numbering, joins_by_name, match_regions, names_of

Labels = tuple[str, ...] | None


@dataclass
class Matrix:
    values: np.ndarray  # 2-D, float64
    rows: Labels = None
    columns: Labels = None


def check_region_count(count: int, source: str) -> None:
    check_limit(count, MAX_REGIONS, f"regions in {source}", "Use a coarser atlas.")


def as_numbers(values: Any, source: str) -> np.ndarray:
    """`values` as a float64 array, or an error that says they are not real numbers."""
    try:
        array = np.asarray(values.toarray() if scipy.sparse.issparse(values) else values)
        if array.dtype.kind in "cVMm":
            raise TypeError(f"found {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected only real numbers in {source} ({error}).") from error


def load_matrix(matrix: Any, source: str, square: bool = True) -> Matrix:
    """A matrix from an array, a frame or a file. `square` says which to take from a MAT file."""
    rows = columns = None
    if isinstance(matrix, str | os.PathLike):
        from eigendecode.io import arrays, matrix_table, opening

        path = opening.existing_file(matrix)
        if path.suffix.lower() == ".npy":
            matrix = arrays.read_npy(path)
        elif path.suffix.lower() == ".mat":
            matrix, names = arrays.read_mat(path, square)
            rows, columns = (names if names and len(names) == n else None for n in matrix.shape)
        else:
            matrix, rows, columns = matrix_table.read_matrix_table(path)
    elif hasattr(matrix, "columns"):
        if matrix.shape[1] == len(matrix) + 1 and matrix.dtypes.iloc[0].kind == "O":
            matrix = matrix.set_index(matrix.columns[0])
        if names_of(matrix) is None and set(matrix.index) == set(matrix.columns):
            matrix = matrix.sort_index()
        rows, columns = names_of(matrix.T), names_of(matrix)
    check_region_count(min(getattr(matrix, "shape", ()), default=0), source)
    values = as_numbers(matrix, source)
    if values.ndim != 2 or not values.size:
        raise InputError(f"Expected a matrix in {source}, not an array of shape {values.shape}.")
    return Matrix(values, rows, columns)


def square_matrix(matrix: Matrix, regions: Labels, source: str) -> tuple[np.ndarray, Labels]:
    """The weights with rows in the order of the columns, and the regions' names if known."""
    values, rows, columns = matrix.values, matrix.rows, matrix.columns
    if values.shape[0] != values.shape[1]:
        raise InputError(
            f"A connectome must be square, but {source} has {values.shape[0]} rows and "
            f"{values.shape[1]} columns. Give a row and a column per region, or build one from "
            "time series with `eigendecode graph`."
        )
    if rows and columns and joins_by_name(rows, columns):
        order = match_regions(
            rows, columns, have_from=f"the rows of {source}", want_from="its columns"
        )
        values = values[order]
    return values, name_regions(own_names(columns, rows), regions, len(values), source)


def own_names(*candidates: Labels) -> Labels:
    """The first of `candidates` that holds real names, or else the first numbering."""
    present = [names for names in candidates if names]
    return min(present, key=is_numbering, default=None)


def name_regions(own: Labels, regions: Labels, count: int, source: str) -> Labels:
    """The names of `count` regions: their `own`, which `regions` must agree with, or `regions`."""
    if own and (regions is None or joins_by_name(own, regions)):
        check_unique(own, source)
        match_regions(own, regions or own, have_from=source, want_from="the list of regions")
        return own
    if regions is not None and len(regions) != count:
        raise InputError(
            f"There are {count} regions in {source}, but {len(regions)} names in the list of "
            "regions. Give one name per region, in the same order."
        )
    return regions
