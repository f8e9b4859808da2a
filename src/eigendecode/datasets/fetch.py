"""Fetch anything by name."""

import re
from collections.abc import Sequence
from pathlib import Path

from eigendecode.datasets import named
from eigendecode.datasets.published import fetch_published
from eigendecode.errors import InputError
from eigendecode.io.opening import PathLike, Progress

# A bare number, or the address of the collection's page.
_COLLECTION = re.compile(r"(?:(?:https?://)?(?:www\.)?neurovault\.org/collections/)?([0-9]+)/?")


def fetch(
    name: str,
    local_copy: PathLike | None = None,
    skip: Sequence[int] = (),
    on_progress: Progress = None,
) -> list[Path]:
    """Bring `name` into the cache and return its files.

    `name` is "published", one published file such as "glasser", a preset ("ibc", "hcp") or a
    NeuroVault collection's number or address.
    """
    name = name.strip().lower()
    if numbered := _COLLECTION.fullmatch(name):
        name = f"neurovault-{numbered[1]}"
    if (number := named.collection_number(name)) is not None:
        from eigendecode.datasets.neurovault import fetch_neurovault  # needs ISA-L

        if local_copy is not None:
            raise InputError("--local-copy is for the published files. Leave it out.")
        return [fetch_neurovault(name, number, skip, on_progress)]
    known = ["published", *named.PUBLISHED, *named.PRESETS]
    if name not in known:
        raise InputError(
            f"There is nothing called {name} to fetch.{named.suggestion(name, known)} "
            f"Give a NeuroVault collection's number or one of: {', '.join(known)}."
        )
    if skip:
        raise InputError("--skip is for the images of a NeuroVault collection. Leave it out.")
    names = None if name == "published" else [name]
    fetch_published(local_copy, names, on_progress)
    return [named.cached_path(own) for own in names or named.OF_THE_PAPER if named.is_fetched(own)]
