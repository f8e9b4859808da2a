"""`decode`, `predict` and `demo`, as a user runs them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from eigendecode import Results, SpectralDecoder
from eigendecode.cli import main
from eigendecode.datasets.example import write_example
from eigendecode.evidence.scoring.rivals import RIVALS
from eigendecode.io.tables import read_tsv

NAMES = {"class1": "=1+1", "class2": "NA", "class3": "[red]<b>W&M</b>"}


def as_table(shown, lab):
    (lab.folder / "shown.tsv").write_text(shown)
    return read_tsv(lab.folder / "shown.tsv", text=["predicted", "condition"])


@pytest.fixture(scope="module")
def decoded(shared_lab):
    shared_lab.table["condition"] = shared_lab.table.condition.map(NAMES)
    shared_lab.save(shared_lab.table)
    main([str(part) for part in shared_lab.decode(keep=None)])
    return Results(shared_lab.folder / "out")


def test_fits_has_the_promised_columns(decoded):
    promised = (
        "dataset graph model selection n_frequencies offset fold seed val_accuracy test_accuracy "
        "test_balanced_accuracy frequencies parameters seconds"
    )
    assert list(decoded.table("fits"))[:14] == promised.split()


def test_each_fold_chooses_once_and_its_choice_has_controls(decoded):
    fits = decoded.table("fits")
    chosen = fits[fits.chosen]
    assert sorted(chosen.fold) == [0, 1, 2]
    assert set(chosen.role) == {"decoder"}
    assert "band" in set(fits.selection) - set(chosen.selection)
    for fit in chosen.itertuples():
        own = fits.query("fold == @fit.fold and candidate")
        near_best = own.val_balanced_accuracy >= own.val_balanced_accuracy.max() - 0.01
        assert fit.n_frequencies == own[near_best].n_frequencies.min()
        controls = fits.query(
            "role == 'control' and fold == @fit.fold and n_frequencies == @fit.n_frequencies"
        )
        assert {"pca", "shuffled"} <= set(controls.graph)
        assert fit.selection == "all" or "variance" in set(controls.selection)
    assert set(fits[fits.role == "rival"].model) == {*list(RIVALS)[:7]}


def test_the_chosen_row_scores_the_held_out_predictions(decoded, shared_lab):
    predictions = decoded.table("predictions").sort_values("row")
    assert predictions.label.tolist() == shared_lab.table.condition.tolist()
    assert predictions.subject.tolist() == shared_lab.table.subject.tolist()
    (score,) = decoded.table("summary").query("chosen").test_accuracy
    assert score == pytest.approx((predictions.label == predictions.predicted).mean())
    assert score > 0.7


def test_predict_joins_by_name_and_scores(decoded, shared_lab, cli):
    model, table = decoded.folder / "model.safetensors", shared_lab.table
    table = table.assign(**dict((maps := shared_lab.simulation.maps + 0.3).items()))
    new = shared_lab.save(table[table.columns[::-1]], "new.tsv")
    code, shown, told = cli("predict", model, new, "--label", "condition")
    assert code == 0
    found = as_table(shown, shared_lab)
    expected = SpectralDecoder.load(model).predict(maps)
    assert found.predicted.tolist() == expected.tolist()
    assert f"Accuracy {np.mean(found.predicted == found.condition):.1%}" in told
    assert "\t=1+1" not in shown


def test_predict_names_bare_columns_from_a_list(decoded, shared_lab, cli, tmp_path):
    maps = shared_lab.simulation.maps
    np.savetxt(tmp_path / "bare.txt", maps.iloc[:, ::-1])
    (tmp_path / "names.txt").write_text("\n".join(maps.columns[::-1]))
    listed = "--regions", tmp_path / "names.txt"
    _, shown, _ = cli("predict", decoded.folder, tmp_path / "bare.txt", *listed)
    expected = SpectralDecoder.load(decoded.model_path("maps")).predict(maps)
    assert as_table(shown, shared_lab).predicted.tolist() == expected.tolist()


def test_predict_in_chunks_equals_predict_at_once(decoded, shared_lab, cli, monkeypatch):
    many = shared_lab.save(pd.concat([shared_lab.table] * 150), "many.tsv")
    arguments = "predict", decoded.folder / "model.safetensors", many, "--label", "condition"
    at_once, sizes, predict_proba = cli(*arguments), [], SpectralDecoder.predict_log_proba
    monkeypatch.setattr("eigendecode.maps.load._CHUNK_VALUES", 1000)
    monkeypatch.setattr(
        SpectralDecoder,
        "predict_log_proba",
        lambda self, X, groups: sizes.append(len(X)) or predict_proba(self, X),
    )
    assert cli(*arguments) == at_once
    assert len(sizes) > 1


def test_predict_refuses_other_units_unless_asked_to_rescale(decoded, shared_lab, cli):
    table, regions = shared_lab.table.copy(), list(shared_lab.simulation.maps)
    table[regions] /= 10
    model, scaled = decoded.folder, shared_lab.save(table, "scaled.tsv")
    code, shown, told = cli("predict", model, scaled)
    assert (code, shown) == (1, "") and "--rescale" in told
    expected = cli("predict", model, shared_lab.folder / "maps.tsv")[1]
    assert cli("predict", model, scaled, "--rescale")[1] == expected


def test_a_cut_off_model_is_refused(decoded, shared_lab, cli, tmp_path):
    cut = tmp_path / "cut.safetensors"
    cut.write_bytes((decoded.folder / "model.safetensors").read_bytes()[:-100])
    code, shown, told = cli("predict", cut, shared_lab.folder / "maps.tsv")
    assert (code, shown) == (1, "")
    assert "cut off" in told


def test_reading_results_does_not_import_torch(decoded):
    script = (
        "import sys; from eigendecode import Results; "
        "Results(sys.argv[1]).graph('maps', 'graph'); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, decoded.folder]).returncode == 0


def test_a_model_takes_images_through_its_atlas_and_removes_its_confounds(lab, cli):
    folder = lab.folder / "example"
    write_example(folder)
    people = ["--participants", folder / "participants.tsv"]
    source = {
        "maps": "example/first_level",
        "label": "contrast",
        "subject": "sub",
        "folds": 2,
        "atlas": "example/atlas.nii.gz",
        "participants": "example/participants.tsv",
        "confounds": ["age", "sex"],
        "graphs": {"toy": "example/graph.tsv"},
    }
    grid = {"models": "linear", "select": "prune", "keep": 4}
    results = lab.run("out", source, final_model=True, rivals=True, epochs=None, grids=grid)
    assert "confounds" in set(results.table("fits").model)
    model = results.model_path("sim")
    code, shown, _ = cli("predict", model, folder / "first_level", *people)
    found = as_table(shown, lab)
    assert code == 0
    assert np.mean(found.predicted == found.contrast) > 0.7
    code, _, told = cli("predict", model, folder / "first_level")
    assert code == 1
    assert "age" in told


def test_the_demo_says_it_is_simulated_and_finds_what_was_planted(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("eigendecode.report.build.build_report", lambda folder, **_: "page")
    code, shown, _ = cli("demo", "--out", tmp_path / "demo")
    assert code == 0
    assert "simulated" in shown
    results = Results(tmp_path / "demo")
    planted = sorted(frequency for own in results.planted.values() for frequency in own)
    assert results.signature.frequencies_.tolist() == planted
    assert shown.count("kept in 5 of 5 folds") == len(planted)


def test_the_table_shows_every_model_that_was_asked_for(lab, cli):
    grids = {"models": ["linear", "mlp"], "select": "prune", "keep": 3, "width": 4}
    _, shown, _ = cli("run", lab.write(grids=grids, epochs=1), "--no-report")
    assert "linear, pruned" in shown
    assert "mlp, pruned" in shown
