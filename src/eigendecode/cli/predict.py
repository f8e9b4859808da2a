import sys
from pathlib import Path
from typing import Literal

from eigendecode.cli.outcome import parse_where


def predict(
    model: Path,
    maps: list[str],
    /,
    *,
    label: str | None = None,
    target: str | None = None,
    where: list[str] | None = None,
    participants: str | None = None,
    subject: str | None = None,
    atlas: list[str] | None = None,
    regions: str | None = None,
    mask: str | None = None,
    analyze: Literal["radiological", "neurological"] | None = None,
    rescale: bool = False,
) -> None:
    """Label new maps with a saved model. A TSV goes to standard output.

    Parameters
    ----------
    model
        A model.safetensors file, or the results folder that holds it.
    maps
        A table of region values or of image paths, a folder, a pattern, or images.
    label
        A column of true labels, to score the predictions.
    target
        The same for a model of a number.
    where
        Keep only the rows with COLUMN=VALUE.
    participants
        A BIDS participants.tsv, for labels or for the confounds that the model removes.
    subject
        The column of people, to join the participants or to standardise each person.
    atlas
        An atlas to use in place of the model's own.
    regions
        Names for the regions of that atlas, or for a table's unnamed columns.
    mask
        An image of the voxels to use.
    analyze
        How Analyze files with no .mat are stored. radiological starts on the subject's right.
    rescale
        Match each region's mean and spread to the training maps'. For a whole study in other
        units, with a like mix of classes.
    """
    from eigendecode.io.tables import write_tsv
    from eigendecode.study.prediction import predict_maps

    options = {"where": parse_where(where), "participants": participants, "subject": subject}
    options |= {"mask": mask, "analyze": analyze}
    chunks = predict_maps(model, maps, label, atlas, regions, rescale, target, **options)
    for position, chunk in enumerate(chunks):
        write_tsv(chunk, sys.stdout, header=position == 0)
