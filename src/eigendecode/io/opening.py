"""What every reader of a user's file does first and last."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigendecode.errors import InputError

PathLike = str | os.PathLike[str]
IMAGE_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".gii", ".gii.gz")


def is_image_name(path: PathLike) -> bool:
    return str(path).lower().endswith(IMAGE_SUFFIXES)


def existing_file(path: PathLike) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    return path


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a format's library raises on it: their error types are legion."""
    try:
        yield
    except (InputError, PermissionError, KeyboardInterrupt, GeneratorExit, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        reason = str(error).partition("\n")[0][:120] or type(error).__name__
        if isinstance(error, UnicodeError) or "UTF8" in reason:
            raise InputError(
                f"{path} holds text that is not UTF-8, or is no {kind}. "
                'Save it as UTF-8 ("CSV UTF-8" in Excel).'
            ) from error
        raise InputError(
            f"{path} is cut off, damaged or no {kind} ({reason!r}). Copy or save it again."
        ) from error
