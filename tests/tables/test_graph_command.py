import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from eigendecode import BrainGraph

NAMES = [f"{side}_{area}" for side in "LR" for area in ("V1", "V2", "MT", "4", "A1", "FEF")]
SERIES = np.random.default_rng(0).normal(size=(3, 40, 12)) + 5
MATRICES = np.array([np.corrcoef(run.T) for run in SERIES])
FISHER = np.tanh(np.arctanh(MATRICES * (1 - np.eye(12))).mean(axis=0))


@pytest.fixture
def build(cli, tmp_path):
    def run(pattern, *options):
        out = tmp_path / "out" / "graph.tsv"
        code, said, errors = cli("graph", *sorted(tmp_path.glob(pattern)), *options, "--out", out)
        assert code == 0, errors
        return BrainGraph.from_connectome(out), said

    return run


def test_time_series_join_by_name_and_average_as_fishers_z(build, tmp_path):
    for number, run in enumerate(SERIES):
        frame = pd.DataFrame(run, columns=NAMES).iloc[:, np.roll(range(12), number)]
        frame.assign(time=np.arange(40) * 0.72).to_csv(tmp_path / f"{number}.csv")
    graph, said = build("*.csv")
    assert list(graph.regions) == NAMES
    np.testing.assert_allclose(graph.connectome, FISHER)
    assert all(word in said for word in ("Components: 1", "Degrees: 8 to", "near-equal"))


def test_a_list_of_names_shows_which_axis_holds_the_regions(build, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    np.save(tmp_path / "short.npy", SERIES[0, :10].T)
    graph, _ = build("*.npy", "--regions", tmp_path / "names.txt")
    np.testing.assert_allclose(graph.connectome + np.eye(12), np.corrcoef(SERIES[0, :10].T))


def test_a_region_without_signal_in_one_run_is_averaged_over_the_others(build, tmp_path):
    np.save(tmp_path / "a.npy", SERIES[0])
    np.save(tmp_path / "b.npy", SERIES[1] * (np.arange(12) > 0))
    graph, _ = build("*.npy")
    np.testing.assert_allclose(graph.connectome[0, 1:], MATRICES[0, 0, 1:])


@pytest.mark.parametrize(("scale", "mean"), [(1, FISHER), (90, 90 * MATRICES.mean(axis=0))])
def test_only_correlations_are_averaged_as_fishers_z(build, tmp_path, scale, mean):
    for number, matrix in enumerate(MATRICES):
        np.savetxt(tmp_path / f"{number}.txt", scale * matrix)
    np.testing.assert_allclose(build("*.txt")[0].connectome, mean * (1 - np.eye(12)))


def test_resting_images_are_averaged_within_the_atlas(build, tmp_path):
    labels = np.arange(1, 13, dtype=np.int16).reshape(2, 2, 3)
    nib.save(nib.Nifti1Image(labels, np.eye(4)), tmp_path / "atlas.nii")
    pd.DataFrame({"index": range(1, 13), "name": NAMES}).to_csv(tmp_path / "atlas.tsv", sep="\t")
    for number, run in enumerate(SERIES):
        nib.save(
            nib.Nifti1Image(run.T.reshape(2, 2, 3, 40), np.eye(4)), tmp_path / f"r{number}.nii"
        )
    graph, _ = build("r*.nii", "--atlas", tmp_path / "atlas.nii")
    assert list(graph.regions) == NAMES
    np.testing.assert_allclose(graph.connectome, FISHER, atol=1e-5)


def test_the_remedy_for_asymmetry_works(build, cli, tmp_path):
    counts = np.arange(144.0).reshape(12, 12)
    np.save(tmp_path / "counts.npy", counts)
    code, _, errors = cli("graph", tmp_path / "counts.npy", "--out", tmp_path / "graph.tsv")
    assert code == 1 and "--symmetrize" in errors and not (tmp_path / "graph.tsv").exists()
    graph, _ = build("*.npy", "--symmetrize")
    np.testing.assert_allclose(graph.connectome, (counts + counts.T) / 2 * (1 - np.eye(12)))


def test_an_input_is_never_overwritten(cli, tmp_path):
    np.savetxt(tmp_path / "a.tsv", SERIES[0])
    code, _, errors = cli("graph", tmp_path / "a.tsv", "--out", tmp_path / "a.tsv")
    assert code == 1 and "one of the inputs" in errors
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "a.tsv"), SERIES[0])


def test_only_an_earlier_connectome_is_replaced(build, tmp_path, cli):
    np.save(tmp_path / "a.npy", MATRICES[0])
    build("a.npy")
    build("a.npy")
    (mine := tmp_path / "maps.tsv").write_text("region\tnetwork\nL_V1\tvisual\n")
    code, _, errors = cli("graph", tmp_path / "a.npy", "--out", mine)
    assert (code, mine.read_text()) == (1, "region\tnetwork\nL_V1\tvisual\n")
    assert "Nothing was changed" in errors
