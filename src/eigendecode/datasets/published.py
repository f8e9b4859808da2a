"""The files released with El Ouahidi et al. (2022) and by ENIGMA, verified and named."""

import hashlib
import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.datasets.credits import show_credits
from eigendecode.datasets.download import Server, exclusive
from eigendecode.datasets.facts import read_facts, region_names
from eigendecode.datasets.named import OF_THE_PAPER, PUBLISHED, cached_path, is_fetched
from eigendecode.errors import InputError
from eigendecode.io.atomic import atomic_path
from eigendecode.io.opening import PathLike, Progress
from eigendecode.io.tables import write_tsv

_RELEASES = {  # the variable that names a mirror, and the pinned commit on GitHub
    "paper": (
        "EIGENDECODE_PUBLISHED_URL",
        "elouayas/gspconv/2b5d2afd34b308f889b8d277f97b8aad34c6b046",
    ),
    "enigma": (
        "EIGENDECODE_ENIGMA_URL",
        "MICA-MNI/ENIGMA/d66a7ef320a913f9441bf1089b44f1dad11e5724",
    ),
}
_MAX_BYTES = 100 * 2**20  # GitHub stores no larger file

logger = logging.getLogger(__name__)


def fetch_published(
    local_copy: PathLike | None = None,
    names: Sequence[str] | None = None,
    on_progress: Progress = None,
) -> Path:
    """Make the named files (by default the paper's) in the cache, and return their folder.

    With `local_copy`, a clone of the authors' repository or a folder of its files, nothing is
    downloaded. If it is partial and no names are given, what it allows is made.
    """
    wanted = list(OF_THE_PAPER if names is None else names)
    if unknown := [name for name in wanted if name not in PUBLISHED]:
        raise InputError(f"{unknown[0]} is not published. Choose from {', '.join(PUBLISHED)}.")
    folder = cached_path("glasser").parent
    copied = None if local_copy is None else _find_copies(Path(local_copy))
    if copied is not None:
        lacking = {name: absent for name in wanted if (absent := _lacking(name, copied))}
        listed = "; ".join(f"{name} needs {', '.join(files)}" for name, files in lacking.items())
        message = f"{local_copy} is incomplete: {listed}. Add the files, or download them."
        if lacking and names is not None:
            raise InputError(message)
        if lacking:
            logger.warning("Not everything can be made. %s", message)
        wanted = [name for name in wanted if name not in lacking]

    to_make = [name for name in wanted if not is_fetched(name)]
    entries = [PUBLISHED[name] for name in wanted]
    show_credits(key for entry in entries for key in (entry.release, entry.regions, *entry.credits))
    if to_make:  # a finished cache may be read-only
        with exclusive(folder):
            for done, name in enumerate(to_make):
                if on_progress:
                    on_progress(done, len(to_make))
                if not is_fetched(name):  # another process may have made it meanwhile
                    _make(name, copied, folder / "released")
        if on_progress:
            on_progress(len(to_make), len(to_make))
    return folder


def _make(name: str, copied: dict[str, Path] | None, downloads: Path) -> None:
    mirror, commit = _RELEASES[(entry := PUBLISHED[name]).release]
    with Server(os.environ.get(mirror) or f"https://raw.githubusercontent.com/{commit}") as server:
        files = {
            part: _verified(path, copied, server, downloads) for part, path in entry.sources.items()
        }
    _WRITERS[entry.kind](name, files)


def _find_copies(folder: Path) -> dict[str, Path]:
    found = {
        path: copy
        for path in read_facts("checksums").path
        for copy in (folder / Path(path).name, folder / path)
        if copy.is_file()
    }
    if not found:
        raise InputError(
            f"{folder} holds none of the published files, such as functional_graph.pt. "
            "Give a clone of github.com/elouayas/gspconv or MICA-MNI/ENIGMA, or a folder of files."
        )
    return found


def _lacking(name: str, copied: dict[str, Path]) -> list[str]:
    needed = () if is_fetched(name) else PUBLISHED[name].sources.values()
    return [Path(path).name for path in needed if path not in copied]


def _verified(path: str, copied: dict[str, Path] | None, server: Server, downloads: Path) -> Path:
    file = downloads / Path(path).name if copied is None else copied[path]
    if file.is_file() and _is_released(path, file):
        return file
    if copied is not None:
        raise InputError(f"{file} has the wrong checksum. Copy it again, or download it.")
    server.download(path, file, partial(_is_released, path), _MAX_BYTES)
    return file


def _is_released(path: str, file: Path) -> bool:
    pinned = read_facts("checksums").set_index("path").loc[path]
    git_header = b"blob %d\0" % file.stat().st_size
    digest = hashlib.sha256() if pinned.sha256 else hashlib.sha1(git_header)
    with file.open("rb") as content:
        hashlib.file_digest(content, lambda: digest)
    return digest.hexdigest() == (pinned.sha256 or pinned.git_blob_sha1)


def _tensor(file: Path) -> np.ndarray:
    import torch

    return torch.load(file, map_location="cpu", weights_only=True).numpy(force=True)


def _write_graph(name: str, files: dict[str, Path]) -> None:
    regions, file = region_names(PUBLISHED[name].regions), files["graph"]
    weights = np.loadtxt(file, delimiter=",") if file.suffix == ".csv" else _tensor(file)
    if name == "glasser-structural":  # alone in the release, it lists the left hemisphere first
        weights = np.roll(weights, len(regions) // 2, axis=(0, 1))
    table = pd.DataFrame(weights, index=regions, columns=regions, dtype=np.float64)
    write_tsv(table.reset_index(names="region"), cached_path(name))


def _write_maps(name: str, files: dict[str, Path]) -> None:
    regions, parts = region_names(PUBLISHED[name].regions), []
    tasks = read_facts(f"{name.partition('-')[0]}_tasks").task.to_numpy()
    for split in ("train", "val", "test"):
        if f"{split} maps" in files:
            rows = pd.DataFrame({"split": split, "task": tasks[_tensor(files[f"{split} labels"])]})
            values = _tensor(files[f"{split} maps"]).reshape(len(rows), len(regions))
            parts.append(rows.join(pd.DataFrame(values, columns=regions)))
    write_tsv(pd.concat(parts), cached_path(name))


def _write_atlas(name: str, files: dict[str, Path]) -> None:
    """Renumber the labels 1 to 360. As released, they are 1 to 180, then 300, 600... 54000."""
    import nibabel

    released = nibabel.Nifti1Image.from_filename(files["atlas"])
    values = np.rint(released.get_fdata()).astype(np.int32)
    labels = np.where(values > 180, 180 + values // 300, values).astype(np.int16)
    image = nibabel.Nifti1Image(labels, released.affine)
    image.set_sform(released.affine, "mni")
    image.header.set_xyzt_units("mm")
    # The table goes first: the image is what marks the atlas as fetched.
    write_tsv(read_facts("glasser_regions"), cached_path(name).with_name(f"{name}.tsv"))
    with atomic_path(cached_path(name)) as unfinished:
        image.to_filename(unfinished)


_WRITERS = {"graph": _write_graph, "maps": _write_maps, "atlas": _write_atlas}
