"""Text that stays text when a table is opened in a spreadsheet."""

import re
from typing import Any

# A spreadsheet runs text that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"'*\s*(?![+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@]")


def escape(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape(cell: Any) -> Any:
    """Undo `escape`. Anything else passes through."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell) else cell
