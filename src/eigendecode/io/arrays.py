"""The one matrix in a NumPy or MATLAB file. Sizes are checked first, and no code is run."""

import math
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.io.opening import reading
from eigendecode.limits import MAX_REGIONS, check_limit

MAX_ENTRIES = 2 * MAX_REGIONS**2
_NUMERIC = ("double", "single", "logical", "sparse", "int", "uint")
Variables = dict[str, tuple[tuple[int, ...], str]]  # name: shape, MATLAB class


def read_npy(path: Path) -> np.ndarray:
    with reading(path, "NumPy array of numbers"):
        array = np.lib.format.open_memmap(path, mode="r")
        _check_size(array.shape, path)
        return np.array(array)


def read_mat(path: Path, square: bool) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """The only square matrix (or, unless `square`, the only matrix), and the names beside it."""
    from pymatreader import read_mat as read_variables

    with reading(path, "MAT file"):
        variables = _list_variables(path)
        matrices = {
            name: shape
            for name, (shape, kind) in variables.items()
            if len(shape) == 2 and min(shape) > 1 and kind.startswith(_NUMERIC)
        }
        found = [name for name, (rows, columns) in matrices.items() if rows == columns]
        found = found if found or square else list(matrices)
        if len(found) != 1:
            contents = [f"{n} ({'×'.join(map(str, s))} {k})" for n, (s, k) in variables.items()]
            raise InputError(
                f"Expected one {'square ' if square else ''}matrix in {path}, which holds: "
                f"{', '.join(contents[:12]) or 'nothing'}. Save the one you mean in its own file."
            )
        shape = matrices[found[0]]
        _check_size(shape, path)
        lists = [
            name
            for name, (size, kind) in variables.items()
            if kind == "cell" and sorted(size) in ([1, shape[0]], [1, shape[1]])
        ]
        values = read_variables(path, variable_names=found + lists)
        matrix = values[found[0]]
        texts = [tuple(values[n]) for n in lists if all(isinstance(c, str) for c in values[n])]
    distinct = [names for names in texts if len(set(names)) == len(names)]
    return (
        matrix.toarray() if scipy.sparse.issparse(matrix) else matrix,
        tuple(map(str.strip, distinct[0])) if len(distinct) == 1 else None,
    )


def _list_variables(path: Path) -> Variables:
    if scipy.io.matlab.matfile_version(str(path))[0] < 2:
        return {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(path)}
    import h5py

    variables: Variables = {}
    with h5py.File(path) as file:
        for name, item in file.items():
            kind = bytes(np.bytes_(item.attrs.get("MATLAB_class", "double"))).decode()
            if isinstance(item, h5py.Dataset):
                variables[name] = item.shape[::-1], kind
            elif "MATLAB_sparse" in item.attrs:
                variables[name] = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1), "sparse"
            elif not name.startswith("#"):
                variables[name] = (1, 1), "struct"
            for part in item.values() if name == "#refs#" or "MATLAB_sparse" in item.attrs else ():
                _check_size(getattr(part, "shape", ()), path)
    return variables


def _check_size(shape: tuple[int, ...], path: Path) -> None:
    check_limit(math.prod(shape), MAX_ENTRIES, f"values in {path}", "Use a coarser atlas.")
