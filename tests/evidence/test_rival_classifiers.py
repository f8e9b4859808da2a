from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from eigendecode.datasets.simulate import simulate
from eigendecode.design.design import Design
from eigendecode.evidence.rivals import RIVALS, _lda_path, rival_scores
from eigendecode.solvers.margin import cross_entropy, margin_path, squared_hinge


def rival(name, maps, labels, subjects=None, held_out=None, validation=None):
    """The held-out maps' classes, their scores, and the validation accuracy."""
    design, maps = replace(Design.of(labels, subjects), validation=validation), np.asarray(maps)
    held_out = maps if held_out is None else np.asarray(held_out)
    scores, (accuracy, _) = rival_scores(name, maps, design, held_out, 0)
    return design.classes[scores.argmax(axis=1)], scores, accuracy


def test_the_solvers_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    maps = (rng.normal(size=(300, 12)) + rng.normal(size=(3, 12))[labels] / 2) / 4 + 0.1
    unequal = (labels > 0) | (np.arange(300) < 120)
    svm = OneVsRestClassifier(LinearSVC(C=2, intercept_scaling=100, tol=1e-8, max_iter=10**5))
    for theirs, rows, solve in (
        (
            LogisticRegression(C=2, class_weight="balanced", tol=1e-8),
            unequal,
            lambda *a: margin_path(*a, cross_entropy, [0.1, 2]),
        ),
        (svm, slice(None), lambda *a: margin_path(*a, squared_hinge, [0.1, 2])),
        (
            LinearDiscriminantAnalysis("lsqr", 0.3, np.ones(3) / 3),
            unequal,
            lambda *a: _lda_path(*a, [0.3]),
        ),
    ):
        *_, (weights, biases) = solve(maps[rows], labels[rows])
        difference = (
            maps @ weights + biases - theirs.fit(maps[rows], labels[rows]).decision_function(maps)
        )
        assert np.ptp(difference, axis=1).max() < 0.03


@pytest.mark.parametrize("name", RIVALS)
def test_rivals_decode_despite_gaps_and_unequal_scales(name):
    data = simulate(n_classes=2, n_regions=24)
    maps = (data.maps * np.logspace(-3, 3, 24)).assign(constant=1.0, empty=np.nan)
    maps.iloc[::7, 3] = np.nan
    test = data.subjects > "sub-14"
    found, scores, _ = rival(
        name, maps[~test], data.labels[~test], data.subjects[~test], maps[test]
    )
    assert np.mean(found == data.labels[test]) > 0.8
    assert roc_auc_score(data.labels[test], scores[:, 1] - scores[:, 0]) > 0.9


def test_tuning_never_splits_a_subject():
    rng = np.random.default_rng(0)
    subjects = np.arange(30).repeat(4)
    fingerprints = rng.normal(size=(30, 600))[subjects] + 0.1 * rng.normal(size=(120, 600))
    assert rival("logistic", fingerprints, subjects % 2)[2] > 0.9
    assert rival("logistic", fingerprints, subjects % 2, subjects)[2] < 0.75


def test_validation_rows_are_scored_and_then_trained_on():
    labels = np.array(list("ab" * 10 + "abc" * 4))
    noise = np.random.default_rng(0).normal(0, 0.05, (32, 3))
    maps = (labels[:, None] == np.array(list("abc"))) + noise
    found, _, accuracy = rival("lda", maps, labels, validation=np.arange(32) >= 20)
    assert accuracy == pytest.approx(2 / 3)
    assert (found == labels).all()


def test_one_confound_keeps_its_size():
    age = np.linspace(20, 80, 60)[:, None]
    labels = np.digitize(age[:, 0], [35, 50, 65])
    assert np.mean(rival("confounds", age, labels)[0] == labels) > 0.9


@pytest.mark.parametrize(("name", "floor"), [("lda", 0.86), ("logistic", 0.81), ("svm", 0.81)])
def test_rivals_are_as_strong_as_known_on_real_maps(real_data, name, floor):
    table = pd.read_csv(real_data / "hcp30" / "maps.tsv", sep="\t")
    maps, labels, hits = table.iloc[:, 4:], table["condition"], []
    for fold in table["fold"].unique():
        test = table["fold"] == fold
        found, *_ = rival(name, maps[~test], labels[~test], table["subject"][~test], maps[test])
        hits.extend(found == labels[test])
    assert np.mean(hits) >= floor
