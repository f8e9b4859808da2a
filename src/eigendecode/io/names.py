"""Files that list the names of regions."""

import os
from collections.abc import Sequence

from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike
from eigendecode.regions import check_unique

Names = Sequence[str] | PathLike
_NAME_HEADERS = ("name", "names", "region", "regions", "label", "labels", "roi", "parcel")
_BACKGROUND = ("background", "unknown", "???")


def as_names(regions: Names) -> tuple[str, ...]:
    if isinstance(regions, str | os.PathLike):
        return read_region_names(regions)
    names = tuple(map(str, regions))
    check_unique(names, "the list of regions")
    return names


def read_region_names(path: PathLike) -> tuple[str, ...]:
    """Names from one row, one column, or the `name` column of a table, without the background.

    A table with an `index` column is put in that order, which is the order of an atlas's labels.
    """
    # A graph can be built from arrays where pyarrow is not installed.
    from eigendecode.io.numbers import is_missing, whole_numbers
    from eigendecode.io.tables.sheets import as_text, open_sheet

    sheet = open_sheet(path, delimiters="\t;|,")
    rows = [sheet.header] if any(sheet.header) else []
    rows += [list(row) for block in sheet.blocks for row in zip(*map(as_text, block), strict=True)]
    header = [cell.casefold() for cell in rows[0]]
    column = next((header.index(name) for name in _NAME_HEADERS if name in header), None)
    if column is not None:
        rows = rows[1:]
        if "index" in header:
            ids = whole_numbers([row[header.index("index")] for row in rows])
            if ids is None or len(set(ids)) < len(ids):
                raise InputError(f"Give each row of {path} its own whole number under `index`.")
            rows = [row for _, row in sorted(zip(ids, rows, strict=True))]
        names = [row[column] for row in rows]
    elif len(rows) == 1 or len(header) == 1:
        names = [cell for row in rows for cell in row]
    else:
        raise InputError(
            f"Found no region names in {path}. Give one name a line, or a `name` column."
        )
    names = [name for name in names if name.casefold() not in _BACKGROUND]
    if not names or any(map(is_missing, names)):
        raise InputError(f"Region names are missing from {path}. Give every region a name.")
    check_unique(names, str(path))
    return tuple(names)
