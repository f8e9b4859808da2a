"""Weights, scores for each map, paired designs, cross-decoding and a new study."""

import runpy
from io import StringIO
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from eigendecode import InputError, SpectralDecoder, SpectralRegressor, decode, parcellate, plotting
from eigendecode.datasets.simulate import simulate
from eigendecode.io.tables import write_tsv

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
SIZE = {"n_classes": 2, "maps_per_class": 1, "n_regions": 16, "effect": 1.2}
DATA, NEW = simulate(40, **SIZE), simulate(30, seed=1, **SIZE)
MAPS = DATA.maps * np.arange(1, 17) + 3
LEAN = {"controls": False, "rivals": False, "permutations": 99, "model": "linear", "keep": 4}


@pytest.fixture(scope="module")
def results():
    return decode(MAPS.iloc[:, ::-1], DATA.labels, subjects=DATA.subjects, graph=DATA.graph, **LEAN)


def test_expression_is_the_plain_product_in_the_maps_units(results):
    signature, table = results.signature, results.table("weights").set_index("region")
    assert signature.coef_.shape == (1, 16) and set(table.label) == {"class2"}
    assert_allclose(table.weight[list(signature.regions_)], signature.coef_[0])
    expression = signature.expression(MAPS)
    assert_allclose(expression[:, 0], MAPS @ table.weight)
    assert_allclose(signature.expression(3 * MAPS), 3 * expression)
    slope = np.polyfit(expression[:, 0], signature.decision_function(MAPS), 1)[0]
    assert slope == pytest.approx(1, abs=0.15)
    # A region in larger units has a smaller weight, and a narrower interval.
    widths = (table.weight_high - table.weight_low)[MAPS.columns] * np.arange(1, 17)
    assert widths.min() > 0 and widths.max() < 5 * widths.min()


def test_a_linear_regressors_expression_is_its_prediction_less_a_constant():
    model = SpectralRegressor(model="linear").fit(MAPS, 7 * MAPS.iloc[:, 2] + 100)
    assert np.ptp(model.expression(MAPS)[:, 0] - model.predict(MAPS)) < 1e-8


def test_each_class_has_its_log_odds_even_when_certain():
    data = simulate(12, 3, 16, effect=12)
    model = SpectralDecoder(model="linear", n_frequencies=None).fit(data.maps, data.labels)
    scores = model.decision_function(data.maps)
    assert np.isfinite(scores).all() and model.coef_.shape == (3, 16)
    assert_allclose(expit(scores), model.predict_proba(data.maps), atol=1e-12)


def test_forced_choice_and_its_charts_come_from_each_persons_two_scores(results):
    table, row = results.table("predictions"), results.table("summary").query("chosen").iloc[0]
    assert_allclose(table.score_class1, -table.score_class2, atol=1e-5)
    gaps = table.pivot(index="subject", columns="label", values="score_class2").diff(axis=1).class2
    assert row.test_forced_choice == pytest.approx((gaps > 0).mean())
    assert row.test_forced_choice_low < row.test_forced_choice > results.score
    assert row.test_effect_size == pytest.approx(gaps.mean() / gaps.std(), abs=1e-5)
    assert len(plotting.plot_pairs(results).collections[0].get_segments()) == 40
    false, true = plotting.plot_roc(results).lines[1].get_data()
    folds = [roc_auc_score(own.label, own.score_class2) for _, own in table.groupby("fold")]
    assert np.trapezoid(true, false) == pytest.approx(np.mean(folds), abs=0.005)


@pytest.mark.parametrize("case", ["shared", "private", "unrelated"])
def test_only_a_pattern_that_both_kinds_share_carries_over(case):
    study = BENCHMARK["two_kinds"](case, 1)
    results = decode(**study, **LEAN)
    assert (results.p_value <= 0.05) == (results.score > 0.7) == (case == "shared")
    assert set(results.table("predictions").row) == set(np.flatnonzero(study["test"]))


def test_the_test_kind_never_trains():
    study = BENCHMARK["two_kinds"]("shared", 0) | LEAN | {"rivals": True, "permutations": 0}
    flipped = np.where(study["test"], study["labels"][::-1], study["labels"])
    first, second = decode(**study), decode(**study | {"labels": flipped})
    assert_allclose(first.model.coef_, second.model.coef_)
    assert_allclose(first.table("fits").test_accuracy, 1 - second.table("fits").test_accuracy)


