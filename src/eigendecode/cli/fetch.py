from pathlib import Path

from eigendecode.cli.console import output, progress_bar


def fetch(name: str, /, *, local_copy: Path | None = None, skip: tuple[int, ...] = ()) -> None:
    """Download the published data or a NeuroVault collection, and print the files' paths.

    Files go to a cache, which EIGENDECODE_CACHE moves. After an interruption, the same command
    goes on where it stopped.

    Parameters
    ----------
    name
        published: all the tables, graphs and the atlas of El Ouahidi et al. (2022). One of them,
        such as glasser, glasser-functional, glasser-structural or ibc-glasser. One of ENIGMA's
        connectomes: desikan or schaefer100 to schaefer400, then -structural or -functional. ibc or
        hcp: the images that the paper chose from NeuroVault. Or a NeuroVault collection's number.
    local_copy
        Take the published files from this folder, and download nothing.
    skip
        Ids of NeuroVault images to do without. The table's name then ends in -partial.
    """
    from eigendecode.datasets.fetch import fetch as fetch_by_name

    with progress_bar(f"Fetching {name}") as on_progress:
        paths = fetch_by_name(name, local_copy, skip, on_progress)
    for path in paths:
        output.print(str(path))
