"""The one table in an Excel workbook."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from eigendecode.errors import InputError
from eigendecode.io.opening import reading
from eigendecode.limits import check_limit
from eigendecode.regions import listing

# A sheet is held whole, as a rectangle up to its furthest cell.
MAX_CELLS = 30_000_000
MAX_UNPACKED_BYTES = 1_500_000_000
_REMEDY = "Save the table as TSV or CSV."
_CELL_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)""")
_CELL_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,18})""")


def read_workbook(path: Path, zipped: bool) -> tuple[Iterator[list[str]], int]:
    """The rows of the only visible sheet that holds a table, and their number."""
    if zipped:
        _check_size(path)
    with reading(path, "workbook"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=True)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if len(tables) > 1:
        raise InputError(
            f"{path} has several sheets with a table: {listing(sheet.name for sheet in tables)}. "
            "Hide the other sheets, or save the one you mean as its own file."
        )
    if not tables:
        return iter(()), 0
    with reading(path, "workbook"):
        rows: list[list[Any]] = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in tables[0].merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:  # such as one subject beside all of their maps
            row[left : left + 1] = rows[top][left : left + 1]
    return (list(map(_as_text, row)) for row in rows), len(rows)


def _as_text(cell: Any) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell).strip()


def _check_size(path: Path) -> None:
    with reading(path, "workbook"), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        raise InputError(f"{path} is not an .xlsx workbook. {_REMEDY}")
    check_limit(sum(sizes.values()), MAX_UNPACKED_BYTES, f"unpacked bytes in {path}", _REMEDY)
    cells = 0
    for name in sizes:
        columns, height, tail = {b""}, 0, b""
        for block in _unpacked(path, name):
            block, tail = tail + block, block[-64:]
            columns.update(_CELL_COLUMN.findall(block))
            height = max([height, *map(int, set(_CELL_ROW.findall(block)))])
        cells += height * max(map(_column_number, columns))
        check_limit(cells, MAX_CELLS, f"cells in {path}", _REMEDY)


def _unpacked(path: Path, name: str) -> Iterator[bytes]:
    with reading(path, "workbook"), zipfile.ZipFile(path) as archive, archive.open(name) as part:
        while block := part.read(1 << 22):
            yield block


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))
