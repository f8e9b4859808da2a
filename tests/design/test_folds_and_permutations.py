from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange
from eigendecode.design.folds import with_drawn_folds, with_given_folds
from eigendecode.errors import InputError

SUBJECTS = np.repeat([f"s{number}" for number in range(20)], 6)
TASKS = np.tile(list("aabbcc"), 20)
DIAGNOSES = np.repeat(["patient"] * 5 + ["control"] * 15, 6)
FAMILIES = np.repeat(np.arange(10), 12)


def outer_folds(labels, subjects, groups, n_folds, seed):
    return with_drawn_folds(Design.of(labels, subjects, groups), n_folds, seed).held_out_in


def permuted(labels, groups=None, folds=None, strata=None):
    design = replace(Design.of(labels, SUBJECTS, groups), held_out_in=folds, strata=strata)
    exchange = Exchange.of(design)
    return design.classes[exchange.draw(np.random.default_rng(0), 1)[0, exchange.cells]]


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
    with pytest.raises(InputError, match="split subjects 's0'"):
        with_given_folds(Design.of(TASKS, SUBJECTS), pd.Series(np.arange(120) < 3).astype(str))
    with pytest.raises(InputError, match="split groups '0'"):
        with_given_folds(
            Design.of(TASKS, SUBJECTS, FAMILIES), pd.Series(np.arange(120) < 6).astype(str)
        )


def test_tasks_move_within_subjects_and_diagnoses_between_them():
    tasks = permuted(TASKS)
    assert (tasks != TASKS).any()
    assert pd.crosstab(SUBJECTS, tasks).to_numpy().tolist() == [[2, 2, 2]] * 20

    folds = outer_folds(DIAGNOSES, SUBJECTS, None, 5, seed=0)
    diagnoses = permuted(DIAGNOSES, folds=folds)
    assert (diagnoses != DIAGNOSES).any()
    assert constant_within(SUBJECTS, diagnoses)
    assert np.bincount(folds[diagnoses == "patient"]).tolist() == [6] * 5


def test_diagnoses_stay_in_their_site_and_move_with_their_family():
    sites = np.repeat(np.arange(20) % 2, 6)
    moved = permuted(DIAGNOSES, sites)
    assert np.bincount(sites[moved == "patient"]).tolist() == [18, 12]
    by_family = np.where(FAMILIES < 4, "patient", "control")
    moved = permuted(by_family, FAMILIES)
    assert constant_within(FAMILIES, moved) and (moved != by_family).any()


def test_labels_still_move_when_each_patient_is_a_fold():
    assert (permuted(DIAGNOSES, folds=np.arange(120) // 6) != DIAGNOSES).any()


@pytest.mark.parametrize("labels", [TASKS, np.tile(list("aaaaab"), 20)])
def test_repeats_of_a_task_move_together(labels):
    moved = permuted(labels)
    assert constant_within(np.char.add(SUBJECTS, labels), moved) and (moved != labels).any()


def test_diagnoses_stay_in_the_category_of_their_confound():
    sites = np.repeat(np.arange(20) % 2, 6)
    moved = permuted(DIAGNOSES, strata=sites)
    assert (
        np.bincount(sites[moved == "patient"]).tolist() == [18, 12] and (moved != DIAGNOSES).any()
    )


@pytest.mark.parametrize("groups", [None, FAMILIES])
def test_one_mixed_subject_or_family_does_not_pin_the_others(groups):
    labels = np.where(FAMILIES < 5, "patient", "control")
    labels[: 1 if groups is None else 6] = "control"
    moved = permuted(labels, groups)
    assert np.mean(moved != labels) > 0.15
    assert constant_within(
        SUBJECTS[6:] if groups is None else groups[12:], moved[6 if groups is None else 12 :]
    )


def test_inner_folds_keep_subjects_whole_and_share_out_patients():
    masks = Design.of(DIAGNOSES, SUBJECTS).validations(seed=0)
    assert (np.sum(masks, axis=0) == 1).all()
    assert [(len(set(SUBJECTS[m])), sum(DIAGNOSES[m] == "patient")) for m in masks] == [(4, 6)] * 5


def test_priors_follow_the_subjects_and_not_their_groups_or_one_stray_label():
    labels = np.repeat(list("aaaaaaaaaaaaaabbbbcc"), 6)
    labels[0] = "b"
    assert Design.of(labels, SUBJECTS, np.arange(120) // 6 % 3).equal_priors
    assert not Design.of(TASKS, SUBJECTS).equal_priors
