"""A matrix saved as text: a table with or without names, a list of links, or AFNI's blocks."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.arrays import Labels, check_entries
from eigendecode.io.numbers import is_number, is_text, parse_columns, to_numbers, whole_numbers
from eigendecode.io.opening import damaged, reading
from eigendecode.io.tables import find_column
from eigendecode.io.tables.sheets import Sheet, as_text, open_sheet
from eigendecode.limits import MAX_REGIONS
from eigendecode.regions import region_key

_CORNER = re.compile(r"(|unnamed: \d+|index|\.\.\.1|regions?|names?|labels?|rois?|row)")
_ENDS = [
    re.compile(r"source|from|i|(node|roi|region)[\s_.-]?[1ai]"),
    re.compile(r"target|to|j|(node|roi|region)[\s_.-]?[2bj]"),
]
Table = tuple[np.ndarray, Labels, Labels]  # the values, and the names of the rows and the columns


def read_matrix_table(path: Path, kind: str | None = None) -> Table:
    """`kind` is what the user says that the table is."""
    with reading(path, "table"), path.open("rb") as file:
        if b"# Number of network ROI" in file.readline(100):
            return _read_afni(path)
    sheet = open_sheet(path)
    if kind == "links" or (kind is None and _lists_links(sheet)):
        return _read_links(sheet)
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


def _link_columns(header: list[str]) -> list[int] | None:
    """Among many columns, ROI1 and ROI2 are regions."""
    names = [name.casefold() for name in header]
    ends = [[at for at, name in enumerate(names) if end.fullmatch(name)] for end in _ENDS]
    is_clear = len(names) <= 4 or {"source", "target"} <= set(names)
    return ends[0] + ends[1] if is_clear and len(ends[0]) == len(ends[1]) == 1 else None


def _lists_links(sheet: Sheet) -> bool:
    """Two columns name regions: by their header, or as the first of three, which share names."""
    first, named = sheet.peek(), _link_columns(sheet.header)
    if not (named or 2 <= len(first) <= 3 < len(first[0])):
        return False
    sources, targets = (as_text(first[at]) for at in named or (0, 1))
    are_ids = all(is_text(cell) or whole_numbers([cell]) for cell in sources + targets)
    return are_ids and bool(named or set(sources) & set(targets))


def _read_links(sheet: Sheet) -> Table:
    rows, path = pd.DataFrame(sheet.rows(), columns=sheet.names), sheet.path
    ends = (named := _link_columns(sheet.header)) or [0, 1]
    others = [at for at, name in enumerate(sheet.header) if at not in ends and (name or not named)]
    if weight := find_column(sheet.header, "weight"):
        others = [sheet.header.index(weight)]
    if rows.shape[1] < 2 or len(others) > 1:
        raise InputError(f"Give the edge list {path} the columns source, target and weight.")
    if any(map(is_number, sheet.header)) or set(sheet.header) & set(rows.iloc[:, ends].stack()):
        rows = pd.DataFrame([sheet.header, *rows.to_numpy()])  # that was a link, and no header
    weights = to_numbers(rows.iloc[:, others], str(path))[:, 0] if others else 1.0
    cells = rows.iloc[:, ends].to_numpy(str).ravel().tolist()
    if "" in cells:
        raise InputError(f"A link of the edge list {path} lacks one of its ends. Fill it in.")
    names, places = np.unique(whole_numbers(cells) or cells, return_inverse=True)
    check_entries(len(names) ** 2, path)
    if len(np.unique(pairs := places.reshape(-1, 2), axis=0)) < len(pairs):
        raise InputError(f"The edge list {path} has a link twice. Give one weight for each.")
    matrix = np.zeros((len(names), len(names)))
    matrix[pairs[:, 1], pairs[:, 0]] = weights  # unless the other direction is listed too
    matrix[pairs[:, 0], pairs[:, 1]] = weights
    logging.getLogger(__name__).info("Read %s as an edge list of %d regions.", path, len(names))
    return matrix, tuple(map(str, names)), tuple(map(str, names))


def _read_afni(path: Path) -> Table:
    """The first matrix of a .netcc or .grid file: correlations, or the number of tracts."""
    kind = "matrix file of AFNI"
    with reading(path, kind), path.open(encoding="utf-8") as file:
        count, _ = int(file.readline().split()[1]), file.readline()
        labelled, labels = "WITH_ROI_LABELS" in file.readline(), list[str]()
        if labelled:
            labels, _ = re.split(r"\s*\t\s*|\s\s+", file.readline().strip()), file.readline()
        title = file.readline().strip("# \n")
        values = np.loadtxt(file, max_rows=min(count, MAX_REGIONS + 1), ndmin=2)
    if values.shape != (count, count) or len(labels) != count * labelled:
        raise damaged(path, kind, f"it lacks some of its {count} regions")
    logging.getLogger(__name__).info("Read the first matrix of AFNI's file, %s.", title)
    names = tuple(labels) if whole_numbers(labels) is None else None
    return values, names, names
