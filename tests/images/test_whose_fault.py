"""A damaged file is the user's to mend. A bug of ours must never be blamed on a file."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import scipy.io

from eigendecode import InputError
from eigendecode.io.images import open_image
from eigendecode.io.matrices import load_matrix
from eigendecode.io.tables import read_tsv

FRAME = pd.DataFrame(np.eye(3) + 0.5, columns=list("abc"))
MATRICES = {
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.txt.gz": lambda path: FRAME.to_csv(path, index=False, sep=" "),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.npy": lambda path: np.save(path, FRAME),
    "a.mat": lambda path: scipy.io.savemat(path, {"W": FRAME.to_numpy()}),
}
# For each format, functions of ours that run between its library's calls.
OURS = {
    "a.csv.gz": ["tables.layout.find_layout", "tables.sheets._filled"],
    "a.txt.gz": ["tables.sheets._row_blocks"],
    "a.xlsx": ["tables.workbook._as_text", "tables.workbook._column_number"],
    "a.parquet": ["tables.sheets._check_size"],
    "a.npy": ["arrays.check_entries"],
    "a.mat": ["arrays.check_entries", "arrays._is_whole"],
    "a.nii.gz": ["images.nifti.scaled", "images.nifti._check_stored", "images.nifti.Space"],
    "a.hdr": ["images.nifti._check_sides"],
    "a.dscalar.nii": ["images.cifti._number", "images.cifti.scaled", "images.cifti._describe"],
    "lh.a.func.gii": ["images.gifti._maps"],
}


@pytest.fixture
def saved(brain, tmp_path):
    """Write a sound file, and give its path and a function that reads all of it."""

    def save(name):
        path = tmp_path / name
        if name in MATRICES:
            MATRICES[name](path)
            return path, lambda: load_matrix(path, name)
        if name.endswith("dscalar.nii"):
            brain.cifti(name, np.ones(6), brain.cortex("left", count=77))
        elif name.endswith("gii"):
            brain.surface(name, np.ones(6))
        else:
            nib.save(nib.Nifti1Image(brain.noise(), brain.affine), path)
        return path, lambda: list(open_image((path,)).maps())

    return save


def bug(*arguments):
    raise KeyError("a bug of ours")


@pytest.mark.parametrize(("name", "ours"), [(n, ours) for n in OURS for ours in OURS[n]])
def test_a_bug_of_ours_surfaces_as_itself(saved, monkeypatch, name, ours):
    _, read = saved(name)
    monkeypatch.setattr(f"eigendecode.io.{ours}", bug)
    with pytest.raises(KeyError, match="a bug of ours"):
        read()


@pytest.mark.parametrize("name", OURS)
def test_a_file_that_is_cut_off_is_named(saved, name):
    path, read = saved(name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=f"{name}.*cut off"):
        read()


def test_a_table_of_our_own_is_told_apart_from_a_bug_too(tmp_path, monkeypatch):
    (tmp_path / "cut.tsv").write_text("a\tb\n1\t2\n3")
    with pytest.raises(InputError, match=r"cut\.tsv.*cut off"):
        read_tsv(tmp_path / "cut.tsv")
    (tmp_path / "whole.tsv").write_text("a\tb\n1\t2\n")
    monkeypatch.setattr("eigendecode.io.tables.tsv.unescape", bug)
    with pytest.raises(KeyError, match="a bug of ours"):
        read_tsv(tmp_path / "whole.tsv")
