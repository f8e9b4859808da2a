"""The columns that play no part in a study, but could be confounds."""

import re
from collections.abc import Sequence

import pandas as pd

from eigendecode.design.confounds import read_confounds
from eigendecode.design.design import Design, spanning
from eigendecode.design.folds import PEOPLE
from eigendecode.errors import InputError
from eigendecode.maps.vocabulary import is_anatomical, is_sided

MOST_LEVELS = 200
_ROW_NUMBERS = re.compile(r"|index|row|unnamed\d*")
_ACQUISITION = re.compile(r"(?i)(?<![a-z])(run|ses|session|visit|day|order|scanner|site)(?![a-z])")


def other_columns(info: pd.DataFrame, used: Sequence[str], design: Design) -> pd.DataFrame:
    """Those of `info` that may be confounds, as `read_confounds` gives them."""
    taken, found = {name.casefold() for name in used}, {}
    within = design.subjects is None or bool(spanning(design.subjects, design.labels))
    for name, cells in info.loc[:, ~info.columns.duplicated()].items():
        bare = re.sub(r"[\W_]+", "", str(name).casefold())
        if str(name).casefold() in taken or PEOPLE.fullmatch(bare) or _ROW_NUMBERS.fullmatch(bare):
            continue
        if is_anatomical(str(name)) or is_sided(str(name)):  # a region that the graph lacks
            continue
        try:
            (column,) = (own for _, own in read_confounds(cells.to_frame()).items())
        except InputError:  # numbers such as 1,234, which is no reason to stop for an unused column
            column = pd.Series(pd.Categorical(cells))
        levels = column.nunique()
        if levels < 2 or (column.dtype != float and levels > min(MOST_LEVELS, len(cells) / 2)):
            continue
        # Within people, a column such as the task of each condition only renames or sorts classes.
        sorts = not (design.is_numeric or spanning(design.labels, column))
        splits = 2 * levels <= len(cells) and not spanning(column, design.labels)
        if not (within and (sorts or splits)) or _ACQUISITION.search(str(name)):
            found[str(name)] = column
    return pd.DataFrame(found)
