"""Rows that name images, to rows of region values."""

import re
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images import Source, open_image, oriented, source_of, with_twin
from eigendecode.io.images.folders import joined, same_image, sources_of
from eigendecode.io.images.folders.entities import check_one_kind
from eigendecode.io.images.folders.packages import BRICK
from eigendecode.io.images.space import is_measured
from eigendecode.io.opening import NO_GLM, Progress
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.atlas.placement import positions_for
from eigendecode.maps.parcellation import Parcellation, measure
from eigendecode.maps.table import MapTable
from eigendecode.regions import listing

_IMAGES_IN_MEAN = 16
_LAYOUT = attrgetter("layout")


def parcellate_rows(
    rows: pd.DataFrame,
    path_column: str,
    atlas: Atlas | None,
    on_progress: Progress = None,
    *,
    mask: Any = None,
    mesh: Bundle | None = None,
    analyze: str | None = None,
) -> MapTable:
    """A row per map; each volume of a file repeats the other columns of the file's row.

    Without an `atlas`, the images are divided into parcels.
    """
    check_one_kind(rows, atlas.source if atlas else "")
    listed, sources = _images_of(rows, path_column, analyze)
    atlas = _atlas_for(distinct := list(dict.fromkeys(sources)), atlas, mask, mesh, analyze)
    info, result = _measured(listed, sources, path_column, atlas, on_progress)
    if len(info) == len(rows):  # else rows and maps do not pair up, and the maps are counted
        info.index = result.values.index = rows.index
    return _as_table(result, info, distinct, atlas)


def parcellate_images(
    images: Any, atlas: Atlas | None, mask: Any, mesh: Bundle | None, analyze: str | None
) -> MapTable:
    """The same for what a Python user gives, which has no other columns."""
    sources = sources_of(images, atlas.source if atlas else "", analyze)
    result = measure(sources, atlas := _atlas_for(sources, atlas, mask, mesh, analyze))
    return _as_table(result, pd.DataFrame(index=result.values.index), sources, atlas)


def _as_table(
    result: Parcellation, info: pd.DataFrame, sources: list[Source], atlas: Atlas
) -> MapTable:
    shares, mean = result.maps["coverage"], _mean_image(sources, atlas)
    summary = (
        f"The maps cover {shares.mean():.1%} of the atlas on average, and {shares.min():.1%} at "
        "least. NaN and 0 count as not measured."
    )
    return MapTable(result.values, info, atlas, mean, [*atlas.notes, summary, *result.notes])


def measure_rows(
    rows: pd.DataFrame, atlas: Atlas, on_progress: Progress = None, analyze: str | None = None
) -> tuple[pd.DataFrame, Parcellation]:
    """The columns of `rows` for each map, and the maps' values and coverage."""
    check_one_kind(rows, atlas.source)
    return _measured(*_images_of(rows, "path", analyze), "path", atlas, on_progress)


def _atlas_for(
    sources: list[Source], atlas: Atlas | None, mask: Any, mesh: Bundle | None, analyze: str | None
) -> Atlas:
    mask = None if mask is None else oriented(source_of(mask), analyze)
    if atlas is not None:
        return atlas.masked(mask)
    from eigendecode.maps.atlas.parcels import make_parcels  # SciPy is slow to import

    return make_parcels(sources, mask, mesh)


def check_not_runs(rows: pd.DataFrame, path_column: str) -> None:
    """A run's volumes can be decoded only if a `volume` column labels them one by one."""
    runs = [Path(path) for path in rows[path_column] if re.search(r"_bold\.", Path(path).name)]
    if runs and "volume" not in rows and open_image(with_twin((runs[-1],))).n_maps > 1:
        raise InputError(f"Files such as {runs[-1].name} {NO_GLM}")


def _images_of(
    rows: pd.DataFrame, path_column: str, analyze: str | None
) -> tuple[pd.DataFrame, list[Source]]:
    """A row and a source for each image."""
    groups = same_image(paths := [Path(path) for path in rows[path_column]])
    sources = [joined(paths, group) for group in groups]
    stated = {source: oriented(source, analyze) for source in dict.fromkeys(sources)}
    return _one_row_each(rows, groups, path_column), [stated[source] for source in sources]


