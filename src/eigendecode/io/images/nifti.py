"""Volumes: NIfTI, Analyze and any other that nibabel loads. They are read a volume at a time."""

import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from nibabel.volumeutils import array_from_file

from eigendecode.errors import InputError
from eigendecode.io.images.space import Image, Space, check_real
from eigendecode.io.opening import existing_file, reading

ANALYZE = ("radiological", "neurological")  # the first voxel is on the right, or on the left
_BEST_DEFLATE_RATIO, _COMPRESSED = 1032, (".gz", ".mgz")
_BRICK_LABELS = re.compile(rb'"BRICK_LABS"\s*>\s*"([^<]*)"\s*<')
_SILENT = logging.Logger("header repairs", level=logging.CRITICAL + 1)


def open_bytes(name: str) -> io.BufferedIOBase:
    return igzip.open(name, "rb") if name.lower().endswith(_COMPRESSED) else Path(name).open("rb")


def read_header(path: Path) -> tuple[Any, ArrayProxy]:
    """The NIfTI-1 or NIfTI-2 header of a .nii file, without extensions, and its unread values."""
    with reading(path, "NIfTI or CIFTI file"), open_bytes(str(path)) as file:
        start = file.read(nib.Nifti2Header.sizeof_hdr)
        kind = nib.Nifti1Header if nib.Nifti1Header.may_contain_header(start) else nib.Nifti2Header
        header = kind(start[: kind.sizeof_hdr], check=False)
        header.check_fix(logger=_SILENT)
        header.set_data_offset(max(header.get_data_offset(), header.single_vox_offset))
        values = ArrayProxy(str(path), header)
    _check_stored(values)
    return header, values


def read_blocks(values: ArrayProxy, size: int) -> Iterator[np.ndarray]:
    """The numbers of a file as they are stored, `size` at a time."""
    name, total = str(values.file_like), math.prod(values.shape)
    sizes = [min(size, total - start) for start in range(0, total, size)]
    with reading(name, "image"), open_bytes(name) as file:
        file.seek(values.offset)
        for count in sizes:
            yield array_from_file((count,), values.dtype, file, file.tell(), mmap=False)
        while file.read(1 << 18):  # gzip checks its CRC at the end of the file
            pass


def scaled(stored: np.ndarray, values: Any) -> np.ndarray:
    """What the `stored` numbers of `values` stand for."""
    if type(values) is not ArrayProxy or (values.slope, values.inter) == (1, 0):
        return stored
    real = stored.astype(np.float64) * float(values.slope) + float(values.inter)
    if values.inter and stored.dtype.kind != "f":
        # With an intercept no integer may stand for 0; the nearest one is the background.
        real[np.abs(real) <= abs(values.slope) * 0.501] = 0
    return real


def open_nifti(header: Any, values: ArrayProxy) -> Image:
    name = str(values.file_like)
    _check_orientation(header, name)
    with reading(name, "NIfTI file"):
        affine = header.get_best_affine()
    image = _volumes(name, values, affine, read_blocks)
    if len(values.shape) == 5:  # a bucket of AFNI, which names its sub-bricks in an extension
        with reading(name, "NIfTI file"), open_bytes(name) as file:
            found = _BRICK_LABELS.search(file.read(min(values.offset, 2**22)))
        _name_bricks(image, found and re.sub(r'"\s*"', "", found[1].decode("latin-1")).split("~"))
    return image


def load(path: Path, kind: str) -> Any:
    """A nibabel image whose values are unread, but have room in their file."""
    path = existing_file(path, "image")
    with reading(path, kind):
        loaded: Any = nib.load(path)
    _check_stored(loaded.dataobj)
    return loaded


def load_pair(path: Path) -> Any:
    """A .hdr and .img pair: Analyze, with or without SPM's .mat, or two-file NIfTI."""
    files = pair_files(path)
    for file in (files["header"], files["image"]):
        if not (file.is_file() or file.is_symlink()):
            raise InputError(f"{path} needs {file.name} beside it. Copy both files.")
        existing_file(file, "image")
    return load(files["header"], "Analyze or NIfTI file")


def open_loaded(loaded: Any, name: str) -> Image:
    """A file that `load` opened."""
    image = _volumes(name, loaded.dataobj, loaded.affine, read_blocks)
    _check_sides(loaded, name)
    return image


def description(path: Path) -> str:
    """The free text of the header, in which SPM names its contrast."""
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return read_header(existing_file(path, "image"))[0]["descrip"].item().decode("latin-1")
    is_pair = path.suffix.lower() in (".hdr", ".img")
    return load_pair(path).header["descrip"].item().decode("latin-1") if is_pair else ""


