"""The scikit-learn classifier."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from eigendecode import __version__
from eigendecode.decoder import version1
from eigendecode.decoder.classifier import Classifier
from eigendecode.decoder.fitting import solve, train
from eigendecode.decoder.inputs import as_maps, check_scale, columns_for, design_of, typical_size
from eigendecode.decoder.problem import Problem
from eigendecode.decoder.settings import check_parameters, choose, settings_of
from eigendecode.design.screening import screened, without_fillers
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.recipes import RECIPES, Setting
from eigendecode.regions import names_of
from eigendecode.scaling import Scaling

logger = logging.getLogger(__name__)
_SAMPLE = 2_000  # maps, to know their typical size
_ARRAYS = ("basis_", "region_mean_", "region_scale_", "_input_positions")


class SpectralDecoder(ClassifierMixin, BaseEstimator):
    """Decode maps from a few of their graph frequencies.

    Parameters
    ----------
    graph : BrainGraph or None
        None learns a graph from the maps given to `fit`.
    model : "auto", "linear", "mixture", "mlp" or "resnet"
        "auto" chooses between the first two on validation subjects. The last two are networks,
        which need the extra `networks`.
    n_frequencies : "auto", int or None
        K. "auto" takes the smallest K within one point of the best balanced accuracy on
        validation subjects. None keeps all frequencies.
    selection : "prune", "band" or "variance"
        Prune down to K, take K in a row from `offset`, or take the K of highest variance.
    offset : int
        The first frequency of a band.
    basis : "graph", "pca" or "shuffled"
        The last two are controls: principal components, and the graph with shuffled regions.
    neighbors : int
        The k of a learned graph.
    recipe : "default" or "paper"
    zeros : "auto", "missing" or "real"
        What exact zeros and codes such as -999 mean. "auto" refuses those that go with the labels.
    depth, width : int or None
        Replace the recipe's size of the network.
    epochs : int or None
        A cap on each phase of the recipe.
    compile : "auto", True or False
        Fuse a network's training step, with Numba on a CPU and `torch.compile` on a GPU. "auto"
        does so for fits long enough to repay it.
    precision : "auto", "bfloat16", "float32" or "float64"
        Of training. "auto" is bfloat16 where the hardware has it.
    device : "auto", "cpu", "cuda" or "cuda:N"
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : (classes,) array
    frequencies_ : (K,) array
        The kept frequencies, ascending.
    basis_ : (regions, K) array
        Their patterns, with rows in the order of `regions_`.
    graph_ : BrainGraph
    regions_ : tuple of str or None
    region_mean_, region_scale_ : (regions,) arrays
        The z-scoring. A constant region has an infinite scale, so it carries nothing.
    setting_ : Setting
        The model and K that were used.
    history_ : DataFrame
        A row per epoch: phase, epoch, steps, seconds, loss, val_accuracy.
    val_accuracy_, val_balanced_accuracy_, n_parameters_, seconds_
    attachments_ : dict
        What is saved beside the model, such as its atlas.
    """

    # With metadata routing on, `cross_validate(..., params={"groups": ...})` reaches `fit`.
    __metadata_request__fit: ClassVar = {"groups": True, "validation": True}

    classes_: np.ndarray
    n_features_in_: int
    feature_names_in_: np.ndarray
    graph_: BrainGraph
    regions_: tuple[str, ...] | None
    region_mean_: np.ndarray
    region_scale_: np.ndarray
    basis_: np.ndarray
    setting_: Setting
    classifier_: Classifier
    attachments_: dict[str, Bundle]
    _input_positions: np.ndarray  # where each of `regions_` stood in the maps given to `fit`
    _typical_size: float
    _device = "cpu"

    def __init__(
        self,
        graph: BrainGraph | None = None,
        *,
        model: str = "auto",
        n_frequencies: int | str | None = "auto",
        selection: str = "prune",
        offset: int = 0,
        basis: str = "graph",
        neighbors: int = 8,
        recipe: str = "default",
        zeros: str = "auto",
        depth: int | None = None,
        width: int | None = None,
        epochs: int | None = None,
        compile: bool | str = "auto",
        precision: str = "auto",
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.graph = graph
        self.model = model
        self.n_frequencies = n_frequencies
        self.selection = selection
        self.offset = offset
        self.basis = basis
        self.neighbors = neighbors
        self.recipe = recipe
        self.zeros = zeros
        self.depth = depth
        self.width = width
        self.epochs = epochs
        self.compile = compile
        self.precision = precision
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, validation: Any = None) -> Self:
        """Fit on maps X (maps, regions). A DataFrame joins the graph by name.

        `groups` names each map's subject, so that validation is on other subjects than
        training. `validation`, a boolean mask, fixes the validation maps instead.
        """
        check_parameters(parameters := self.get_params(deep=False))
        problem, recipe = self._problem(X, y, groups, validation), RECIPES[self.recipe]
        settings = settings_of(parameters, len(problem.basis))
        solved = [setting for setting in settings if setting.model in recipe.solved]
        tried = dict(zip(solved, solve(problem, solved), strict=True)) if solved else {}
        for setting in (setting for setting in settings if setting not in solved):
            from eigendecode.training.backend import choose_backend

            backend = choose_backend(self.device, self.precision, self.compile)
            (tried[setting],) = train([problem], setting, recipe, self.epochs, backend)
            self._device = backend.device
        setting = choose({setting: own.val_balanced_accuracy for setting, own in tried.items()})
        tried[setting].seconds = sum(own.seconds for own in tried.values())
        return self.adopt(problem, names_of(X), setting, tried[setting])

    def adopt(
        self,
        problem: Problem,
        names: Sequence[str] | None,
        setting: Setting,
        classifier: Classifier,
    ) -> Self:
        """Become the decoder that `classifier` is for `problem`, whose columns are `names`."""
        back, self.graph_ = np.argsort(problem.order), problem.graph
        self.classes_, self.setting_, self.classifier_ = problem.design.classes, setting, classifier
        self.regions_ = problem.graph.regions or (None if names is None else tuple(names))
        self.region_mean_, self.region_scale_ = (part[back] for part in problem.scaling)
        self.basis_ = problem.basis[np.ix_(back, classifier.frequencies)]
        self._input_positions, self.attachments_ = problem.columns[back], {}
        some = problem.maps[:: 1 + len(problem.maps) // _SAMPLE]
        self._typical_size = typical_size(some[:, problem.columns], problem.scaling)
        self._name_features(names)
        return self

    @property
    def frequencies_(self) -> np.ndarray:
        return self.classifier_.frequencies

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self.classifier_.history).astype({"steps": int})

    n_parameters_ = property(lambda self: self.classifier_.n_parameters)
    val_accuracy_ = property(lambda self: self.classifier_.val_accuracy)
    val_balanced_accuracy_ = property(lambda self: self.classifier_.val_balanced_accuracy)
    seconds_ = property(lambda self: self.classifier_.seconds)

    def z_scored(self, X: Any) -> np.ndarray:
        """The maps in training deviations from the training mean, in the order of `regions_`."""
        maps, scaling = self._aligned(X), Scaling(self.region_mean_, self.region_scale_)
        numbered = isinstance(X, pd.DataFrame) and X.index.dtype.kind == "i"
        rows = X.index.to_numpy() if numbered else np.arange(len(maps))
        check_scale(maps, rows, scaling, self._typical_size, self.zeros)
        return scaling.apply(maps)

    def coefficients(self, X: Any) -> np.ndarray:
        """The (maps, K) kept coefficients of the z-scored maps: all that the model sees."""
        return self.z_scored(X) @ self.basis_

    def rescaled(self, X: Any) -> Any:
        """A new study with each region's mean and spread matched to the training maps'.

        That is right only if the study has a like mix of classes.
        """
        maps = self._aligned(X)
        if len(maps) < 2 * len(self.classes_):
            raise InputError("Rescaling needs a whole study: at least two maps for each class.")
        spread = np.where(np.isinf(self.region_scale_), 0, self.region_scale_)
        matched = Scaling.of(maps).apply(maps) * spread + self.region_mean_
        maps = np.where(np.isnan(maps), np.nan, matched)[:, np.argsort(self._input_positions)]
        names = getattr(self, "feature_names_in_", None)
        return maps if names is None else pd.DataFrame(maps, getattr(X, "index", None), names)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        coefficients = self.coefficients(X)  # first, so that an unfitted decoder says so
        return self.classifier_.log_proba(coefficients, self._device)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, with the graph and no pickle."""
        write_bundle(path, self.to_bundle(), "model")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bundle(read_bundle(path, "model"))

    def to_bundle(self) -> Bundle:
        check_is_fitted(self)
        parameters = {name: _plain(value) for name, value in self.get_params(deep=False).items()}
        names = getattr(self, "feature_names_in_", None)
        meta: dict[str, Any] = {
            "written_by": __version__,
            "parameters": parameters | {"graph": self.graph is not None},
            "setting": asdict(self.setting_),
            "classes": [_plain(label) for label in self.classes_],
            "class_type": self.classes_.dtype.str,
            "regions": self.regions_ and list(self.regions_),
            "feature_names_in": None if names is None else names.tolist(),
            "typical_size": self._typical_size,
        }
        if None in meta["classes"]:
            raise InputError("Only text or number labels can be saved. Convert y and refit.")
        parts = {"graph": self.graph_.to_bundle(), "classifier": self.classifier_.to_bundle()}
        parts["attachments"] = Bundle(parts=dict(self.attachments_))
        return Bundle({name.strip("_"): getattr(self, name) for name in _ARRAYS}, meta, parts)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        bundle = version1.upgraded(bundle) if bundle.version == 1 else bundle
        meta, graph = bundle.meta, BrainGraph.from_bundle(bundle.parts["graph"])
        self = cls(**meta["parameters"] | {"graph": graph if meta["parameters"]["graph"] else None})
        self.__dict__.update({name: bundle.arrays[name.strip("_")] for name in _ARRAYS})
        self.graph_, self.setting_ = graph, Setting(**meta["setting"])
        self.classes_ = np.array(meta["classes"], dtype=meta["class_type"])
        self.regions_ = meta["regions"] and tuple(meta["regions"])
        self.classifier_ = Classifier.from_bundle(bundle.parts["classifier"])
        self.attachments_ = dict(bundle.parts["attachments"].parts)
        self._typical_size = meta["typical_size"]
        self._name_features(meta["feature_names_in"])
        return self

    def _name_features(self, names: Sequence[str] | None) -> None:
        self.n_features_in_ = len(self._input_positions)
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)

    def _aligned(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        maps, named = as_maps(X), hasattr(self, "feature_names_in_")
        columns = columns_for(X, maps.shape[1], self.regions_, self._input_positions, named)
        maps = maps.take(columns, axis=1)
        return without_fillers(maps) if self.zeros == "missing" else maps

    def _problem(self, X: Any, y: Any, groups: Any, validation: Any) -> Problem:
        maps, names = as_maps(X), names_of(X)
        design, regions = design_of(maps, y, groups, validation), names or range(maps.shape[1])
        rows = design.canonical_rows(maps, list(map(str, regions)))
        design = design.subset(rows)
        maps, notes = screened(maps[rows], np.array(regions), rows, design, self.zeros)
        named = pd.DataFrame(maps, columns=names, copy=False)
        graph = self.graph or BrainGraph.from_maps(named, self.neighbors)
        if self.graph and not graph.join(named).by_name:
            graph.check_order(maps)
            notes.append("The maps or the graph name no regions, so they are joined by position.")
        for note in notes:
            logger.warning(note)
        seed, recipe = self.random_state, RECIPES[self.recipe]
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            seed = check_random_state(seed).randint(2**31)
        is_one_network = recipe.is_network(self.model) and self.n_frequencies != "auto"
        return Problem.of(named, design, graph, self.basis, recipe, int(seed), not is_one_network)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _plain(value: Any) -> Any:
    """A JSON value, or None for what is not one, such as a RandomState."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
