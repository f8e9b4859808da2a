"""Tell a column of numbers from a column of classes, and read it."""

import numpy as np
import pandas as pd

from eigendecode.design.checks.screening import MISSING_CODES
from eigendecode.errors import InputError
from eigendecode.io.numbers import is_missing, is_number, to_numbers, whole_numbers
from eigendecode.regions import listing

FEW_LEVELS = 12  # of a number, that may as well be classes
_CODES = (-9, 99, *MISSING_CODES)
_FAR = 1  # ranges of the other values, beyond which such a code is no measurement


def read_target(cells: pd.Series) -> np.ndarray:
    """Floats, with NaN where a map has no value."""
    if cells.dtype.kind in "fiub":
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        text = cells.astype("string").fillna("").str.strip()
        words = [cell for cell in text.unique() if not (is_number(cell) or is_missing(cell))]
        if 2 * text.isin(words).sum() > len(text):
            raise InputError(
                f"Column {cells.name!r} holds {listing(words, 3)}, not numbers. For classes, use "
                "--label, or `labels` in Python."
            )
        values = to_numbers(text.to_frame(), "the table")[:, 0]
    if np.isinf(values).any():
        raise InputError(f"Column {cells.name!r} holds infinity. Correct it, or empty the cell.")
    coded = np.isin(values, _CODES)
    if len(rest := np.unique(values[~coded & ~np.isnan(values)])) > 2:
        gaps = np.maximum(rest[0] - values[coded], values[coded] - rest[-1])
        if len(stray := np.unique(values[coded][gaps > _FAR * np.ptp(rest)])):
            raise InputError(
                f"Column {cells.name!r} holds {stray[0]:g}, far from its other values "
                f"({rest[0]:g} to {rest[-1]:g}). If that means missing, empty those cells."
            )
    return values


def check_classes(cells: pd.Series) -> None:
    """Refuse ids, and many unevenly filled numbers that are not codes from 0 or 1."""
    counts = cells.astype(str).value_counts()
    names = [name for name in counts.index if not is_missing(name)]
    codes = whole_numbers(names)
    measured = (
        len(names) > FEW_LEVELS
        and all(map(is_number, names))
        and not (codes and max(codes) <= len(codes))
        and 4 * counts[names].min() < counts[names].max()
    )
    if measured or (len(counts) > 1 and 2 * len(counts) > len(cells)):
        raise InputError(
            f"Column {cells.name!r} has {len(counts)} values for {len(cells)} maps. Give classes "
            "as labels, not ids or measurements. To predict a number, give --target in place of "
            "--label, or `target=` in Python. If these are classes, give them names."
        )
