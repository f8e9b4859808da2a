"""A number in place of classes: the call, the commands, the tests and the report."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score

from eigendecode import InputError, Results, SpectralDecoder, SpectralRegressor, decode, plotting
from eigendecode.datasets.simulate import simulate
from eigendecode.datasets.toy_brain import toy_regions
from eigendecode.design.checks.targets import check_classes, read_target
from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange
from eigendecode.evidence.permutation.contrasts import Contrasts
from eigendecode.io.tables import write_tsv

DATA = simulate(n_subjects=30, n_classes=2, maps_per_class=2, n_regions=16, effect=0)
RANDOM = np.random.default_rng(0)
PAIN = pd.Series(50 + 10 * RANDOM.normal(size=120), name="pain").round(1)
PATTERN = pd.Series(DATA.graph.eigenvectors[:, 5], DATA.graph.regions)[DATA.maps.columns]
MAPS = DATA.maps + np.outer((PAIN - 50) / 5, PATTERN)
LEAN = {"controls": False, "rivals": False, "permutations": 99, "folds": 3, "graph": DATA.graph}


def run(maps=MAPS, **changed):
    return decode(maps, **{"target": PAIN, "subjects": DATA.subjects} | LEAN | changed)


@pytest.fixture(scope="module")
def results():
    return run(controls=True, rivals=True, regions=toy_regions(16))


def test_the_scores_are_those_of_the_held_out_predictions(results):
    table, row = results.table("predictions"), results.table("summary").query("chosen").iloc[0]
    assert_allclose(table.target, PAIN[table.row])
    assert results.score == pytest.approx(r2_score(table.target, table.predicted))
    assert row.test_mae == pytest.approx(mean_absolute_error(table.target, table.predicted))
    pair = table[["target", "predicted"]]
    assert row.test_correlation == pytest.approx(pair.corr().iloc[0, 1])
    within = pair - pair.groupby(table.subject).transform("mean")
    assert row.test_within_correlation == pytest.approx(within.corr().iloc[0, 1])
    for name in ("r2", "mae", "correlation", "within_correlation"):
        assert 0 < row[f"test_{name}_low"] < row[f"test_{name}"] < row[f"test_{name}_high"]
    assert 0.7 < results.score < 0.85 and results.p_value == 0.01  # 0.8 is the most possible


def test_the_planted_frequency_is_the_signature_and_its_band_holds_the_information(results):
    assert results.signature.frequencies_.tolist() == [5]
    assert results.table("frequencies").query("informative").frequency.tolist() == [5]
    bands = results.table("bands").set_index("first")
    assert bands.share[4] > 0.9 and list(bands.p_value_corrected <= 0.05) == [False, True, False]
    pattern = results.table("class_patterns").set_index("region")
    assert set(pattern.label) == {"pain"} and pattern.value.corr(PATTERN) > 0.95
    rivals = results.table("summary").query("role == 'rival'").set_index("model").test_r2
    assert list(rivals.index) == ["ridge", "kernel_ridge", "rbf_svr"] and rivals.min() > 0.55


def test_the_report_and_the_stored_models_speak_of_a_number(results, tmp_path):
    results.save(tmp_path / "out")
    page = Results(tmp_path / "out").report(tmp_path / "report.html").read_text()
    assert "Predicted against true values" in page and "best standard regressor" in page
    assert "accuracy is" not in page and "classes" not in page.split("</style>")[1].replace(
        "classes-1", ""
    )
    assert plotting.plot_predictions(results).get_xlabel() == "True pain"
    loaded = SpectralRegressor.load(tmp_path / "out/model.safetensors")
    assert_allclose(loaded.predict(MAPS), results.model.predict(MAPS))
    with pytest.raises(InputError, match=r"SpectralRegressor\.load"):
        SpectralDecoder.load(tmp_path / "out/model.safetensors")


def test_the_units_of_the_number_change_only_the_error():
    first, second = (run(target=own, model="linear", keep=4) for own in (PAIN, 3e-7 * PAIN + 1))
    assert (first.score, *first.interval) == pytest.approx((second.score, *second.interval))
    assert first.p_value == second.p_value


def test_held_out_values_change_no_prediction_of_their_fold():
    folds = pd.factorize(DATA.subjects)[0] % 3
    first, second = (
        run(target=own, folds=folds, permutations=0).table("predictions").query("fold == 0")
        for own in (PAIN, PAIN.mask(folds == 0, 110 - PAIN))
    )
    assert_allclose(first.predicted, second.predicted)


@pytest.mark.parametrize("followed", [0, 1])
def test_maps_may_follow_the_number_within_people_or_only_between_them(followed):
    parts = (PAIN - 50) / 10, RANDOM.normal(size=30)[pd.factorize(DATA.subjects)[0]]
    maps = DATA.maps + 2 * np.outer(parts[followed], PATTERN)
    assert run(maps, target=sum(parts), model="linear", keep=4).p_value <= 0.02


def test_a_confound_that_carries_the_number_leaves_nothing():
    motion = pd.DataFrame({"motion": PAIN + 5 * RANDOM.normal(size=120)})
    maps, quick = DATA.maps + np.outer(motion.motion / 5, PATTERN), {"model": "linear", "keep": 4}
    assert run(maps, **quick).p_value == 0.01
    assert "do not decode" in str(run(maps, confounds=motion, **quick))


def test_the_commands_count_gaps_name_suspects_and_predict(cli, tmp_path):
    pain = PAIN.astype(str).str.replace(".", ",").mask(PAIN.index < 3, "n/a")
    rows = {"subject": DATA.subjects, "pain": pain, "age": (40 + PAIN / 9).round(1)}
    write_tsv(pd.DataFrame(rows).join(MAPS), path := tmp_path / "maps.tsv")
    given = path, "--subject", "subject", "--out", tmp_path / "out", "--no-report", "--jobs", 1
    code, _, errors = cli("decode", *given, "--label", "pain")
    assert code and "--target" in errors
    code, out, errors = cli("decode", *given, "--target", "pain", "--model", "linear", "--keep", 16)
    assert not code and "3 maps have no pain" in errors and "age predicts them" in out
    code, out, errors = cli("predict", tmp_path / "out", path, "--target", "pain")
    predicted = [float(line.split("\t")[-1]) for line in out.splitlines()[1:]]
    assert r2_score(PAIN, predicted) > 0.7 and "trained on 117 of these" in errors
    write_tsv(pd.DataFrame(rows).join(MAPS + RANDOM.normal(0, 0.5, MAPS.shape)), path)
    _, out, errors = cli("predict", tmp_path / "out", path, "--target", "pain")
    predicted = [float(line.split("\t")[-1]) for line in out.splitlines()[4:]]
    assert f"R² {r2_score(PAIN[3:], predicted):.2f} (" in errors and "p = 0.001" in errors
    assert "Score it with --target" in cli("predict", tmp_path / "out", path, "--label", "pain")[2]


def test_with_one_map_a_person_the_t_of_a_region_is_that_of_its_correlation():
    design = Design.of(PAIN, np.arange(120), numeric=True)
    _, t = Contrasts.of(MAPS.to_numpy(), design, np.zeros((120, 0))).against_the_rest()
    r = stats.pearsonr(MAPS, PAIN.to_numpy()[:, None]).statistic
    assert_allclose(t[0, 0], r * np.sqrt(119), atol=1e-4)


def test_values_trade_within_people_unless_they_hardly_vary_there():
    assert len(set(Exchange.of(Design.of(PAIN, DATA.subjects, numeric=True)).blocks)) == 30
    ages = 20 + np.arange(120) // 4 + np.arange(120) % 4 / 10
    whole = Exchange.of(Design.of(ages, np.arange(120) // 4, numeric=True))
    assert len(whole.labels) == 30 and len(set(whole.blocks)) == 1


def test_every_fold_spans_the_values():
    ages = np.sort(RANDOM.gamma(2, size=50))
    folds = Design.of(ages, np.arange(50), numeric=True).dealt(5, 0)
    assert (np.sort(folds.reshape(10, 5)) == np.arange(5)).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["young", "old"] * 3, "use --label"),
        (["20", "30", "40", "89+"], "'89\\+' in row 4"),
        ([20, 30, 40, -999], "-999, far from"),
        ([20, 30, np.inf], "infinity"),
    ],
)
def test_what_is_no_number_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        read_target(pd.Series(cells, name="age"))


def test_measurements_are_told_from_numbered_classes():
    assert read_target(pd.Series([20, 60, 85, 99]))[-1] == 99
    check_classes(pd.Series(np.arange(320) % 16 * 22.5))  # orientations
    check_classes(pd.Series(RANDOM.geometric(0.1, 2_000).clip(0, 30)))  # codes from 1
    with pytest.raises(InputError, match="--target"):
        check_classes(pd.Series(RANDOM.normal(40, 8, 500).round()))
