"""The layouts in which packages list their labels, each read into cells under a header."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.numbers import is_number
from eigendecode.io.opening import PathLike, existing_file, reading
from eigendecode.io.tables.sheets import open_sheet

NAME_HEADERS = (
    *("name", "names", "region_name", "label", "labels"),
    *("region", "regions", "roi", "parcel", "difumo_names"),
)
_INDEX, _NAME, _NUMBER = r"(?P<index>\d+)(\.0+)?", r"(?P<name>[^\t]+?)", r"[-+.,\d]+"
# Without a header. The first layout that fits every line is the file's.
_LAYOUTS = {
    "ITK-SNAP": rf'{_INDEX}(\s+{_NUMBER}){{6}}\s+"{_NAME}"',
    "AAL": rf"[^\d\t][^\t]*\t+{_NAME}\t+{_INDEX}",
    "Schaefer, neuroparc": rf"{_INDEX} *\t\s*{_NAME}( *\t\s*{_NUMBER})*",
    "MRtrix": rf"{_INDEX}\s+(?P<short>\S+)\s+(?P<name>\S*[^\d\s]\S*)(\s+\d+){{4}}",
    "FreeSurfer": rf"{_INDEX}\s+{_NAME}(\s+\d+){{4,5}}",
    "MRIcron": rf"{_INDEX}\s+(?P<name>\S+)\s+\d+",
    "Workbench": rf"{_NAME}\t{_INDEX}(\s+\d+){{4}}",
    "label and name": rf"{_INDEX}\s+{_NAME}",
    "name and label": rf"{_NAME}\t{_INDEX}",
}
_WORKBENCH_KEY = re.compile(r"\n(?=\d+( +\d+){4}$)", re.MULTILINE)  # on the line under its name
_MOST_BYTES = 2**23  # of a file without a header; FreeSurfer's longest has 0.1 MB


def read_cells(path: PathLike) -> pd.DataFrame:
    """Any file of region names, as text under a header."""
    lines = _lines(path := existing_file(path))
    if lines and lines[0].startswith("<"):
        return _from_xml(path)
    if (found := _by_layout(lines)) is not None:
        return found
    rows = _rows(path, "\t;|,")
    if len(rows[0]) == 1:  # names may hold spaces, so those part only a header over numbers too
        with suppress(InputError):
            spaced = _rows(path, " ")
            names = [c for h, c in zip(spaced[0], spaced[-1], strict=True) if is_name_header(h)]
            numbered = any(map(is_number, spaced[-1])) and not any(map(is_number, spaced[0]))
            rows = spaced if numbered and not all(map(is_number, names)) else rows
    if (found := _by_layout("\t".join(row).strip() for row in rows)) is not None:
        return found
    if not any(map(is_name_header, rows[0])) and 1 in (len(rows), len(rows[0])):
        listed = [cell for row in rows for cell in row]
        if 2 * sum(bool(re.match(r"\d+\s", cell)) for cell in listed) > len(listed):
            odd = next(cell for cell in [*listed, ""] if not re.match(r"\d+\s", cell))
            raise InputError(f"Most lines of {path} start with a label, but not {odd[:40]!r}.")
        return pd.DataFrame({"name": listed})
    return pd.DataFrame(rows[1:], columns=rows[0])


def is_name_header(cell: object) -> bool:
    return plain(cell) in NAME_HEADERS


def plain(header: object) -> str:
    return re.sub(r"[\s.-]+", "_", str(header).strip().casefold())


def _lines(path: Path) -> list[str]:
    """Without comments. Anything but a short UTF text is left to the reader of tables."""
    with reading(path, "table"), path.open("rb") as file:
        content = file.read(min(path.stat().st_size, _MOST_BYTES))
    text = content.decode(json.detect_encoding(content), "replace")
    text = "\n".join(line.strip() for line in text.splitlines())
    if not text.lstrip().startswith("<") and ("\ufffd" in text or len(content) == _MOST_BYTES):
        return []
    lines = _WORKBENCH_KEY.sub("\t", text).splitlines()
    header, first = (line.lstrip("#").split() for line in [*lines, "", ""][:2])
    if len(header) == len(first) and any(map(is_name_header, header)) and "#" in lines[0]:
        return []  # NumPy writes its header as a comment
    return [bare for line in lines if (bare := re.sub(r"(^|\s)#.*", "", line).strip())]


def _by_layout(lines: Iterable[str]) -> pd.DataFrame | None:
    lines = list(lines)
    for layout in map(re.compile, _LAYOUTS.values()):
        found = [row.groupdict() for row in map(layout.fullmatch, lines) if row]
        if len(found) == len(lines) > 0 and not all(is_number(row["name"]) for row in found):
            table = pd.DataFrame(found)
            # MRtrix gives a node a second line for each other name that it may have.
            aliases = ["index", "short"] if "short" in table else None
            return table.drop_duplicates(aliases)[["index", "name"]]
    return None


def _from_xml(path: Path) -> pd.DataFrame:
    """FSL has the index as an attribute, and AAL and SPM as an element."""
    with reading(path, "XML file"):
        root = ElementTree.parse(path).getroot()
    rows, counts_volumes = [], (root.findtext("header/type") or "label").strip().lower() != "label"
    for label in root.iterfind("data/label"):
        index = (label.get("index") or label.findtext("index") or "").strip()
        if counts_volumes and "index" in label.attrib and index.isdecimal():
            index = str(int(index) + 1)  # its value in FSL's maxprob image
        rows.append([index, label.findtext("name") or label.text or ""])
    if not rows:
        raise InputError(f"{path} lists no labels. Give an atlas's XML from FSL, AAL or SPM.")
    return pd.DataFrame(rows, columns=["index", "name"])


def _rows(path: Path, delimiters: str) -> list[list[str]]:
    sheet = open_sheet(path, delimiters)
    return [sheet.header, *sheet.rows()] if any(sheet.header) else sheet.rows()
