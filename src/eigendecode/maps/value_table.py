"""A table with a column of values per region, read a block at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.matrices import check_region_count
from eigendecode.io.numbers import parse_columns
from eigendecode.io.opening import Progress
from eigendecode.io.tables.sheets import Block, Sheet, as_text
from eigendecode.maps.columns import Column
from eigendecode.maps.rows import RowPicker
from eigendecode.maps.table import MapTable
from eigendecode.regions import listing

_SAMPLE_CELLS = 20_000
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def sample_columns(sheet: Sheet) -> list[Column]:
    """Every column with some of its first cells. No row of `sheet` is used up."""
    first = sheet.peek()
    count = min(len(first[0]), 10 + _SAMPLE_CELLS // len(first))
    rows = np.linspace(0, len(first[0]) - 1, count).astype(int)
    return [
        Column(position, name, as_text(first[position].take(rows)))
        for position, name in enumerate(sheet.header)
    ]


def read_values(
    sheet: Sheet,
    columns: Sequence[Column],
    picker: RowPicker,
    regions: Mapping[str, int],
    on_progress: Progress = None,
) -> Iterator[MapTable]:
    """The rows that `picker` keeps, a block at a time. The first block carries the notes."""
    check_region_count(len(regions), str(sheet.path))
    names, taken = sheet.names, set(regions.values())
    other = {names[c.position]: c for c in columns if c.position not in taken}
    unused = [n for n, c in other.items() if c.measured and c.numeric and n not in picker.reserved]
    notes = [f"Numeric columns that were not used as regions: {listing(unused)}."] * bool(unused)
    region_names = pd.Index(list(regions))
    for block in sheet.blocks:
        start = picker.n_read
        text = {name: as_text(block[column.position]) for name, column in other.items()}
        info = picker.pick(pd.DataFrame(text, index=range(len(block[0])), dtype=str))
        first_cells = next(iter(text.values()), [""])
        if len(info):
            rows = info.index.to_numpy()
            cells: Block = [block[position] for position in regions.values()]
            if len(rows) < len(block[0]):
                cells = [column.take(rows) for column in cells]
            place = partial(_place, start + rows + 1, region_names, sheet)
            values = parse_columns(cells, place)
            _check_values(values, place)
            info.index = pd.Index(start + rows)
            frame = pd.DataFrame(values, info.index, region_names, copy=False)
            yield MapTable(frame, info, notes=notes)
            notes = []
        if on_progress:
            on_progress(picker.n_read, max(sheet.expected_rows, picker.n_read))
    if first_cells[-1].casefold() in _TOTALS and first_cells.count(first_cells[-1]) == 1:
        raise InputError(
            f"The last row of {sheet.path}, {first_cells[-1]!r}, is no map. Remove it."
        )
    if on_progress:
        on_progress(picker.n_read, picker.n_read)


def _place(rows: np.ndarray, names: pd.Index, sheet: Sheet, row: int, column: int) -> str:
    return f"data row {rows[row]:,}, column {names[column]!r} of {sheet.path}"


def _check_values(values: np.ndarray, place: Callable[[int, int], str]) -> None:
    if np.isfinite(values).all():
        return
    for row, column in np.argwhere(np.isinf(values))[:1]:
        raise InputError(
            f"The value in {place(row, column)} is infinite. Correct it, or leave the cell empty."
        )
    for row in np.flatnonzero(np.isnan(values).all(axis=1))[:1]:
        raise InputError(
            f"There is no value in {place(row, 0)}, nor for any other region. Remove that row."
        )
