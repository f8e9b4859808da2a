"""The bands, the signature and the graph's trial, as a user asks for them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from eigendecode import BrainGraph, InputError, Results, SpectralDecoder, decode, plotting
from eigendecode.datasets.simulate import simulate
from eigendecode.datasets.toy_brain import toy_regions
from eigendecode.graph.geometry import moran_maps, spaces, wavelengths
from eigendecode.io.tables import write_tsv
from eigendecode.report.build import build_report

DATA = simulate(n_subjects=15, n_classes=3, n_regions=32, planted=(2, 9, 12), effect=3)
REGIONS = toy_regions(32)
LEAN = {"controls": False, "rivals": False, "permutations": 99}


def run(data=DATA, **changed):
    given = {"maps": data.maps, "labels": data.labels, "subjects": data.subjects, "folds": 3}
    return decode(**given | {"graph": data.graph} | LEAN | changed)


@pytest.fixture(scope="module")
def results():
    return run(regions=REGIONS, controls=True, keep=[4, "all"])


def test_bands_hold_what_was_planted_in_them(results):
    bands = results.table("bands")
    assert bands[["first", "last"]].to_numpy().tolist() == [[0, 3], [4, 7], [8, 15], [16, 31]]
    assert_allclose(bands.share, [1 / 3, 0, 2 / 3, 0], atol=0.08)
    assert list(bands.p_value_corrected <= 0.05) == list(bands.score > 0.5) == [1, 0, 1, 0]
    assert bands.wavelength_mm.is_monotonic_decreasing
    assert "of the information lies in frequencies 8 to 15 of 32, in patterns with" in str(results)


def test_a_bands_score_is_that_of_a_linear_decoder_on_it(results):
    summary = results.table("summary").query("role == 'decoder' and selection == 'band'")
    assert results.table("bands").score[0] == summary.test_balanced_accuracy.item()


def test_band_patterns_add_up_to_the_difference_between_classes(results):
    total = results.table("band_patterns").groupby(["label", "region"]).value.sum()
    effects = results.table("class_patterns").set_index(["label", "region"]).effect
    assert_allclose(total[effects.index], effects, atol=1e-4)
    z = (DATA.maps - DATA.maps.mean()) / DATA.maps.std(ddof=0)
    plain = z[DATA.labels == "class1"].mean() - z[DATA.labels != "class1"].mean()
    assert_allclose(effects["class1"][plain.index], plain, atol=1e-4)
    assert plotting.plot_band_pattern(results, 8, "class2", ax=Figure().add_subplot()).collections
    with pytest.raises(InputError, match="no pattern of class"):
        plotting.plot_band_pattern(results, 9, "class2")


@pytest.mark.parametrize("length", [30, 80])
def test_the_wavelength_of_plane_waves_is_their_own(length):
    rng = np.random.default_rng(0)
    points, directions = rng.uniform(0, 120, (1000, 3)), rng.normal(size=(3, 200))
    phases = points @ (directions / np.linalg.norm(directions, axis=0)) * 2 * np.pi / length
    waves = np.hstack([np.cos(phases), np.sin(phases)])
    assert wavelengths([waves], points) == pytest.approx([length], rel=0.03)


def test_the_signature_is_the_fewest_frequencies_and_is_stored(results, tmp_path):
    signature = results.signature
    assert {*signature.frequencies_} <= {*DATA.planted} and len(signature.frequencies_) >= 2
    row = results.table("summary").query("signature").iloc[0]
    assert row.test_balanced_accuracy - 1 / 3 > 0.8 * (results.score - 1 / 3)
    assert row.test_accuracy == pytest.approx(results.table("signature_fits").test_accuracy.mean())
    results.save(tmp_path / "out")
    loaded = SpectralDecoder.load(tmp_path / "out/signature.safetensors")
    for other in (loaded, Results(tmp_path / "out").signature):
        assert_allclose(other.predict_proba(DATA.maps), signature.predict_proba(DATA.maps))


def test_held_out_labels_do_not_change_a_folds_signature():
    folds = pd.factorize(DATA.subjects)[0] % 3
    swapped = np.where(folds == 0, DATA.labels[::-1], DATA.labels)
    first, second = (
        run(labels=labels, folds=folds, permutations=0).table("signature_fits").iloc[0]
        for labels in (DATA.labels, swapped)
    )
    assert (first.frequencies, first.val_accuracy) == (second.frequencies, second.val_accuracy)
    assert first.test_accuracy > second.test_accuracy + 0.3


def test_a_signal_that_is_not_linear_gets_a_mixture_as_its_signature():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    maps = (
        rng.normal(size=(400, 8)) + rng.choice([-2, 2], (400, 1)) * rng.normal(size=(2, 8))[labels]
    )
    results = decode(maps, labels, subjects=np.arange(400) // 20, folds=3, **LEAN)
    assert results.signature.setting_.model == "mixture"
    assert results.table("summary").query("signature").test_accuracy.item() > 0.85


def test_positions_add_the_geometry_control_and_the_trial(results):
    assert "geometry" in set(results.table("summary").query("role == 'control'").graph)
    assert results.table("rotations").basis.value_counts().to_dict() == {
        "volume rotations": 99,
        "graph": 1,
        "geometry": 1,
    }
    assert "The graph beats smoothness alone (p = 0.010)" in str(results)
    shuffled = REGIONS.sample(frac=1, random_state=0)
    other = run(maps=DATA.maps.iloc[::-1, ::-1], labels=DATA.labels[::-1], regions=shuffled,
                subjects=DATA.subjects[::-1], controls=True, keep=[4, "all"])  # fmt: skip
    for name in ("rotations", "bands"):
        pd.testing.assert_frame_equal(other.table(name), results.table(name), atol=1e-5)


def test_a_rotation_keeps_a_basis_and_its_smoothness():
    closeness, basis = spaces(REGIONS)["volume"], DATA.graph.eigenvectors
    axes, basis = moran_maps(closeness), basis - basis.mean(axis=0)
    turned = axes * np.random.default_rng(0).choice([-1, 1], 32) @ axes.T @ basis
    assert_allclose(turned.T @ turned, basis.T @ basis, atol=1e-10)
    assert_allclose(turned.T @ closeness @ turned, basis.T @ closeness @ basis, atol=1e-10)
    assert np.abs(turned - basis).max() > 0.3


def test_geometry_can_be_the_graph(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tsv(DATA.maps.assign(who=DATA.subjects, task=DATA.labels), "maps.tsv")
    write_tsv(REGIONS.reset_index()[::-1], "regions.tsv")
    command = "decode maps.tsv --label task --subject who --graph geometry --out geometry --keep 4"
    code, _, error = cli(*command.split())
    assert code == 1 and "position of every region" in error
    code, _, error = cli(*command.split(), "--regions", "regions.tsv", "--jobs", 1, "--no-report")
    assert code == 0, error
    assert cli("run", "geometry/study.toml", "--no-report")[0] == 0
    graph = Results("geometry").graph("maps", "geometry")
    assert_allclose(graph.eigenvalues, BrainGraph.from_positions(REGIONS).eigenvalues, atol=1e-9)
    nearest = np.linalg.norm(REGIONS[[*"xyz"]] - REGIONS[[*"xyz"]].iloc[0], axis=1).argsort()[1:9]
    assert graph.adjacency[0, nearest].all() and Results("geometry").table("rotations").empty
    assert run(graph="geometry", regions=REGIONS, keep=4).final().graph == "geometry"


def test_the_overview_shows_the_regions_of_a_signal_that_no_frequency_holds(tmp_path):
    random, labels = np.random.default_rng(1), np.arange(60) % 2
    maps = pd.DataFrame(random.normal(size=(60, 128))).add_prefix("area")
    maps["area7"] += 3 * labels
    ring = np.eye(128, k=1) + np.eye(128, k=127)  # its eigenvectors are spread evenly
    graph = pd.DataFrame(ring + ring.T, maps.columns, maps.columns)
    given = {"subjects": np.arange(60) // 2, "graph": graph, "rivals": False, "controls": False}
    folder = decode(maps, labels, **given).save(tmp_path / "results")
    page = build_report(folder).read_text()
    assert "(c) The regions that pass the corrected test. Red is higher in “1”." in page
    drawn = pd.read_csv(folder / "figures/overview.tsv", sep="\t").query("panel == 'c'")
    assert list(drawn.query("value > 0").region) == ["area7"]