def pair_files(path: Path) -> dict[str, Path]:
    """The header, image and mat files that belong to one of them."""
    holders = nib.Spm2AnalyzeImage.filespec_to_file_map(path)
    return {part: Path(str(holder.filename)) for part, holder in holders.items()}


def wrap_volumes(loaded: Any, name: str) -> Image:
    """A nibabel image that the caller holds."""
    if loaded.affine is None:
        raise InputError(f"{name} has no affine, so left and right are unknown. Give it one.")

    def read_whole(values: Any, size: int) -> Iterator[np.ndarray]:
        with reading(name, "image"):
            stored = values.get_unscaled() if type(values) is ArrayProxy else np.asarray(values)
        volumes = stored.reshape((*image.space.shape, -1), order="F")
        return (volume.ravel() for volume in volumes.T)

    image = _volumes(name, loaded.dataobj, loaded.affine, read_whole)
    if loaded.get_filename():
        _check_sides(loaded, name)
    if isinstance(loaded, nib.brikhead.AFNIImage):
        with reading(name, "AFNI data set"):
            labels = loaded.header.get_volume_labels()
        _name_bricks(image, labels)
    image.notes += loaded.extra.get("notes", [])
    return image


def _name_bricks(image: Image, labels: list[str] | None) -> None:
    image.map_names = tuple(labels) if labels and len(labels) == image.n_maps else ()


def _volumes(
    name: str, values: Any, affine: np.ndarray, read: Callable[[Any, int], Iterator[np.ndarray]]
) -> Image:
    """Every axis past the third counts maps: AFNI puts its sub-bricks on the fifth."""
    check_real(values.dtype, name)
    shape = (*map(int, values.shape), 1, 1, 1)
    space = Space({}, shape[:3], np.array(affine, dtype=np.float64))

    def maps() -> Iterator[np.ndarray]:
        return (scaled(stored, values) for stored in read(values, space.size))

    return Image(name, space, math.prod(shape[3:]), maps)


def _check_stored(values: ArrayProxy) -> None:
    """Compare what the header claims with the file's size, before any value is read."""
    path = Path(values.file_like)
    room = path.stat().st_size * (_BEST_DEFLATE_RATIO if path.suffix.lower() in _COMPRESSED else 1)
    if values.offset + math.prod(values.shape) * values.dtype.itemsize > room:
        raise InputError(
            f"{path} is too small for the {' × '.join(map(str, values.shape))} values that its "
            "header claims. It is cut off or damaged: copy it again."
        )


def _check_orientation(header: Any, name: str) -> None:
    if not header["sform_code"] and not header["qform_code"]:
        raise InputError(
            f"{name} states no orientation (its sform and qform codes are 0), so left and right "
            "are unknown. Export it again with its voxel-to-world matrix."
        )
    if header["sform_code"] and header["qform_code"]:
        with reading(name, "NIfTI file"):
            sform, qform = header.get_sform(), header.get_qform()
        if np.linalg.det(sform) * np.linalg.det(qform) < 0:
            raise InputError(
                f"The sform and qform of {name} disagree on left and right. Find out which is "
                "right and copy it over the other (fslorient -copysform2qform or -copyqform2sform)."
            )


def _check_sides(loaded: Any, name: str) -> None:
    if isinstance(loaded.header, nib.Nifti1Header):
        _check_orientation(loaded.header, name)
    elif lacks_sides(loaded):
        raise InputError(
            f"{name} is an Analyze file with no SPM .mat file, so left and right are unknown. Give "
            "--analyze radiological if its first voxel is on the subject's right, as SPM has it "
            "by default, or else --analyze neurological; in Python, `analyze=`. Convert an atlas "
            "or a resting run to NIfTI."
        )


def lacks_sides(loaded: Any) -> bool:
    """SPM's `mat` variable includes the left-right flip; the older `M` does not."""
    if not isinstance(loaded, nib.AnalyzeImage) or isinstance(loaded, nib.Nifti1Pair):
        return False
    if not (stored := loaded.get_filename()):
        return False
    from scipy.io import whosmat

    with reading(mat := pair_files(Path(stored))["mat"], "MAT file"):
        variables = whosmat(mat) if mat.is_file() and mat.stat().st_size else []
    return all(name != "mat" for name, *_ in variables)


def with_sides(loaded: Any, analyze: str) -> Any:
    """The same unread values, mirrored if need be so that they are stored as the user says."""
    mirrored = (np.linalg.det(loaded.affine) < 0) != (analyze == "radiological")
    affine = np.diag([-1 if mirrored else 1, 1, 1, 1]) @ loaded.affine
    note = f"left and right were taken to be {analyze}, as you said"
    return nib.Nifti1Image(
        loaded.dataobj, affine, extra={"name": loaded.get_filename(), "notes": [note]}
    )
