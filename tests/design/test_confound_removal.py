import numpy as np
import pandas as pd
import pytest

from eigendecode.design.confounds import ConfoundModel, read_confounds
from eigendecode.errors import InputError
from eigendecode.io.bundle import read_bundle, write_bundle

AGE, SITE = np.linspace(20, 60, 30), np.arange(30) % 3
CONFOUNDS = pd.DataFrame({"age": AGE, "site": SITE + 1}).astype(str)
MAPS = pd.DataFrame({"L_V1": 2 * AGE, "R_V1": np.array([0.0, 5, -1])[SITE] - AGE})


def fit(maps, cells):
    return ConfoundModel.fit(maps.to_numpy(), list(maps), read_confounds(cells))


def remove(model, maps, cells):
    return model.remove(maps, list(maps), model.read(cells))


def test_training_slopes_clean_new_maps_in_any_region_order(tmp_path):
    write_bundle(tmp_path / "m", fit(MAPS[:18], CONFOUNDS[:18]).to_bundle(), "test")
    model = ConfoundModel.from_bundle(read_bundle(tmp_path / "m", "test"))
    cleaned = remove(model, MAPS[18:][["R_V1", "L_V1"]], CONFOUNDS[18:])
    np.testing.assert_allclose(cleaned - MAPS[:18].mean(), 0, atol=1e-9)


def test_unknown_values_adjust_nothing_and_missing_regions_stay_missing():
    model = fit(MAPS, CONFOUNDS)
    maps = pd.DataFrame({"L_V1": [1.0], "R_V1": [np.nan]})
    cleaned = remove(model, maps, pd.DataFrame({"age": ["n/a"], "site": ["7"]}))
    pd.testing.assert_frame_equal(cleaned, maps)


@pytest.mark.parametrize(("name", "sites"), [("x", ["01", "02", "03"]), ("Site", [10, 11, 12])])
def test_numbered_sites_are_categories(name, sites):
    confounds = pd.DataFrame({"age": AGE, name: np.array(sites)[SITE]}).astype(str)
    cleaned = remove(fit(MAPS, confounds), MAPS, confounds)
    np.testing.assert_allclose(cleaned - MAPS.mean(), 0, atol=1e-9)


def test_spellings_of_one_value_agree():
    model = fit(MAPS, CONFOUNDS.assign(sex=["F", "M"] * 15))
    design = model.design(
        model.read(
            pd.DataFrame({"age": ["30,50", " 30,5"], "site": ["2", "2.0"], "sex": ["F", "f"]})
        )
    )
    assert (design[0] == design[1]).all() and design[0].all()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["89+", *AGE[1:].astype(str)], "'89\\+' in row 1"),
        (["987", "1,234"] * 15, "may mark decimals or thousands"),
        ([""] * 30, "no value"),
        ([f"id{n}" for n in range(30)], "an id"),
    ],
)
def test_unusable_confounds_are_refused(column, message):
    with pytest.raises(InputError, match=message):
        fit(MAPS, pd.DataFrame({"x": column}))


def test_a_confound_is_of_one_kind_in_every_fold():
    scores = read_confounds(pd.DataFrame({"score": [10, *(1 + np.arange(29) % 9)]}).astype(str))
    for rows in (slice(0, 20), slice(10, 30)):
        assert ConfoundModel.fit(MAPS[rows].to_numpy(), list(MAPS), scores[rows]).levels == {
            "score": None
        }


def test_gaps_do_not_shrink_a_slope():
    gappy = MAPS.mask(np.random.default_rng(0).random(MAPS.shape) < 0.3)
    assert remove(fit(gappy, CONFOUNDS), gappy, CONFOUNDS).std().max() < 1e-9
