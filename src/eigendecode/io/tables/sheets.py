"""A table in any format, as its header and its rows, a block at a time."""

import codecs
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike, existing_file, read_each, reading
from eigendecode.io.tables import layout
from eigendecode.io.tables.layout import Row
from eigendecode.io.tables.tsv import unescape
from eigendecode.limits import MAX_MAPS, MAX_REGIONS, MAX_VALUES, check_limit

MAX_COLUMNS = 3 * MAX_REGIONS  # room for other columns beside the regions
_HEAD_BYTES, _BLOCK_BYTES, _BLOCK_CELLS = 1 << 21, 1 << 21, 1 << 18
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
Block = list[pa.Array]  # a column each


@dataclass
class Sheet:
    path: Path
    header: Row  # "" above a column without a name
    blocks: Iterator[Block]  # none is empty
    expected_rows: int  # an estimate, for progress bars

    @property
    def names(self) -> Row:
        """The header, with the columns that have no name called as pandas calls them."""
        return [name or f"Unnamed: {position}" for position, name in enumerate(self.header)]

    def peek(self) -> Block:
        """The first block, which is not used up."""
        first = next(self.blocks, None)
        if first is None:
            raise InputError(f"{self.path} has a header but no rows. Check that it is whole.")
        self.blocks = chain([first], self.blocks)
        return first

    def rows(self) -> list[Row]:
        return [[*row] for block in self.blocks for row in zip(*map(as_text, block), strict=True)]


def open_sheet(path: PathLike, delimiters: str = "\t;|, ") -> Sheet:
    """Open delimited text (also compressed), Excel or Parquet, without titles and empty rows."""
    path = existing_file(path)
    with reading(path, "table"), path.open("rb") as file:
        magic = file.read(4)
    if magic == _PARQUET:
        sheet = _open_parquet(path)
    elif magic in (_ZIP, _OLD_EXCEL):
        sheet = _open_workbook(path, magic == _ZIP)
    else:
        sheet = _open_text(path, delimiters)
    blocks = _without_empty_rows(sheet.blocks, path)
    first = next(blocks, None)
    kept = [i for i, name in enumerate(sheet.header) if name or (first and _filled(first[i]).any())]
    if not kept:
        raise InputError(f"{path} is empty. Check that it is the right file.")
    sheet.header = [_tidy(sheet.header[i]) for i in kept]
    sheet.blocks = ([block[i] for i in kept] for block in chain([first] if first else [], blocks))
    return sheet


def as_text(column: pa.Array) -> list[str]:
    """The cells of a column as the text that was meant, with "" for an empty one."""
    if pa.types.is_string(column.type) or pa.types.is_floating(column.type):
        cells = column.cast(pa.string()).fill_null("").to_pylist()
    else:
        cells = ["" if cell is None else str(cell) for cell in column.to_pylist()]
    tidy = {cell: _tidy(cell) for cell in set(cells)}
    return [tidy[cell] for cell in cells]


def _tidy(cell: str) -> str:
    return unescape(unicodedata.normalize("NFC", cell).strip())


def _check_size(rows: int, columns: int, path: Path) -> None:
    check_limit(columns, MAX_COLUMNS, f"columns in {path}", "Average voxels within an atlas first.")
    check_limit(rows, MAX_MAPS, f"rows in {path}", "Split the table.")
    check_limit(rows * columns, MAX_VALUES, f"cells in {path}", "Split the table.")


def _without_empty_rows(blocks: Iterator[Block], path: Path) -> Iterator[Block]:
    rows = 0
    for block in filter(None, blocks):
        rows += len(block[0])
        _check_size(rows, len(block), path)
        filled = _filled(block[0])
        for column in block[1:]:
            filled = filled if filled.all() else filled | _filled(column)
        if filled.any():
            yield block if filled.all() else [column.filter(filled) for column in block]


def _filled(column: pa.Array) -> np.ndarray:
    if pa.types.is_string(column.type):
        return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
    return np.asarray(column.is_valid())


