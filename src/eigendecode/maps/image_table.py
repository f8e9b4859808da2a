"""Rows that name images, to rows of region values."""

from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images import Source, open_image
from eigendecode.io.images.bids import check_one_kind, joined, same_image
from eigendecode.io.images.space import is_measured
from eigendecode.io.opening import Progress
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.atlas.placement import nearest_points
from eigendecode.maps.parcellation import Parcellation, measure
from eigendecode.maps.table import MapTable
from eigendecode.regions import listing

_IMAGES_IN_MEAN = 16
_LAYOUT = attrgetter("layout")


def parcellate_rows(
    rows: pd.DataFrame, path_column: str, atlas: Atlas, on_progress: Progress = None
) -> MapTable:
    """A row per map; each volume of a file repeats the other columns of the file's row."""
    info, result = measure_rows(rows, path_column, atlas, on_progress)
    if len(info) == len(rows):  # else rows and maps do not pair up, and the maps are counted
        info.index = result.values.index = rows.index
    shares = result.maps["coverage"]
    summary = (
        f"The maps cover {shares.mean():.1%} of the atlas on average, and {shares.min():.1%} at "
        "least. NaN and 0 count as not measured."
    )
    mean = _mean_image([(Path(path),) for path in info[path_column].unique()], atlas)
    return MapTable(result.values, info, atlas, mean, [*atlas.notes, summary, *result.notes])


def measure_rows(
    rows: pd.DataFrame, path_column: str, atlas: Atlas, on_progress: Progress = None
) -> tuple[pd.DataFrame, Parcellation]:
    """The columns of `rows` for each map, and the maps' values and coverage."""
    check_one_kind(rows, atlas.source)
    paths = [Path(path) for path in rows[path_column]]
    groups = same_image(paths)
    info = _one_row_each(rows, groups, path_column)
    sources = [joined(paths, group) for group in groups]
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
    if np.array_equal(chosen, np.arange(len(result.maps))):
        return info, result
    frames = (result.values, result.coverage, result.maps)
    values, coverage, maps = (frame.iloc[chosen].reset_index(drop=True) for frame in frames)
    return info, Parcellation(values, coverage, maps, result.notes)


def _one_row_each(rows: pd.DataFrame, groups: list[list[int]], path_column: str) -> pd.DataFrame:
    """The two rows of a GIFTI pair become one; they may differ in hemisphere only."""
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
        positions = nearest_points(atlas.space, images[0])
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