def _measured(
    info: pd.DataFrame, sources: list[Source], path_column: str, atlas: Atlas, on_progress: Progress
) -> tuple[pd.DataFrame, Parcellation]:
    distinct = {source: number for number, source in enumerate(dict.fromkeys(sources))}
    result = measure(list(distinct), atlas, on_progress)
    images = np.array([distinct[source] for source in sources])
    counts = np.bincount(result.maps["image"])
    if counts.max() > 1 and "volume" not in info:
        if (repeated := ((np.bincount(images) > 1) & (counts > 1))[images]).any():
            raise InputError(
                f"{listing(info[path_column][repeated].unique(), most=1)} holds several "
                "volumes and is listed in several rows. Add a `volume` column, counted from 0."
            )
        volumes = [str(volume) for count in counts[images] for volume in range(count)]
        info = info.loc[info.index.repeat(counts[images])].reset_index(drop=True)
        info["volume"], images = volumes, images.repeat(counts[images])
        result.notes.append("Each volume of a file with several is a map of its own.")
    chosen = (np.cumsum(counts) - counts)[images]
    if counts.max() > 1:
        chosen += _volumes(info, path_column, counts[images])
    if (result.maps["map"] != "").any() and "map" not in info:
        info["map"] = result.maps["map"].to_numpy()[chosen]
    bricks = filter(None, map(BRICK.fullmatch, result.maps["map"].iloc[chosen].unique()))
    if len(stats := sorted({brick["stat"] for brick in bricks})) > 1:
        raise InputError(
            f"The sub-bricks mix statistics: {listing(stats)}. Give a table of paths with a row "
            "for each one to read, and its number from 0 in a `volume` column."
        )
    if np.array_equal(chosen, np.arange(len(result.maps))):
        return info, result
    frames = (result.values, result.coverage, result.maps)
    values, coverage, maps = (frame.iloc[chosen].reset_index(drop=True) for frame in frames)
    return info, Parcellation(values, coverage, maps, result.notes)


def _one_row_each(rows: pd.DataFrame, groups: list[list[int]], path_column: str) -> pd.DataFrame:
    """The two rows of two hemispheres become one; they may differ in hemisphere only."""
    firsts = rows.iloc[[group[0] for group in groups]].reset_index(drop=True)
    lasts = rows.iloc[[group[-1] for group in groups]].reset_index(drop=True)
    differing = [c for c in rows if c != path_column and not firsts[c].equals(lasts[c])]
    if others := [c for c in differing if c.casefold() not in ("hemi", "hemisphere", "suffix")]:
        raise InputError(
            f"The left and right files of one map differ in {listing(others)}. Give both rows "
            "the same values."
        )
    return firsts.drop(columns=differing)


def _volumes(info: pd.DataFrame, path_column: str, counts: np.ndarray) -> np.ndarray:
    volumes = pd.to_numeric(info["volume"], errors="coerce").to_numpy(dtype=float)
    if (bad := np.flatnonzero(~((volumes >= 0) & (volumes < counts) & (volumes % 1 == 0)))).size:
        row = info.iloc[bad[0]]
        raise InputError(
            f"{row[path_column]} has no volume {row['volume']!r}. Count its {counts[bad[0]]} "
            "volumes from 0."
        )
    return volumes.astype(int)


def _mean_image(sources: list[Source], atlas: Atlas) -> Bundle | None:
    """The mean of an even sample of the images, on the atlas's grid, to check the alignment."""
    if atlas.kind == "surface":
        return None
    sample = [open_image(source) for source in sources[:: -(-len(sources) // _IMAGES_IN_MEAN)]]
    if any(image.parcels is not None for image in sample):
        return None
    total, count = np.zeros((2, atlas.space.size), dtype=np.float32)
    for _, alike in groupby(sorted(sample, key=_LAYOUT), key=_LAYOUT):
        images = list(alike)
        positions = positions_for(atlas.space, images[0])
        own_total = own_count = np.zeros(1, dtype=np.float32)
        for image in images:
            values = np.append(next(image.maps()), 0).astype(np.float32)  # position -1 is outside
            own_total = own_total + np.where(is_measured(values), values, 0)
            own_count = own_count + is_measured(values)
        total += np.take(own_total, positions)
        count += np.take(own_count, positions)
    mean = (total / np.maximum(count, 1)).reshape(atlas.space.shape, order="F")
    arrays = {"data": mean, "affine": atlas.space.affine}
    if len({image.layout for image in sample}) == 1 and images[0].points is None:
        # For weight images, which must lie on the maps' own voxels.
        measured = (2 * own_count[:-1] > len(images)).reshape(images[0].space.shape, order="F")
        arrays |= {"measured": measured, "measured_affine": images[0].space.affine}
    return Bundle(arrays)
