"""What the name of an image says of it, and which images may be analysed together."""

import re
from pathlib import Path

import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images import without_extension
from eigendecode.regions import listing

_ENTITY = re.compile(r"([a-z]+)-(.+)")
# contrast-left_hand must not become contrast-left, and sub-01_faces must stay sub-01.
_FREE_TEXT = {"contrast", "condition", "cond", "desc", "label", "task"}
# SPM puts a letter in front for each step of warping, smoothing and reslicing.
STATISTIC = re.compile(
    r"(?:.*_)?(?P<spm>[swr]{0,3}(?:con|spmT|spmF|ess|beta|Res))_(?P<spm_number>\d{4})\d*"
    r"|(?:.*_)?(?P<fsl>pe|cope|varcope|z?f?stat|tstat|tdof_t)(?P<fsl_number>\d+)"
    r"|(?P<other>ResMS|RPV|sigmasquareds|res4d)"
)
_NATIVE_SPACES = {"t1w", "t2w", "anat", "func", "native", "fsnative", "individual", "orig"}
_NATIVE_SPACES |= {"bold", "boldref", "run", "sbref", "scanner", "subject"}
_FAMILIES = ("mni", "fsaverage", "fslr", "talairach")  # of spaces that only differ slightly
_ONE_KIND = {"stat": "statistics", "space": "spaces", "node": "levels of analysis"}


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a relative path; those of the file outrank its folders'."""
    found: dict[str, str] = {}
    for part in (*path.parts[:-1], stem := without_extension(path.name)):
        key, rest = "", []
        for word in part.split("_"):
            if pair := _ENTITY.fullmatch(word):
                key, found[pair[1]] = pair[1], pair[2]
            elif key in _FREE_TEXT and word not in ("statmap", "bold"):
                found[key] += f"_{word}"
            elif key:
                rest.append(word)
    if named := STATISTIC.fullmatch(stem):
        found = {"stat": named["spm"] or named["fsl"] or named["other"]} | found
    found |= {"space": "orig"} if stem.endswith("+orig") else {}
    return found | ({"suffix": "_".join(rest)} if rest else {})


def with_kinds(rows: pd.DataFrame, path_column: str) -> pd.DataFrame:
    """A user's table of paths, with the statistic and space that all of their names give."""
    named = pd.DataFrame([entities(Path(Path(path).name)) for path in rows[path_column]])
    named = named.filter(list(_ONE_KIND)).dropna(axis=1).set_axis(rows.index)
    return rows.join(named.drop(columns=list(rows), errors="ignore"))


def check_one_kind(rows: pd.DataFrame, atlas_name: str) -> None:
    """Refuse mixed statistics, spaces or levels, and a space that is not the atlas's."""
    for column, kinds in _ONE_KIND.items():
        if column in rows and rows[column].nunique() > 1:
            found = sorted(set(rows[column]))
            standard = [value for value in found if value.casefold() not in {"", *_NATIVE_SPACES}]
            pick = "z" if "z" in found else (standard or found)[0]
            raise InputError(
                f"The images mix {kinds}: {listing(value or '(none)' for value in found)}. "
                f"Pick one, for example with --where {column}={pick}."
            )
    space, own = rows["space"].iloc[0] if "space" in rows else "", entities(Path(atlas_name))
    theirs, people = own.get("space") or own.get("tpl", ""), set(rows.get("sub", [None]))
    if space.casefold() in _NATIVE_SPACES:
        if theirs != space or people != {own.get("sub")}:
            raise InputError(
                f"The images are in space-{space}, each subject's own, which the atlas is not in. "
                "Normalise them (for FEAT, with featregapply) and pick those with --where "
                "space=NAME, or give one subject's images an atlas with the same sub- and space- "
                "in its name."
            )
    elif (ours := _family(space)) and _family(theirs) not in (ours, None):
        raise InputError(
            f"The images are in space-{space} and the atlas in space-{theirs}. Use an atlas in "
            "the images' space."
        )


def _family(space: str) -> str | None:
    known = (own for own in _FAMILIES if space.casefold().startswith(own))
    return "native" if space.casefold() in _NATIVE_SPACES else next(known, None)
