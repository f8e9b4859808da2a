"""The one matrix in a NumPy or MATLAB file. Sizes are checked first, and no code is run."""

import math
import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.io.opening import damaged, existing_file, reading
from eigendecode.limits import MAX_REGIONS, check_limit

_MAT = "MAT file"
_TRACTS = "number of tracts r2r"  # DSI Studio saves a matrix for each of its measures
_NUMERIC = ("double", "single", "logical", "sparse", "int", "uint")
_ELEMENT_TYPES, _MATRIX, _COMPRESSED = {*range(1, 8), 9, *range(12, 19)}, 14, 15
_PLAIN_CLASSES, _SPARSE = range(4, 16), 5
Labels = tuple[str, ...] | None
Variable = tuple[str, tuple[int, ...], str]  # name, shape, MATLAB class


def check_entries(count: int, path: Path) -> None:
    check_limit(count, 2 * MAX_REGIONS**2, f"values in {path}", "Use a coarser atlas.")


def read_npy(path: Path) -> np.ndarray:
    with reading(path, "NumPy array of numbers"):
        array = np.lib.format.open_memmap(path, mode="r")
    check_entries(array.size, path)
    return np.array(array)


def read_mat(path: Path, square: bool) -> tuple[np.ndarray, Labels, Labels]:
    """The only square matrix (or, unless `square`, the only one), with row and column names."""
    from pymatreader import read_mat as read_variables

    variables = _list_variables(path)
    matrices = {
        name: shape
        for name, shape, kind in variables
        if len(shape) == 2 and min(shape) > 1 and kind.startswith(_NUMERIC)
    }
    found = [name for name, (rows, columns) in matrices.items() if rows == columns]
    found = found if found or square else list(matrices)
    shapes = {name: shape for name, shape, _ in variables}
    if {"Z", "names", "names2"} <= set(shapes):  # CONN: sources, targets and perhaps subjects
        found = ["Z"]
    elif _TRACTS in found:
        found = [_TRACTS]
    if len(found) != 1:
        contents = [f"{name} ({'×'.join(map(str, size))} {kind})" for name, size, kind in variables]
        raise InputError(
            f"Expected one {'square ' if square else ''}matrix in {path}, which holds: "
            f"{', '.join(contents[:12]) or 'nothing'}. Save the one you mean in its own file."
        )
    rows, columns = (shape := shapes[found[0]])[:2]
    check_entries(math.prod(shape), path)
    lists = [
        name
        for name, shape, kind in variables
        if (kind == "cell" and sorted(shape) in ([1, rows], [1, columns]))
        or (kind == "char" and shape[0] in (rows, columns))
        or (name == "name" and min(shape) == 1 and max(shape) < 2**20 and kind != "struct")
    ]
    with reading(path, _MAT):
        values = read_variables(path, variable_names=found + lists)
        matrix = values[found[0]]
        if scipy.sparse.issparse(matrix):
            matrix = matrix.tocsc()
            matrix.check_format()  # wrong indices would write outside the dense array
    if scipy.sparse.issparse(matrix) and (np.diff(matrix.indptr) < 0).any():
        # SciPy skips this check where the last index is 0.
        raise damaged(path, _MAT, "a sparse matrix has wrong indices")
    if np.ndim(matrix) == 3:
        matrix = np.ma.masked_invalid(matrix).mean(axis=2).filled(np.nan)
    texts = {names for name in lists if len(set(names := _as_names(values[name]))) == len(names)}
    fitting = [[names for names in texts if len(names) == count] for count in (rows, columns)]
    return matrix, *(own[0] if len(own) == 1 else None for own in fitting)  # type: ignore[return-value]


def _as_names(value: object) -> tuple[str, ...]:
    """From a cell array, a character matrix, or DSI Studio's lines as bytes. Else none."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "uif":
        value = value.astype(np.uint8).tobytes().decode(errors="replace").strip("\0")
    names = value.strip().splitlines() if isinstance(value, str) else np.array(value, object).flat
    names = list(names)
    return tuple(map(str.strip, names)) if all(isinstance(own, str) for own in names) else ()


def read_variable(path: Path, name: str) -> Any:
    from pymatreader import read_mat as read_variables

    _list_variables(existing_file(path))  # which refuses a damaged file
    with reading(path, _MAT), warnings.catch_warnings(action="ignore"):  # of MATLAB's objects
        return read_variables(path, variable_names=[name])[name]


def _list_variables(path: Path) -> list[Variable]:
    with reading(path, _MAT):
        version = scipy.io.matlab.matfile_version(str(path))[0]
    if version == 2:
        return _list_hdf5_variables(path)
    if version == 1:
        data = np.memmap(path, mode="r").data
        _elements(data[128:], "<" if data[126:128] == b"IM" else ">", path)
    with reading(path, _MAT):
        return scipy.io.whosmat(path)


def _list_hdf5_variables(path: Path) -> list[Variable]:
    """What `whosmat` gives for older files. Version 7.3 is HDF5, which reads as it is asked."""
    import h5py

    variables: list[Variable] = []
    sizes = [0]
    with reading(path, _MAT), h5py.File(path) as file:
        for name, item in file.items():
            kind = bytes(np.bytes_(item.attrs.get("MATLAB_class", "double"))).decode()
            if isinstance(item, h5py.Dataset):
                variables.append((name, item.shape[::-1], kind))
            elif "MATLAB_sparse" in item.attrs:
                shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
                variables.append((name, shape, "sparse"))
            elif not name.startswith("#"):
                variables.append((name, (1, 1), "struct"))
            if name == "#refs#" or "MATLAB_sparse" in item.attrs:
                sizes += [math.prod(getattr(part, "shape", ())) for part in item.values()]
    check_entries(max(sizes), path)
    return variables


def _elements(
    data: memoryview, order: str, path: Path, depth: int = 0
) -> list[tuple[int, memoryview]]:
    """Walk the tags of a version 5 file. SciPy trusts them, and a damaged one crashes Python."""
    found = []
    while len(data) >= 8:
        kind, size = struct.unpack_from(f"{order}II", data)
        if kind >> 16:  # a small element holds its size and its data in the tag
            kind, size = kind & 0xFFFF, 0
        if kind not in _ELEMENT_TYPES or size > len(data) - 8 or depth > 100:
            raise damaged(path, _MAT, "an element has no valid type or size")
        found.append((kind, content := data[8 : 8 + size]))
        if kind == _MATRIX and size:
            parts = _elements(content, order, path, depth + 1)
            if not _is_whole(parts, order):
                raise damaged(path, _MAT, "an array lacks a part")
        data = data[8 + size + (-size % 8 if depth else 0) :]
    return found


def _is_whole(parts: list[tuple[int, memoryview]], order: str) -> bool:
    """An array of text or numbers is flags, shape, name, two sparse indices, real, imaginary."""
    if not parts or len(parts[0][1]) < 4:
        return False
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    kind, is_complex = flags & 0xFF, bool(flags & 0x800)
    return kind not in _PLAIN_CLASSES or (
        len(parts) >= 4 + 2 * (kind == _SPARSE) + is_complex
        and len(parts[1][1]) >= 8
        and all(part not in (_MATRIX, _COMPRESSED) for part, _ in parts)
    )
