"""The one matrix in a NumPy or MATLAB file. Sizes are checked first, and no code is run."""

import math
import struct
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from eigendecode.errors import InputError
from eigendecode.io.opening import reading
from eigendecode.limits import MAX_REGIONS, check_limit

MAX_ENTRIES = 2 * MAX_REGIONS**2
_NUMERIC = ("double", "single", "logical", "sparse", "int", "uint")
_ELEMENT_TYPES, _MATRIX, _COMPRESSED = {*range(1, 8), 9, *range(12, 19)}, 14, 15
_PLAIN_CLASSES, _SPARSE = range(4, 16), 5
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
        if scipy.sparse.issparse(matrix):
            matrix = _dense(matrix.tocsc())
        texts = [tuple(values[n]) for n in lists if all(isinstance(c, str) for c in values[n])]
    distinct = [names for names in texts if len(set(names)) == len(names)]
    return matrix, tuple(map(str.strip, distinct[0])) if len(distinct) == 1 else None


def _dense(matrix: scipy.sparse.csc_array) -> np.ndarray:
    """Wrong indices would write outside the array."""
    matrix.check_format()
    if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this where the last one is 0
        raise ValueError("a sparse matrix has wrong indices")
    return matrix.toarray()


def _list_variables(path: Path) -> Variables:
    version = scipy.io.matlab.matfile_version(str(path))[0]
    if version == 1:
        data = np.memmap(path, mode="r").data
        _elements(data[128:], "<" if data[126:128] == b"IM" else ">")
    if version < 2:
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


def _elements(data: memoryview, order: str, nested: bool = False) -> list[tuple[int, memoryview]]:
    """Walk the tags of a version 5 file. SciPy trusts them, and a damaged one crashes Python."""
    found = []
    while len(data) >= 8:
        kind, size = struct.unpack_from(f"{order}II", data)
        if kind >> 16:  # a small element holds its size and its data in the tag
            kind, size = kind & 0xFFFF, 0
        if kind not in _ELEMENT_TYPES or size > len(data) - 8:
            raise ValueError("an element has no valid type or size")
        found.append((kind, data[8 : 8 + size]))
        if kind == _MATRIX and size:
            _check_parts(_elements(data[8 : 8 + size], order, nested=True), order)
        data = data[8 + size + -size % 8 * nested :]
    return found


def _check_parts(parts: list[tuple[int, memoryview]], order: str) -> None:
    """An array of text or numbers is flags, shape, name, two sparse indices, real, imaginary."""
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    kind, is_complex = flags & 0xFF, bool(flags & 0x800)
    if kind in _PLAIN_CLASSES and (
        len(parts) < 4 + 2 * (kind == _SPARSE) + is_complex
        or len(parts[1][1]) < 8
        or any(part in (_MATRIX, _COMPRESSED) for part, _ in parts)
    ):
        raise ValueError("an array lacks a part")


def _check_size(shape: tuple[int, ...], path: Path) -> None:
    check_limit(math.prod(shape), MAX_ENTRIES, f"values in {path}", "Use a coarser atlas.")
