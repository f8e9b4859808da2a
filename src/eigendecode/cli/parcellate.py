from pathlib import Path

from eigendecode.cli.console import messages, progress_bar
from eigendecode.cli.outcome import parse_where


def parcellate(
    *images: Path,
    atlas: list[str],
    out: Path,
    regions: Path | None = None,
    mask: Path | None = None,
    where: list[str] | None = None,
) -> None:
    """Average brain images within the regions of an atlas.

    Parameters
    ----------
    images
        NIfTI, Analyze, CIFTI or GIFTI files, or folders that hold them.
    atlas
        A label or probabilistic volume, CIFTI labels, two GIFTI label files, or a fetched name.
    out
        The table to write, as TSV. Each region's coverage goes beside it, in NAME_coverage.tsv.
    regions
        The atlas's names: a table with the columns index and name, or one name a line.
    mask
        Use only the voxels or vertices within this image.
    where
        COLUMN=VALUE: keep the images whose names hold this entity, such as stat=z.
    """
    from eigendecode.datasets.named import resolve
    from eigendecode.maps.image_export import write_parcellated

    files, wanted = [resolve(name, "atlas") for name in atlas], parse_where(where)
    with progress_bar("Parcellating") as on_progress:
        summary = write_parcellated(images, files, out, regions, mask, wanted, on_progress)
    messages.print(summary)
