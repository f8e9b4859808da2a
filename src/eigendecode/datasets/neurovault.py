"""A NeuroVault collection, whole or not at all: its table is written once every image is in."""

import logging
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from urllib.parse import urlsplit

import pydantic
from isal import igzip, isal_zlib

from eigendecode import limits
from eigendecode.datasets.credits import show_credits
from eigendecode.datasets.download import DownloadError, Server, ServerDown, exclusive
from eigendecode.datasets.named import PRESETS, cached_path
from eigendecode.datasets.neurovault_table import Image, collection_table
from eigendecode.errors import InputError
from eigendecode.io.opening import Progress
from eigendecode.io.tables import write_tsv

_PAGE_SIZES = (1000, 770, 310)  # NeuroVault's largest, then others that move the page breaks
_CONNECTIONS = 4
_OUTAGE = 8  # images in a row that the server fails on, before it is taken to be down

logger = logging.getLogger(__name__)


class _Page(pydantic.BaseModel):
    count: pydantic.NonNegativeInt
    results: list[Image]


def fetch_neurovault(name: str, number: int, skip: Sequence[int], on_progress: Progress) -> Path:
    """Download `ibc`, `hcp` or `neurovault-NUMBER`, and return the table of its images.

    With `skip`, the ids of images to do without, the table gets a name that says it is partial.
    """
    table_path = cached_path(name)
    with Server(os.environ.get("EIGENDECODE_NEUROVAULT_URL") or "https://neurovault.org") as server:
        about = server.read_json(f"api/collections/{number}/")
        described = [str(about[key]) for key in ("name", "authors", "DOI") if about.get(key)]
        logger.info("NeuroVault collection %d: %s", number, _printable("; ".join(described)))
        show_credits(["neurovault", *(key for key in PRESETS if PRESETS[key] == number)])
        images = {image.id: image for image in _list_images(server, number)}
        table = collection_table(list(images.values()), name)
        if strangers := sorted(set(skip) - set(table["id"])):
            raise InputError(f"{name} has no image {strangers[0]}. Skip only ids that failed.")
        if skip:
            table = table[~table["id"].isin(skip)]
            table_path = table_path.with_stem(f"{table_path.stem}-partial")
            logger.warning("%s leaves out %d images of %s.", table_path.name, len(set(skip)), name)
        with exclusive(table_path.parent):
            wanted = [images[identifier] for identifier in table["id"]]
            _download_images(server, wanted, table_path.parent, on_progress)
            write_tsv(table, table_path)
    return table_path


def _list_images(server: Server, number: int) -> list[Image]:
    """Every record, by id. NeuroVault pages an unsorted query, so pages can overlap and skip."""
    found: dict[int, Image] = {}
    count, path = None, f"api/collections/{number}/images/"
    for page_size in _PAGE_SIZES:
        offset = 0
        while True:
            try:
                page = _Page.model_validate(server.read_json(path, limit=page_size, offset=offset))
            except pydantic.ValidationError as error:
                where = ".".join(map(str, error.errors()[0]["loc"]))
                raise DownloadError(
                    f"{server.address}/{path} is no list of images that we know (see {where}). "
                    "Try again later, or update eigendecode."
                ) from error
            limits.check_limit(page.count, limits.MAX_MAPS, "images", "Choose another collection.")
            if page.count != count:  # the collection was edited: what was read may be gone
                found, count = {}, page.count
            found |= {image.id: image for image in page.results}
            offset += len(page.results)
            if not page.results or offset >= count:
                break
        if len(found) == count:
            return [found[identifier] for identifier in sorted(found)]
    raise DownloadError(
        f"NeuroVault counts {count:,} images in collection {number} but lists {len(found):,}. "
        "Try again later."
    )


def _download_images(
    server: Server, images: list[Image], folder: Path, on_progress: Progress
) -> None:
    needed = [image for image in images if not _is_here(image, folder)]
    total, free = sum(image.size for image in needed), shutil.disk_usage(folder).free
    if total > free:
        raise InputError(
            f"The images need {total / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free. "
            "Make room, or set EIGENDECODE_CACHE to a larger disk."
        )
    logger.info("%d of %d images to download, %.2f GB.", len(needed), len(images), total / 1e9)

    def download(image: Image) -> None:
        if not image.file:
            raise DownloadError("NeuroVault lists no file for it.")
        # Of the record's address only the path is used: we talk to one host.
        path = urlsplit(image.file).path.lstrip("/")
        target = folder / image.local_path
        server.download(path, target, lambda file: _is_intact(file, image), image.size)

    failures: dict[int, DownloadError] = {}
    done = failed_in_a_row = 0
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        jobs = {pool.submit(download, image): image for image in needed}
        for job in as_completed(jobs):
            try:
                job.result()
                failed_in_a_row = 0
            except DownloadError as error:
                failures[jobs[job].id] = error
                failed_in_a_row += isinstance(error, ServerDown)
                if failed_in_a_row == _OUTAGE:
                    break
            done += jobs[job].size
            if on_progress:
                on_progress(done, total)
    finally:
        server.stopping.set()
        pool.shutdown(cancel_futures=True)
    if failures:
        missing = [image.id for image in needed if not _is_here(image, folder)]
        shown = " ".join(map(str, missing[:20])) + (" ..." if len(missing) > 20 else "")
        raise DownloadError(
            f"Incomplete: {len(missing):,} of {len(images):,} images are missing (ids {shown}), "
            f"so no table was written. Image {min(failures)}: "
            f"{_printable(str(failures[min(failures)]))} The rest are kept: run the same command "
            "to go on, or add --skip ID to do without an image."
        )


def _is_here(image: Image, folder: Path) -> bool:
    file = folder / image.local_path
    return file.is_file() and file.stat().st_size == image.size


def _is_intact(file: Path, image: Image) -> bool:
    """NeuroVault publishes sizes but no checksums. A gzipped image carries its own."""
    if file.stat().st_size != image.size or image.size == 0:
        return False
    if image.local_path.endswith(".gz"):
        try:
            with igzip.open(file) as content:
                while content.read(1 << 22):
                    pass
        except (igzip.BadGzipFile, EOFError, isal_zlib.error):  # type: ignore[misc]
            return False
    return True


def _printable(text: str) -> str:
    """Text that anyone can upload must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
