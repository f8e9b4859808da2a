import nibabel
import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.model_selection import GroupKFold, cross_val_score

from eigendecode.datasets.example import write_example
from eigendecode.datasets.simulate import simulate
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph


def spectra(simulation):
    return simulation.maps.to_numpy() @ simulation.graph.eigenvectors


def accuracy(values, simulation):
    folds = GroupKFold(5).split(values, groups=simulation.subjects)
    return cross_val_score(LinearDiscriminantAnalysis(), values, simulation.labels, cv=folds).mean()


@pytest.mark.parametrize("n_regions", [5, 16, 33, 64, 360])
def test_the_graph_is_connected_and_every_frequency_is_identifiable(n_regions):
    graph = simulate(n_regions=n_regions).graph
    assert np.diff(graph.eigenvalues).min() > 1e-6 and not len(graph.unidentifiable)
    assert sum(name.startswith("R_") for name in set(graph.regions)) == n_regions // 2


def test_only_planted_frequencies_carry_classes_and_only_decoys_stand_out_by_variance():
    planted, decoys = range(3, 64, 8), range(0, 64, 4)
    simulation = simulate(n_subjects=200, planted=planted, decoys=decoys)
    values = spectra(simulation)
    assert tuple(np.flatnonzero(f_classif(values, simulation.labels)[0] > 10)) == tuple(planted)
    expected = np.where(np.isin(np.arange(64), decoys), 10, 1)
    np.testing.assert_allclose(values.var(axis=0), expected, rtol=0.2)
    for label, own in simulation.planted_by_class.items():
        assert len(own) == 2
        assert tuple(np.flatnonzero(values[simulation.labels == label].mean(axis=0) > 0.6)) == own


def test_default_difficulty_and_no_signal_without_effect():
    simulation, null = simulate(n_subjects=60), simulate(n_subjects=60, effect=0)
    assert max(simulation.planted) > 48
    assert 0.8 < accuracy(spectra(simulation)[:, simulation.planted], simulation) < 0.93
    assert null.planted == () and abs(accuracy(null.maps, null) - 0.25) < 0.05


def test_classes_stay_distinct_when_they_share_frequencies():
    simulation = simulate(planted=[40, 50], n_classes=6, effect=8)
    assert accuracy(spectra(simulation)[:, [40, 50]], simulation) > 0.99


def test_patients_have_one_label_and_subjects_have_offsets():
    simulation = simulate(n_classes=2, between_subjects=True, effect=0)
    assert set(pd.Series(simulation.labels).groupby(simulation.subjects).nunique()) == {1}
    assert np.median(f_classif(simulation.maps, simulation.subjects)[0]) > 2


def test_a_seed_picks_subjects_from_one_population():
    first, again, other = simulate(seed=1), simulate(seed=1), simulate(seed=2)
    assert first.maps.equals(again.maps) and not first.maps.equals(other.maps)
    assert first.connectome.equals(other.connectome) and first.planted == other.planted


@pytest.mark.parametrize("wrong", [{"planted": [64]}, {"planted": [3], "decoys": [3]}])
def test_impossible_frequencies_are_refused(wrong):
    with pytest.raises(InputError, match="0 to 63"):
        simulate(**wrong)


def test_example_files_give_the_simulation_back_on_a_brain(tmp_path):
    from nilearn.datasets import load_mni152_brain_mask

    simulation = write_example(tmp_path)
    graph = BrainGraph.from_connectome(tmp_path / "graph.tsv")
    np.testing.assert_allclose(graph.eigenvectors, simulation.graph.eigenvectors, atol=1e-9)

    atlas, brain = nibabel.load(tmp_path / "atlas.nii.gz"), load_mni152_brain_mask()
    labels = np.asarray(atlas.dataobj)
    regions = pd.read_csv(tmp_path / "atlas.tsv", sep="\t", index_col="index")["name"]
    names = regions[labels[labels > 0]]
    points = nibabel.affines.apply_affine(atlas.affine, np.argwhere(labels))
    assert names.nunique() == 64
    assert np.array_equal(points[:, 0] < 0, names.str.startswith("L_"))
    voxels = nibabel.affines.apply_affine(np.linalg.inv(brain.affine), points).round().astype(int)
    assert np.asarray(brain.dataobj)[tuple(voxels.T)].mean() > 0.98

    image = tmp_path / "first_level/sub-01_task-demo_contrast-class1_stat-z_statmap.nii.gz"
    first = pd.read_csv(tmp_path / "maps.tsv", sep="\t").loc[0, names].astype(float)
    np.testing.assert_allclose(nibabel.load(image).get_fdata()[labels > 0], first, atol=1e-6)
