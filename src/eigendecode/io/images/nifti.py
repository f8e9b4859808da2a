"""NIfTI and Analyze files. nibabel reads the headers; the values stream through ISA-L."""

import io
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip

from eigendecode.errors import InputError
from eigendecode.io.images.space import Image, Space

_BEST_DEFLATE_RATIO = 1032
_PIECE = 2**18  # gzip copies what it inflates, and a piece this small stays in the CPU's cache
_SILENT = logging.Logger("header repairs", level=logging.CRITICAL + 1)


class Values:
    """The stored numbers of one file, checked against its size before any is read."""

    def __init__(self, path: Path, header: Any, offset: int) -> None:
        self.path, self.offset, self.dtype = path, offset, header.get_data_dtype()
        slope, intercept = header.get_slope_inter()
        self.slope, self.intercept = slope or 1.0, intercept or 0.0
        check_real(self.dtype, str(path))
        shape = header.get_data_shape()
        needed = offset + math.prod(map(int, shape)) * self.dtype.itemsize
        room = path.stat().st_size * (_BEST_DEFLATE_RATIO if _is_gzip(path) else 1)
        if needed > room:
            raise InputError(
                f"{path} is too small for the {' × '.join(map(str, shape))} values that its "
                "header claims. It is cut off or damaged: copy it again."
            )

    def blocks(self, size: int, total: int) -> Iterator[np.ndarray]:
        """All `total` numbers as stored, `size` at a time, in one reused buffer."""
        buffer = np.empty(min(size, total), self.dtype)
        with open_bytes(self.path) as file:
            file.seek(self.offset)
            for start in range(0, total, size):
                block = buffer[: total - start]
                room = block.view(np.uint8).data
                pieces = (room[at : at + _PIECE] for at in range(0, len(room), _PIECE))
                if sum(map(file.readinto, pieces)) != len(room):
                    raise EOFError("it ends early")
                yield block
            while file.read(_PIECE):  # gzip checks its CRC at the end of the file
                pass

    def scaled(self, stored: np.ndarray) -> np.ndarray:
        return _scaled(stored, self.slope, self.intercept)


def open_bytes(path: Path) -> io.BufferedIOBase:
    return igzip.open(path, "rb") if _is_gzip(path) else path.open("rb")


def read_header(path: Path) -> Any:
    """The NIfTI-1 or NIfTI-2 header of a .nii file, without its extensions."""
    with open_bytes(path) as file:
        start = file.read(nib.Nifti2Header.sizeof_hdr)
    for kind in (nib.Nifti1Header, nib.Nifti2Header):
        if kind.may_contain_header(start):
            header = kind(start[: kind.sizeof_hdr], check=False)
            header.check_fix(logger=_SILENT)
            return header
    raise InputError(f"{path} is not a NIfTI or CIFTI file, or it is damaged. Copy it again.")


def open_nifti(path: Path, header: Any) -> Image:
    _check_orientation(header, str(path))
    offset = max(header.get_data_offset(), header.single_vox_offset)
    return _volumes(str(path), header, header.get_best_affine(), Values(path, header, offset))


def open_pair(path: Path) -> Image:
    """A .hdr and .img pair: Analyze, with or without SPM's .mat, or two-file NIfTI."""
    files = pair_files(path)
    for part in ("header", "image"):
        if not files[part].is_file():
            raise InputError(f"{path} needs {files[part].name} beside it. Copy both files.")
    loaded: Any = nib.load(files["header"])
    values = Values(files["image"], loaded.header, loaded.dataobj.offset)
    values.slope, values.intercept = float(loaded.dataobj.slope), float(loaded.dataobj.inter)
    image = _volumes(str(path), loaded.header, loaded.affine, values)
    image.notes += _orientation_notes(loaded, str(path), files["mat"])
    return image


def pair_files(path: Path) -> dict[str, Path]:
    """The header, image and mat files that belong to one of them."""
    holders = nib.Spm2AnalyzeImage.filespec_to_file_map(path)
    return {part: Path(str(holder.filename)) for part, holder in holders.items()}


def wrap_volumes(loaded: Any, name: str) -> Image:
    """A nibabel image that the caller holds."""
    if loaded.affine is None:
        raise InputError(f"{name} has no affine, so left and right are unknown. Give it one.")
    check_real(loaded.dataobj.dtype, name)
    space, n_maps = _grid(loaded.shape, loaded.affine)

    def maps() -> Iterator[np.ndarray]:
        stored, scaling = loaded.dataobj, (1.0, 0.0)
        if type(stored) is nib.arrayproxy.ArrayProxy:
            stored, scaling = stored.get_unscaled(), (float(stored.slope), float(stored.inter))
        volumes = np.asarray(stored).reshape((*space.shape, n_maps), order="F")
        return (_scaled(volume.ravel(), *scaling) for volume in volumes.T)

    notes = []
    if stored := loaded.get_filename():
        notes = _orientation_notes(loaded, name, Path(stored).with_suffix(".mat"))
    return Image(name, space, n_maps, maps, notes=notes)


def check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"{name} holds colours or complex numbers. Give a map of real values.")


def _scaled(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if (slope, intercept) == (1, 0):
        return stored
    values = stored.astype(np.float64) * slope + intercept
    if intercept and stored.dtype.kind != "f":
        # With an intercept no integer may stand for 0; the nearest one is the background.
        values[np.abs(values) <= abs(slope) * 0.501] = 0
    return values


def _volumes(name: str, header: Any, affine: np.ndarray, values: Values) -> Image:
    space, n_maps = _grid(header.get_data_shape(), affine)
    return Image(
        name,
        space,
        n_maps,
        lambda: map(values.scaled, values.blocks(space.size, space.size * n_maps)),
    )


def _grid(shape: tuple[int, ...], affine: np.ndarray) -> tuple[Space, int]:
    """Every axis past the third counts maps: AFNI puts its sub-bricks on the fifth."""
    grid = tuple(int(length) for length in (*shape, 1, 1, 1)[:3])
    return Space({}, grid, np.array(affine, dtype=np.float64)), math.prod(map(int, shape[3:]))


def _check_orientation(header: Any, name: str) -> None:
    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(
            f"{name} states no orientation (its sform and qform codes are 0), so left and right "
            "are unknown. Export it again with its voxel-to-world matrix."
        )
    both = header["sform_code"] and header["qform_code"]
    if both and np.linalg.det(header.get_sform()) * np.linalg.det(header.get_qform()) < 0:
        raise InputError(
            f"The sform and qform of {name} disagree on left and right. Find out which is right "
            "and copy it over the other (fslorient -copysform2qform or -copyqform2sform)."
        )


def _orientation_notes(loaded: Any, name: str, mat: Path) -> list[str]:
    if isinstance(loaded.header, nib.Nifti1Header):
        _check_orientation(loaded.header, name)
    elif isinstance(loaded, nib.AnalyzeImage) and not _states_sides(mat):
        side = "right" if loaded.affine[0, 0] < 0 else "left"
        return [
            "Analyze files do not record left and right, and no SPM .mat file gives them. They "
            f"were read with the first voxel on the subject's {side}, as SPM does by default. If "
            "that is wrong the hemispheres are swapped: convert the files to NIfTI"
        ]
    return []


def _states_sides(mat: Path) -> bool:
    """SPM's `mat` variable includes the left-right flip; the older `M` does not."""
    from scipy.io import whosmat

    return mat.is_file() and mat.stat().st_size > 0 and "mat" in [v[0] for v in whosmat(mat)]


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
