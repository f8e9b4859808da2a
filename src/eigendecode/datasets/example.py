"""A folder of simulated input files, one of each kind, for the demo and the manual."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.datasets.simulate import Simulation, simulate
from eigendecode.datasets.toy_brain import toy_labels, toy_regions
from eigendecode.io.atomic import atomic_path
from eigendecode.io.tables import write_tsv


def write_example(folder: str | os.PathLike[str], images: bool = True) -> Simulation:
    """Write simulated subjects as the files that a study would have.

    These are maps.tsv, graph.tsv, atlas.nii.gz, atlas.tsv, participants.tsv and, with `images`,
    each subject's first map of each class under first_level/. The participants' ages, sexes and
    sites have nothing to do with the maps.
    """
    folder, simulation = Path(folder), simulate()
    rows = pd.DataFrame({"subject": simulation.subjects, "condition": simulation.labels})
    write_tsv(rows.join(simulation.maps), folder / "maps.tsv")
    write_tsv(simulation.connectome.reset_index(names="region"), folder / "graph.tsv")
    write_tsv(_participants(np.unique(simulation.subjects)), folder / "participants.tsv")

    regions = toy_regions(simulation.graph.n_regions)
    labels, affine = toy_labels(regions)
    table = regions.reset_index().assign(index=np.arange(1, len(regions) + 1))
    write_tsv(table[["index", "name", "network"]], folder / "atlas.tsv")
    _write_volume(labels, affine, folder / "atlas.nii.gz")
    if images:
        for row, subject, condition in rows.drop_duplicates().itertuples():
            values = np.array([0, *simulation.maps.loc[row]], np.float32)
            name = f"{subject}_task-demo_contrast-{condition}_stat-z_statmap.nii.gz"
            _write_volume(values[labels], affine, folder / "first_level" / name)
    return simulation


def _participants(subjects: np.ndarray) -> pd.DataFrame:
    rng, count = np.random.default_rng(0), len(subjects)
    return pd.DataFrame(
        {
            "participant_id": subjects,
            "age": rng.integers(20, 60, count),
            "sex": rng.permutation(np.resize(["F", "M"], count)),
            "site": np.resize([f"site{number}" for number in range(1, 6)], count),
        }
    )


def _write_volume(data: np.ndarray, affine: np.ndarray, path: Path) -> None:
    import nibabel

    image = nibabel.Nifti1Image(data, affine)
    image.set_sform(affine, "mni")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = b"Simulated by eigendecode"
    with atomic_path(path) as partial:
        image.to_filename(partial)
