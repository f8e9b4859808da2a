"""Tables as frames: the small ones that users bring, and those that eigendecode writes."""

import difflib
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike
from eigendecode.io.tables.sheets import open_sheet
from eigendecode.io.tables.tsv import read_tsv, write_tsv
from eigendecode.regions import listing

__all__ = ["find_column", "read_table", "read_tsv", "require_column", "write_tsv"]


def read_table(path: PathLike) -> pd.DataFrame:
    """A user's table in any format, with every cell as text and "" for an empty one."""
    sheet = open_sheet(path)
    return pd.DataFrame(sheet.rows(), columns=sheet.names, dtype=str)


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column called `name`, or else the only one that differs in letter case or spacing."""
    columns = list(columns)
    alike = [column for column in columns if _folded(column) == _folded(name)]
    return name if name in columns else alike[0] if len(set(alike)) == 1 else None


def require_column(columns: Sequence[str], name: str, source: str) -> str:
    """The column that the user means by `name`, or an error with a suggestion."""
    found = find_column(columns, name)
    if found is None:
        close = difflib.get_close_matches(name, columns, n=1)
        raise InputError(
            f"There is no column {name!r} in {source}. "
            + (f"Did you mean {close[0]!r}? " if close else "")
            + f"Choose from: {listing(columns, 12)}."
        )
    if columns.count(found) > 1:
        raise InputError(f"Several columns of {source} are called {found!r}. Rename all but one.")
    return found


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.casefold())
