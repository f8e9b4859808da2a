"""From a user's sample to a training task: join, z-score, and express in a basis."""

import logging
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.extmath import svd_flip

from eigendecode.decoder.sample import Sample, checked, scaling_of, z_scored
from eigendecode.decoder.settings import candidate_settings
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.regions import canonical_order, match_regions, names_of
from eigendecode.training.procedure import Outcome, Task
from eigendecode.training.recipes import RECIPES, Setting
from eigendecode.training.splits import validation_masks

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder

logger = logging.getLogger(__name__)


@dataclass
class Preparation:
    """A decoder's task and open settings, and the attributes that it gets once it is fitted."""

    decoder: "SpectralDecoder"
    task: Task
    settings: list[Setting]
    attributes: dict[str, object]
    order: np.ndarray  # of the graph's regions in the task

    def finish(self, setting: Setting, outcome: Outcome, seconds: float, device: str) -> None:
        decoder = self.decoder
        decoder.__dict__.pop("feature_names_in_", None)
        decoder.__dict__.update(self.attributes)
        decoder.setting_, decoder.classifier_ = setting, outcome.classifier
        decoder.basis_ = self.task.basis[np.ix_(np.argsort(self.order), decoder.frequencies_)]
        decoder.history_, decoder.seconds_ = outcome.history, seconds
        decoder.val_accuracy_ = outcome.val_accuracy
        decoder.val_balanced_accuracy_ = outcome.val_balanced_accuracy
        decoder.attachments_, decoder._device = {}, device


def prepare(decoder: "SpectralDecoder", given: Sample, cross_validate: bool) -> Preparation:
    sample, names = checked(given), names_of(given.X)
    n_regions = sample.X.shape[1]
    settings = candidate_settings(decoder, n_regions)
    classes, labels = np.unique(sample.y, return_inverse=True)
    seed = _seed_of(decoder.random_state)
    refit = RECIPES[decoder.recipe].refit
    validations = [sample.validation]
    if sample.validation is None:
        validations = validation_masks(labels, sample.groups, seed)
    if not (refit and (cross_validate or len(settings) > 1)):
        validations = validations[:1]

    graph = decoder.graph or BrainGraph.from_maps(
        sample.X if names is None else given.X, decoder.neighbors
    )
    positions = _join(graph, given.X, sample.X) if decoder.graph else np.arange(n_regions)
    regions = graph.regions or names
    # Training sees the regions in one fixed order, whatever order they came in.
    order = canonical_order(regions) if regions else np.arange(n_regions)
    training = slice(None) if refit else ~validations[0]
    mean, scale = scaling_of(sample.X[training].take(positions[order], axis=1))
    if np.isinf(scale).all():
        raise InputError("Every region is constant or missing, so there is nothing to decode.")

    def scores() -> np.ndarray:
        return z_scored(sample.X.take(positions[order], axis=1), mean, scale)

    basis = graph.eigenvectors[order]
    if decoder.basis == "shuffled":
        basis = np.random.default_rng(seed).permutation(basis)
    elif decoder.basis == "pca":
        basis = _principal_components(scores()[training])
    equal_priors = refit and _is_case_control(labels, sample.groups)
    task = Task(
        lambda: scores() @ basis, labels, len(classes), basis, validations, seed, equal_priors
    )
    attributes: dict[str, object] = {
        "classes_": classes,
        "n_features_in_": n_regions,
        "graph_": graph,
        "regions_": regions,
        "region_mean_": mean[np.argsort(order)],
        "region_scale_": scale[np.argsort(order)],
        "_input_positions": positions,
    }
    if names is not None:
        attributes["feature_names_in_"] = np.array(names, dtype=object)
    return Preparation(decoder, task, settings, attributes, order)


def _join(graph: BrainGraph, X: object, maps: np.ndarray) -> np.ndarray:
    """The column of each of the graph's regions."""
    if graph.joins_by_name(X):
        names, regions = names_of(X) or (), graph.regions or ()
        return match_regions(names, regions, have_from="the maps", want_from="the graph")
    graph.check_order(graph.align(maps))
    logger.warning("The maps or the graph name no regions, so the two are joined by position.")
    return np.arange(graph.n_regions)


def _is_case_control(labels: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether class sizes reflect recruitment, so that favouring the larger would mislead."""
    if groups is not None and len(np.unique([groups, labels], axis=1).T) == groups.max() + 1:
        return True
    return bool(labels.max() == 1)


def _principal_components(scores: np.ndarray) -> np.ndarray:
    """A full orthonormal basis, by falling variance."""
    axes = np.linalg.eigh(scores.T @ scores).eigenvectors[:, ::-1].copy()
    return svd_flip(axes, None)[0]


def _seed_of(random_state: object) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
