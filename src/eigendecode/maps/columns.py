"""Which columns of a table are regions. No other column ever becomes a feature."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eigendecode.errors import InputError
from eigendecode.io.numbers import is_missing, is_number, whole_numbers
from eigendecode.maps.vocabulary import family, is_anatomical, is_covariate, is_sided, is_summary
from eigendecode.regions import (
    check_unique,
    join,
    joins_by_name,
    listing,
    measure_of,
    region_key,
    spare_regions,
    without_measure,
)

_UNNAMED = re.compile(r"(unnamed: \d+|\.\.\.\d+)?", re.IGNORECASE)
_NEGATIVE = re.compile(r"\([\d,.]+[.,]\d+\)|[\d,.]+[.,]\d+-")  # as accounting formats write it
_LARGE_FAMILY, _FEWEST_BESIDE_PATHS = 10, 4
_LIST_THEM = "List the region columns in a file, one name a line, and pass it as --regions FILE."


@dataclass
class Column:
    position: int
    name: str
    sample: list[str]  # its first cells

    @cached_property
    def measured(self) -> list[str]:
        return [cell for cell in self.sample if not is_missing(cell)]

    @cached_property
    def numeric(self) -> bool:
        """Mostly numbers, or empty: one bad cell must be an error, not a lost region."""
        numbers = [cell for cell in self.measured if is_number(cell) or _NEGATIVE.fullmatch(cell)]
        return 2 * len(numbers) >= len(self.measured)

    @cached_property
    def counts(self) -> list[int] | None:
        return whole_numbers(self.measured)


def choose_regions(
    columns: Sequence[Column],
    reserved: Collection[str],
    known: Sequence[str] | None,
    count: int | None,
    source: str,
    spare: bool = False,
) -> dict[str, int]:
    """The name and position of each region column. Unnamed ones are numbered from 0.

    `reserved` are columns that the user named for another purpose. `known` are the regions of the
    graph, model or atlas, of which the table may lack some if `spare`. `count` is the size of a
    graph without names.
    """
    free = _free(columns, reserved, known or ())
    keys = {region_key(name) for name in known or ()}
    by_name = [column for column in free if column.name and region_key(column.name) in keys]
    most = known and 2 * len(by_name) > len(known) and joins_by_name(_names(by_name), known)
    if known and (len(by_name) == len(known) or (most and not spare)):
        chosen = _with_known(by_name, free, known, source)
    else:  # then a misspelt region is found too, for the match to refuse
        taken = {column.position for column in by_name if spare}
        taken |= {column.position for column in _inferred(free, source, known, count)}
        chosen = [column for column in free if column.position in taken]
    names = [columns[column.position].name for column in chosen]
    if all(_UNNAMED.fullmatch(name) for name in names):
        names = [str(number) for number in range(len(names))]
    check_unique(names, source)
    measures = sorted(set(filter(None, map(measure_of, names))))
    if not known and len(measures) > 1 and len(set(map(region_key, names))) < len(names):
        raise InputError(f"{source} holds {listing(measures)} of each region. {_LIST_THEM}")
    if known and not (spare and spare_regions(known, names)):
        join(names, known, have_from=source, want_from="the graph, model or atlas")
    return {name: column.position for name, column in zip(names, chosen, strict=True)}


def holds_regions(columns: Sequence[Column]) -> bool:
    """Whether a table with a column of image paths also holds their values."""
    measured = [column for column in columns if _could_be_region(column) and not column.counts]
    written = "lowest_coverage" in _names(columns)
    named = max(len(_largest_family(measured)), sum(is_anatomical(c.name) for c in measured))
    return written or named >= _FEWEST_BESIDE_PATHS


def _free(
    columns: Sequence[Column], reserved: Collection[str], known: Sequence[str]
) -> list[Column]:
    """Those that may be regions. A measure that most share, as in FreeSurfer, leaves the names."""
    exact, keys = set(known), set(map(region_key, known))
    free = [column for column in columns if column.name not in reserved]
    free = [c for c in free if region_key(c.name) in keys or not is_summary(c.name)]
    # L_amygdala_volume beside L_amygdala is a covariate, unless it is the one that is known.
    best = {region_key(c.name) for c in free if c.name in exact}
    best |= {region_key(c.name) for c in free if not measure_of(c.name)}
    free = [
        c
        for c in free
        if c.name in exact or not measure_of(c.name) or region_key(c.name) not in best
    ]
    if 2 * sum(bool(measure_of(c.name)) for c in free) <= sum(is_sided(c.name) for c in free):
        return free
    return [replace(column, name=without_measure(column.name)) for column in free]


def _with_known(
    by_name: list[Column], free: list[Column], known: Sequence[str], source: str
) -> list[Column]:
    """The known regions, and any column that looks like one more, for the match to refuse."""
    common, count = Counter(family(column.name) for column in by_name).most_common(1)[0]
    if common is None or count < 2:
        return by_name
    kin = _members([column for column in free if column.numeric], common)
    more = [column for column in kin if column.counts is None]
    taken = {column.position for column in by_name + more}
    return [column for column in free if column.position in taken]


def _inferred(
    free: list[Column], source: str, known: Sequence[str] | None, count: int | None
) -> list[Column]:
    names = [name.casefold() for name in _names(free)]
    if {"coverage", "lowest_coverage"} <= set(names):
        # `eigendecode parcellate` writes its regions between these two.
        written = free[names.index("coverage") + 1 : names.index("lowest_coverage")]
        if written:
            return written
    candidates = [column for column in free if _could_be_region(column)]
    unnamed = [column for column in candidates if _UNNAMED.fullmatch(column.name)]
    kin = unnamed if 2 * len(unnamed) > len(candidates) else _largest_family(candidates)
    whole_values = all(column.counts is not None for column in kin or candidates)
    if kin is unnamed or 2 * sum(column.counts is None for column in kin) > len(kin):
        # Only its values can show that a column is a fold, an index or a score such as L_hand.
        kin = [column for column in kin if whole_values or len(set(column.counts or ())) < 2]
    taken = {column.position for column in kin}
    others = [
        column
        for column in candidates
        if column.position not in taken and column.measured and (whole_values or not column.counts)
    ]
    numbered = len(kin) >= _LARGE_FAMILY and not is_sided(kin[0].name)
    if not numbered:
        taken |= {column.position for column in candidates if is_anatomical(column.name)}
    sizes: Counter[str | None] = Counter(filter(None, (family(c.name) for c in others)))
    # Beside hundreds of `voxel_12`, one or two columns with other names are plainly no regions.
    doubtful = [
        column.name
        for column in others
        if column.position not in taken
        and (
            not numbered
            or len(others) > 2
            or is_anatomical(column.name)
            or sizes[family(column.name)] > 1
            or (family(column.name) or "").startswith(family(kin[0].name) or "?")  # BA3a by BA4
        )
    ]
    chosen = [c for c in candidates if c.position in taken or c.name in doubtful]
    if doubtful and not known and len(chosen) != count:
        raise InputError(
            f"Cannot tell whether these numeric columns of {source} are brain regions: "
            f"{listing(doubtful)}. {_LIST_THEM}"
        )
    if not chosen:
        raise InputError(
            f"Found no columns of region values in {source}, which has: {listing(_names(free))}. "
            f"{_LIST_THEM}"
        )
    return chosen


def _could_be_region(column: Column) -> bool:
    if _UNNAMED.fullmatch(column.name):
        is_index = column.position == 0 and len(set(column.counts or ())) == len(column.sample) > 1
        return column.numeric and not is_index
    return column.numeric and (is_sided(column.name) or not is_covariate(column.name))


def _largest_family(candidates: list[Column]) -> list[Column]:
    sizes = Counter(family(column.name) for column in candidates if not is_covariate(column.name))
    del sizes[None]
    kin = _members(candidates, max(sizes, key=sizes.__getitem__, default=""))
    return kin if len(kin) > 1 else []


def _members(columns: list[Column], of_family: str | None) -> list[Column]:
    kin = [c for c in columns if family(c.name) == of_family and not is_covariate(c.name)]
    if kin and is_sided(kin[0].name):
        # L_dopa is no region of an atlas in which nearly every area has both sides.
        areas = Counter(region_key(column.name)[1] for column in kin)
        lone = {area for area, count in areas.items() if count == 1 and area.isalpha()}
        if 2 * len(lone) < len(areas):
            kin = [column for column in kin if region_key(column.name)[1] not in lone]
    return kin


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]
