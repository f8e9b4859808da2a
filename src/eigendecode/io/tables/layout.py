"""Where the header and the body of a table are, judged from its first rows."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from eigendecode.io.numbers import is_missing, is_number, is_text, whole_numbers

SAMPLE_ROWS = 100
Row = list[str]


class Layout(NamedTuple):
    header: Row  # a cell for each column; "" where it has no name
    start: int  # the first row of the body


def split_lines(lines: Iterable[str], delimiter: str) -> Any:
    """A `csv.reader` that takes a run of spaces as one delimiter."""
    lines = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def split_rows(text: str, delimiter: str) -> tuple[list[Row], list[int]]:
    """The first rows of `text`, and the number of lines before each of them and after the last."""
    reader = split_lines(io.StringIO(text, newline=""), delimiter)
    rows, starts = [], [0]
    with suppress(csv.Error):  # a cell that never ends: this is not the delimiter
        for row in islice(reader, SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    return rows, starts


def find_delimiter(text: str, candidates: str) -> str:
    """The first candidate that splits most rows alike; the very first for a single column.

    `csv.Sniffer` gives up below a title, and takes decimal commas for delimiters.
    """

    def agreement(delimiter: str) -> float:
        rows = [r for r in split_rows(text, delimiter)[0] if any(r) and not r[0].startswith("#")]
        width = _usual_width(rows)
        if width < 2 or (delimiter == " " and not any(map(is_number, rows[-1]))):
            return 0
        # A row that is one cell off counts half: R writes no header above its row names.
        return sum({0: 1, 1: 0.5}.get(abs(len(r) - width), 0) for r in rows if r[1:]) / len(rows)

    scores = [agreement(delimiter) for delimiter in candidates]
    return candidates[scores.index(max(scores)) if max(scores) >= 0.4 else 0]


def find_layout(rows: list[Row]) -> Layout:
    """Skip titles, comments and empty rows, and tell a header from a first row of data."""
    numbered = [(number, row) for number, row in enumerate(rows) if any(row)]
    filled = [row for _, row in numbered]
    width = _usual_width([row for row in filled if not row[0].startswith("#")] or filled)
    body = [row for row in filled[len(filled) // 2 :] if len(row) == width]
    used = [column for column in range(width) if any(row[column] for row in body)]
    has_numbers = any(is_number(cell) for row in body for cell in row)
    for position, (number, row) in enumerate(numbered):
        below = filled[position + 1] if position + 1 < len(filled) else []
        header = _as_header(row, width, used)
        if len(header) != width or _is_title(header, used):
            continue
        names_below = len(below) == width and all(is_text(below[column]) for column in used)
        if names_below and has_numbers and (header != row or not all(row[c] for c in used)):
            continue
        if _is_header(header):
            return Layout(header, number + 1)
        above = filled[position - 1] if position else []
        return Layout(above if _names_some(above, row) else [""] * width, number)
    return Layout([""] * width, 0)


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row) for row in reversed(rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _as_header(row: Row, width: int, used: list[int]) -> Row:
    """`row` without NumPy's comment sign, and fitted to rows that are one cell longer."""
    if row[0].startswith("#") and len(row) >= width > 1:
        row = row[1:] if len(row) > width and row[0] == "#" else [row[0].lstrip("# "), *row[1:]]
    if len(row) == width - 1 and not row[0].startswith("#"):
        return ["", *row] if width - 1 in used else [*row, ""]
    return row if any(row[width:]) else row[:width]


def _is_title(row: Row, used: list[int]) -> bool:
    count = sum(map(bool, row))
    above_row_names = count == len(used) - 1 and not row[used[0]]
    if row[0].startswith("#"):
        return True
    return any(map(is_text, row)) and 2 * count <= len(used) and not above_row_names


def _is_header(row: Row) -> bool:
    """Names, or column numbers such as 0, 1, 2, but no measurements."""
    numbers = [cell for cell in row if is_number(cell)]
    counts = whole_numbers(numbers)
    if counts is None or len(set(counts)) < len(counts):
        return False
    if not any(map(is_text, row)):
        return len(counts) > 1 and (counts == sorted(counts) or is_missing(row[0]))
    return True


def _names_some(above: Row, row: Row) -> bool:
    """Whether `above` names the leading columns of `row`, and leaves its measurements unnamed."""
    named = [cell for name, cell in zip(above, row, strict=False) if name]
    numbers = [cell for cell in named if is_number(cell)]
    return (
        len(above) == len(row)
        and (len(named) > 1 or not numbers)
        and all(above[: len(named)])
        and whole_numbers(numbers) is not None
    )
