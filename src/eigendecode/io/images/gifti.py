"""Files that hold one hemisphere each: GIFTI, and FreeSurfer's read as that."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.images import freesurfer
from eigendecode.io.images.space import LEFT, RIGHT, Image, Space
from eigendecode.io.opening import damaged, reading

_SIDE = re.compile(r"(?<![A-Za-z0-9])(L|R|lh|rh|LH|RH|[Ll]eft|[Rr]ight)(?![A-Za-z0-9])")
_BIDS_SIDE = re.compile(r"(?<=hemi-)(L|R|lh|rh|left|right)(?![A-Za-z0-9])")
_PAIRS = {"L": "R", "lh": "rh", "LH": "RH", "left": "right", "Left": "Right"}
_OPPOSITE = _PAIRS | {right: left for left, right in _PAIRS.items()}
_STRUCTURES = {"CortexLeft": LEFT, "CortexRight": RIGHT}


def is_hemisphere(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, nib.GiftiImage)
    name = (path := Path(source)).name
    if name.lower().endswith(freesurfer.VOLUME_SUFFIXES):  # lh.ribbon.mgz is a volume
        return bool(_side_words(name)) and freesurfer.is_overlay(path)
    return name.lower().endswith((".gii", ".gii.gz", ".annot"))


def twins(path: Path) -> list[Path]:
    """The names that the other hemisphere's file could have."""
    name = path.name
    return [
        path.with_name(name[: word.start()] + _OPPOSITE[word[0]] + name[word.end() :])
        for word in _side_words(name)
    ]


def join_hemispheres(parts: Sequence[tuple[str, Any]]) -> Image:
    """One image from (name, path or GiftiImage) for one or both hemispheres, in either order."""
    name = " + ".join(part_name for part_name, _ in parts)
    parts = [(own, _load(part) if isinstance(part, Path) else part) for own, part in parts]
    by_side = {_hemisphere(*part): part for part in parts}
    if len(by_side) < len(parts):
        raise InputError(f"{name} repeat a hemisphere. Give one left and one right file.")
    maps = {side: _maps(*by_side[side]) for side in sorted(by_side)}
    counts = {len(arrays) for arrays in maps.values()}
    if len(counts) > 1:
        raise InputError(f"{name} hold different numbers of maps. Give a matching pair.")

    def joined() -> Iterator[np.ndarray]:
        return map(np.concatenate, zip(*maps.values(), strict=True))

    space = Space({side: len(arrays[0]) for side, arrays in maps.items()})
    labels = {
        side: {label.key: getattr(label, "label", "") for label in loaded.labeltable.labels}
        for side, (_, loaded) in by_side.items()
    }
    return Image(name, space, counts.pop(), joined, label_names=labels)


def _load(path: Path) -> Any:
    if path.suffix.lower() == ".annot":
        return freesurfer.read_annotation(path)
    if path.suffix.lower() in freesurfer.VOLUME_SUFFIXES:
        return freesurfer.read_overlay(path)
    with reading(path, "GIFTI file"):
        loaded = nib.load(path)
    if loaded is None:  # nibabel's answer to other XML
        raise damaged(path, "GIFTI file", "it has no GIFTI element")
    return loaded


def _side_words(name: str) -> list[re.Match[str]]:
    return list(_BIDS_SIDE.finditer(name)) or list(_SIDE.finditer(name))


def _hemisphere(name: str, loaded: Any) -> str:
    metas = [loaded.meta, *(array.meta for array in loaded.darrays)]
    stated = {_STRUCTURES.get(meta.get("AnatomicalStructurePrimary")) for meta in metas} - {None}
    # `contrast-left` names a condition, so a BIDS-style value counts only after `hemi-`.
    file_name = re.sub(
        r"(?<![A-Za-z])(?!hemi-)[a-z]+-[^_.]+?(?=-[lr]h\.|[_.]|$)", "", Path(name).name
    )
    named = {LEFT if word[0] in _PAIRS else RIGHT for word in _side_words(file_name)}
    sides = stated & named if stated and named else stated or named
    if len(sides) != 1:
        problem = "says both left and right" if stated or named else "names no hemisphere"
        raise InputError(
            f"{name} {problem}. Its AnatomicalStructurePrimary (wb_command -set-structure) or "
            "its file name (hemi-L, hemi-R) must give one, and they must agree."
        )
    return str(sides.pop())


def _maps(name: str, loaded: Any) -> list[np.ndarray]:
    intents = {nib.nifti1.intent_codes.label[array.intent] for array in loaded.darrays}
    if intents & {"pointset", "triangle", "node index"}:
        raise InputError(
            f"{name} holds a mesh or a subset of vertices. Give a file with a value for every "
            "vertex (.func.gii, .shape.gii or .label.gii)."
        )
    if any(array.ext_fname for array in loaded.darrays):  # the cache would miss changes to it
        raise InputError(
            f"{name} keeps its values in another file. Convert it with "
            "wb_command -gifti-convert GZIP_BASE64_BINARY."
        )
    arrays = [array.data for array in loaded.darrays]
    if not all(np.ndim(a) and np.size(a) for a in arrays) or len(set(map(len, arrays))) != 1:
        raise InputError(f"{name} holds no maps, or maps of unequal length. Export it again.")
    return [row for array in arrays for row in array.reshape(len(array), -1).T]
