import numpy as np
import pandas as pd
import pytest

from eigendecode.errors import InputError
from eigendecode.study.evidence.folds import (
    check_partition,
    outer_folds,
    permute_labels,
    shuffle_labels,
)

SUBJECTS = np.repeat([f"s{number}" for number in range(20)], 6)
TASKS = np.tile(list("aabbcc"), 20)
DIAGNOSES = np.repeat(["patient"] * 5 + ["control"] * 15, 6)
FAMILIES = np.repeat(np.arange(10), 12)


def constant_within(ids, values):
    return (pd.Series(values).groupby(ids).nunique() == 1).all()


@pytest.mark.parametrize("labels", [TASKS, DIAGNOSES])
@pytest.mark.parametrize(
    ("groups", "n_folds"), [(None, 5), (None, 20), (FAMILIES, 3), (FAMILIES, 10)]
)
def test_no_fold_is_empty_and_no_unit_is_split(labels, groups, n_folds):
    folds = outer_folds(labels, SUBJECTS, groups, n_folds, seed=1)
    assert set(folds) == set(range(n_folds))
    assert constant_within(SUBJECTS if groups is None else groups, folds)


def test_patients_are_spread_evenly():
    folds = outer_folds(DIAGNOSES, SUBJECTS, None, 5, seed=0)
    assert np.bincount(folds[DIAGNOSES == "patient"]).tolist() == [6] * 5


@pytest.mark.parametrize("labels", [TASKS, DIAGNOSES])
def test_folds_follow_the_seed_and_not_the_row_order(labels):
    order = np.random.default_rng(0).permutation(len(labels))
    folds = outer_folds(labels, SUBJECTS, None, 5, seed=0)
    assert (outer_folds(labels[order], SUBJECTS[order], None, 5, seed=0) == folds[order]).all()
    assert (outer_folds(labels, SUBJECTS, None, 5, seed=1) != folds).any()


def test_designs_that_would_leak_are_refused():
    with pytest.raises(InputError, match="Too few groups for 11 folds: there are 10"):
        outer_folds(TASKS, SUBJECTS, FAMILIES, 11, 0)
    with pytest.raises(InputError, match="more than one group"):
        outer_folds(TASKS, SUBJECTS, TASKS, 2, 0)
    with pytest.raises(InputError, match="split subjects s0"):
        check_partition(np.arange(120) < 3, SUBJECTS, None)
    with pytest.raises(InputError, match="split groups 0"):
        check_partition(np.arange(120) < 6, SUBJECTS, FAMILIES)


@pytest.mark.parametrize("scramble", [shuffle_labels, permute_labels])
def test_tasks_move_within_subjects_and_diagnoses_between_them(scramble):
    tasks = scramble(TASKS, SUBJECTS, None, 0)
    assert (tasks != TASKS).any()
    assert pd.crosstab(SUBJECTS, tasks).to_numpy().tolist() == [[2, 2, 2]] * 20

    folds = outer_folds(DIAGNOSES, SUBJECTS, None, 5, seed=0)
    diagnoses = scramble(DIAGNOSES, SUBJECTS, None, 0, folds)
    assert (diagnoses != DIAGNOSES).any()
    assert constant_within(SUBJECTS, diagnoses)
    assert np.bincount(folds[diagnoses == "patient"]).tolist() == [6] * 5


def test_diagnoses_stay_in_their_site_and_move_with_their_family():
    sites = np.repeat(np.arange(20) % 2, 6)
    moved = permute_labels(DIAGNOSES, SUBJECTS, sites, 0)
    assert np.bincount(sites[moved == "patient"]).tolist() == [18, 12]
    by_family = np.where(FAMILIES < 4, "patient", "control")
    moved = permute_labels(by_family, SUBJECTS, FAMILIES, 0)
    assert constant_within(FAMILIES, moved) and (moved != by_family).any()


def test_labels_still_move_when_each_patient_is_a_fold():
    assert (permute_labels(DIAGNOSES, SUBJECTS, None, 0, blocks=SUBJECTS) != DIAGNOSES).any()


def test_repeats_of_a_task_move_together_in_the_permutation_test_only():
    cells = np.arange(120) // 2
    assert constant_within(cells, permute_labels(TASKS, SUBJECTS, None, 0))
    assert not constant_within(cells, shuffle_labels(TASKS, SUBJECTS, None, 0))


def test_unequal_classes_keep_their_sizes():
    labels = np.tile(list("aaaaab"), 20)
    assert (permute_labels(labels, SUBJECTS, None, 0) == "b").sum() == 20
