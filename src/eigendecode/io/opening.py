"""What every reader of a user's file does first and last."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from eigendecode.errors import InputError

Item = TypeVar("Item")
PathLike = str | os.PathLike[str]
Progress = Callable[[float, float], None] | None  # is told how much is done, and of how much
IMAGE_SUFFIXES = (
    *(".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".gii", ".gii.gz"),
    *(".mgz", ".mgh", ".annot", ".head", ".brik", ".brik.gz"),
)
NO_GLM = (
    "are BOLD runs or their events, not maps. Fit a first-level model first, for a map of each "
    "condition: the manual's page on first-level maps has a recipe for fMRIPrep's output."
)
_POINTER_BYTES = 1024  # at most, in a file that Git leaves in place of the content


def is_image_name(path: PathLike) -> bool:
    return str(path).lower().endswith(IMAGE_SUFFIXES)


def is_pattern(path: PathLike) -> bool:
    """Such as con/{condition}_sub_{subject}.nii. A file of that very name outranks it."""
    return bool(re.search(r"\{\w+\}|\*", str(path))) and not os.path.lexists(path)


def existing_file(path: PathLike, kind: str = "file") -> Path:
    path = Path(path).expanduser()
    start = str(path.readlink()) if path.is_symlink() and not path.exists() else ""
    if path.is_file() and path.stat().st_size < _POINTER_BYTES:
        with reading(path, kind):
            start = path.read_text("latin-1").partition("\n")[0]
    if start.startswith("version https://git-lfs"):
        raise InputError(f"{path} is only a Git LFS pointer. Get its content with `git lfs pull`.")
    if re.match(r"[^\t,;]*/annex/objects/", start):
        raise InputError(
            f"The content of {path} was never downloaded. Get it with `datalad get` or "
            "`git annex get`."
        )
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}. Check the path.")
    return path


@contextmanager
def reading(name: PathLike, kind: str) -> Iterator[None]:
    """Name the file in whatever a format's library raises on it: their error types are legion.

    Put nothing but the library's calls inside, or a bug of ours is blamed on the user's file.
    """
    try:
        yield
    except (KeyboardInterrupt, GeneratorExit, SystemExit):
        raise
    except PermissionError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Check its rights.") from error
    except BaseException as error:  # a panic in a Rust library is no Exception
        reason = str(error).partition("\n")[0][:120] or type(error).__name__
        if kind == "table" and (isinstance(error, UnicodeError) or "UTF8" in reason):
            raise InputError(
                f"{name} holds text that is not UTF-8, or is no table. "
                'Save it as UTF-8 ("CSV UTF-8" in Excel).'
            ) from error
        raise damaged(name, kind, reason) from error


def read_each(items: Iterable[Item], name: PathLike, kind: str) -> Iterator[Item]:
    """A library's iterator under `reading`. What the caller does with each item is not under it."""
    with reading(name, kind):
        yield from items


def damaged(name: PathLike, kind: str, reason: str) -> InputError:
    return InputError(
        f"{name} cannot be read: it is cut off, damaged or no {kind} ({reason!r}). "
        "Copy or save it again."
    )
