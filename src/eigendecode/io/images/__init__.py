"""Brain images of any supported format, opened the same way."""

import os
import re
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.images import cifti, gifti, nifti
from eigendecode.io.images.space import Image
from eigendecode.io.opening import existing_file, is_image_name

_PAIR_SUFFIXES = (".hdr", ".img", ".hdr.gz", ".img.gz")
_EXTENSION = re.compile(
    r"(\.(func|shape|d?label|[dp]scalar|[dp]tseries))?\.(nii|gii|hdr|img)(\.gz)?$", re.IGNORECASE
)

# One image: a path or a nibabel image, or two of them for the hemispheres of a GIFTI pair.
Source = tuple[Any, ...]


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


def source_of(given: Any) -> Source:
    parts = given if isinstance(given, list | tuple) else [given]
    return tuple(Path(p).expanduser() if isinstance(p, str | os.PathLike) else p for p in parts)


def with_twin(source: Source) -> Source:
    """A lone GIFTI file with the other hemisphere's, if that lies beside it."""
    if len(source) == 1 and isinstance(source[0], Path) and gifti.is_gifti(source[0]):
        return (*source, *(twin for twin in gifti.twins(source[0]) if twin.is_file()))
    return source


def files_of(source: Source) -> list[Path]:
    """Every file that the values depend on, present or not. Empty for an image in memory."""
    if not all(isinstance(part, Path) for part in source):
        return []
    if source[0].name.lower().endswith(_PAIR_SUFFIXES):
        return list(nifti.pair_files(source[0]).values())
    return list(source)


def name_of(part: Any) -> str:
    if isinstance(part, nib.filebasedimages.FileBasedImage):
        return part.get_filename() or "an image in memory"
    return str(part)


@np.errstate(all="ignore")  # a damaged header gets a message, and no warnings before it
def open_image(source: Source) -> Image:
    """Read the header. The maps are read as they are asked for."""
    name = " + ".join(map(name_of, source))
    for part in source:
        if isinstance(part, Path):
            existing_file(part, "image")
    if source and all(map(gifti.is_gifti, source)):
        return gifti.join_hemispheres([(name_of(part), part) for part in source])
    if len(source) != 1:
        raise InputError(f"Expected one file or two GIFTI hemispheres, not {name or 'none'}.")
    (part,) = source
    if isinstance(part, nib.Cifti2Image):
        return cifti.wrap_cifti(part, name)
    if isinstance(part, nib.spatialimages.SpatialImage):
        return nifti.wrap_volumes(part, name)
    if not isinstance(part, Path) or not is_image_name(part):
        raise InputError(
            f"{name[:200]} is not an image. Give NIfTI, Analyze, CIFTI or GIFTI files "
            "(.nii, .nii.gz, .hdr, .img, .gii) or nibabel images."
        )
    if part.name.lower().endswith(_PAIR_SUFFIXES):
        return nifti.open_pair(part)
    header, values = nifti.read_header(part)
    return (cifti.open_cifti if cifti.is_cifti(header) else nifti.open_nifti)(header, values)
