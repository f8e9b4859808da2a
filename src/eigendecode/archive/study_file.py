"""Study files, and the study.toml that makes a folder a results folder."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from eigendecode.archive import version1
from eigendecode.errors import InputError
from eigendecode.io.atomic import atomic_path
from eigendecode.io.bundle import known_version
from eigendecode.io.opening import is_pattern
from eigendecode.settings import Study, parse_study

SCRATCH = "eigendecode-scratch"  # checkpoints, locks and logs; deleted when the study is done
DEMO_INPUTS = "simulated-inputs"


def read_study(path: str | os.PathLike[str]) -> Study:
    """Read a study file. Its paths count from the folder that holds it."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no study file at {path}. Check the path.")
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a UTF-8 TOML file: {error}.") from None
    record = given.get("record")
    if isinstance(record, dict) and known_version(record.get("format_version"), path) == 1:
        given = version1.upgraded(given, path.parent)
    study = parse_study(given, str(path))

    def beside(name: str) -> str:  # a bare word that names no file may be a fetched name
        found = path.parent / Path(name).expanduser()
        return str(found) if found.exists() or found.suffix or found.name != name else name

    out = path.parent / Path(study.out or f"{path.stem}-results").expanduser()
    return _with_paths(study, beside).model_copy(update={"out": str(out)})


def write_study(study: Study, folder: Path) -> None:
    """Write `folder`/study.toml, with paths that survive moving inputs and results together."""

    def relative(name: str) -> str:
        path, home = Path(name).absolute(), folder.resolve()
        if not (path.exists() or is_pattern(path)):
            return name
        path = path.parent.resolve() / path.name
        return Path(os.path.relpath(path, home) if path.drive == home.drive else path).as_posix()

    stored = _with_paths(study, relative).model_copy(update={"out": "."})
    with atomic_path(folder / "study.toml") as partial:
        partial.write_text(tomli_w.dumps(stored.model_dump(exclude_none=True)), encoding="utf-8")


def as_given(study: Study) -> dict[str, Any]:
    """Plain settings. Graphs that were not named stay so, since the maps decide their default."""
    given = study.model_dump(exclude_none=True)
    for name, source in study.datasets.items():
        if "graphs" not in source.model_fields_set:
            del given["datasets"][name]["graphs"]
    return given


def _with_paths(study: Study, change: Callable[[str], str]) -> Study:
    given = as_given(study)
    for data in given["datasets"].values():
        for section in (data, *data.get("graphs", {}).values()):
            for key in section.keys() & {"maps", "regions", "mask", "participants", "connectome"}:
                section[key] = change(section[key])
        for key in data.keys() & {"atlas", "mesh"}:
            data[key] = [change(name) for name in data[key]]
    return Study.model_validate(given)


def earlier_study(folder: Path) -> Study | None:
    """The study that `folder` holds, or None if it is free. Anything else is refused."""
    path = folder / "study.toml"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out the name of a new folder.")
    study = read_study(path) if path.is_file() else None
    recorded = study is not None and study.record is not None
    # A copy of study.toml does not make a folder ours. Only a run leaves these beside it.
    if recorded and (
        (folder / SCRATCH).is_dir() or any(folder.glob("datasets/*/graphs/*.safetensors"))
    ):
        return study
    entries = {entry.name for entry in folder.glob("*") if not entry.name.startswith(".")}
    if others := sorted(entries - {DEMO_INPUTS, SCRATCH, *[path.name] * recorded}):
        raise InputError(
            f"{folder} already holds other files, such as {others[0]}. Nothing was changed. "
            "Give --out a new or empty folder."
        )
    return study
