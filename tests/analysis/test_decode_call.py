"""`decode` and its `Results`, as a user calls them."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from eigendecode import InputError, Results, decode, plotting
from eigendecode.datasets.example import write_example
from eigendecode.datasets.simulate import simulate
from eigendecode.io.tables import write_tsv

DATA = simulate(n_subjects=10, n_classes=3, n_regions=24, maps_per_class=2, effect=3)
LEAN = {"controls": False, "rivals": False, "permutations": 19}
WITHOUT_TORCH = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "numba", "llvmlite"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
"""


def run(**changed):
    given = {
        "maps": DATA.maps,
        "labels": DATA.labels,
        "subjects": DATA.subjects,
        "graph": DATA.graph,
    }
    return decode(**given | changed)


def assert_same_tables(first, second, renamed=None):
    for name in (file.removesuffix(".tsv") for file in first.record.files if ".tsv" in file):
        a, b = (own.table(name).drop(columns="seconds", errors="ignore") for own in (first, second))
        pd.testing.assert_frame_equal(a, b.replace(renamed or {}), check_exact=True)


@pytest.fixture(scope="module")
def results():
    return run()


def test_the_answer_is_the_chosen_row_and_a_model(results):
    chosen = results.table("summary").query("chosen").iloc[0]
    assert results.score == chosen.test_balanced_accuracy > 0.8
    assert 1 / 3 < results.interval[0] < results.score < results.interval[1]
    assert results.p_value == 0.001 and len(results.table("permutations")) == 999
    assert f"Balanced accuracy is {results.score:.1%}" in repr(results)
    new = simulate(n_subjects=10, n_classes=3, n_regions=24, effect=3, seed=1)
    assert results.model.score(new.maps.iloc[:, ::-1], new.labels) > 0.8
    assert plotting.plot_controls(results, ax=Figure().add_subplot()).has_data()


def test_saved_results_reopen_the_same_and_replace_no_others(results, tmp_path, cli):
    reopened = Results(results.save(tmp_path / "out"))
    assert_same_tables(results, reopened)
    assert repr(reopened) == repr(results)
    np.testing.assert_array_equal(
        *(own.model.predict_proba(DATA.maps) for own in (results, reopened))
    )
    results.save(tmp_path / "out")
    with pytest.raises(InputError, match="holds other results"):
        run(seed=1, **LEAN).save(tmp_path / "out")
    with pytest.raises(InputError, match="holds other files"):
        results.save(tmp_path)
    assert "came from arrays" in cli("run", tmp_path / "out/study.toml")[2]


