"""A site or an age that the user did not name must not pass for the labels."""

import numpy as np
import pandas as pd
import pytest

from eigendecode import InputError, Results, decode
from eigendecode.datasets.simulate import simulate
from eigendecode.design.checks.others import other_columns
from eigendecode.design.design import Design
from eigendecode.io.tables import write_tsv
from eigendecode.report.answer.opening import verdict
from eigendecode.report.page.methods import write_methods
from eigendecode.report.view import View

RNG = np.random.default_rng(0)
PATIENT = np.arange(80) % 2
SITE = PATIENT ^ (np.arange(80) < 8)  # it matches 90% of the labels, and is the only signal
MAPS = pd.DataFrame(RNG.normal(size=(80, 16)) + np.outer(SITE, RNG.normal(size=16)))
MAPS = MAPS.add_prefix("parcel_")
LEAN = {"controls": False, "rivals": False, "model": "linear", "permutations": 99}


@pytest.fixture
def analysed(tmp_path, cli):
    def run(table, *options):
        write_tsv(table, tmp_path / "maps.tsv")
        code, out, error = cli(
            "decode", tmp_path / "maps.tsv", "--label", "label", "--subject", "subject", *options,
            "--model", "linear", "--keep", "all", "--jobs", 1, "--no-report", "--out",
            folder := tmp_path / f"out{len(options)}",
        )  # fmt: skip
        assert code == 0, error
        return View(Results(folder)), out

    return run


def test_the_verdict_names_a_site_that_predicts_the_labels(analysed, tmp_path):
    people = pd.DataFrame({"participant_id": np.arange(80), "scan site": np.where(SITE, "A", "B")})
    people = people.assign(age=RNG.normal(40, 9, 80), note=[f"seen on {n}" for n in range(80)])
    write_tsv(people, path := tmp_path / "participants.tsv")
    table = MAPS.assign(subject=np.arange(80), label=PATIENT)
    data, console = analysed(table, "--participants", path)
    said = verdict(data)
    assert said.claim.endswith("but scan site predicts them and may be what decodes.")
    assert "scan site scores 90.0%" in said.detail and said.detail.endswith(
        "--confounds 'scan site'"
    )
    assert f"{said.claim} {said.detail}" in console and said.claim in str(data.results)
    assert "scan site, whose effects were not removed" in write_methods(data).text
    assert list(data.table("other_columns")["column"]) == ["scan site", "age"]

    data, _ = analysed(table, "--participants", path, "--confounds", "scan site")
    assert data.is_void and data.suspects.empty and "confounds alone decode" in verdict(data).detail


def test_a_number_and_a_column_that_separates_the_classes_are_named_too(analysed):
    others = {
        "age": 30 + 20 * PATIENT + RNG.normal(0, 9, 80),
        "clinic": np.where(PATIENT, "a", "b"),
    }
    data, _ = analysed(MAPS.assign(subject=np.arange(80), label=PATIENT, **others))
    assert list(data.suspects["column"]) == ["clinic", "age"]


def test_a_region_outside_the_graph_is_no_confound():
    info = pd.DataFrame({"Left thalamus": SITE + RNG.normal(size=80), "ICV": RNG.normal(size=80)})
    assert list(other_columns(info, [], Design.of(PATIENT, np.arange(80)))) == ["ICV"]


def test_other_names_for_the_conditions_are_no_confounds_but_their_run_is(analysed):
    study = simulate(n_subjects=10, n_regions=16, maps_per_class=2)
    code = pd.factorize(study.labels)[0]
    others = {"task": np.where(code < 2, "a", "b"), "contrast": code * 2 + np.arange(80) % 2}
    others |= {"run": code // 2, "sex": pd.factorize(study.subjects)[0] % 2}
    data, _ = analysed(study.maps.assign(subject=study.subjects, label=study.labels, **others))
    assert list(data.suspects["column"]) == ["run"]


def test_sites_as_folds_count_as_groups_where_they_go_with_the_labels():
    site, rng, p_values = np.arange(80) % 4, np.random.default_rng(1), []
    for _ in range(6):  # each site has one class, and an offset of its own
        maps = rng.normal(size=(80, 16)) + 3 * rng.normal(size=(4, 16))[site]
        results = decode(maps, PATIENT, subjects=np.arange(80), folds=site, keep="all", **LEAN)
        p_values += [results.p_value, results.table("frequencies").p_value_corrected.min()]
    assert min(p_values) > 0.2 and results.facts().groups == 4
    assert "values of “folds” as the independent units" in write_methods(View(results)).text
    with pytest.raises(InputError, match="two such folds cannot show"):
        decode(MAPS, PATIENT, subjects=np.arange(80), folds=SITE, **LEAN)


@pytest.mark.parametrize("role", ["folds", "groups"])
def test_a_held_out_site_cannot_be_a_confound(role):
    site = np.arange(80) // 20
    with pytest.raises(InputError, match="held out with --group, or be a confound, not both"):
        decode(MAPS, PATIENT, subjects=np.arange(80), confounds={"site": site}, **{role: site})
