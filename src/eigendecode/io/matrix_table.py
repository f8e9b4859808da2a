"""A matrix saved as a table, with names above it, beside it, both or neither."""

import re
from pathlib import Path

import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.arrays import Labels, check_entries
from eigendecode.io.numbers import is_text, parse_columns, whole_numbers
from eigendecode.io.tables.sheets import as_text, open_sheet
from eigendecode.regions import region_key

_CORNER = re.compile(r"(|unnamed: \d+|index|\.\.\.1|regions?|names?|labels?|rois?|row)")


def read_matrix_table(path: Path) -> tuple[np.ndarray, Labels, Labels]:
    """The values, the names of the rows and the names of the columns."""
    sheet = open_sheet(path)
    header, first = sheet.header, sheet.peek()
    has_header = 2 * sum(map(bool, header)) >= len(header)
    text = [
        position
        for position, column in enumerate(first)
        if (has_header and position < 2 and _CORNER.fullmatch(header[position].casefold()))
        or 2 * sum(map(is_text, as_text(column[:20]))) > len(column[:20])
    ]
    numeric = sorted(set(range(len(header))) - set(text))
    if not numeric:
        raise InputError(f"Found no numbers in {path}. Give a row and a column per region.")
    # Of several columns of text, such as a network and a name, one repeats the header.
    keys = set(map(region_key, header))
    label = max(
        reversed(text),
        key=lambda position: len(keys.intersection(map(region_key, as_text(first[position])))),
        default=None,
    )
    parts: list[np.ndarray] = []
    labels: list[str] = []

    def place(row: int, column: int) -> str:
        return f"row {sum(map(len, parts)) + row + 1}, column {column + 1} of the values in {path}"

    for block in sheet.blocks:
        parts.append(parse_columns([block[position] for position in numeric], place))
        labels += [] if label is None else as_text(block[label])
        check_entries(sum(part.size for part in parts), path)
    values, names = np.concatenate(parts), [header[position] for position in numeric if has_header]
    if names and len(values) == len(names) - 1 and (counts := whole_numbers(names)):
        # A first row of rising whole numbers looks like a header, but completes the square.
        return np.vstack([counts, values]), (header[0], *labels) if labels else None, None
    if len(values) == len(names) - 1 > 0 and not labels and whole_numbers(names[1:]):
        # Label ids above and beside the values, with a word in the corner.
        return values[:, 1:], tuple(f"{i:.0f}" for i in values[:, 0]), tuple(names[1:])
    if not all(names):
        raise InputError(f"Column {names.index('') + 1} of the values in {path} needs a name.")
    return values, tuple(labels) or None, tuple(names) or None
