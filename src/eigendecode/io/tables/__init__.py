"""The tables that eigendecode writes, and the small tables that users bring."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from eigendecode.errors import InputError
from eigendecode.io.atomic import atomic_path
from eigendecode.io.opening import PathLike, reading
from eigendecode.io.tables.escaping import escape, unescape
from eigendecode.io.tables.sheets import as_text, open_sheet

_NEEDS_QUOTES = re.compile('[\t\n\r"]')


def write_tsv(frame: pd.DataFrame, target: PathLike | IO[str], header: bool = True) -> None:
    """Write `frame` without its index. A path is written atomically; missing values are empty."""
    if isinstance(target, str | os.PathLike):
        with atomic_path(target) as partial, partial.open("w", encoding="utf-8", newline="") as out:
            write_tsv(frame, out, header)
        return
    if header:
        target.write("\t".join(map(_cell, frame.columns)) + "\n")
    if frame.empty:
        return
    step = 1 + 2**20 // frame.shape[1]
    for start in range(0, len(frame), step):
        columns = [_cells(column) for _, column in frame.iloc[start : start + step].items()]
        rows = pc.binary_join_element_wise(*columns, "\t", null_handling="replace").to_pylist()
        target.writelines(f"{row}\n" if row else '""\n' for row in rows)


def check_replaceable(path: Path, is_own: Callable[[list[str], list[str]], bool]) -> None:
    """Refuse to write over a file, unless its first two rows show it to be an earlier output."""
    if path.is_file() and path.stat().st_size:
        with path.open(encoding="utf-8", errors="replace") as file:
            header, first = (file.readline().rstrip("\n").split("\t") for _ in range(2))
        if not is_own(header, first):
            raise InputError(
                f"{path} holds something other than this command writes. Nothing was changed. "
                "Choose another --out, or delete that file."
            )


def read_tsv(path: PathLike, text: Sequence[str] = ()) -> pd.DataFrame:
    """Read what `write_tsv` wrote. The columns in `text` stay text, with "" for an empty cell."""
    data = Path(path).read_bytes()
    with reading(Path(path), "table"):
        header = next(
            csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), "excel-tab")
        )
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter="\t", newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(header, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    names = list(map(unescape, header))
    columns = [
        _unescaped(cells.fill_null("")) if name in text else _typed(cells)
        for name, cells in zip(names, table.columns, strict=True)
    ]
    return pa.table(columns, names).to_pandas()


def read_table(path: PathLike) -> pd.DataFrame:
    """A user's table in any format, with every cell as text and "" for an empty one."""
    sheet = open_sheet(path)
    rows = [row for block in sheet.blocks for row in zip(*map(as_text, block), strict=True)]
    return pd.DataFrame(rows, columns=name_blanks(sheet.header), dtype=str)


def name_blanks(header: Sequence[str]) -> list[str]:
    """Name the columns without a name as pandas does."""
    return [name or f"Unnamed: {position}" for position, name in enumerate(header)]


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column called `name`, or else the only one that differs in letter case or spacing."""
    columns = list(columns)
    alike = [column for column in columns if _folded(column) == _folded(name)]
    return name if name in columns else alike[0] if len(set(alike)) == 1 else None


def _folded(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.casefold())


def _typed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    for kind in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # a cast that fails is slow, so fail early
            return cells.cast(kind)
    return _unescaped(cells)


def _unescaped(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pa.chunked_array([list(map(unescape, cells.to_pylist()))], pa.string())


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind not in "iuf":
        cells = [_cell(cell) for cell in column.tolist()]
        return pa.array(cells, pa.string(), mask=column.isna().to_numpy())
    cells = pa.array(column.array, from_pandas=True).cast(pa.string())
    if column.dtype.kind == "f" and (column.round() == column).any():  # so that 1.0 stays a float
        return pc.replace_substring_regex(cells, r"^(-?\d+)$", r"\1.0")
    return cells


def _cell(value: object) -> str:
    text = escape(str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
