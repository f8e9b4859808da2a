"""Whatever a file holds, a reader gives a usable result or an InputError."""

import contextlib
import random

import numpy as np
import pandas as pd
import pytest
import scipy.io

from eigendecode import BrainGraph, InputError
from eigendecode.io.names import read_region_names
from eigendecode.io.tables import read_table
from eigendecode.maps.group_connectome import group_connectome
from eigendecode.maps.load import load_maps

ROUNDS = 60
NAMES = ["L_V1", "L_V2", "R_V1", "R_V2"]
MATRIX = pd.DataFrame(np.corrcoef(np.random.default_rng(0).normal(size=(4, 9))), NAMES, NAMES)
CELLS = [*NAMES, "subject", "name", "index", "", "", "0", "1", "2", "0.5", "-1,5", "1e999", "NA"]
CELLS += ['"', "#", " ", "\ufeff", "٣", "1 2", "coverage", "lowest_coverage", "Unnamed: 0", "a.nii"]


def read_every_way(path):
    with contextlib.suppress(InputError):
        assert np.isfinite(BrainGraph.from_connectome(path, k=1).eigenvectors).all()
    with contextlib.suppress(InputError):
        assert np.isfinite(group_connectome([path, path]).to_numpy()).all()
    for options in ({}, {"regions": NAMES}, {"participants": path, "columns": ["subject"]}):
        with contextlib.suppress(InputError):
            table = load_maps(path, **options)
            assert table.values.size and len(table.info) == len(table.values)
    with contextlib.suppress(InputError):
        assert all(read_region_names(path))
    with contextlib.suppress(InputError):
        assert all(read_table(path).columns)


def test_random_cells(tmp_path):
    dice = random.Random(0)
    for _ in range(3 * ROUNDS):
        rows = [line.split(",") for line in MATRIX.to_csv(index_label="subject").splitlines()]
        width = dice.choice([1, 2, 3, 5, 5, 5])
        rows = [row[:width] for row in rows[dice.randrange(2) : dice.choice([1, 2, 5, 5])]]
        for row in dice.choices(rows, k=dice.choice([1, 2, 20])) if rows else ():
            start = dice.randrange(width)
            row[start : start + (dice.random() < 0.95)] = [dice.choice(CELLS)]
        (tmp_path / "a.csv").write_text("\n".join(map(dice.choice(",;\t ").join, rows)), "utf-8")
        read_every_way(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.csv", MATRIX.to_csv),
        ("a.xlsx", MATRIX.to_excel),
        ("a.parquet", MATRIX.to_parquet),
        ("a.npy", lambda path: np.save(path, MATRIX)),
        ("plain.mat", lambda path: scipy.io.savemat(path, {"W": MATRIX.to_numpy()})),
        (
            "a.mat",
            lambda path: scipy.io.savemat(path, {"W": MATRIX.to_numpy()}, do_compression=True),
        ),
    ],
)
def test_changed_and_missing_bytes(tmp_path, name, save):
    save(tmp_path / name)
    whole, dice = (tmp_path / name).read_bytes(), random.Random(0)
    for _ in range(ROUNDS):
        damaged = bytearray(
            whole if dice.random() < 0.8 else whole[: dice.randrange(1, len(whole))]
        )
        for _ in range(dice.randrange(3)):
            damaged[dice.randrange(len(damaged))] = dice.randrange(256)
        (tmp_path / name).write_bytes(damaged)
        read_every_way(tmp_path / name)


@pytest.mark.parametrize(("place", "byte"), [(145, 8), (176, 0), (176, 14)])
def test_mat_tags_that_would_crash_scipy(tmp_path, place, byte):
    scipy.io.savemat(tmp_path / "a.mat", {"W": MATRIX.to_numpy(), "other": 1})
    damaged = bytearray((tmp_path / "a.mat").read_bytes())
    damaged[place] = byte
    (tmp_path / "a.mat").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        BrainGraph.from_connectome(tmp_path / "a.mat", k=1)
