"""The two tables that `eigendecode parcellate` writes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images import oriented
from eigendecode.io.images.folders import list_images
from eigendecode.io.opening import Progress, is_image_name
from eigendecode.io.tables.tsv import check_replaceable, write_tsv, writing
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.atlas.names import sidecar_of
from eigendecode.maps.image_table import measure_rows
from eigendecode.maps.rows import RowPicker, Where
from eigendecode.regions import listing

_CELLS_WRITTEN = 2**18


def write_parcellated(
    images: Sequence[Path],
    atlas_files: Sequence[Path],
    out: Path,
    regions: Path | None,
    mask: Path | None,
    where: Where,
    on_progress: Progress = None,
    analyze: str | None = None,
) -> str:
    """Write the values to `out` and each region's coverage beside it, and say what was written.

    `coverage` and `lowest_coverage` bracket the regions, so that readers know which they are.
    """
    _check_target(out, [regions, *map(sidecar_of, atlas_files)])
    atlas = load_atlas(atlas_files, regions).masked(mask and oriented((mask,), analyze))
    rows = list_images(images, where)
    picker = RowPicker("the names of the images", (), where, None, None, list(rows.columns))
    rows = picker.pick(rows)
    for note in picker.finish():
        logging.getLogger(__name__).info(note)
    info, result = measure_rows(rows, atlas, on_progress, analyze)
    if clash := {*info, "coverage", "lowest_coverage"} & set(atlas.names):
        raise InputError(f"The regions {listing(clash)} share a name with a column. Rename them.")
    overall = result.maps["coverage"].round(4)
    beside = out.with_name(f"{out.stem}_coverage.tsv")
    with writing(out) as values_file, writing(beside) as coverage_file:
        for start in range(0, len(info), step := 1 + _CELLS_WRITTEN // len(atlas.names)):
            part = slice(start, start + step)
            coverage = result.coverage[part].round(4)
            lowest = coverage.min(axis=1).rename("lowest_coverage")
            columns = [info[part], overall[part], result.values[part], lowest]
            write_tsv(pd.concat(columns, axis=1), values_file, header=not start)
            write_tsv(pd.concat([info[part], coverage], axis=1), coverage_file, header=not start)
    return (
        f"Wrote {len(info):,} maps × {len(atlas.names):,} regions to {out}, and their coverage "
        f"({overall.min():.0%} to {overall.max():.0%} of the atlas) to {beside}"
    )


def _check_target(out: Path, tables: Sequence[Path | None]) -> None:
    """A slip in --out must not replace an image, the atlas's names or a user's own table."""
    names = out.resolve() in [table.resolve() for table in tables if table]
    if names or is_image_name(out) or out.is_dir():
        raise InputError(
            f"--out {out} names a folder, an image or the atlas's table of regions. Give a file "
            "such as maps.tsv."
        )
    check_replaceable(out, lambda header, _: header[-1] == "lowest_coverage")
