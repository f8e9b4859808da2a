"""Finding images in folders and by patterns, with the columns that their names give."""

import glob
import logging
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images import Source, files_of, oriented, source_of, without_extension
from eigendecode.io.images.folders.entities import STATISTIC, check_one_kind, entities
from eigendecode.io.images.folders.packages import PREFERRED, maps_of
from eigendecode.io.images.gifti import is_hemisphere, twins
from eigendecode.io.opening import NO_GLM, PathLike, is_image_name, is_pattern
from eigendecode.regions import listing

logger = logging.getLogger(__name__)
_NOT_A_MAP = re.compile(r"(?i)(^|_)(mask|dseg|probseg)\.|\.(surf|label|dlabel)\.|\.annot$")
_PERSON = re.compile(r"(?i)(?<![a-z0-9])((?:sub(?:j|ject)?|participant|[sp])[-_]?\d+)(?![a-z\d])")
_FIELD = re.compile(r"\{(\w+)\}|\*")


def list_images(
    images: PathLike | Sequence[PathLike], picked: Collection[str] = ()
) -> pd.DataFrame:
    """A row per file or sub-brick: its `path`, and what its name and its package say, as text.

    Of a package's several statistics one is kept, unless `stat` is among the `picked` columns.
    """
    found: list[tuple[Path, dict[str, str]]] = []
    for path in source_of(images):
        if is_pattern(path):
            found += _matches(path)
        elif path.is_dir():
            found += [(file, entities(file.relative_to(path))) for file in _search(path)]
        else:
            found.append((path, entities(Path(path.name))))
    if not found:
        raise InputError("No images were given. Check the paths.")
    stat = None if "stat" in picked else _preferred({own.get("stat", "") for _, own in found})
    rows, listed = [], {file for file, _ in found}
    for file, own in found:
        header = files_of((file,))[-1:] if ".BRIK" in file.name else []
        if (stat and own.get("stat", stat) != stat) or listed.intersection(header):
            continue
        above = entities(Path(*(p for p in file.absolute().parent.parts if p.startswith("sub-"))))
        file, subject = [*header, file][0], {"sub": above["sub"]} if "sub" in above else {}
        rows += [subject | columns | own | {"path": str(file)} for columns in maps_of(file)]
    table = pd.DataFrame(rows).fillna("")
    table = table[["path", *table.columns.drop("path")]]
    if "volume" in table and "stat" not in picked and "Coef" in set(table.get("stat", [])):
        table, stat = table[table["stat"] == "Coef"].reset_index(drop=True), "Coef"
    if stat:
        logger.info("Of the statistics, only %s is read. Pick another with --where stat=.", stat)
    if "number" in table and "contrast" not in table:
        table = table.rename(columns={"number": "contrast"})
    table = table.drop(columns="number", errors="ignore")
    is_package = set(table.get("stat", [])) & set(PREFERRED)
    return _with_people(table) if is_package and not {"sub", "subject"} & set(table) else table


def _preferred(stats: set[str]) -> str | None:
    """None where there is one, or where wcon beside con says that con is not yet normalised."""
    best = next((stat for stat in PREFERRED if stat in stats), None)
    warped = any(re.fullmatch(f"[swr]+{best}", stat) for stat in stats)
    return None if warped or len(stats - {""}) < 2 else best


def _with_people(table: pd.DataFrame) -> pd.DataFrame:
    """`sub` from the names that are like s01, or else from the one level of folders that differs.

    Any other level that differs becomes a column, for the user to name.
    """
    parts = pd.DataFrame([Path(path).absolute().parts for path in table["path"]]).fillna("")
    levels = [own for _, own in parts.items() if own.nunique() > 1]
    ids = [own.str.extract(_PERSON)[0] for own in levels]
    folders = [own.str.replace(r"\.g?feat$", "", regex=True) for own in levels]
    folders = [own for own in folders if not (own.map(is_image_name) | own.str.match("cope")).any()]
    people = max(ids, key=pd.Series.nunique, default=pd.Series())
    others = [own for own in folders if own.str.extract(_PERSON)[0].isna().mean() > 0.5]
    # s1 and s2 under each of many other names are sessions.
    if people.notna().mean() > 0.5 and all(own.nunique() < people.nunique() for own in others):
        table, folders = table.assign(sub=people.fillna("")), others
    elif len(folders) == 1:
        table, folders = table.assign(sub=folders[0]), []
    return table.assign(**{f"folder{level}": own for level, own in enumerate(folders, 1)})


