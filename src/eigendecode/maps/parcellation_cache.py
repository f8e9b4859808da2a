"""Parcellated values kept between runs: a small file per image and atlas, written atomically."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from eigendecode import __version__
from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.io.cache import cache_dir

_KIND = "parcellated image"
# File times are coarse: a file this young could change again and keep its time.
_SETTLED_NANOSECONDS = 3 * 10**9


class ValueCache:
    """The values of image files under one atlas, its mask included."""

    def __init__(self, atlas_checksum: str) -> None:
        self.folder = cache_dir() / "parcellated" / f"{__version__}-{atlas_checksum[:24]}"
        self.writable = True

    def get(self, files: list[Path], compute: Callable[[], Bundle]) -> Bundle:
        """What `compute` gives for `files`, from the cache if none of them has changed."""
        try:
            stamps = _stamps(files)
            young = any(time.time_ns() - max(stamp[-2:]) < _SETTLED_NANOSECONDS for stamp in stamps)
            # The name as given counts too: it can hold the hemisphere, and a link may change it.
            name = repr([str(file.absolute()) for file in files]).encode()
            entry = self.folder / hashlib.sha256(name).hexdigest()[:32]
            with suppress(InputError, OSError):  # absent or damaged: compute it again
                stored = read_bundle(entry, _KIND)
                same = stored.meta["stamps"] == stamps
                if same and (not stored.meta["content"] or stored.meta["content"] == _hash(files)):
                    return stored
            content = _hash(files) if young else ""
        except OSError:
            return compute()  # which names the file that cannot be read
        result = compute()
        result.meta |= {"stamps": stamps, "content": content}
        if self.writable:
            self._store(entry, result)
        return result

    def _store(self, entry: Path, result: Bundle) -> None:
        try:
            write_bundle(entry, result, _KIND)
        except OSError as error:
            if self.writable:
                self.writable = False
                logging.getLogger(__name__).warning(
                    "Parcellated values are not cached (%s). Set EIGENDECODE_CACHE to a folder "
                    "that you can write.",
                    error,
                )


def _stamps(files: list[Path]) -> list[list[int]]:
    """The change time moves with every write, even one that puts the modification time back."""
    stats = [file.stat() for file in files if file.exists()]
    return [[s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns] for s in stats]


def _hash(files: list[Path]) -> str:
    digests = []
    for file in filter(Path.exists, files):
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return " ".join(digests)
