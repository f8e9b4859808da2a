"""FreeSurfer's volumes, and its labels and overlays of one hemisphere."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import gifti

from eigendecode.errors import InputError
from eigendecode.io.images import nifti
from eigendecode.io.images.space import Image
from eigendecode.io.opening import damaged, reading
from eigendecode.regions import is_background

VOLUME_SUFFIXES = (".mgz", ".mgh")
_GOOD_RAS = slice(28, 30)  # in the header; nibabel puts a guess in place of a bad orientation


def open_volume(path: Path) -> Image:
    loaded = nifti.load(path, "MGH file")
    with reading(path, "MGH file"), nifti.open_bytes(str(path)) as file:
        oriented = any(file.read(_GOOD_RAS.stop)[_GOOD_RAS])
    if not oriented or is_overlay(path):
        raise InputError(
            f"{path} states no orientation, so left and right are unknown. If it is on a surface, "
            "start its name with lh. or rh., and keep the other hemisphere beside it."
        )
    return nifti.open_loaded(loaded, str(path))


def is_overlay(path: Path) -> bool:
    """Its vertices are stored as voxels, in one long row or folded into a few."""
    width, length, depth = nifti.load(path, "MGH file").shape[:3]
    return bool(length == 1 and width > 4 * depth)


def read_overlay(path: Path) -> Any:
    loaded = nifti.load(path, "MGH file")
    with reading(path, "MGH file"):
        values = np.asarray(loaded.dataobj, np.float32).reshape(
            np.prod(loaded.shape[:3]), -1, order="F"
        )
    return nib.GiftiImage(darrays=[gifti.GiftiDataArray(values)])


def read_annotation(path: Path) -> Any:
    """As GIFTI labels, which count the rows of its colour table."""
    with reading(path, "annotation"):
        colours, table, names = nib.freesurfer.read_annot(path, orig_ids=True)
        names = [name.decode() for name in names]
    if not names or len(names) > len(table):
        raise damaged(path, "annotation", "it names no labels")
    # nibabel would give a colour that the table lacks to its neighbour in the table.
    rows = np.flatnonzero(table[:, 4]) if len(names) < len(table) else np.arange(len(table))
    labels, keys = gifti.GiftiLabelTable(), np.zeros(len(colours), np.int32)
    for row, name in zip(rows[::-1], names[::-1], strict=False):
        label: Any = gifti.GiftiLabel(int(row) + (not is_background(names[0])))
        labels.labels.append(label)
        label.label, keys[(colours == table[row, 4]) & (colours != 0)] = name, label.key
    return nib.GiftiImage(darrays=[gifti.GiftiDataArray(keys, "label")], labeltable=labels)
