import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from eigendecode.datasets.simulate import simulate
from eigendecode.study.evidence.rivals import RIVALS, decision_score, fit_rival


@pytest.mark.parametrize("name", RIVALS)
def test_rivals_decode_despite_gaps_and_unequal_scales(name):
    data = simulate(n_classes=2, n_regions=24)
    maps = (data.maps * np.logspace(-3, 3, 24)).assign(constant=1.0, empty=np.nan)
    maps.iloc[::7, 3] = np.nan
    test = data.subjects > "sub-14"
    rival = fit_rival(name, maps[~test], data.labels[~test], data.subjects[~test])
    assert np.mean(rival.predict(maps[test]) == data.labels[test]) > 0.8
    assert roc_auc_score(data.labels[test], decision_score(rival, maps[test])) > 0.9


def test_tuning_never_splits_a_subject():
    rng = np.random.default_rng(0)
    subjects = np.arange(30).repeat(4)
    fingerprints = rng.normal(size=(30, 600))[subjects] + 0.1 * rng.normal(size=(120, 600))
    assert fit_rival("logistic", fingerprints, subjects % 2).val_accuracy_ > 0.9
    assert fit_rival("logistic", fingerprints, subjects % 2, subjects).val_accuracy_ < 0.75


def test_validation_rows_are_scored_and_then_trained_on():
    labels = np.array(list("ab" * 10 + "abc" * 4))
    maps = (labels[:, None] == np.array(list("abc"))) + np.random.default_rng(0).normal(
        0, 0.05, (32, 3)
    )
    rival = fit_rival("lda", maps, labels, validation=np.arange(32) >= 20)
    assert rival.val_accuracy_ == pytest.approx(2 / 3)
    assert (rival.predict(maps) == labels).all()


@pytest.mark.parametrize("name", RIVALS)
def test_one_training_subject_is_enough(name):
    data = simulate(n_subjects=1, n_regions=12)
    rival = fit_rival(name, data.maps, data.labels, data.subjects)
    assert np.isnan(rival.val_accuracy_) and len(rival.classes_) == 4


def test_one_confound_keeps_its_size():
    age = np.linspace(20, 80, 60)[:, None]
    labels = np.digitize(age[:, 0], [35, 50, 65])
    assert np.mean(fit_rival("confounds", age, labels).predict(age) == labels) > 0.9


@pytest.mark.parametrize(("name", "floor"), [("lda", 0.86), ("logistic", 0.81)])
def test_rivals_are_as_strong_as_known_on_real_maps(real_data, name, floor):
    table = pd.read_csv(real_data / "hcp30" / "maps.tsv", sep="\t")
    maps, labels, hits = table.iloc[:, 4:], table["condition"], []
    for fold in table["fold"].unique():
        test = table["fold"] == fold
        rival = fit_rival(name, maps[~test], labels[~test], table["subject"][~test])
        hits.extend(rival.predict(maps[test]) == labels[test])
    assert np.mean(hits) >= floor
