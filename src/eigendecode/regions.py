"""Region names, and joining by them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from eigendecode.errors import InputError

AXES, SPHERE = ["x", "y", "z"], ["sphere_x", "sphere_y", "sphere_z"]  # of a region's position
_SIDES = {"l": "L", "lh": "L", "left": "L", "r": "R", "rh": "R", "right": "R"}
_SEPARATORS = re.compile(r"[\s_.,:/()\[\]\-‐–—]+")
_DECORATION = re.compile(r"roi|ctx|atlas|\d+networks")
# The last word of a column from FreeSurfer or ENIGMA, and what it measures.
_MEASURES = {"thickavg": "thickness", "surfavg": "area", "grayvol": "volume"}
_MEASURES |= {own: own for own in (*_MEASURES.values(), "thicknessstd", "meancurv", "gauscurv")}
_MEASURES |= {own: own for own in ("foldind", "curvind")}
_BACKGROUND = re.compile(r"background|\?\?\?|unknown|clearlabel|unclassified|.*medialwall")
# The headers that pandas, R, scikit-learn, MATLAB and Excel give to columns without a name.
_PLACEHOLDER = re.compile(r"(|v|x|var|column)(\d{1,9})")


def region_key(name: str) -> tuple[str, str]:
    """(hemisphere, area): the same for `L_V1`, `L_V1_ROI`, `lh.V1` and `V1_L`.

    The hemisphere is "L", "R", or "" where the name gives none or both.
    """
    text = unicodedata.normalize("NFKC", without_measure(name)).casefold().replace("&", " and ")
    words = [word for word in _SEPARATORS.split(text) if word]
    words = [word for word in words if not _DECORATION.fullmatch(word)] or words
    sides = {_SIDES[word] for word in words if word in _SIDES}
    side = sides.pop() if len(sides) == 1 else ""
    area = " ".join(word for word in words if not (side and word in _SIDES))
    area = re.sub(r"(?<!\d)0+(?=\d)", "", area)
    # A gap counts only between two numbers: 9-46d is not 946d.
    return side, re.sub(r"(?<!\d) | (?!\d)", "", area)


def measure_of(name: str) -> str | None:
    """The thickness of `lh_insula_thickness` or `L_insula_thickavg`."""
    found = re.fullmatch(r"(?i)(?:[lr]h?|left|right)[_.-].+[_.-]([a-z]+)", name)
    return _MEASURES.get(found[1].lower()) if found else None


def without_measure(name: str) -> str:
    return re.sub(r"[_.-][A-Za-z]+$", "", name) if measure_of(name) else name


def is_background(name: str) -> bool:
    """A label for what is no region, such as the medial wall."""
    return bool(_BACKGROUND.fullmatch(region_key(name)[1]))


def canonical_order(names: Sequence[str]) -> np.ndarray:
    """A permutation that sorts `names` alike in any order and any spelling."""
    if is_numbering(names):  # as for an array, which has no names
        return np.arange(len(names))
    keys = [(region_key(name), name) for name in names]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)


class Join(NamedTuple):
    positions: np.ndarray  # have[positions[i]] is the region want[i]
    by_name: bool  # if not, the caller checks the order with whatever else it knows


def join(
    have: Sequence[str] | int, want: Sequence[str] | int, *, have_from: str, want_from: str
) -> Join:
    """Line two lists of regions up: by name, or by position if one side only counts its regions.

    A side without names is given as its length.
    """
    if not isinstance(have, int) and not isinstance(want, int) and joins_by_name(have, want):
        return Join(match_regions(have, want, have_from=have_from, want_from=want_from), True)
    offered, wanted = (side if isinstance(side, int) else len(side) for side in (have, want))
    if offered != wanted:
        raise InputError(
            f"There are {offered} regions in {have_from} and {wanted} in {want_from}, and no names "
            "to join them by. Use the same atlas for both, and name the regions."
        )
    return Join(np.arange(wanted), False)


def match_regions(
    have: Sequence[str], want: Sequence[str], *, have_from: str, want_from: str
) -> np.ndarray:
    """Positions p such that have[p[i]] is the region want[i]. Both must list the same regions.

    `have_from` and `want_from` name the two sides in messages, such as "the maps".
    """
    check_unique(have, have_from)
    check_unique(want, want_from)
    position = {name: index for index, name in enumerate(have)}
    if position.keys() == set(want):
        return np.array([position[name] for name in want], dtype=np.intp)
    offered, wanted = _by_key(have), _by_key(want)
    ours, theirs = (set(map(measure_of, names)) for names in (have, want))
    if ours.isdisjoint(theirs) and None not in ours | theirs:
        raise InputError(
            f"The regions of {have_from} hold {listing(ours)}, and those of {want_from} "
            f"{listing(theirs)}. Give the same measure."
        )
    for key in wanted:
        # Names that differ only in spelling can be told apart by exact matches alone.
        alike = offered.get(key, [])
        if alike and max(len(alike), len(wanted[key])) > 1 and set(alike) != set(wanted[key]):
            raise InputError(
                f"Ambiguous region names: {listing(alike)} in {have_from} could be "
                f"{listing(wanted[key])} in {want_from}. Give each region one name on both sides."
            )
    missing = [name for name in want if region_key(name) not in offered]
    extra = [name for name in have if region_key(name) not in wanted]
    if missing or extra:
        raise InputError(
            f"The regions of {have_from} and {want_from} do not match. "
            + (f"Missing from {have_from}: {listing(missing)}. " if missing else "")
            + (f"Not in {want_from}: {listing(extra)}. " if extra else "")
            + "Use the same atlas and region names on both sides."
        )
    return np.array(
        [position[name if name in position else offered[region_key(name)][0]] for name in want],
        dtype=np.intp,
    )


def spare_regions(offered: Sequence[str], used: Sequence[str]) -> list[str]:
    """The `offered` regions that are not `used`, provided that all the others are."""
    keys = _by_key(used).keys()
    if not joins_by_name(offered, used) or not keys <= _by_key(offered).keys():
        return []
    spare = [name for name in offered if region_key(name) not in keys]
    # Each name of Schaefer's 100 parcels is among his 400 too, but for another place.
    highest: dict[tuple[str, str], int] = {}
    for stem, number in filter(None, map(_numbered, used)):
        highest[stem] = max(number, highest.get(stem, 0))
    further = [n > highest.get(stem, n) for stem, n in filter(None, map(_numbered, spare))]
    return [] if sum(further) > max(2, len(offered) / 20) else spare


def joins_by_name(first: Sequence[str] | None, second: Sequence[str] | None) -> bool:
    """False if either side has no names, or only a numbering that is not the other's names."""
    if first is None or second is None:
        return False
    if is_numbering(first) and is_numbering(second):
        return False
    if is_numbering(first) or is_numbering(second):
        shared = _by_key(first).keys() & _by_key(second).keys()
        return 2 * len(shared) > min(len(first), len(second))
    return True


def is_numbering(names: Sequence[str]) -> bool:
    """Whether `names` only count the columns: 0, 1, 2… or V1, V2, V3… or Var1, Var2, Var3…"""
    first = _PLACEHOLDER.fullmatch(region_key(names[0])[1]) if len(names) else None
    if not first or int(first[2]) > 1:
        return False
    numbered = enumerate(names, start=int(first[2]))
    return all(region_key(name) == ("", f"{first[1]}{number}") for number, name in numbered)


def names_of(maps: object) -> tuple[str, ...] | None:
    """The column names of a frame. An array, or a frame with pandas' default columns, has none."""
    columns = list(getattr(maps, "columns", []))
    return None if columns == list(range(len(columns))) else tuple(map(str, columns))


def check_unique(names: Iterable[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"Repeated region names in {source}: {listing(repeated)}. Give each region its own "
            "name, with its hemisphere (L_V1, R_V1)."
        )


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few of `names`, for a message."""
    names = list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _numbered(name: str) -> tuple[tuple[str, str], int] | None:
    side, area = region_key(name)
    found = re.fullmatch(r"(.*?)(\d{1,9})", area)
    return ((side, found[1]), int(found[2])) if found else None


def _by_key(names: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[region_key(name)].append(name)
    return dict(groups)