def _matches(pattern: Path) -> list[tuple[Path, dict[str, str]]]:
    """The images that fit, each with the text in place of every {column}."""
    root = next(folder for folder in (*pattern.parents, Path()) if folder.is_dir())
    pieces = _FIELD.split(pattern.relative_to(root).as_posix())  # text, field, text, field…
    fields, texts, found = pieces[1::2], pieces[::2], []
    if "path" in fields:
        raise InputError(f"The column `path` holds the files. Call it otherwise in {pattern}.")

    def columns(name: str, reach: str) -> dict[str, str] | None:
        whole, groups = re.escape(texts[0]), dict[str, int]()
        for field, text in zip(fields, texts[1:], strict=True):
            hole = f"(?:\\{groups[field]})" if field in groups else f"([^/]{reach})"
            whole += (hole if field else "[^/]*") + re.escape(text)
            groups = ({field: len(groups) + 1} if field else {}) | groups
        match = re.fullmatch(whole, name)
        return match and {field: match[groups[field]] for field in fields if field}

    for path in sorted(root.glob(re.sub(r"\*+", "*", "*".join(map(glob.escape, texts))))):
        if (name := path.relative_to(root)).name[0] == "." or not is_image_name(name):
            continue
        most, least = (columns(name.as_posix(), reach) for reach in ("+", "+?"))
        if most != least:
            raise InputError(
                f"{path} fits the pattern {pattern} in two ways: {most} or {least}. Spell out "
                "more of the name, or give a table of paths."
            )
        found += [] if most is None else [(path, entities(name) | most)]
    if not found:
        raise InputError(f"No image fits the pattern {pattern}. Check it against a file's name.")
    return found


def same_image(paths: Sequence[Path]) -> list[list[int]]:
    """Positions grouped by image: two hemispheres together, and a header with its values."""
    groups: list[list[int]] = []
    waiting: dict[Path, list[list[int]]] = {}
    for position, path in enumerate(paths):
        partners = twins(path) if is_hemisphere(path) else files_of((path,))
        partner = next((p for p in partners if p != path and waiting.get(p)), None)
        if partner:
            waiting[partner].pop(0).append(position)
        else:
            groups.append([position])
            waiting.setdefault(path, []).append(groups[-1])
    return groups


def joined(paths: Sequence[Path], group: list[int]) -> Source:
    """The image of one group of `same_image`."""
    return tuple(
        paths[position] for position in group[: 2 if is_hemisphere(paths[group[0]]) else 1]
    )


def sources_of(images: Any, atlas_name: str, analyze: str | None = None) -> list[Source]:
    """What a caller of `parcellate` gives, as one source per image."""
    return [oriented(source, analyze) for source in _sources(images, atlas_name)]


def _sources(images: Any, atlas_name: str) -> list[Source]:
    is_path = isinstance(images, str | os.PathLike)
    if is_path and (is_pattern(images) or Path(images).expanduser().is_dir()):
        rows = list_images(images)
        check_one_kind(rows, atlas_name)
        images = rows["path"].unique()
    elif isinstance(images, pd.DataFrame):
        images = images["path"] if "path" in images else images.squeeze(axis="columns")
    pair = isinstance(images, tuple) and len(images) == 2 and all(map(is_hemisphere, images))
    if pair or isinstance(images, str | pd.DataFrame) or not hasattr(images, "__iter__"):
        return [source_of(images)]
    sources = [source_of(image) for image in images]
    if not all(len(source) == 1 and isinstance(source[0], Path) for source in sources):
        return sources
    paths = [source[0] for source in sources]
    return [joined(paths, group) for group in same_image(paths)]


def _search(folder: Path) -> list[Path]:
    """The maps in and below a folder: a first-level package's if there are any, or else all."""
    found, visited, has_events = [], set(), False
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        repeated = (real := os.path.realpath(parent)) in visited
        visited.add(real)
        folders[:] = [] if repeated else sorted(f for f in folders if not f.startswith("."))
        maps = [] if repeated else [n for n in names if is_image_name(n) and n[0] != "."]
        found += [Path(parent, name) for name in maps]
        has_events |= any(name.endswith("events.tsv") for name in names)
    kept = [path for path in found if "_statmap." in path.name]
    kept = kept or [path for path in found if _is_statistic(path)]
    kept = kept or [path for path in found if not _NOT_A_MAP.search(path.name)]
    if not kept and has_events:
        raise InputError(f"The files in {folder} {NO_GLM}")
    if not kept:
        raise InputError(f"There are no brain maps in {folder} or below it. Check the path.")
    if left_out := sorted(path.name for path in set(found) - set(kept)):
        logger.info("Not read as maps: %s.", listing(left_out, most=3))
    return sorted(kept)


def _is_statistic(path: Path) -> bool:
    """In FEAT only `stats` holds whole maps, and a copy in standard space outranks them."""
    if path.name.startswith("stats") and ".HEAD" in path.name:  # as afni_proc.py calls its bucket
        return True
    if not STATISTIC.fullmatch(without_extension(path.name)):
        return False
    in_feat = any(part.endswith(".feat") for part in path.absolute().parts[-4:])
    moved = path.parent.with_name("reg_standard") / "stats" if in_feat else None
    return moved is None or (path.parent.name == "stats" and not moved.is_dir())


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed ({error.strerror}). Check its rights.")