def test_the_command_pairs_classes_and_refuses_what_cannot_carry_over(cli, tmp_path):
    study = BENCHMARK["two_kinds"]("shared", 1)
    cue = np.array(["heat", "warm", "ex", "friend"])[
        2 * study["test"] + (study["labels"] == "class2")
    ]
    rows = {"subject": study["subjects"], "cue": cue, "task": np.where(study["test"], "b", "a")}
    write_tsv(pd.DataFrame(rows).join(study["maps"]), path := tmp_path / "maps.tsv")
    given = "decode", path, "--subject", "subject", "--label", "cue", "--out", tmp_path / "out"
    assert "pair the classes in order" in cli(*given, "--train", "task=a")[2]
    assert "match both" in cli(*given, "--train", "task=a", "--test", "cue=heat")[2]
    assert "No map has task=c" in cli(*given, "--test", "task=c")[2]
    kinds = "--train", "cue=heat", "cue=warm", "--test", "cue=ex", "cue=friend"
    out = " ".join(cli(*given, *kinds, "--model", "linear", "--keep", 4, "--no-report")[1].split())
    assert "(from cue = heat or warm to cue = ex or friend)" in out and "do not decode" not in out
    assert "heat / ex" in (tmp_path / "out/classes.tsv").read_text()


def test_predict_tests_a_new_study_and_leaves_out_whom_it_was_trained_on(results, cli, tmp_path):
    results.save(tmp_path / "out")

    def predict(*parts):
        write_tsv(pd.concat(parts), tmp_path / "new.tsv")
        _, out, errors = cli("predict", tmp_path / "out", tmp_path / "new.tsv", "--label", "cue")
        return pd.read_csv(StringIO(out), sep="\t"), " ".join(errors.split())

    old = MAPS.round(2).assign(subject=DATA.subjects, cue=DATA.labels)
    new = (NEW.maps * np.arange(1, 17) + 3).assign(
        subject=np.char.add("new-", NEW.subjects), cue=NEW.labels
    )
    table, said = predict(new)
    assert_allclose(
        table.score_class2, results.model.decision_function(new[MAPS.columns]), atol=1e-5
    )
    assert f"balanced accuracy {np.mean(table.cue == table.predicted):.1%} (" in said
    assert "Forced choice" in said and "p = 0.00" in said and "trained on" not in said
    assert (
        "p = 0.00"
        not in predict(new.assign(cue=np.resize(["class1", "class2", "class2", "class1"], 60)))[1]
    )
    assert "trained on 80 of these" in (none := predict(old)[1]) and "ccuracy" not in none
    second_scan = new[:1].assign(subject=DATA.subjects[0])
    mixed = predict(old[:2], second_scan, new)[1]
    assert "trained on 2 of these" in mixed and mixed.endswith(said)
    assert b"sub-" not in (tmp_path / "out/model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["motor_lips.nii.gz", "beta_0001.nii.gz", "con_00810001.img"])
def test_the_weight_image_gives_the_expression_of_a_real_image_on_its_own_grid(real_data, name):
    atlas, path = (
        real_data / "atlases/HCP-MMP1_onMNI152_2mm_Glasser360.nii.gz",
        real_data / "images" / name,
    )
    path = nib.Nifti1Image.from_image(nib.load(path))  # which trusts nibabel's sides for Analyze
    (values,) = (table := parcellate(path, atlas)).to_numpy()
    noise = np.random.default_rng(0).normal(size=(40, 360))
    training = pd.DataFrame(noise + 0 * values, columns=table.columns)
    model = SpectralDecoder(model="linear", n_frequencies=20).fit(training, np.arange(40) % 2)
    (weights,) = model.weight_images(atlas, like=path)
    product = np.nansum(weights.get_fdata() * path.get_fdata().squeeze())
    assert product == pytest.approx(model.expression(table).item(), rel=1e-4)


def test_weight_images_of_overlapping_regions_give_the_expression_too():
    random = np.random.default_rng(0)
    atlas = nib.Nifti1Image(random.random((6, 6, 6, 5)) ** 4, np.eye(4))
    images = [nib.Nifti1Image(random.normal(size=(6, 6, 6)), np.eye(4)) for _ in range(12)]
    table = parcellate(images, atlas)
    model = SpectralDecoder(model="linear", neighbors=2).fit(table, np.arange(12) % 3)
    weights = np.array([own.get_fdata().ravel() for own in model.weight_images(atlas)])
    assert_allclose(weights @ images[0].get_fdata().ravel(), model.expression(table)[0], atol=1e-4)
    with pytest.raises(InputError, match="holds no atlas"):
        model.weight_images()


def test_weight_intervals_cover():
    assert (
        BENCHMARK["coverage"]([BENCHMARK["weights"]("dense", seed) for seed in range(4)])["covered"]
        > 0.9
    )
