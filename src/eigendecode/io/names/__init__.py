"""The one reader of region names, from a list, a frame or a file in any of the `layouts`."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.names.layouts import NAME_HEADERS, is_name_header, plain, read_cells
from eigendecode.io.numbers import is_missing, is_number, to_numbers, whole_numbers
from eigendecode.io.opening import PathLike
from eigendecode.regions import AXES, SPHERE, check_unique, is_background, listing, region_key

Names: TypeAlias = Sequence[str] | pd.DataFrame | PathLike
DESCRIBING = ["name", "network", *AXES, *SPHERE]


def source_name(given: Names) -> str:
    return str(given) if isinstance(given, str | os.PathLike) else "the list of regions"


def read_region_names(given: Names, background: bool = False) -> tuple[str, ...]:
    return tuple(named_regions(given, background)["name"])


def named_regions(given: Names, background: bool = False) -> pd.DataFrame:
    """The columns of DESCRIBING that are given, in label order.

    `background` keeps the rows of the background and the medial wall, which a matrix may have.
    """
    every, source = read_regions_table(given), source_name(given)
    if "index" in every:
        every = every.sort_values("index", kind="stable")
    rows = without_background(every)
    if "index" in rows and not rows["index"].is_unique:
        raise InputError(f"Give each row of {source} its own whole number under `index`.")
    if rows.empty or any(map(is_missing, rows["name"])):
        raise InputError(f"Region names are missing from {source}. Give every region a name.")
    check_unique(rows["name"], source)
    return (every if background else rows).filter(DESCRIBING).reset_index(drop=True)


def without_background(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[[not is_background(name) for name in rows["name"]]]


def read_regions_table(given: Names) -> pd.DataFrame:
    """Columns `name` and, where given, `index`, `network` and positions, in the order of the file.

    Other columns of whole numbers, which could hold an atlas's labels, come as `number:<header>`.
    """
    source = source_name(given)
    if isinstance(given, str | os.PathLike):
        given = read_cells(given)
    elif not isinstance(given, pd.DataFrame):
        given = pd.DataFrame({"name": [str(name) for name in given]})
    cells = _tidy(given, source)
    whole = {c: ids for c in cells if (ids := whole_numbers(list(cells[c]))) is not None}
    if "index" in cells and "index" not in whole:
        raise InputError(
            f"The `index` column of {source} holds "
            f"{listing(cell for cell in cells['index'] if whole_numbers([cell]) is None)}. "
            "Give each row its whole-number value in the atlas."
        )
    rows = pd.DataFrame({c if c == "index" else f"number:{c}": ids for c, ids in whole.items()})
    rows["name"] = _names(cells, list(whole))
    networks = [c for c in cells if ("network" in c or "yeo" in c) and c not in whole]
    if networks or "network" in cells:
        rows["network"] = cells["network" if "network" in cells else networks[0]]
    for axes in (AXES, SPHERE):
        if set(axes) <= set(cells) and cells[axes].ne("").any(axis=None):
            rows[axes] = to_numbers(cells[axes], source)
    return rows


def _tidy(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Text under plain headers, without empty rows, nor the repeats of a numbered row."""
    if table.index.name is not None and table.index.name not in table:
        table = table.reset_index()
    cells = table.astype("string").fillna("").astype(str).map(str.strip).replace("n/a", "")
    cells.columns = pd.Index([plain(c) or f"unnamed: {n}" for n, c in enumerate(table.columns)])
    if not any(map(is_name_header, cells)):
        raise InputError(
            f"{source} has no `name` column, only {listing(table.columns)}. Give one name a line, "
            "the columns `index` and `name`, or a lookup table as its package wrote it."
        )
    repeated = cells.columns.duplicated()
    if used := [c for c in cells.columns[repeated] if c in ("index", *DESCRIBING, *NAME_HEADERS)]:
        raise InputError(f"{source} repeats the header {used[0]!r}. Rename or remove one.")
    cells = cells.loc[cells.ne("").any(axis=1), ~repeated]
    if cells.empty:
        raise InputError(f"Region names are missing from {source}. Give every region a name.")
    distinct = cells.drop_duplicates()
    numbered = any(ids.is_unique and all(map(is_number, ids)) for _, ids in distinct.items())
    return (distinct if numbered and cells.shape[1] > 1 else cells).reset_index(drop=True)


def _names(cells: pd.DataFrame, numeric: list[str]) -> pd.Series:
    """`name`, or else the column that tells most regions apart: a `region` may be their lobe."""
    header = min(
        (c for c in NAME_HEADERS if c in cells),
        key=lambda c: (c != "name", c in numeric, -cells[c].nunique()),
    )
    names = cells[header]
    for column in cells.columns.intersection(["hemisphere", "hemi", "side"])[:1]:
        sides = cells[column].map(lambda side: region_key(side)[0])
        names = names.mask(names.duplicated(keep=False) & (sides != ""), sides + "_" + names)
    return names
