"""A table in any format, as its header and its rows, a block at a time."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike, existing_file, reading
from eigendecode.io.tables.escaping import unescape
from eigendecode.io.tables.layout import SAMPLE_ROWS, Row, find_delimiter, find_layout, split_rows
from eigendecode.limits import MAX_MAPS, MAX_REGIONS, MAX_VALUES, check_limit

MAX_COLUMNS = 3 * MAX_REGIONS  # room for other columns beside the regions
_HEAD_BYTES, _BLOCK_BYTES, _BLOCK_CELLS = 1 << 21, 1 << 21, 1 << 18
Block = list[pa.Array]  # a column each


@dataclass
class Sheet:
    path: Path
    header: Row  # "" above a column without a name
    blocks: Iterator[Block]  # none is empty
    expected_rows: int  # an estimate, for progress bars


def open_sheet(path: PathLike, delimiters: str = "\t;|, ") -> Sheet:
    """Open delimited text (also compressed), Excel or Parquet, without titles and empty rows."""
    path = existing_file(path)
    with reading(path, "table"):
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            sheet = _open_parquet(path)
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            sheet = _open_workbook(path)
        else:
            sheet = _open_text(path, delimiters)
    blocks = _checked(sheet.blocks, path)
    first = next(blocks, None)
    kept = [i for i, name in enumerate(sheet.header) if name or (first and _any_filled(first[i]))]
    if not kept:
        raise InputError(f"{path} is empty. Check that it is the right file.")
    return Sheet(
        path,
        [_tidy(sheet.header[i]) for i in kept],
        ([block[i] for i in kept] for block in chain([first] if first else [], blocks)),
        sheet.expected_rows,
    )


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


def _checked(blocks: Iterator[Block], path: Path) -> Iterator[Block]:
    rows = 0
    with reading(path, "table"):
        for block in blocks:
            if not block:
                continue
            rows += len(block[0])
            _check_size(rows, len(block), path)
            filled = _filled(block[0])
            for column in block[1:]:
                if pc.all(filled).as_py():
                    break
                filled = pc.or_(filled, _filled(column))
            if pc.any(filled).as_py():
                yield block if pc.all(filled).as_py() else [c.filter(filled) for c in block]


def _filled(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
    return column.is_valid()


def _any_filled(column: pa.Array) -> bool:
    return bool(pc.any(_filled(column)).as_py())


def _open_text(path: Path, delimiters: str) -> Sheet:
    with pa.input_stream(path) as stream:
        head = stream.read(_HEAD_BYTES)
    whole, encoding = len(head) < _HEAD_BYTES, json.detect_encoding(head)  # UTF-8, -16 or -32
    text = codecs.getincrementaldecoder(encoding)().decode(head, final=whole)
    if "\0" in text:
        raise InputError(
            f"{path} holds zero bytes, so is no text. Give TSV, CSV, Excel or Parquet."
        )
    if not text.strip():
        return Sheet(path, [], iter(()), 0)
    if not whole:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    delimiter = find_delimiter(text, delimiters)
    rows, starts = split_rows(text, delimiter)
    layout = find_layout(rows)
    lines = text.count("\n") or text.count("\r")
    expected = lines if whole else lines * path.stat().st_size // _HEAD_BYTES
    # The estimate is rough, so only a file far past the limits is refused unread.
    _check_size(expected if expected * layout.width > 2 * MAX_VALUES else 0, layout.width, path)
    has_body = layout.start < len(rows)  # Arrow cannot skip a last line that does not end
    read = _python_blocks if delimiter == " " or not has_body else _arrow_blocks
    blocks = read(path, encoding, delimiter, starts[layout.start], layout.width)
    return Sheet(path, layout.header or [""] * layout.width, blocks, expected)


def _arrow_blocks(
    path: Path, encoding: str, delimiter: str, skip: int, width: int
) -> Iterator[Block]:
    uneven: list[InputError] = []

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        if _is_comment(row.text.split(delimiter)):
            return "skip"
        uneven.append(_uneven(row.text, row.actual_columns, width, path))
        return "error"

    names = [str(column) for column in range(width)]
    try:
        reader = pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                block_size=_BLOCK_BYTES,
                encoding=encoding.removesuffix("-sig"),
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        with reader, ThreadPoolExecutor(1) as ahead:  # split the next block while this one is used
            coming = ahead.submit(next, reader, None)
            while (batch := coming.result()) is not None:
                coming = ahead.submit(next, reader, None)
                yield batch.columns
    except pa.ArrowInvalid as error:
        raise (uneven[0] if uneven else error) from None


def _python_blocks(
    path: Path, encoding: str, delimiter: str, skip: int, width: int
) -> Iterator[Block]:
    """Slower than Arrow's reader, but it takes runs of spaces as one delimiter."""
    with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as file:
        lines: Iterable[str] = islice(file, skip, None)
        if delimiter == " ":
            lines = map(str.strip, lines)
        yield from _row_blocks(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True), width, path
        )


def _row_blocks(rows: Iterator[Row], width: int, path: Path) -> Iterator[Block]:
    while some := list(islice(rows, 1 + _BLOCK_CELLS // max(width, 1))):
        for row in some:
            if len(row) != width and not _is_comment(row):
                raise _uneven(" ".join(row), len(row), width, path)
        even = [row for row in some if len(row) == width]
        yield [pa.array(column, pa.string()) for column in zip(*even, strict=True)]


def _is_comment(row: Row) -> bool:
    return not "".join(row).strip(" \t\x1a") or row[0].startswith("#")


def _uneven(text: str, found: int, width: int, path: Path) -> InputError:
    return InputError(
        f"The row of {path} that starts {text[:40]!r} has {found} cells, where the others have "
        f"{width}. Complete or remove that row; if it is the last, the file may be cut off."
    )


def _open_workbook(path: Path) -> Sheet:
    from eigendecode.io.tables.workbook import read_workbook, row_text

    cells = read_workbook(path)
    layout = find_layout([row_text(row) for row in cells[:SAMPLE_ROWS]])
    blocks = _row_blocks(map(row_text, cells[layout.start :]), layout.width, path)
    return Sheet(path, layout.header or [""] * layout.width, blocks, len(cells))


def _open_parquet(path: Path) -> Sheet:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)  # not a whole row group at once
    names, count = file.schema_arrow.names, file.metadata.num_rows
    _check_size(count, len(names), path)
    if nested := [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]:
        raise InputError(f"Column {nested[0]!r} of {path} holds lists. Give a column per region.")
    # pandas stores a frame's index last.
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(names)), key=lambda column: names[column] not in index)
    batches = file.iter_batches(batch_size=1 + 4 * _BLOCK_CELLS // max(len(names), 1))
    header = [re.sub(r"__index_level_\d+__", "", names[column]).strip() for column in order]
    return Sheet(path, header, ([batch[i] for i in order] for batch in batches), count)
