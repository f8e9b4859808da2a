"""Short runs of benchmarks/calibration.py, and the same questions with quicker classifiers."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eigendecode.study.evidence.intervals import estimate

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))


def test_intervals_cover_chance_only_once_widened_for_cross_validation():
    rng, covered = np.random.default_rng(0), []
    patients = np.arange(200)
    signs, folds = patients % 2 * 2 - 1, patients // 40
    for _ in range(600):
        maps = rng.normal(size=(200, 20))
        votes = (maps @ maps.T * (folds[:, None] != folds)) @ signs  # nearest class mean
        correct = (np.sign(votes) == signs).astype(float)
        bounds = [
            estimate(correct, patients, signs, widen).share_interval() for widen in (False, True)
        ]
        covered.append([low <= 0.5 <= high for low, high in bounds])
    naive, widened = np.mean(covered, axis=0)
    assert naive < 0.92 and widened >= 0.95


@pytest.mark.parametrize("design", ["tasks", "patients"])
def test_the_decoder_finds_nothing_where_there_is_nothing(design):
    runs = pd.DataFrame([BENCHMARK["without_signal"](design, seed) for seed in range(5)])
    assert runs["balanced accuracy interval covers chance"].sum() >= 4
    assert not runs["any frequency informative"].any()


def test_the_decoder_finds_what_was_planted_and_only_that():
    assert list(BENCHMARK["with_signal"]("tasks", 0, 2.4).values()) == [True, 1, False, 1]
