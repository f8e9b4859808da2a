from pathlib import Path
from typing import Literal

from eigendecode.cli.console import messages, progress_bar
from eigendecode.cli.outcome import parse_where


def parcellate(
    *images: Path,
    atlas: list[str],
    out: Path,
    regions: Path | None = None,
    mask: Path | None = None,
    analyze: Literal["radiological", "neurological"] | None = None,
    where: list[str] | None = None,
) -> None:
    """Average brain images within the regions of an atlas.

    Parameters
    ----------
    images
        NIfTI, Analyze, CIFTI, GIFTI, MGH or AFNI files, folders that hold them, or a pattern.
    atlas
        A label or probabilistic volume, CIFTI labels, two hemispheres' labels, or a fetched name.
    out
        The table to write, as TSV. Each region's coverage goes beside it, in NAME_coverage.tsv.
    regions
        The atlas's names: a table of its labels, or one name a line.
    mask
        Use only the voxels or vertices within this image.
    analyze
        How Analyze files with no .mat are stored. radiological starts on the subject's right.
    where
        COLUMN=VALUE: keep the images whose names hold this entity, such as stat=z.
    """
    from eigendecode.datasets.named import resolve
    from eigendecode.maps.image_export import write_parcellated

    files, wanted = [resolve(name, "atlas") for name in atlas], parse_where(where)
    with progress_bar("Parcellating") as on_progress:
        summary = write_parcellated(images, files, out, regions, mask, wanted, on_progress, analyze)
    messages.print(summary)
