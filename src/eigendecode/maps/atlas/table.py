"""The table of an atlas's labels, as in a BIDS dseg.tsv."""

import os

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.numbers import to_numbers, whole_numbers
from eigendecode.io.tables import read_table
from eigendecode.regions import listing, region_key

_NAME_HEADERS = ("name", "names", "region_name", "label", "labels", "region", "difumo_names")
_REMEDY = (
    "With an atlas, --regions names its labels, in the columns `index` and `name`. To name a "
    "connectome's regions: eigendecode graph FILE --regions NAMES --out graph.tsv"
)
_AXES = ["x", "y", "z"]


def read_regions_table(given: str | os.PathLike[str] | pd.DataFrame, source: str) -> pd.DataFrame:
    """Columns `name` and, where given, `index`, `network`, `x`, `y`, `z`.

    Other columns of whole numbers, which could hold the labels, come as `number:<header>`.
    """
    cells = given if isinstance(given, pd.DataFrame) else read_table(given)
    cells = cells.astype("string").fillna("").astype(str).map(str.strip).replace("n/a", "")
    cells = cells.reset_index(drop=True).rename(columns=lambda c: str(c).strip().casefold())
    cells = cells.loc[cells.ne("").any(axis=1)].drop_duplicates(ignore_index=True)
    if cells.columns.has_duplicates or cells.empty:
        raise InputError(f"{source} has no rows or repeats a header. {_REMEDY}")
    whole = {c: ids for c in cells if (ids := whole_numbers(list(cells[c]))) is not None}
    headers = [c for c in _NAME_HEADERS if c in cells and (c == "name" or c not in whole)]
    if not headers:
        raise InputError(f"{source} has no `name` column, only {listing(cells.columns)}. {_REMEDY}")
    if "index" in cells and "index" not in whole:
        raise InputError(
            f"The `index` column of {source} holds "
            f"{listing(cell for cell in cells['index'] if whole_numbers([cell]) is None)}. "
            "Give each row its whole-number value in the atlas."
        )
    rows = pd.DataFrame({c if c == "index" else f"number:{c}": ids for c, ids in whole.items()})
    rows["name"] = _names(cells, headers[0])
    networks = [c for c in cells if ("network" in c or "yeo" in c) and c not in whole]
    if networks or "network" in cells:
        rows["network"] = cells["network" if "network" in cells else networks[0]]
    if set(_AXES) <= set(cells) and cells[_AXES].ne("").any(axis=None):
        rows[_AXES] = to_numbers(cells[_AXES], source)
    return rows


def _names(cells: pd.DataFrame, header: str) -> pd.Series:
    """Names that occur twice get their hemisphere, if the table has a column for it."""
    names = cells[header]
    for column in cells.columns.intersection(["hemisphere", "hemi"])[:1]:
        sides = cells[column].map(lambda side: region_key(side)[0])
        names = names.mask(names.duplicated(keep=False) & (sides != ""), sides + "_" + names)
    return names
