"""The tables that eigendecode writes, and the tables that users bring."""

import csv
import os
import re
from collections.abc import Sequence
from typing import IO, Any

import pandas as pd

from eigendecode.io.atomic import atomic_path

# A spreadsheet runs text that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*\s*(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@]")


def escape(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_tsv(
    frame: pd.DataFrame, target: str | os.PathLike[str] | IO[str], header: bool = True
) -> None:
    """Write `frame` without its index. A path is written atomically; missing values are empty."""
    if isinstance(target, str | os.PathLike):
        with atomic_path(target) as partial, partial.open("w", encoding="utf-8", newline="") as out:
            write_tsv(frame, out, header)
        return
    _map_text(frame, escape).to_csv(
        target, sep="\t", index=False, header=header, lineterminator="\n", quoting=csv.QUOTE_MINIMAL
    )


def read_tsv(path: str | os.PathLike[str] | IO[str], text: Sequence[str] = ()) -> pd.DataFrame:
    """Read what `write_tsv` wrote. The columns in `text` stay text, with "" for an empty cell."""
    frame = pd.read_csv(
        path,
        sep="\t",
        converters={escape(name): str for name in text},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
        low_memory=False,
    )
    frame = _map_text(frame, unescape)
    return frame.assign(**{name: frame[name].fillna("") for name in text if name in frame})


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A user's table, every cell as text."""
    return _map_text(
        pd.read_csv(path, sep=None, engine="python", dtype=str, keep_default_na=False), unescape
    )


def _map_text(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    frame = frame.rename(columns=change)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            frame.isetitem(position, frame.iloc[:, position].map(change))
    return frame
