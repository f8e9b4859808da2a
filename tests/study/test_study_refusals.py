"""Bad input gets a short message, before anything is trained or written."""

import shutil

import numpy as np
import pandas as pd
import pytest

from eigendecode.io.tables import write_tsv


@pytest.fixture
def refused(lab, cli, trained):
    def check(arguments, *words):
        code, _, message = cli(*arguments)
        assert code == 1
        assert len(message) < 600
        for word in words:
            assert word in message
        assert not trained
        assert not (lab.folder / "out").exists()

    return check


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label": "conditon"}, ["conditon", "condition"]),
        ({"keep": 17}, ["17 frequencies", "from 1 to 16"]),
        ({"keep": 0}, ["--keep", "whole numbers"]),
        ({"runs": 0}, ["runs", "greater than 0"]),
        ({"subject": None, "folds": None}, ["--subject", "--split"]),
        ({"split": "fold"}, ["not both"]),
        ({"split": "fold", "folds": None}, ["train, test", "--folds fold"]),
        ({"folds": 10}, ["Too few subjects", "9"]),
        ({"folds": 1}, ["at least 2"]),
        ({"where": "condition=class1"}, ["one class", "--label"]),
        ({"where": "fold=0", "folds": 2}, ["Too few subjects", "more folds"]),
        ({"where": "subject=sub-01", "folds": None}, ["Too few subjects", "takes 3"]),
        ({"where": "nonsense"}, ["COLUMN=VALUE"]),
        ({"confounds": "condition"}, ["is decoded"]),
        ({"device": "abacus"}, ["abacus"]),
        ({"permutations": 10**7}, ["past the limit"]),
        ({"maps": "absent.tsv"}, ["absent.tsv"]),
    ],
)
def test_bad_options(lab, refused, options, words):
    refused(lab.decode(**options), *words)


def test_unmatched_regions(lab, refused):
    region = lab.table.columns[-1]
    lab.save(lab.table.rename(columns={region: "other"}))
    refused(lab.decode(), region, "other")


def test_non_square_connectome(lab, refused):
    write_tsv(lab.simulation.connectome.iloc[:-2].reset_index(), lab.folder / "graph.tsv")
    refused(lab.decode(), "square")


@pytest.mark.parametrize("subject", ["subject", None])
def test_given_folds_may_not_split_a_subject(lab, refused, subject):
    lab.save(lab.table.assign(fold=lab.table.index % 3))
    refused(lab.decode(subject=subject), "split subjects", "sub-01")


@pytest.mark.parametrize("respelt", ["01", "SUB-01", "1.0", "0001", "sub-01_ses-2", "sub-01_b"])
def test_one_person_under_two_spellings(lab, refused, respelt):
    subjects = lab.table.subject.mask(lab.table.index < 6, respelt)
    lab.save(lab.table.assign(subject=subjects))
    refused(lab.decode(folds=3), f"'{respelt}'", "'sub-01'", "one id")


@pytest.mark.parametrize("name", ["ID", "participant_code", "eid", "HCP_ID", "who"])
def test_any_column_of_people_guards_a_given_split(lab, refused, name):
    people = pd.factorize(lab.table.subject)[0]
    table = lab.table.drop(columns=["subject", "fold"]).assign(
        **{name: np.char.add("x", people.astype(str))}
    )
    lab.save(table.assign(split=np.where(table.index % 4, "train", "test")))
    refused(
        lab.decode(subject=None, folds=None, split="split"), "split subjects", f"--subject {name}"
    )


def test_a_site_cannot_be_both_held_out_and_removed(lab, refused):
    lab.save(lab.table.assign(site=lab.table.fold))
    refused(lab.decode(group="site", confounds="site"), "Confound site", "not both")


def test_a_map_on_both_sides_of_a_fold_is_named(lab, refused):
    copy = lab.table.iloc[[1]].assign(subject="sub-02", fold=1)
    lab.save(pd.concat([lab.table, copy]))
    refused(lab.decode(), f"rows 1 and {len(lab.table)}")


def test_a_map_without_a_subject(lab, refused):
    lab.save(lab.table.assign(subject=lab.table.subject.mask(lab.table.index == 4, "")))
    refused(lab.decode(), "'subject' is empty")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"permutaions": 5}, ["unknown key 'permutaions'", "Did you mean 'permutations'"]),
        ({"grids": {"modles": "mlp"}}, ["grids", "Did you mean 'models'"]),
        ({"grids": {"graphs": "tyo"}}, ["Did you mean 'toy'"]),
        ({"grids": {"select": "band", "keep": 8, "offsets": 9}}, ["from offset 9", "from 1 to 7"]),
        ({"grids": {"models": "resnet", "width": 10**6}}, ["memory"]),
        ({"recipe": "papper"}, ["Did you mean 'paper'"]),
        ({"source": {"graphs": {"pca": "graph.tsv"}}}, ["reserved"]),
        ({"source": {"graphs": {"../up": "graph.tsv"}}}, ["../up"]),
        ({"execution": {"executor": "slurm", "slurm": {"partiton": "a"}}}, ["'partition'"]),
    ],
)
def test_bad_study_files(lab, refused, settings, words):
    refused(["run", lab.write(**settings)], *words)


def test_a_study_file_that_is_not_toml(lab, refused):
    (lab.folder / "study.toml").write_text("runs = [")
    refused(["run", lab.folder / "study.toml"], "TOML")


def test_a_folder_of_other_files_is_left_alone(lab, cli):
    (lab.folder / "out").mkdir()
    (lab.folder / "out" / "fits.tsv").write_text("mine")
    for command in (lab.decode(), ["demo", "--out", lab.folder / "out"]):
        code, _, message = cli(*command)
        assert code == 1
        assert "already holds other files" in message
    assert [path.read_text() for path in (lab.folder / "out").iterdir()] == ["mine"]


def test_a_copied_study_file_does_not_make_a_folder_ours(lab, cli):
    shutil.copy(
        lab.run("first").folder / "study.toml", (mine := lab.folder / "mine").mkdir() or mine
    )
    (mine / "subject_scores.tsv").write_text("mine")
    code, _, message = cli("run", mine / "study.toml")
    assert code == 1 and "such as subject_scores.tsv" in message
    assert (mine / "subject_scores.tsv").read_text() == "mine"


def test_a_dry_run_counts_and_writes_nothing(lab, cli, trained):
    grids = {"models": ["linear", "mlp"], "select": ["prune", "band"], "keep": [2, 4, "all"]}
    code, shown, _ = cli("run", lab.write(grids=grids, runs=2), "--dry-run")
    assert code == 0
    assert shown.startswith(
        f"{2 * 5 * 3 * 2 + 3 * 3} fits, of which 0 are stored"
    )  # with the bands
    assert "Time:" in shown
    assert "Memory:" in shown
    assert not trained
    assert not (lab.folder / "out").exists()
