"""Finding images in folders, and reading the entities in their BIDS-style names."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images import Source, files_of, source_of, without_extension
from eigendecode.io.images.gifti import is_gifti, twins
from eigendecode.io.opening import PathLike, is_image_name
from eigendecode.regions import listing

_ENTITY = re.compile(r"([a-z]+)-(.+)")
# contrast-left_hand must not become contrast-left, and sub-01_faces must stay sub-01.
_FREE_TEXT = {"contrast", "condition", "cond", "desc", "label", "task"}
_NOT_A_MAP = re.compile(r"(^|_)(mask|dseg|probseg)\.|\.(surf|label|dlabel)\.", re.IGNORECASE)
_NATIVE_SPACES = {"t1w", "t2w", "anat", "func", "native", "fsnative", "individual", "orig"}
_NATIVE_SPACES |= {"bold", "boldref", "run", "sbref", "scanner", "subject"}
_ONE_KIND = {"stat": "statistics", "space": "spaces", "node": "levels of analysis"}


def list_images(images: PathLike | Sequence[PathLike]) -> pd.DataFrame:
    """A row per file: its `path`, and the entities of its name as text. Folders are searched."""
    rows = []
    for path in source_of(images):
        if path.is_dir():
            found = [(file, entities(file.relative_to(path))) for file in _search(path)]
        else:
            found = [(path, entities(Path(path.name)))]
        above = entities(Path(*(p for p in path.absolute().parts if p.startswith("sub-"))))
        subject = {"sub": above["sub"]} if "sub" in above else {}
        rows += [{**subject, **own, "path": str(file)} for file, own in found]
    if not rows:
        raise InputError("No images were given. Check the paths.")
    table = pd.DataFrame(rows).fillna("")
    return table[["path", *table.columns.drop("path")]]


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a relative path; those of the file outrank its folders'."""
    found: dict[str, str] = {}
    for part in (*path.parts[:-1], without_extension(path.name)):
        key, rest = "", []
        for word in part.split("_"):
            if pair := _ENTITY.fullmatch(word):
                key, found[pair[1]] = pair[1], pair[2]
            elif key in _FREE_TEXT and word not in ("statmap", "bold"):
                found[key] += f"_{word}"
            elif key:
                rest.append(word)
    return found | ({"suffix": "_".join(rest)} if rest else {})


def check_one_kind(rows: pd.DataFrame, atlas_name: str) -> None:
    """Refuse mixed statistics, spaces or levels, and spaces that no group atlas is in."""
    for column, kinds in _ONE_KIND.items():
        if column in rows and rows[column].nunique() > 1:
            found = sorted(set(rows[column]))
            standard = [value for value in found if value.casefold() not in {"", *_NATIVE_SPACES}]
            pick = "z" if "z" in found else (standard or found)[0]
            raise InputError(
                f"The images mix {kinds}: {listing(value or '(none)' for value in found)}. "
                f"Pick one, for example with --where {column}={pick}."
            )
    space = rows["space"].iloc[0] if "space" in rows else ""
    if space.casefold() in _NATIVE_SPACES:
        own = entities(Path(atlas_name))
        if own.get("space") != space or set(rows.get("sub", [None])) != {own.get("sub")}:
            raise InputError(
                f"The images are in space-{space}, each subject's own, which the atlas is not in. "
                "Normalise them to the atlas's space and pick those with --where space=NAME, or "
                "give one subject's images an atlas with the same sub- and space- in its name."
            )


def same_image(paths: Sequence[Path]) -> list[list[int]]:
    """Positions grouped by image: GIFTI hemispheres together, and a .hdr with its .img."""
    groups: list[list[int]] = []
    waiting: dict[Path, list[list[int]]] = {}
    for position, path in enumerate(paths):
        partners = twins(path) if is_gifti(path) else files_of((path,))
        partner = next((p for p in partners if p != path and waiting.get(p)), None)
        if partner:
            waiting[partner].pop(0).append(position)
        else:
            groups.append([position])
            waiting.setdefault(path, []).append(groups[-1])
    return groups


def joined(paths: Sequence[Path], group: list[int]) -> Source:
    """The image of one group of `same_image`."""
    return tuple(paths[position] for position in group[: 2 if is_gifti(paths[group[0]]) else 1])


def sources_of(images: Any, atlas_name: str) -> list[Source]:
    """What a caller of `parcellate` gives, as one source per image."""
    if isinstance(images, str | os.PathLike) and Path(images).expanduser().is_dir():
        rows = list_images(images)
        check_one_kind(rows, atlas_name)
        images = rows["path"]
    elif isinstance(images, pd.DataFrame):
        images = images["path"] if "path" in images else images.squeeze(axis="columns")
    pair = isinstance(images, tuple) and len(images) == 2 and all(map(is_gifti, images))
    if pair or isinstance(images, str | pd.DataFrame) or not hasattr(images, "__iter__"):
        return [source_of(images)]
    sources = [source_of(image) for image in images]
    if not all(len(source) == 1 and isinstance(source[0], Path) for source in sources):
        return sources
    paths = [source[0] for source in sources]
    return [joined(paths, group) for group in same_image(paths)]


def _search(folder: Path) -> list[Path]:
    """The maps in and below a folder. Where some are named statmap, those are the maps."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        repeated = (real := os.path.realpath(parent)) in visited
        visited.add(real)
        folders[:] = [] if repeated else sorted(f for f in folders if not f.startswith("."))
        maps = [] if repeated else [n for n in names if is_image_name(n) and n[0] != "."]
        found += [Path(parent, name) for name in maps]
    kept = [path for path in found if "_statmap." in path.name]
    kept = kept or [path for path in found if not _NOT_A_MAP.search(path.name)]
    if not kept:
        raise InputError(f"There are no brain maps in {folder} or below it. Check the path.")
    if left_out := sorted(path.name for path in set(found) - set(kept)):
        logging.getLogger(__name__).info("Not read as maps: %s.", listing(left_out, most=3))
    return sorted(kept)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed ({error.strerror}). Check its rights.")
