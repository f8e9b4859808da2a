"""Images to a table with a row per map and a column per region."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images import Source, files_of, name_of, open_image
from eigendecode.io.images.folders import sources_of
from eigendecode.io.images.space import Image
from eigendecode.io.names import Names
from eigendecode.io.opening import Progress
from eigendecode.limits import MAX_MAPS, MAX_VALUES, check_limit
from eigendecode.maps.atlas import Atlas, load_atlas
from eigendecode.maps.parcellation.averaging import Averager, averager
from eigendecode.maps.parcellation.cache import ValueCache
from eigendecode.regions import listing

_THREADS = 8  # inflating and summing release the interpreter lock
_BATCH = 256
_FAILURES_BEFORE_GIVING_UP = 10  # when no image has worked, the atlas is the likely cause
_LAYOUTS_KEPT = 4


@dataclass(eq=False)
class Parcellation:
    """A row per map."""

    values: pd.DataFrame  # NaN where nothing of a region was measured
    coverage: pd.DataFrame  # the measured share of each region, from 0 to 1
    maps: pd.DataFrame  # image (its position), map (its CIFTI name), coverage
    notes: list[str]


def parcellate(
    images: Any,
    atlas: Any,
    regions: Names | None = None,
    mask: Any = None,
    analyze: str | None = None,
) -> pd.DataFrame:
    """The mean of every map in every region of an atlas.

    Parameters
    ----------
    images
        A path, a nibabel image, a list of them, a folder or a pattern. Two hemispheres are one
        image: give them as a tuple, or in files whose names differ in hemisphere only.
    atlas
        A label or probabilistic volume, or labels in CIFTI, GIFTI or .annot files.
    regions
        The atlas's labels: a file, a frame with `index` and `name`, or a list of names. By default
        they come from the atlas itself or from a table beside it.
    mask
        Only voxels or vertices inside it count.
    analyze : "radiological" or "neurological"
        How Analyze files without a .mat file are stored.

    Returns
    -------
    DataFrame
        A row per map, in the order given, and a column per region, in label order. NaN and 0 in
        an image count as not measured; a region with nothing measured is NaN.
    """
    loaded = load_atlas(atlas, regions).masked(mask)
    return measure(sources_of(images, loaded.source, analyze), loaded).values


def measure(sources: Sequence[Source], atlas: Atlas, on_progress: Progress = None) -> Parcellation:
    """Values and coverage. Bad images are named together, once all the others are cached."""
    if not sources:
        raise InputError("No images were given. Check the paths.")
    _check_size(len(sources), atlas)
    values = np.empty((len(sources), len(atlas.names)))
    coverage, overall = np.empty(values.shape, np.float32), np.empty(len(sources))
    told: dict[str, list[str]] = defaultdict(list)
    map_names: list[str] = []
    counts, failures, n_maps = [], [], 0
    for done, result in enumerate(_read_all(sources, atlas), start=1):
        if isinstance(result, InputError):
            failures.append(str(result))
            if len(failures) == done == _FAILURES_BEFORE_GIVING_UP:
                break
        else:
            for note in result.meta["notes"]:
                told[note].append(Path(name_of(sources[done - 1][0])).name)
            counts.append(len(result.arrays["values"]))
            map_names += result.meta["map_names"] or [""] * counts[-1]
            n_maps += counts[-1]
            _check_size(n_maps, atlas)
            for key, rows in (("values", values), ("coverage", coverage), ("overall", overall)):
                # A series makes room for itself in place, so the table is never held twice.
                rows.resize((n_maps + len(sources) - done, *rows.shape[1:]), refcheck=False)
                rows[n_maps - counts[-1] : n_maps] = result.arrays[key]
        if on_progress:
            on_progress(done, len(sources))
    if failures:
        raise InputError(_failure_message(failures, len(counts)))
    image = np.repeat(np.arange(len(counts)), counts)
    notes = [f"{listing(names, most=3)}: {note}." for note, names in told.items()]
    notes += _gap_notes(values, coverage, atlas)
    for note in notes:
        logging.getLogger(__name__).warning(note)
    return Parcellation(
        pd.DataFrame(values, columns=list(atlas.names), copy=False),
        pd.DataFrame(coverage, columns=list(atlas.names), copy=False),
        pd.DataFrame({"image": image, "map": map_names, "coverage": overall}),
        notes,
    )


class _Reader:
    """Parcellates one image at a time, from any thread."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas, self.cache = atlas, ValueCache(atlas.checksum)
        self.averagers: dict[bytes, Averager] = {}
        self.lock = threading.Lock()

    def read(self, source: Source) -> Bundle | InputError:
        try:
            if files := files_of(source):
                return self.cache.get(files, lambda: self._compute(source))
            return self._compute(source)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the image

    def _averager(self, image: Image) -> Averager:
        with self.lock:
            found = self.averagers.pop(image.layout, None) or averager(self.atlas, image)
            self.averagers[image.layout] = found
            if len(self.averagers) > _LAYOUTS_KEPT:
                del self.averagers[next(iter(self.averagers))]
        return found

    def _compute(self, source: Source) -> Bundle:
        image = open_image(source)
        _check_size(image.n_maps, self.atlas)
        average = self._averager(image)
        values = np.empty((image.n_maps, len(self.atlas.names)))
        coverage, overall = np.empty(values.shape, np.float32), np.empty(image.n_maps)
        for row, one_map in enumerate(image.maps()):
            values[row], measured, sizes = average(one_map)
            coverage[row] = measured / np.where(sizes > 0, sizes, 1)
            overall[row] = measured.sum() / (sizes.sum() or 1)
            if overall[row] < 0.5:
                which = f"Volume {row} of " if image.n_maps > 1 else ""
                raise InputError(
                    f"{which}{image.name} covers only {overall[row]:.0%} of the atlas; the rest "
                    "is 0, NaN or outside the image. Use unthresholded maps in the atlas's space, "
                    "or give the part of the brain that was scanned as --mask."
                )
        arrays: dict[str, np.ndarray] = {"values": values, "coverage": coverage, "overall": overall}
        return Bundle(arrays, {"notes": image.notes, "map_names": list(image.map_names)})


def _read_all(sources: Sequence[Source], atlas: Atlas) -> Iterator[Bundle | InputError]:
    reader = _Reader(atlas)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(min(cores or 1, _THREADS)) as pool:
        for start in range(0, len(sources), _BATCH):
            yield from pool.map(reader.read, sources[start : start + _BATCH])


def _check_size(n_maps: int, atlas: Atlas) -> None:
    remedy = "Parcellate fewer maps at a time."
    check_limit(n_maps, MAX_MAPS, "maps", remedy)
    check_limit(n_maps * len(atlas.names), MAX_VALUES, "values (maps × regions)", remedy)


def _failure_message(failures: list[str], n_good: int) -> str:
    lines = failures[: 10 if n_good else 1]
    if more := len(failures) - len(lines):
        lines.append(f"{more:,} more images failed too.")
    if n_good:
        lines.append(f"The other {n_good:,} were read; files among them will not be read again.")
    return "\n".join(lines)


def _gap_notes(values: np.ndarray, coverage: np.ndarray, atlas: Atlas) -> list[str]:
    missing = np.isnan(values)
    gaps = {"not measured": missing, "less than half measured": (coverage < 0.5) & ~missing}
    return [
        f"Regions {what} in {gap.any(axis=1).sum():,} of {len(gap):,} maps: "
        f"{listing(np.array(atlas.names)[gap.any(axis=0)])}."
        for what, gap in gaps.items()
        if gap.any()
    ]
