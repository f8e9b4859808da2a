"""SpectralDecoder as a scikit-learn classifier, and its file."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from eigendecode import InputError, SpectralDecoder
from eigendecode.datasets.simulate import simulate
from eigendecode.design.design import Design

DATA = simulate(n_subjects=10, n_regions=24)
X, Y, SUBJECTS = DATA.maps, np.asarray(DATA.labels), np.asarray(DATA.subjects)
QUICK = {"n_frequencies": 6, "depth": 2, "width": 8, "epochs": 2}
EVERY_KIND = [("mixture", "default")] + [
    (m, r) for m in ("linear", "mlp", "resnet") for r in ("default", "paper")
]


def linear(**options):
    return SpectralDecoder(DATA.graph, **{"model": "linear", "n_frequencies": 6} | options)


@parametrize_with_checks([SpectralDecoder()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(SimpleImputer().set_output(transform="pandas"), linear())
    grid = {"spectraldecoder__n_frequencies": [1, 6]}
    search = GridSearchCV(pipeline, grid, cv=GroupKFold(2)).fit(X, Y, groups=SUBJECTS)
    assert search.best_params_ == {"spectraldecoder__n_frequencies": 6}


def test_metadata_routing_hands_subjects_to_fit(monkeypatch):
    seen, masks = [], Design.validations
    monkeypatch.setattr(Design, "validations", lambda *a: seen.append(a[0].subjects) or masks(*a))
    with sklearn.config_context(enable_metadata_routing=True):
        cross_validate(linear(), X, Y, cv=GroupKFold(2), params={"groups": SUBJECTS})
    assert [len(set(groups)) for groups in seen] == [5, 5]


@pytest.mark.parametrize(("model", "recipe"), EVERY_KIND)
def test_a_saved_model_is_whole_and_holds_only_k_frequencies(model, recipe, tmp_path):
    decoder = SpectralDecoder(DATA.graph, model=model, recipe=recipe, **QUICK).fit(X, Y, SUBJECTS)
    decoder.save(tmp_path / "model.safetensors")
    loaded = SpectralDecoder.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(X), decoder.predict_proba(X))
    pd.testing.assert_frame_equal(loaded.history_, decoder.history_)
    assert loaded.get_params() | {"graph": 0} == decoder.get_params() | {"graph": 0}
    assert loaded.history_.phase.unique().tolist() == ["prune", "retrain"]
    stored = load_file(tmp_path / "model.safetensors")
    spectral = [a for name, a in stored.items() if "theta" in name or "discriminant/weight" in name]
    assert {len(array) for array in spectral} == {6}

    others = np.delete(DATA.graph.eigenvectors, decoder.frequencies_, axis=1)
    noise = np.random.default_rng(0).normal(size=(len(X), 18)) @ others.T * decoder.region_scale_
    moved = X[list(decoder.regions_)] + noise
    np.testing.assert_allclose(decoder.predict_proba(moved), decoder.predict_proba(X), atol=1e-9)
    alone = np.vstack([decoder.predict_proba(X[row : row + 1]) for row in range(3)])
    np.testing.assert_allclose(alone, decoder.predict_proba(X)[:3], atol=1e-12)


@pytest.mark.parametrize("labels", [[0, 7], [False, True], [1.0, 2.0], ["NA", "01"]])
def test_labels_keep_their_type_in_a_file(labels, tmp_path):
    decoder = linear().fit(X, np.resize(labels, len(X)))
    decoder.save(tmp_path / "model")
    predicted = SpectralDecoder.load(tmp_path / "model").predict(X)
    np.testing.assert_array_equal(predicted, decoder.predict(X), strict=True)


def test_cut_altered_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    linear().fit(X, Y).save(path)
    whole, tensors = path.read_bytes(), load_file(path)
    with safe_open(path, "numpy") as file:
        header = file.metadata()
    for damaged in (whole[: len(whole) // 2], b"", whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut off, damaged"):
            SpectralDecoder.load(path)
    for version, message in (("99", "Upgrade eigendecode"), ("0", "no release writes")):
        save_file(tensors, path, header | {"format_version": version})
        with pytest.raises(InputError, match=message):
            SpectralDecoder.load(path)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"n_frequencies": 25}, {}, "24 regions have only 24"),
        ({"n_frequencies": 0}, {}, "whole number from 1"),
        ({"selection": "band", "offset": 20}, {}, "from offset 20"),
        ({"offset": 2}, {}, "band only"),
        ({"model": "cnn"}, {}, "Choose from auto, linear"),
        ({"model": "mixture", "recipe": "paper"}, {}, "has no mixture"),
        ({"device": "tpu"}, {}, "Unknown device"),
        ({}, {"y": ["a"] * len(X)}, "one class"),
        ({}, {"groups": ["s"] * len(X)}, "one subject"),
        ({}, {"groups": SUBJECTS, "validation": np.arange(len(X)) < 3}, "splits a subject"),
        ({}, {"X": X.rename(columns={X.columns[0]: "other"})}, X.columns[0]),
        ({}, {"X": X * 0}, "constant"),
    ],
)
def test_bad_input_names_its_cause(options, data, message):
    with pytest.raises(InputError, match=message):
        linear(**options).fit(**{"X": X, "y": Y} | data)


def test_missing_values_take_the_training_mean_and_a_constant_region_carries_nothing():
    gappy = X.assign(**{X.columns[0]: 0.1})
    gappy.iloc[::3, 1] = np.nan
    decoder = linear().fit(gappy, Y)
    filled = gappy.fillna(gappy.mean()).assign(**{X.columns[0]: 1e6})
    np.testing.assert_allclose(decoder.predict_proba(gappy), decoder.predict_proba(filled))


@pytest.mark.parametrize(
    "change", [lambda x: x / 10, lambda x: x * 10, lambda x: x * 0, lambda x: x + 100]
)
def test_maps_in_other_units_are_refused_until_they_are_rescaled(change):
    decoder = linear().fit(X, Y, SUBJECTS)
    for maps in (change(X), change(X[:1])):
        with pytest.raises(InputError, match="another scale"):
            decoder.predict(maps)
    if change(X).std().all():
        rescaled = decoder.rescaled(change(X).iloc[:, ::-1])
        np.testing.assert_allclose(
            decoder.predict_proba(rescaled), decoder.predict_proba(X), atol=1e-9
        )


@pytest.mark.parametrize("factor", [0, 1e6])
def test_one_stray_map_is_named_in_training_and_in_prediction(factor):
    stray = X.mul(np.where(X.index == 17, factor, 1), axis=0)
    for call in (lambda: linear().fit(stray, Y), lambda: linear().fit(X, Y).predict(stray)):
        with pytest.raises(InputError, match="rows 17 have"):
            call()


def test_a_stored_mixture_holds_no_training_map():
    decoder = SpectralDecoder(DATA.graph, model="mixture", n_frequencies=None).fit(X, Y, SUBJECTS)
    maps = normalize(decoder.predictor_.inputs(decoder.coefficients(X)))
    assert (maps @ decoder.predictor_.mixture.prototypes.T).max() < 0.95
