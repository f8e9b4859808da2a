"""Cells of text to numbers, with decimal points or decimal commas."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eigendecode.errors import InputError

_TEXT = pa.string()
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "."]
_SPACES = r"[ '’\x{a0}\x{202f}]"
_NUMBER = re.compile(r"[+\-−]?([.,]?\d[\d.,'’\s]*(e[+\-−]?\d+)?|inf(inity)?)", re.IGNORECASE)
_WHOLE = re.compile(r"\d{1,9}([.,]0+)?")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def whole_numbers(cells: Sequence[str]) -> list[int] | None:
    """The cells as counts (0, 1, 2.0…), or None if any is something else."""
    if not all(_WHOLE.fullmatch(cell) for cell in cells):
        return None
    return [int(re.split("[.,]", cell)[0]) for cell in cells]


def to_numbers(frame: pd.DataFrame, source: str) -> np.ndarray:
    """The text of a frame from `read_table` as a float64 array, with NaN for missing values."""
    return parse_columns(
        [pa.array(cells.tolist(), pa.string()) for _, cells in frame.items()],
        lambda row, column: (
            f"row {frame.index[row] + 1}, column {frame.columns[column]!r} of {source}"
        ),
    )


def parse_columns(columns: Sequence[pa.Array], place: Callable[[int, int], str]) -> np.ndarray:
    """A (rows, columns) float64 array. `place(row, column)` locates a cell for a message."""
    n_rows = len(columns[0])
    if all(pa.types.is_floating(c.type) or pa.types.is_integer(c.type) for c in columns):
        stacked = [column.to_numpy(zero_copy_only=False) for column in columns]
        return np.array(stacked, dtype=np.float64).T
    cells = pa.concat_arrays([c if c.type == _TEXT else c.cast(_TEXT) for c in columns])
    numbers = _cast(cells)
    if numbers is None:
        numbers = _parse_untidy(cells, lambda index: place(index % n_rows, index // n_rows))
    return numbers.reshape(len(columns), n_rows).T


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:1000].cast(pa.float64())  # a cast that fails is slow, so fail early
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def _parse_untidy(cells: pa.Array, place: Callable[[int], str]) -> np.ndarray:
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_MISSING)), None, cells)
    if (numbers := _cast(cells)) is not None:
        return numbers
    cells = pc.replace_substring(cells, "−", "-")
    mark = _decimal_mark(cells, place)
    valid = pc.match_substring_regex(cells, _pattern(mark))
    if (bad := pc.index(valid, False).as_py()) >= 0:
        raise InputError(
            f"{cells[bad].as_py()[:40]!r} in {place(bad)} is not a number like "
            f"1{mark}5. Correct it, or leave the cell empty if the value is missing."
        )
    plain = pc.replace_substring_regex(cells, f"[{_other(mark)}]|{_SPACES}", "")
    return pc.replace_substring(plain, mark, ".").cast(pa.float64()).to_numpy(False, True)


def _decimal_mark(cells: pa.Array, place: Callable[[int], str]) -> str:
    """The mark that the cells show to be decimal: 0,5 does, while 1,234 may mean a thousand."""
    with_comma = pc.match_substring(cells, ",")
    if not pc.any(with_comma).as_py():
        return "."
    for telling in (cells.filter(with_comma)[:1000], cells):
        for_comma, for_point = (
            pc.sum(pc.match_substring_regex(telling, _pattern(mark))).as_py() for mark in ",."
        )
        if for_comma != for_point:
            return "," if for_comma > for_point else "."
    first = pc.index(with_comma, True).as_py()
    raise InputError(
        f"The comma of {cells[first].as_py()[:40]!r} in {place(first)} may mark decimals or "
        "thousands. Save the numbers with decimal points and without thousands separators."
    )


def _pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d?\d?(([{_other(mark)}]|{_SPACES})\d\d\d)+)"
    return rf"(?i)^[+-]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf(inity)?)$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."
