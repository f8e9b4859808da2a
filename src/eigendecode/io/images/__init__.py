"""Brain images of any supported format, opened the same way."""

import os
import re
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.images import cifti, freesurfer, gifti, nifti
from eigendecode.io.images.space import Image
from eigendecode.io.opening import existing_file, is_image_name

_PAIR_SUFFIXES = (".hdr", ".img", ".hdr.gz", ".img.gz")
_AFNI_SUFFIXES = (".head", ".brik", ".brik.gz")
_EXTENSION = re.compile(
    r"(?i)(\.(func|shape|d?label|[dp]scalar|[dp]tseries))?"
    r"\.(nii|gii|hdr|img|mg[hz]|annot|head|brik)(\.gz)?$"
)

# One image: a path or a nibabel image, or two of them for the hemispheres of a surface.
Source = tuple[Any, ...]


def without_extension(name: str) -> str:
    return _EXTENSION.sub("", name)


def source_of(given: Any) -> Source:
    parts = given if isinstance(given, list | tuple) else [given]
    return tuple(Path(p).expanduser() if isinstance(p, str | os.PathLike) else p for p in parts)


def with_twin(source: Source) -> Source:
    """One hemisphere's file with the other's, if that lies beside it."""
    if len(source) == 1 and isinstance(source[0], Path) and gifti.is_hemisphere(source[0]):
        return (*source, *(twin for twin in gifti.twins(source[0]) if twin.is_file()))
    return source


def files_of(source: Source) -> list[Path]:
    """Every file that the values depend on, present or not. Empty for an image in memory."""
    if not all(isinstance(part, Path) for part in source):
        return []
    if source[0].name.lower().endswith(_PAIR_SUFFIXES):
        return list(nifti.pair_files(source[0]).values())
    if source[0].name.lower().endswith(_AFNI_SUFFIXES):
        holders = nib.brikhead.AFNIImage.filespec_to_file_map(source[0])
        return [Path(holders[part].filename) for part in ("image", "header")]
    return list(source)


def oriented(source: Source, analyze: str | None) -> Source:
    """With the user's word for an Analyze file that does not know its left from its right."""
    if analyze not in (None, *nifti.ANALYZE):
        raise InputError(f"`analyze` is {' or '.join(nifti.ANALYZE)}, not {analyze!r}.")
    if analyze and files_of(source) and source[0].name.lower().endswith(_PAIR_SUFFIXES):
        pair = nifti.load_pair(source[0])
        return (nifti.with_sides(pair, analyze),) if nifti.lacks_sides(pair) else source
    if analyze and len(source) == 1 and nifti.lacks_sides(source[0]):
        return (nifti.with_sides(source[0], analyze),)
    return source


def name_of(part: Any) -> str:
    if isinstance(part, nib.filebasedimages.FileBasedImage):
        return part.get_filename() or part.extra.get("name", "an image in memory")
    return str(part)


@np.errstate(all="ignore")  # a damaged header gets a message, and no warnings before it
def open_image(source: Source) -> Image:
    """Read the header. The maps are read as they are asked for."""
    name = " + ".join(map(name_of, source))
    for part in source:
        if isinstance(part, Path):
            existing_file(part, "image")
    if source and all(map(gifti.is_hemisphere, source)):
        return gifti.join_hemispheres([(name_of(part), part) for part in source])
    if len(source) != 1:
        raise InputError(f"Expected one file or two hemispheres, not {name or 'none'}.")
    (part,) = source
    if isinstance(part, nib.Cifti2Image):
        return cifti.wrap_cifti(part, name)
    if isinstance(part, nib.spatialimages.SpatialImage):
        return nifti.wrap_volumes(part, name)
    if not isinstance(part, Path) or not is_image_name(part):
        raise InputError(
            f"{name[:200]} is not an image. Give NIfTI, Analyze, CIFTI, GIFTI, MGH or AFNI files "
            "(.nii, .hdr, .img, .gii, .mgz, .HEAD) or nibabel images."
        )
    if part.name.lower().endswith(_PAIR_SUFFIXES):
        return nifti.open_loaded(nifti.load_pair(part), str(part))
    if part.name.lower().endswith(freesurfer.VOLUME_SUFFIXES):
        return freesurfer.open_volume(part)
    if part.name.lower().endswith(_AFNI_SUFFIXES):
        _, header = (existing_file(file, "file of this AFNI data set") for file in files_of(source))
        return nifti.wrap_volumes(nifti.load(header, "AFNI data set"), str(part))
    header, values = nifti.read_header(part)
    return (cifti.open_cifti if cifti.is_cifti(header) else nifti.open_nifti)(header, values)
