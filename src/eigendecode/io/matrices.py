"""Matrices with named regions, from arrays, frames and files."""

import os
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.io.arrays import Labels, read_mat, read_npy
from eigendecode.io.matrix_table import read_matrix_table
from eigendecode.io.opening import PathLike, existing_file
from eigendecode.limits import MAX_REGIONS, check_limit
from eigendecode.regions import (
    check_unique,
    is_background,
    is_numbering,
    join,
    joins_by_name,
    listing,
    match_regions,
    names_of,
)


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


def load_matrix(matrix: Any, source: str, square: bool = True, kind: str | None = None) -> Matrix:
    """A matrix from an array, a frame or a file. `square` says which to take from a MAT file.

    Of a matrix from some regions to those and others, only the part among them is kept.
    """
    rows = columns = None
    if isinstance(matrix, str | os.PathLike):
        path = existing_file(matrix)
        if path.suffix.lower() == ".npy":
            matrix = read_npy(path)
        elif path.suffix.lower() == ".mat":
            matrix, rows, columns = read_mat(path, square)
        elif is_connectivity(path):
            from eigendecode.io.images.cifti import read_connectivity

            matrix, rows, columns = read_connectivity(path)
        else:
            matrix, rows, columns = read_matrix_table(path, kind)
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
    if rows and columns and set(rows) < set(columns) and not is_numbering(rows):
        values, columns = values[:, [columns.index(name) for name in rows]], rows
    return Matrix(values, rows, columns)


def is_connectivity(path: PathLike) -> bool:
    return str(path).lower().endswith(".pconn.nii")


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
    kept, names = name_regions(
        own, regions, np.count_nonzero(values, 0) + np.count_nonzero(values, 1) > 0, source
    )
    return values if kept.all() else values[np.ix_(kept, kept)], names


def name_regions(
    own: Labels, regions: Labels, filled: np.ndarray, source: str
) -> tuple[np.ndarray, Labels]:
    """A mask of the regions, and their names: their `own`, or else `regions`.

    `regions` may list the background and the medial wall, for which the file may have rows.
    `filled` says which of its rows hold anything but 0.
    """
    kept, real = np.ones(len(filled), bool), [n for n in regions or () if not is_background(n)]
    if regions is None or (own and joins_by_name(own, real)):
        check_unique(own or (), source)
        if own and regions:
            kept = np.array([not is_background(name) for name in own])
            own = tuple(compress(own, kept))
            match_regions(own, real, have_from=source, want_from="the list of regions")
        return kept, own
    for names in (real, regions, regions[is_background(regions[0]) :]):
        if len(names) == len(filled):
            kept = np.array([not is_background(name) for name in names])
            if filled[~kept].any() and not filled[kept].all():
                raise InputError(
                    f"The list of regions puts the medial wall or background at a row of {source} "
                    f"that has values, while {listing(compress(names, kept & ~filled), 3)} has "
                    "none. List the regions in the order of the file."
                )
            return kept, tuple(real)
    raise InputError(
        f"There are {len(filled)} regions in {source}, but {len(real)} names in the list of "
        "regions. Give one name per region, in the same order."
    )
