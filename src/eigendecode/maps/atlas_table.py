"""The table of an atlas's labels, as in a BIDS dseg.tsv."""

import os

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.tables import read_table
from eigendecode.regions import listing, region_key

_NAME_HEADERS = ("name", "names", "region_name", "label", "labels", "region", "difumo_names")
_NOT_GIVEN = ["n/a"]


def read_regions_table(given: str | os.PathLike[str] | pd.DataFrame, source: str) -> pd.DataFrame:
    """Columns `name` and, where given, `index`, `network`, `x`, `y`, `z`.

    Other columns of whole numbers, which could hold the labels, come as `number:<header>`.
    """
    cells = given if isinstance(given, pd.DataFrame) else read_table(given)
    cells = cells.astype("string").fillna("").map(str.strip).replace(_NOT_GIVEN, "")
    cells = cells.reset_index(drop=True).rename(columns=lambda c: str(c).strip().casefold())
    if cells.columns.has_duplicates or cells.empty:
        raise InputError(f"{source} is empty or repeats a header. Give it `index` and `name`.")
    numbers = cells.apply(lambda column: pd.to_numeric(column, errors="coerce")).astype(float)
    whole = numbers.apply(lambda column: (column % 1 == 0) & (column.abs() < 2**31))
    headers = [c for c in _NAME_HEADERS if c in cells and (c == "name" or not whole[c].all())]
    if not headers:
        raise InputError(
            f"{source} has no `name` column, only {listing(cells.columns)}. Give it the columns "
            "`index` and `name`."
        )
    rows = pd.DataFrame({"name": _names(cells, headers[0])})
    if "index" in cells and not whole["index"].all():
        raise InputError(
            f"The `index` column of {source} holds {listing(cells['index'][~whole['index']])}. "
            "Give each row its whole-number value in the atlas."
        )
    for header in cells.columns[whole.all()]:
        rows[header if header == "index" else f"number:{header}"] = numbers[header].astype(int)
    networks = [c for c in cells if ("network" in c or "yeo" in c) and not whole[c].all()]
    if networks or "network" in cells:
        rows["network"] = cells["network" if "network" in cells else networks[0]]
    if {"x", "y", "z"} <= set(cells):
        placed = cells[["x", "y", "z"]].ne("").any(axis=1)
        if placed.any() and np.isfinite(numbers.loc[placed, ["x", "y", "z"]]).all(axis=None):
            rows[["x", "y", "z"]] = numbers[["x", "y", "z"]]
    return rows


def _names(cells: pd.DataFrame, header: str) -> pd.Series:
    """Names that occur twice get their hemisphere, if the table has a column for it."""
    names = cells[header]
    for column in cells.columns.intersection(["hemisphere", "hemi"])[:1]:
        sides = cells[column].map(lambda side: region_key(side)[0])
        names = names.mask(names.duplicated(keep=False) & (sides != ""), sides + "_" + names)
    return names
