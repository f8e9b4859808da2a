"""Matrices with named regions, from arrays, frames and files."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.io.arrays import Labels, read_mat, read_npy
from eigendecode.io.matrix_table import read_matrix_table
from eigendecode.io.opening import existing_file
from eigendecode.limits import MAX_REGIONS, check_limit
from eigendecode.regions import check_unique, is_numbering, join, names_of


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
        path = existing_file(matrix)
        if path.suffix.lower() == ".npy":
            matrix = read_npy(path)
        elif path.suffix.lower() == ".mat":
            matrix, rows, columns = read_mat(path, square)
        else:
            matrix, rows, columns = read_matrix_table(path)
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
    if rows and columns:
        order, _ = join(rows, columns, have_from=f"the rows of {source}", want_from="its columns")
        values = values[order]
    own = min(filter(None, (columns, rows)), key=is_numbering, default=None)
    return values, name_regions(own, regions, len(values), source)


def name_regions(own: Labels, regions: Labels, count: int, source: str) -> Labels:
    """The names of `count` regions: their `own`, which `regions` must agree with, or `regions`."""
    if regions is None:
        check_unique(own or (), source)
        return own
    if not own and len(regions) != count:
        raise InputError(
            f"There are {count} regions in {source}, but {len(regions)} names in the list of "
            "regions. Give one name per region, in the same order."
        )
    joined = join(own or count, regions, have_from=source, want_from="the list of regions")
    return own if joined.by_name else regions
