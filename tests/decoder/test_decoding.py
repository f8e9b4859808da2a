"""What a decoder finds in simulated maps."""

import numpy as np
import pytest

from eigendecode import BrainGraph, SpectralDecoder
from eigendecode.datasets.simulate import simulate
from eigendecode.training.choice import choose, frequency_grid
from eigendecode.training.recipes import Setting
from eigendecode.training.splits import validation_masks


def held_out_score(decoder, data, labels=None):
    subjects = np.asarray(data.subjects)
    labels = np.asarray(data.labels) if labels is None else labels
    train = np.isin(subjects, np.unique(subjects)[::2])
    decoder.fit(data.maps[train], labels[train], subjects[train])
    return decoder.score(data.maps[~train], labels[~train])


@pytest.mark.parametrize(
    "options",
    [
        {"model": "linear"},
        {"model": "resnet", "width": 8, "epochs": 3},
        {"model": "mlp", "recipe": "paper", "width": 32, "epochs": 40},
        {"model": "resnet", "recipe": "paper", "depth": 1, "width": 16, "epochs": 60},
    ],
)
def test_pruning_finds_planted_high_frequencies_that_a_low_band_misses(options):
    data = simulate(n_subjects=40, n_regions=32, planted=(17, 22, 26, 30))
    pruned = SpectralDecoder(data.graph, n_frequencies=8, **options)
    band = SpectralDecoder(data.graph, n_frequencies=8, selection="band", **options)
    assert held_out_score(pruned, data) > held_out_score(band, data) + 0.25
    assert len(set(data.planted) & set(pruned.frequencies_)) >= 3


def test_default_pruning_follows_the_labels_and_not_the_variance():
    found = {"prune": [], "variance": []}
    for seed in range(5):
        places = np.random.default_rng(seed).permutation(np.arange(1, 64)).tolist()
        data = simulate(n_classes=8, planted=places[:8], decoys=places[8:24], seed=seed)
        for selection, counts in found.items():
            options = {"model": "linear", "n_frequencies": 8, "selection": selection}
            decoder = SpectralDecoder(data.graph, **options).fit(data.maps, data.labels)
            counts.append(len(set(data.planted) & set(decoder.frequencies_)))
    assert np.mean(found["prune"]) >= 7
    assert np.mean(found["variance"]) <= 1


def test_auto_keeps_few_frequencies_when_few_matter():
    data = simulate(n_subjects=30, n_regions=32)
    decoder = SpectralDecoder(data.graph, epochs=2, width=16)
    assert held_out_score(decoder, data) > 0.7
    assert set(data.planted) <= set(decoder.frequencies_)
    assert len(decoder.frequencies_) <= 8


def test_shuffled_labels_score_at_chance_on_validation_and_test_subjects():
    data = simulate(n_subjects=80, n_regions=32)
    shuffled = np.random.default_rng(0).permutation(np.asarray(data.labels))
    decoder = SpectralDecoder(data.graph, model="linear")
    assert held_out_score(decoder, data, shuffled) == pytest.approx(0.25, abs=0.05)
    assert decoder.val_accuracy_ == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_seed_decides_the_result_and_the_region_order_does_not(recipe, learned):
    data = simulate(n_subjects=6, n_regions=24)

    def probabilities(order, seed):
        random = np.random.default_rng(order)
        names = random.permutation(data.maps.columns)
        graph = None if learned else BrainGraph.from_connectome(data.connectome.loc[names, names])
        options = {"model": "resnet", "n_frequencies": 5, "depth": 1, "width": 8, "epochs": 2}
        decoder = SpectralDecoder(graph, recipe=recipe, random_state=seed, **options)
        decoder.fit(data.maps[random.permutation(names)], data.labels, data.subjects)
        return decoder.predict_proba(data.maps[random.permutation(names)])

    np.testing.assert_allclose(probabilities(1, 0), probabilities(2, 0), atol=1e-12)
    assert not np.allclose(probabilities(1, 0), probabilities(1, 1), atol=1e-4)


def test_the_choice_is_the_smallest_k_within_one_point():
    scores = {(4, "mlp"): 0.789, (8, "linear"): 0.79, (8, "mlp"): 0.795, (16, "linear"): 0.8}
    settings = {Setting(model, "prune", k): score for (k, model), score in scores.items()}
    assert choose(settings) == Setting("mlp", "prune", 8)
    assert frequency_grid(360) == [4, 8, 16, 32, 64, 128, 360]


def test_inner_folds_keep_subjects_whole_and_share_out_patients():
    subjects = np.repeat(np.arange(20), 3)
    patients = (subjects < 5).astype(int)
    masks = validation_masks(patients, subjects, seed=0)
    assert (np.sum(masks, axis=0) == 1).all()
    assert [(len(set(subjects[m])), patients[m].sum()) for m in masks] == [(4, 3)] * 5


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_small_patient_group_is_not_outvoted(n_classes):
    options = {"n_regions": 16, "maps_per_class": 1, "effect": 0.8, "between_subjects": True}
    data, new = (simulate(600, n_classes, seed=seed, **options) for seed in (0, 1))
    labels = np.asarray(data.labels)
    rows = (labels != labels[0]) | (np.arange(len(labels)) < 120)
    decoder = SpectralDecoder(data.graph, model="linear", n_frequencies=4)
    decoder.fit(data.maps[rows], labels[rows], np.asarray(data.subjects)[rows])
    share = np.mean(decoder.predict(new.maps) == labels[0])
    assert share == pytest.approx(1 / n_classes, abs=0.1)
