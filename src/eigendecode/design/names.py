"""Labels and ids that are one thing spelt twice."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from eigendecode.errors import InputError

_PREFIX = re.compile(r"^sub(j(ect)?)?(?![a-z])[\s_-]*|^sub-")
_VISIT = re.compile(
    r"([\s_.-]+|(?<=\d))"
    r"((ses|session|run|visit|scan|wave|timepoint|tp)[\s_-]*\d|(ses|task|acq)-"
    r"|(baseline|follow-?up|(re)?test|pre|post)$).*"
)


def check_spelling(names: Iterable[object], where: str) -> None:
    """Refuse `Face` beside `face`, or `1` beside `1.0`: each would be a class of its own."""
    seen: dict[object, str] = {}
    for name in map(str, names):
        key: object = _folded(name)
        with suppress(ValueError, OverflowError):
            key = float(name) if float(name) != int(float(name)) else _whole(name)
        if key in seen:
            raise InputError(
                f"{where} holds {seen[key]!r} and {name!r}. Spell them alike, or if they differ, "
                "make that plainer."
            )
        seen[key] = name


def check_one_id_each(subjects: np.ndarray, groups: np.ndarray | None, where: str) -> None:
    """Refuse one person under two ids, unless a group keeps both in one fold."""
    ids, first_rows = np.unique(subjects, return_index=True)
    units = dict(zip(ids, ids if groups is None else groups[first_rows], strict=True))
    people = {name: _person(name) for name in ids.tolist()}
    owners = {person: name for name, person in reversed(people.items())}
    for name, person in people.items():
        for other in (owners[person], owners.get(re.sub(r"_[^_]*$", "", person), name)):
            if units[other] != units[name]:
                raise InputError(
                    f"{where} holds {other!r}, {name!r}, so one person may be both trained and "
                    "tested on. Give each person one id, plainly unlike the others, or keep "
                    "these together with --group."
                )


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip(". "))


def _whole(name: str) -> int:
    """Exactly, where a float would merge long numbers."""
    return int(name) if name.strip().lstrip("+-").isdigit() else int(float(name))


def _person(name: str) -> str:
    """The same for `101`, `101.0`, `0101` and `sub-101_ses-2`."""
    bare = _VISIT.sub("", _PREFIX.sub("", re.sub(r"\.0+$", "", _folded(name)))) or name
    return re.sub(r"(?<![\d.])0+(?=\d)", "", bare)
