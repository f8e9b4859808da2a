from pathlib import Path
from typing import Literal

from eigendecode.cli.outcome import carry_out, given, parse_where
from eigendecode.recipes import Model


def decode(
    maps: str,
    /,
    *,
    out: Path,
    label: str | None = None,
    target: str | None = None,
    graph: str | None = None,
    subject: str | None = None,
    folds: str | None = None,
    split: str | None = None,
    atlas: list[str] | None = None,
    regions: str | None = None,
    mesh: list[str] | None = None,
    mask: str | None = None,
    analyze: Literal["radiological", "neurological"] | None = None,
    participants: str | None = None,
    where: list[str] | None = None,
    train: list[str] | None = None,
    test: list[str] | None = None,
    group: str | None = None,
    confounds: list[str] | None = None,
    zeros: Literal["auto", "missing", "real"] = "auto",
    standardize: Literal["subject"] | None = None,
    model: list[Model] | None = None,
    keep: list[str] | None = None,
    select: list[Literal["prune", "band"]] | None = None,
    runs: int = 1,
    neighbors: int = 8,
    permutations: int = 999,
    recipe: Literal["default", "paper"] = "default",
    seed: int = 0,
    jobs: int | None = None,
    device: str = "auto",
    dry_run: bool = False,
    no_report: bool = False,
) -> None:
    """Decode labelled maps in held-out subjects and write a report.

    Parameters
    ----------
    maps
        A table of region values or of image paths, a folder of BIDS, SPM, FEAT or AFNI maps, or a
        pattern such as "con/{condition}_{subject}.nii".
    label
        The column of classes to decode.
    target
        A column of numbers to predict, in place of a label.
    out
        The results folder. The same command resumes it, and more runs or K extend it.
    graph
        A connectome file, a fetched name, geometry or learned. Without one, each fold learns its
        own; but images with no atlas take their geometry.
    subject
        The column of people. No one is both trained and tested on.
    folds
        A number of subject-wise folds (5 if not given), or a column of folds.
    split
        A column of train, test and optionally validation, in place of folds.
    atlas
        An atlas file, two hemispheres' files or a fetched name. Images without one are divided
        into compact parcels.
    regions
        A table (index, name, and optionally network, x, y, z) naming the atlas or connectome.
    mesh
        The left and right surface files of surface data, for positions and pictures.
    mask
        An image of the voxels to use.
    analyze
        How Analyze files with no .mat are stored. radiological starts on the subject's right.
    participants
        A BIDS participants.tsv whose columns are joined to the maps.
    where
        Keep only the rows with COLUMN=VALUE. Repeat a column to allow several values.
    train
        For cross-decoding: train only on the rows with COLUMN=VALUE.
    test
        Score only these rows of the held-out subjects. Either option defaults to all other rows.
    group
        A column, such as family or site, whose subjects stay in one fold.
    confounds
        Columns to regress out, with slopes from training subjects only.
    zeros
        What exact zeros and codes such as -999 mean. auto refuses those that go with the labels.
    standardize
        Z-score each person's maps among themselves. Everyone needs a like set of maps.
    model
        Models to choose from, in place of the blend. mlp and resnet need the extra `networks`.
    keep
        The numbers of frequencies, K, that each fold chooses from, or all. A blend weighs them.
    select
        How frequencies are selected. If not given, by pruning, with low bands for comparison.
    runs
        Repeats of every fit, each with its own seed.
    neighbors
        How many of its strongest links each region keeps in the graph.
    permutations
        Permutations of the labels, for the p-values.
    recipe
        Training settings: sized for a laptop, or as published.
    seed
        Seeds the folds and the fits.
    jobs
        Worker processes. If not given, one per core or GPU. Results do not depend on it.
    device
        For networks: auto, cpu, cuda or cuda:N.
    dry_run
        Check the inputs and estimate time and memory, without training.
    no_report
        Write the tables and the model only.
    """
    from eigendecode.study.settings import one_dataset_study

    rows = given(maps=maps, participants=participants, where=parse_where(where), zeros=zeros)
    columns = given(
        label=label,
        target=target,
        standardize=standardize,
        subject=subject,
        group=group,
        confounds=confounds,
    )
    rows |= {"train": parse_where(train, "--train"), "test": parse_where(test, "--test")}
    anatomy = given(atlas=atlas, regions=regions, mesh=mesh, mask=mask, analyze=analyze)
    study = one_dataset_study(
        rows | columns | anatomy | given(folds=folds, split=split),
        graph,
        out=str(out),
        grids=given(models=model, keep=keep, select=select),
        runs=runs,
        neighbors=neighbors,
        permutations=permutations,
        recipe=recipe,
        seed=seed,
        execution=given(jobs=jobs, device=device),
    )
    carry_out(study, dry_run, not no_report)
