"""Downloads that retry, resume and appear under their name only when whole and verified."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import requests
import urllib3
from requests.adapters import HTTPAdapter

from eigendecode import __version__

BACKOFF = 1.0  # seconds; doubles with each retry, unless the server sends Retry-After
_TIMEOUT = (15, 120)  # seconds to connect, and of silence: NeuroVault is slow to list
_BAD_REPLIES = 4  # cut or damaged replies that bring nothing new, before giving up

logger = logging.getLogger(__name__)


class DownloadError(OSError):
    """Something could not be fetched. What did arrive is kept for the next try."""


class ServerDown(DownloadError):
    """The server as a whole fails, so asking it for other files is pointless."""


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the only process that writes in `folder`. A killed process frees the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", mode=0o666)  # a lab's other users must open it too
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        logger.info("Waiting for another fetch into %s.", folder)
        held = lock.acquire()
    with held:
        yield


class Server(requests.Session):
    """One host. urllib3 retries refusals and errors; replies that break off are retried here."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self.address = address.rstrip("/")
        self.stopping = threading.Event()  # ends the downloads of other threads
        self.headers["User-Agent"] = f"eigendecode/{__version__}"
        retry = urllib3.Retry(
            total=6,
            connect=2,
            backoff_factor=BACKOFF,
            status_forcelist=(408, 429, 500, 502, 503, 504),
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=retry))

    def read_json(self, path: str, **query: int) -> dict[str, Any]:
        for _ in range(_BAD_REPLIES):
            with self._open(path, {"Accept": "application/json"}, query) as reply:
                try:
                    content = reply.json()
                except requests.RequestException:  # cut off, timed out or not JSON
                    continue
            if isinstance(content, dict):
                return content
        raise DownloadError(f"{self.address}/{path} keeps sending a broken reply. Try again later.")

    def download(
        self, path: str, target: Path, is_intact: Callable[[Path], bool], max_bytes: int
    ) -> None:
        """Fetch `path`, going on from an earlier attempt. The caller holds the folder's lock."""
        partial = target.with_name(f".{target.name}.part")
        target.parent.mkdir(parents=True, exist_ok=True)
        bad_replies = most_held = 0
        while bad_replies < _BAD_REPLIES:
            try:
                self._append(path, partial, max_bytes)
            except urllib3.exceptions.HTTPError:  # the reply broke off
                problem, held = "the connection keeps breaking", _size(partial)
                bad_replies += held <= most_held
                most_held = max(held, most_held)
                continue
            if _size(partial) <= max_bytes and is_intact(partial):
                partial.replace(target)
                return
            partial.unlink()
            problem = "it keeps arriving with the wrong size or checksum"
            bad_replies += 1
        raise DownloadError(f"{self.address}/{path}: {problem}.")

    def _append(self, path: str, partial: Path, max_bytes: int) -> None:
        headers = {"Accept-Encoding": "identity"}  # so that byte offsets are the file's own
        if held := _size(partial):
            headers["Range"] = f"bytes={held}-"
        with self._open(path, headers) as reply:
            if reply.status_code == 416:  # nothing lies past what we hold
                return
            with partial.open("ab" if reply.status_code == 206 else "wb") as out:
                while out.tell() <= max_bytes and (
                    chunk := reply.raw.read1(1 << 18, decode_content=False)
                ):
                    out.write(chunk)
                    out.flush()
                    if self.stopping.is_set():
                        raise InterruptedError
                os.fsync(out.fileno())

    def _open(
        self, path: str, headers: dict[str, str], query: dict[str, int] | None = None
    ) -> requests.Response:
        url = f"{self.address}/{path}"
        try:
            reply = self.get(url, params=query, headers=headers, stream=True, timeout=_TIMEOUT)
        except requests.RequestException as error:
            raise ServerDown(
                f"Cannot reach {self.address} ({type(error).__name__}). Check the network and "
                "HTTPS_PROXY; on a cluster, fetch from a login node."
            ) from error
        if reply.ok or (reply.status_code == 416 and "Range" in headers):
            return reply
        reply.close()
        if reply.status_code == 429 or reply.status_code >= 500:
            raise ServerDown(f"{url} keeps answering HTTP {reply.status_code}. Try again later.")
        raise DownloadError(f"{url} is missing or not public (HTTP {reply.status_code}).")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