def test_the_report_is_one_page_and_labels_stay_text(tmp_path):
    ages = pd.DataFrame({"<i>$age$": np.random.default_rng(0).normal(40, 9, len(DATA.labels))})
    results = run(confounds=ages, keep=3, controls=False)
    assert (
        "&lt;i&gt;<span>$</span>age" in results._repr_html_()
        and "<i>$" not in results._repr_html_()
    )
    page = results.report(tmp_path / "report.html").read_text("utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert f"{results.score:.1%}" in page and "the largest statistic in its family" in page
    assert all(link.startswith("#") for link in re.findall(r'<a href="([^"]*)"', page))


def test_the_command_gives_the_same_tables_with_or_without_torch_and_never_imports_it(
    results, tmp_path
):
    write_tsv(DATA.maps.assign(who=DATA.subjects, label=DATA.labels), tmp_path / "maps.tsv")
    write_tsv(DATA.connectome.reset_index(names="region"), tmp_path / "connectome.tsv")
    script = "import sys, eigendecode.cli as c; c.main(); assert 'torch' not in sys.modules"
    command = [
        "decode",
        "maps.tsv",
        "--label",
        "label",
        "--subject",
        "who",
        "--graph",
        "connectome.tsv",
        "--no-report",
    ]
    for out, start in (("with", ""), ("without", WITHOUT_TORCH)):
        subprocess.run(
            [sys.executable, "-c", start + script, *command, "--out", out], cwd=tmp_path, check=True
        )
        assert_same_tables(results, Results(tmp_path / out))
    network = [
        sys.executable,
        "-c",
        WITHOUT_TORCH + script,
        *command,
        "--model",
        "mlp",
        "--out",
        "mlp",
    ]
    refused = subprocess.run(network, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1 and 'pip install "eigendecode[networks]"' in refused.stderr
    assert "Traceback" not in refused.stderr and not (tmp_path / "mlp").exists()


def test_a_fit_leaves_the_callers_allocator_alone(monkeypatch):
    monkeypatch.setattr("eigendecode.machine.ctypes", None)
    assert run(model=["linear", "mlp"], keep=3, folds=2, **LEAN).score > 0.8


def test_neither_the_order_of_rows_nor_the_workers_change_a_result():
    order = np.random.default_rng(0).permutation(len(DATA.labels))
    ages = pd.DataFrame({"age": np.random.default_rng(1).normal(40, 9, len(order))})
    first = run(graph=None, confounds=ages)
    shuffled = {
        "maps": DATA.maps.iloc[order],
        "labels": DATA.labels[order],
        "subjects": DATA.subjects[order],
    }
    second = run(graph=None, confounds=ages.iloc[order], jobs=2, **shuffled)
    predictions = second.table("predictions").assign(row=lambda table: order[table.row])
    second._held["predictions.tsv"] = first._held["predictions.tsv"]
    assert_same_tables(first, second)
    pd.testing.assert_frame_equal(
        first.table("predictions"), predictions.sort_values(["fold", "row"], ignore_index=True)
    )


@pytest.mark.filterwarnings("error")
def test_arrays_number_labels_and_a_given_split():
    labels, sides = (
        pd.factorize(DATA.labels)[0] * 5,
        np.where(DATA.subjects > "sub-07", "test", "train"),
    )
    results = run(maps=DATA.graph.align(DATA.maps), labels=labels, folds=sides, **LEAN)
    assert set(results.table("predictions").row) == set(np.flatnonzero(sides == "test"))
    assert results.model.score(DATA.maps, labels) > 0.8
    assert results.model.score(DATA.graph.align(DATA.maps), labels) > 0.8


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        ([1, 2, None], "Int64"),
        (["a", "b", None], "category"),
        ([1, "b", np.nan], object),
        ([True, False, None], "boolean"),
    ],
)
def test_labels_of_any_pandas_type_decode_and_missing_ones_are_left_out(names, kind, tmp_path):
    labels = pd.Series(np.array(names, dtype=object)[pd.factorize(DATA.labels)[0]], dtype=kind)
    results = Results(run(labels=labels, keep=3, **LEAN).save(tmp_path))
    assert results.facts().maps == 40 and results.score > 0.8
    assert set(results.model.classes_.astype(str)) == set(map(str, names[:2]))


def test_images_go_through_the_atlas(tmp_path):
    write_example(tmp_path)
    paths = pd.Series(sorted(tmp_path.glob("first_level/*stat-z*.nii.gz")))
    names = paths.astype(str).str.extract(r"sub-(?P<sub>\d+)_.*contrast-(?P<contrast>[^_]+)")
    given = {"subjects": names["sub"], "graph": tmp_path / "graph.tsv", "keep": 4, **LEAN}
    results = decode(paths, names["contrast"], atlas=tmp_path / "atlas.nii.gz", **given)
    assert results.score > 0.7 and "atlas" in results.model.attachments_
    with pytest.raises(InputError, match="Give them with `atlas`"):
        decode(paths, names["contrast"], **given)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"subjects": None}, "Give each map's person"),
        ({"labels": DATA.labels[1:]}, "one entry for each of the 60 maps"),
        ({"labels": pd.Series(DATA.labels)[::-1]}, "another order"),
        ({"labels": np.arange(60) / 7}, "not ids or measurements"),
        ({"subjects": [None, *DATA.subjects[1:]]}, "no subject"),
        ({"maps": DATA.maps.assign(y=1.0), "labels": pd.Series(DATA.labels, name="y")}, "Drop it"),
        ({"maps": DATA.maps.rename(columns={DATA.maps.columns[0]: "other"})}, DATA.maps.columns[0]),
        ({"maps": DATA.maps.assign(site="a")}, "not numbers: 'site'"),
        ({"folds": np.arange(60) % 2}, "split subjects"),
        ({"confounds": {"age": ["30"] * 41 + ["89+"] + ["31"] * 18}}, "row 42, column 'age'"),
        ({"keep": 25}, "from 1 to 24"),
        ({"model": "svm"}, "not 'svm'"),
    ],
)
def test_bad_arguments_name_their_cause(changed, message):
    with pytest.raises(InputError, match=message):
        run(**changed)
