from pathlib import Path
from typing import Literal

from eigendecode.cli.console import output, progress_bar


def graph(
    *inputs: Path,
    out: Path,
    regions: Path | None = None,
    atlas: list[str] | None = None,
    mask: Path | None = None,
    neighbors: int = 8,
    symmetrize: bool = False,
    kind: Literal["matrix", "links", "time-by-region", "region-by-time"] | None = None,
) -> None:
    """Build a group connectome and describe its graph.

    Parameters
    ----------
    inputs
        A file per subject or run: matrices, edge lists, resting time series or resting images.
    out
        The connectome to write, as TSV. Pass it to `decode` as --graph.
    regions
        The regions' names, for files that have none: one a line, or a table of labels.
    atlas
        The atlas within which images are averaged: a file, two GIFTI files, or a fetched name.
    mask
        Use only the voxels within this image.
    neighbors
        The links that each region keeps in the description. The file holds all weights.
    symmetrize
        Average both directions of a matrix that is not symmetric.
    kind
        What the tables hold, where they do not show it. time-by-region has a row per volume.
    """
    from eigendecode.datasets.named import read_atlas
    from eigendecode.graph.description import describe
    from eigendecode.io.names import read_region_names
    from eigendecode.maps.group_connectome import write_group_connectome

    loaded = read_atlas(atlas, regions).masked(mask) if atlas else None
    with progress_bar("Reading") as on_progress:
        built = write_group_connectome(
            inputs,
            out,
            neighbors,
            regions=read_region_names(regions, True) if regions and not atlas else None,
            atlas=loaded,
            symmetrize=symmetrize,
            kind=kind,
            on_progress=on_progress,
        )
    output.print("\n".join([*describe(built), f"Wrote {out}"]))
