"""Small simulated images. x < 0 is the left hemisphere."""

from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2, gifti

SHAPE = (8, 10, 6)
AFFINE = nib.affines.from_matvec(2.0 * np.eye(3), [-7, -9, -5])
NAMES = ["L_back", "L_front", "R_back", "R_front"]


@pytest.fixture
def brain(tmp_path):
    """An atlas of four blocks with its table, and writers for each format."""
    labels = np.zeros(SHAPE, np.int16)
    labels[1:4, 1:5, 1:5], labels[1:4, 5:9, 1:5] = 1, 2
    labels[4:7, 1:5, 1:5], labels[4:7, 5:9, 1:5] = 3, 4
    rng = np.random.default_rng(0)

    def save(image, name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        nib.save(image, path)
        return path

    def volume(name, data, affine=AFFINE):
        return save(nib.Nifti1Image(data, affine), name)

    def table(name, /, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, sep="\t", index=False)
        return tmp_path / name

    def surface(name, values, structure=None, names=None):
        intent, kind = ("label", np.int32) if names else ("none", np.float32)
        arrays = [gifti.GiftiDataArray(row.astype(kind), intent) for row in np.atleast_2d(values)]
        image = gifti.GiftiImage(darrays=arrays)
        if structure:
            image.meta["AnatomicalStructurePrimary"] = structure
        for key, text in (names or {}).items():
            label = gifti.GiftiLabel(key)
            label.label = text
            image.labeltable.labels.append(label)
        return save(image, name)

    def cifti(name, values, columns, names=None):
        values = np.atleast_2d(values).astype(np.float32)
        rows = cifti2.ScalarAxis([f"map {number}" for number in range(len(values))])
        if names:
            rows = cifti2.LabelAxis(["atlas"], {k: (n, (0, 0, 0, 1)) for k, n in names.items()})
        image = cifti2.Cifti2Image(values, (rows, columns))
        image.nifti_header.set_intent("ConnDenseScalar")
        return save(image, name)

    def cortex(side, vertices=range(6), count=6):
        return cifti2.BrainModelAxis.from_surface(list(vertices), count, f"cortex_{side}")

    table("atlas.tsv", index=[1, 2, 3, 4], name=NAMES, network=["a", "b", "a", "b"])
    return SimpleNamespace(
        labels=labels,
        affine=AFFINE,
        names=NAMES,
        atlas=volume("atlas.nii.gz", labels),
        steps=(10.0 * labels + (labels == 0)).astype(np.float32),  # 10, 20, 30, 40 by region
        noise=lambda *maps: rng.normal(1, 2, (*SHAPE, *maps)).astype(np.float32),
        means=lambda data: [data[labels == label].mean(dtype=float) for label in range(1, 5)],
        save=save,
        volume=volume,
        table=table,
        surface=surface,
        cifti=cifti,
        cortex=cortex,
    )
