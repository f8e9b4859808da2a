"""From whatever the user has, a table of values or a set of images, to a `MapTable`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.opening import NO_GLM, PathLike, Progress, is_image_name, is_pattern
from eigendecode.io.tables import find_column, read_table
from eigendecode.io.tables.sheets import Sheet, open_sheet
from eigendecode.maps.columns import Column, choose_regions, holds_regions
from eigendecode.maps.rows import RowPicker, Where
from eigendecode.maps.table import MapTable
from eigendecode.maps.value_table import read_values, sample_columns
from eigendecode.regions import listing, region_key

if TYPE_CHECKING:
    from eigendecode.maps.atlas import Atlas

_CHUNK_VALUES = 2**21


def load_maps(source: PathLike | Sequence[PathLike], **options: Any) -> MapTable:
    """All the maps of `source` in one table. The options are those of `iter_maps`."""
    table = _joined(list(iter_maps(source, **options)))
    table.notes += _gaps(table.values)
    return table


def iter_maps(
    source: PathLike | Sequence[PathLike],
    *,
    regions: Sequence[str] | None = None,
    n_regions: int | None = None,
    spare: bool = False,
    columns: Sequence[str] = (),
    atlas: Atlas | None = None,
    mask: Any = None,
    mesh: Bundle | None = None,
    analyze: str | None = None,
    where: Where | None = None,
    participants: PathLike | None = None,
    subject: str | None = None,
    on_progress: Progress = None,
) -> Iterator[MapTable]:
    """The maps of `source` in chunks of bounded size, indexed by their row in `source`.

    Parameters
    ----------
    source
        A table of values, a table with a column of image paths, a folder of images, a pattern
        such as "con/{condition}_{subject}.nii", or image files.
    regions
        The names that the graph or model expects. They tell the regions from other columns.
    n_regions
        The size of a graph without names. If just that many columns could be regions, they are.
    spare
        Whether the table may lack some of `regions`.
    columns
        Columns that `info` must hold. They come back under exactly these names.
    atlas, mask, mesh
        To average images within regions. Without an atlas they are divided into parcels.
    analyze : "radiological" or "neurological"
        How Analyze files without a .mat file are stored.
    where
        Keep the rows that hold one of the given values in each of the given columns.
    participants, subject
        A BIDS `participants.tsv`, and the column of the maps that joins it.
    """
    paths = [source] if isinstance(source, str | os.PathLike) else list(source)
    tables = [path for path in paths if Path(path).is_file() and not is_image_name(path)]
    if tables and len(paths) > 1:
        raise InputError(f"{tables[0]} is no image. Give one table, or any number of images.")
    name = str(paths[0]) if len(paths) == 1 else "the images"
    picker_for = partial(RowPicker, name, columns, where or {}, participants, subject)

    def parcellated(rows: pd.DataFrame, path_column: str, folder: Path | None) -> MapTable:
        from eigendecode.io.images.folders.entities import with_kinds
        from eigendecode.maps.image_table import check_not_runs, parcellate_rows

        if folder is not None:
            rows = with_kinds(rows, path_column)
        elif columns:
            check_not_runs(rows, path_column)
        picker = picker_for(list(rows.columns))
        rows, notes = picker.pick(rows), picker.finish()
        if folder is not None:
            rows[path_column] = [_located(cell, folder, name) for cell in rows[path_column]]
            check_not_runs(rows if columns else rows[:0], path_column)
        if (
            atlas is None
            and (regions or n_regions)
            and not rows[path_column].str.contains(r"\.p\w+\.nii$").all()
        ):
            raise InputError("The graph or model has regions of its own. Give them with --atlas.")
        given = {"mask": mask, "mesh": mesh, "analyze": analyze}
        table = parcellate_rows(rows, path_column, atlas, on_progress, **given)
        return replace(table, notes=notes + table.notes)

    if len(paths) != 1 or Path(name).is_dir() or is_image_name(name) or is_pattern(name):
        from eigendecode.io.images.folders import list_images

        yield parcellated(list_images(paths, where or ()), "path", None)
        return
    sheet = open_sheet(name)
    sampled, known = sample_columns(sheet), [*(atlas.names if atlas else ()), *(regions or ())]
    if path_column := _path_column(sheet, sampled, known, atlas is not None):
        yield parcellated(read_table(name), path_column, sheet.path.parent)
        return
    if sheet.names[:2] == ["onset", "duration"] and name.endswith("events.tsv"):
        raise InputError(f"Files such as {name} {NO_GLM}")
    if mask is not None:
        raise InputError(f"{name} holds region values, and a mask needs images. Drop --mask.")
    picker, wanted = picker_for(sheet.names), regions or (atlas.names if atlas else None)
    chosen = choose_regions(sampled, picker.reserved, wanted, n_regions, name, spare)
    for chunk in _chunks(read_values(sheet, sampled, picker, chosen, on_progress), picker):
        yield replace(chunk, atlas=atlas)


def _path_column(
    sheet: Sheet, columns: list[Column], regions: Sequence[str], has_atlas: bool
) -> str | None:
    """The column of image paths, unless the table already holds the regions' values."""
    keys = {region_key(name) for name in regions}
    found = [
        name
        for name, column in zip(sheet.names, columns, strict=True)
        if 2 * sum(map(is_image_name, column.sample)) > len(column.measured)
    ]
    if not found or 4 * sum(region_key(column.name) in keys for column in columns) > len(keys):
        return None
    if not has_atlas and holds_regions(columns):
        return None
    if len(found) > 1 and not find_column(found, "path"):
        raise InputError(
            f"Several columns hold image paths: {listing(found)}. Call the one to read `path`."
        )
    return find_column(found, "path") or next(iter(found), None)


def _located(cell: str, folder: Path, table: str) -> str:
    """A path in a table is relative to the table, or else to the working folder."""
    if not cell:
        raise InputError(f"A row of {table} has no image path. Fill it or remove it.")
    path = Path(cell.replace("\\", "/")).expanduser()
    return str(path if path.exists() and not (folder / path).exists() else folder / path)


def _chunks(blocks: Iterator[MapTable], picker: RowPicker) -> Iterator[MapTable]:
    held: list[MapTable] = []
    for block in blocks:
        if sum(table.values.size for table in held) >= _CHUNK_VALUES:
            yield _joined(held)
            held = []
        held.append(block)
    notes = picker.finish()
    last = _joined(held)
    yield replace(last, notes=last.notes + notes)


def _joined(tables: list[MapTable]) -> MapTable:
    if len(tables) == 1:
        return tables[0]
    info = pd.concat([table.info for table in tables])
    first, notes = tables[0], [note for table in tables for note in table.notes]
    values = np.concatenate([table.values.to_numpy().T for table in tables], axis=1).T
    frame = pd.DataFrame(values, info.index, first.values.columns, copy=False)
    return replace(first, values=frame, info=info, notes=notes)


def _gaps(values: pd.DataFrame) -> list[str]:
    array, notes = values.to_numpy(), []
    if (missing := np.isnan(array).sum(axis=0)).any():
        notes.append(
            f"Missing values, filled in from the training maps: {missing.sum():,}, in regions "
            f"{listing(values.columns[missing > 0])}."
        )
    constant = ~(np.fmax.reduce(array) > np.fmin.reduce(array))
    if len(array) > 1 and constant.any():
        notes.append(f"Constant regions, which carry nothing: {listing(values.columns[constant])}.")
    return notes
