from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR, LinearSVC

from eigendecode.datasets.simulate import simulate
from eigendecode.design.design import Design
from eigendecode.evidence.scoring.rivals import RIVALS, rival_scores, rivals_of


def rival(name, maps, labels, subjects=None, held_out=None, validation=None):
    """The held-out maps' classes, their scores, and the validation accuracy."""
    design, maps = replace(Design.of(labels, subjects), validation=validation), np.asarray(maps)
    held_out = maps if held_out is None else np.asarray(held_out)
    scores, validated = rival_scores(name, maps, design, held_out, 0)
    return design.classes[scores.argmax(axis=1)], scores, validated.get("accuracy")


LABELS = np.arange(300) % 3
MAPS = np.random.default_rng(0).normal(size=(303, 12))
MAPS = (MAPS[:300] * np.linspace(0.5, 2, 12) + MAPS[:300, :1] + MAPS[300:][LABELS] / 2) / 4 + 0.1
UNEQUAL, EVEN = (LABELS > 0) | (np.arange(300) < 30), np.ones(3) / 3
RATE = 0.3 / np.mean(np.sum(MAPS[UNEQUAL] ** 2, axis=1))


@pytest.mark.parametrize(
    ("name", "strength", "theirs", "tolerance"),
    [
        ("logistic", 2, LogisticRegression(C=2, class_weight="balanced", tol=1e-8), 0.03),
        ("svm", 2, LinearSVC(C=2, intercept_scaling=100, tol=1e-8, max_iter=10**5), 0.03),
        ("lda", 0.3, LinearDiscriminantAnalysis("lsqr", 0.3, EVEN), 1e-6),
        ("lda_plain", "auto", LinearDiscriminantAnalysis("lsqr", "auto", EVEN), 1e-6),
        ("ridge", 3, RidgeClassifier(3, class_weight="balanced"), 1e-6),
    ],
)
def test_the_linear_classifiers_equal_scikit_learns(name, strength, theirs, tolerance):
    rows = slice(None) if name == "svm" else UNEQUAL
    (ours,) = RIVALS[name].path(MAPS[rows], LABELS[rows], MAPS, [strength])
    difference = ours - theirs.fit(MAPS[rows], LABELS[rows]).decision_function(MAPS)
    assert np.ptp(difference, axis=1).max() < tolerance


@pytest.mark.parametrize(
    ("name", "strength", "theirs"),
    [
        ("ridge", 3, Ridge(3)),
        ("kernel_ridge", (0.3, 2), KernelRidge(2, kernel="rbf", gamma=RATE)),
        ("rbf_svr", (0.3, 2), SVR(C=2, gamma=RATE)),
        ("rbf_svm", (0.3, 2), SVC(C=2, gamma=RATE, class_weight="balanced")),
    ],
)
def test_the_other_rivals_equal_scikit_learns(name, strength, theirs):
    truth = LABELS[UNEQUAL] if name == "rbf_svm" else LABELS[UNEQUAL] - LABELS[UNEQUAL].mean()
    (ours,) = RIVALS[name].path(MAPS[UNEQUAL], truth, MAPS, [strength])
    ours = ours.argmax(axis=1) if name == "rbf_svm" else ours[:, 0]
    assert ours == pytest.approx(theirs.fit(MAPS[UNEQUAL], truth).predict(MAPS), abs=5e-3)


@pytest.mark.parametrize("name", rivals_of(Design.of(LABELS)))
def test_rivals_decode_despite_gaps_and_unequal_scales(name):
    data = simulate(n_classes=2, n_regions=24)
    maps = (data.maps * np.logspace(-3, 3, 24) ** (name != "lda_z")).assign(
        constant=1.0, empty=np.nan
    )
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


@pytest.mark.parametrize(
    ("name", "floor"),
    [("lda", 0.86), ("lda_z", 0.875), ("ridge", 0.81), ("logistic", 0.81), ("svm", 0.81)],
)
def test_rivals_are_as_strong_as_known_on_real_maps(real_data, name, floor):
    table = pd.read_csv(real_data / "hcp30" / "maps.tsv", sep="\t")
    maps, labels, hits = table.iloc[:, 4:], table["condition"], []
    for fold in table["fold"].unique():
        test = table["fold"] == fold
        found, *_ = rival(name, maps[~test], labels[~test], table["subject"][~test], maps[test])
        hits.extend(found == labels[test])
    assert np.mean(hits) >= floor
