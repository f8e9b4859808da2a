"""Parcellated values kept between runs: a small file per image and atlas.

Each file starts with its own checksum. One that a crash or a second process left half written
is simply computed again, so there are no locks and no waiting for the disk.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from eigendecode import __version__
from eigendecode.io.bundle import Bundle
from eigendecode.io.cache import cache_dir

# File times are coarse: a file this young could change again and keep its time.
_SETTLED_NANOSECONDS = 3 * 10**9


class ValueCache:
    """The values of image files under one atlas, its mask included."""

    def __init__(self, atlas_checksum: str) -> None:
        self.folder = cache_dir() / "parcellated" / f"{__version__}-{atlas_checksum[:24]}"
        self.writable = True

    def get(self, files: list[Path], compute: Callable[[], Bundle]) -> Bundle:
        """What `compute` gives for `files`, from the cache if none of them has changed."""
        # The name as given counts too: it can hold the hemisphere, and a link may change it.
        name = repr([str(file.absolute()) for file in files]).encode()
        entry = self.folder / hashlib.sha256(name).hexdigest()[:32]
        try:
            stamps, stored = _stamps(files), _read(entry)
            if stored and stored.meta["stamps"] == stamps:
                content = stored.meta["content"]
                if not content or content == _hash(files):
                    return stored
            young = any(time.time_ns() - max(s[-2:]) < _SETTLED_NANOSECONDS for s in stamps)
            content = _hash(files) if young else ""
        except OSError:
            return compute()  # which names the file that cannot be read
        result = compute()
        result.meta |= {"stamps": stamps, "content": content}
        if self.writable:
            self._write(entry, result)
        return result

    def _write(self, entry: Path, result: Bundle) -> None:
        meta = np.frombuffer(json.dumps(result.meta).encode(), np.uint8)
        content = safetensors.numpy.save({**result.arrays, "meta": meta})
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            entry.write_bytes(hashlib.sha256(content).digest() + content)
        except OSError as error:
            if self.writable:
                self.writable = False
                logging.getLogger(__name__).warning(
                    "Parcellated values are not cached (%s). Set EIGENDECODE_CACHE to a folder "
                    "that you can write.",
                    error,
                )


def _read(entry: Path) -> Bundle | None:
    with suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(content := stored[32:]).digest() == stored[:32]:
            arrays = safetensors.numpy.load(content)
            return Bundle(arrays, json.loads(arrays.pop("meta").tobytes()))
    return None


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
