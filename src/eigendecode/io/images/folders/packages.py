"""Which contrast a map of SPM, FEAT or AFNI holds, by what the package left beside it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from eigendecode.io.images import open_image, without_extension
from eigendecode.io.images.folders.entities import STATISTIC
from eigendecode.io.images.nifti import description
from eigendecode.io.opening import existing_file, reading

PREFERRED = ("con", "cope", "Coef", "zstat", "spmT", "tstat", "beta", "pe")  # of several statistics
BRICK = re.compile(r"(?P<contrast>.*?)(#\d+)?_(?P<stat>Coef|mean|[TF]stat|Zscr|R\^2)")
_DESCRIBED = re.compile(r"(?i)contrast (?:- )?\d+: (.+)|beta \(\d+\) - (.+)")
_REGRESSOR = re.compile(r"Sn\((?P<run>\d+)\) (?:(?P<contrast>.+)\*bf\(1\)|.*)")
_LONGEST = 79  # characters of a header's description; a name that reaches it was cut


def maps_of(path: Path) -> Iterator[dict[str, str]]:
    """The columns of each map in a file. A contrast of "" marks a map that is of no condition."""
    named = STATISTIC.fullmatch(without_extension(path.name))
    if path.suffix.lower() == ".head":
        for volume, label in enumerate(open_image((path,)).map_names or [""]):
            found = brick.groupdict() if (brick := BRICK.fullmatch(label)) else {}
            drift = {"contrast": ""} if "Pol#" in label else {}
            yield found | drift | ({"volume": str(volume)} if label else {})
    elif named and named["spm"]:
        yield _from_spm(path, int(named["spm_number"]), named["spm"].endswith("beta"))
    elif named and named["fsl"]:
        yield _from_feat(path, int(named["fsl_number"]), named["fsl"])
    else:
        yield {}


def _from_spm(path: Path, number: int, is_beta: bool) -> dict[str, str]:
    text = description(path)
    name = (found[1] or found[2]) if (found := _DESCRIBED.search(text)) else ""
    if (not name or len(text) >= _LONGEST) and (model := path.with_name("SPM.mat")).exists():
        name = dict(enumerate(_spm_names(model, model.stat().st_mtime_ns)[is_beta], 1)).get(
            number, name
        )
    if is_beta and (regressor := _REGRESSOR.fullmatch(name)):
        return regressor.groupdict("")
    return {"contrast": name.strip()} if name else {"number": str(number)}


@lru_cache(maxsize=1)  # a folder's maps come in a row
def _spm_names(model: Path, changed: int) -> tuple[list[str], list[str]]:
    """Those of the contrasts, and those of the regressors."""
    from eigendecode.io.arrays import read_variable  # SciPy is slow to import

    spm = read_variable(model, "SPM")
    with reading(model, "model of SPM"):
        lists = (spm.get(part, {}) for part in ("xCon", "xX"))
        names: list[Any] = [own.get("name", []) if isinstance(own, dict) else [] for own in lists]
    return [*map(str, np.ravel(names[0]))], [*map(str, np.ravel(names[1]))]


def _from_feat(path: Path, number: int, stat: str) -> dict[str, str]:
    moved = path.parent.parent.name == "reg_standard"
    feat = path.absolute().parents[: 2 + moved][-1]
    names = dict(re.findall(r"(?m)^/ContrastName(\d+)[ \t]+(.*?)\s*$", _text(feat / "design.con")))
    name, found = names.get(str(number), "").strip('" ') * (stat != "pe"), {}
    if feat.parent.suffix == ".gfeat":  # a folder for each contrast of the level below
        below = _text(feat / "design.lev").strip() or feat.stem
        name, found = below + f": {name}" * (len(names) > 1), {"node": "higher"}
    elif not moved and (text := _text(matrix := feat / "reg/example_func2standard.mat")):
        with reading(matrix, "matrix of FSL"):
            unmoved = np.allclose(np.loadtxt(text.splitlines()), np.eye(4))
        found = {} if unmoved else {"space": "func"}
    return found | ({"contrast": name} if name else {"number": str(number)})


def _text(path: Path) -> str:
    if not (path.exists() or path.is_symlink()):
        return ""
    path = existing_file(path)
    with reading(path, "table"):
        return path.read_text("utf-8")
