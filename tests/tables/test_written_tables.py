import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigendecode.io.tables import read_table, read_tsv, write_tsv

FORMULAS = ["=1+1", "-x", "@a", "+cmd", "-1+1", "'=quoted"]
ORDINARY = ["NA", "null", "01", "1", "-1", "a/b", "<b>W&M</b>", "$_$", "it's", "'tis", "contrôle"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    def write(frame):
        write_tsv(frame, path)
        return path

    path = tmp_path_factory.mktemp("written") / "table.tsv"
    return write


def test_formulas_are_inert_and_come_back_unchanged(tmp_path):
    frame = pd.DataFrame({"=label": FORMULAS + ORDINARY, "value": -0.5})
    write_tsv(frame, tmp_path / "table.tsv")
    raw = pd.read_csv(tmp_path / "table.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert raw["'=label"].tolist() == [f"'{label}" for label in FORMULAS] + ORDINARY
    assert set(raw["value"]) == {"-0.5"}
    for again in (read_tsv(tmp_path / "table.tsv", ["=label"]), read_table(tmp_path / "table.tsv")):
        assert again["=label"].tolist() == FORMULAS + ORDINARY


@given(st.lists(st.text(" \t\r\n\"'=-+@1.aNé", max_size=5), min_size=1, max_size=8))
def test_any_text_survives(written, labels):
    assert read_tsv(written(pd.DataFrame({"a": labels})), ["a"])["a"].tolist() == labels


@given(st.lists(st.floats(), min_size=1, max_size=8))
def test_numbers_and_their_types_survive(written, numbers):
    frame = pd.DataFrame({"float": numbers, "whole": 1.0, "int": -3, "bool": True})
    pd.testing.assert_frame_equal(read_tsv(written(frame)), frame, check_exact=True)


def test_every_kind_of_missing_value_is_an_empty_cell(written):
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "b": ["x", None], "c": np.float32([0.1, np.nan])}
    )
    assert written(frame).read_text() == "a\tb\tc\n1\tx\t0.1\n\t\t\n"