def _open_text(path: Path, delimiters: str) -> Sheet:
    with reading(path, "table"), pa.input_stream(path) as stream:
        head = stream.read(_HEAD_BYTES)
        whole, encoding = len(head) < _HEAD_BYTES, json.detect_encoding(head)  # UTF-8, -16 or -32
        text = codecs.getincrementaldecoder(encoding)().decode(head, final=whole)
    if "\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so is no text. Give TSV, CSV, Excel or Parquet."
        )
    if not whole:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    delimiter = layout.find_delimiter(text, delimiters)
    rows, starts = layout.split_rows(text, delimiter)
    header, start = layout.find_layout(rows)
    lines = text.count("\n") or text.count("\r")
    expected = lines if whole else lines * path.stat().st_size // _HEAD_BYTES
    # The estimate is rough, so only a file far past the limits is refused unread.
    _check_size(expected if expected * len(header) > 2 * MAX_VALUES else 0, len(header), path)
    # Arrow is faster, but knows no runs of spaces, and cannot skip a last line that does not end.
    by_arrow = delimiter != " " and header and start < len(rows)
    read = _arrow_blocks if by_arrow else _python_blocks
    blocks = read(path, encoding, delimiter, starts[start], len(header))
    return Sheet(path, header, blocks, expected)


def _arrow_blocks(
    path: Path, encoding: str, delimiter: str, skip: int, width: int
) -> Iterator[Block]:
    uneven: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row.text)
        return "skip"

    names = [str(column) for column in range(width)]
    options = (
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=skip,
            block_size=_BLOCK_BYTES,
            encoding=encoding.removesuffix("-sig"),
            use_threads=False,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    with reading(path, "table"):
        reader = pyarrow.csv.open_csv(path, *options)
    with reader:
        for batch in chain(read_each(reader, path, "table"), [None]):  # rows may follow the last
            while uneven:
                _refuse_unless_comment(uneven.pop(0).split(delimiter), width, path)
            yield [] if batch is None else batch.columns


def _python_blocks(
    path: Path, encoding: str, delimiter: str, skip: int, width: int
) -> Iterator[Block]:
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
        rows = layout.split_lines(islice(file, skip, None), delimiter)
        yield from _row_blocks(read_each(rows, path, "table"), width, path)


def _row_blocks(rows: Iterator[Row], width: int, path: Path) -> Iterator[Block]:
    while some := list(islice(rows, 1 + _BLOCK_CELLS // max(width, 1))):
        for row in some:
            if len(row) != width:
                _refuse_unless_comment(row, width, path)
        even = [row for row in some if len(row) == width]
        yield [pa.array(column, pa.string()) for column in zip(*even, strict=True)]


def _refuse_unless_comment(uneven: Row, width: int, path: Path) -> None:
    if "".join(uneven).strip(" \t\x1a") and not uneven[0].startswith("#"):
        raise InputError(
            f"The row of {path} that starts {' '.join(uneven)[:40]!r} does not have the {width} "
            "cells of the others. Complete or remove it; if it is the last, the file may be "
            "cut off."
        )


def _open_workbook(path: Path, zipped: bool) -> Sheet:
    from eigendecode.io.tables.workbook import read_workbook

    rows, count = read_workbook(path, zipped)
    sample = list(islice(rows, layout.SAMPLE_ROWS))
    header, start = layout.find_layout(sample)
    return Sheet(path, header, _row_blocks(chain(sample[start:], rows), len(header), path), count)


def _open_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    with reading(path, "Parquet file"):
        file = ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)  # not a row group at once
        names, types = file.schema_arrow.names, file.schema_arrow.types
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    _check_size(file.metadata.num_rows, len(names), path)
    for name, kind in zip(names, types, strict=True):
        if pa.types.is_nested(kind):
            raise InputError(f"Column {name!r} of {path} holds lists. Give a column per region.")
    # pandas stores a frame's index last.
    order = sorted(range(len(names)), key=lambda column: names[column] not in index)

    def blocks() -> Iterator[Block]:
        with reading(path, "Parquet file"):
            for batch in file.iter_batches(batch_size=1 + 4 * _BLOCK_CELLS // max(len(names), 1)):
                batch.validate(full=True)  # else damaged text would fail only once it is used
                yield batch.select(order).columns

    header = [re.sub(r"__index_level_\d+__", "", names[column]).strip() for column in order]
    return Sheet(path, header, blocks(), file.metadata.num_rows)
