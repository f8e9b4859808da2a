"""What the classifier and the regressor share: fitting, reading new maps, and their file."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from eigendecode import __version__
from eigendecode.decoder import version1
from eigendecode.decoder.fingerprints import fingerprints, recognised
from eigendecode.decoder.fitting import solve, train
from eigendecode.decoder.inputs import as_maps, check_scale, columns_for, design_of, typical_size
from eigendecode.decoder.predictor import Predictor
from eigendecode.decoder.problem import Problem
from eigendecode.decoder.settings import check_parameters, choose, settings_of
from eigendecode.design import within
from eigendecode.design.checks.screening import screened, without_fillers
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.recipes import RECIPES, Setting
from eigendecode.regions import names_of
from eigendecode.scaling import Scaling

logger = logging.getLogger(__name__)
_SAMPLE = 2_000  # maps, to know their typical size
_ARRAYS = ("basis_", "region_mean_", "region_scale_", "_input_positions")


class SpectralEstimator(BaseEstimator):
    """`SpectralDecoder` documents the parameters and the attributes."""

    # With metadata routing on, `cross_validate(..., params={"groups": ...})` reaches `fit`.
    __metadata_request__fit: ClassVar = {"groups": True, "validation": True}
    __metadata_request__score: ClassVar = {"groups": True}
    is_numeric: ClassVar = False

    n_features_in_: int
    feature_names_in_: np.ndarray
    graph_: BrainGraph
    regions_: tuple[str, ...] | None
    region_mean_: np.ndarray
    region_scale_: np.ndarray
    basis_: np.ndarray
    setting_: Setting
    predictor_: Predictor
    attachments_: dict[str, Bundle]
    _input_positions: np.ndarray  # where each of `regions_` stood in the maps given to `fit`
    outputs_: np.ndarray  # the classes, or the name of the number
    _typical_size: float
    _fewest_maps: int  # of a new person, if each is standardised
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
        standardize: str | None = None,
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
        self.standardize = standardize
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
        settings = settings_of(parameters, len(problem.basis), self.is_numeric)
        solved = [setting for setting in settings if setting.model in recipe.solved]
        tried = dict(zip(solved, solve(problem, solved), strict=True)) if solved else {}
        for setting in (setting for setting in settings if setting not in solved):
            from eigendecode.training.backend import choose_backend

            backend = choose_backend(self.device, self.precision, self.compile)
            (tried[setting],) = train([problem], setting, recipe, self.epochs, backend)
            self._device = backend.device
        setting = choose({setting: own.val_score for setting, own in tried.items()})
        tried[setting].seconds = sum(own.seconds for own in tried.values())
        self.adopt(problem, names_of(X), setting, tried[setting])
        return self.remember(X)

    def adopt(
        self,
        problem: Problem,
        names: Sequence[str] | None,
        setting: Setting,
        predictor: Predictor,
    ) -> Self:
        """Become the decoder that `predictor` is for `problem`, whose columns are `names`."""
        back, self.graph_ = np.argsort(problem.order), problem.graph
        self.outputs_, self.setting_, self.predictor_ = problem.design.classes, setting, predictor
        self.regions_ = problem.graph.regions or (None if names is None else tuple(names))
        self.region_mean_, self.region_scale_ = (part[back] for part in problem.scaling)
        self.basis_ = problem.basis[np.ix_(back, predictor.frequencies)]
        self._input_positions, self.attachments_ = problem.columns[back], {}
        some = problem.maps[:: 1 + len(problem.maps) // _SAMPLE]
        self._typical_size = typical_size(some[:, problem.columns], problem.scaling)
        subjects = problem.design.subjects
        self._fewest_maps = 0 if subjects is None else within.fewest_maps(subjects)
        self._name_features(names)
        return self

    def remember(self, X: Any) -> Self:
        """Keep the fingerprints of the training maps, as they were before any cleaning."""
        self.attachments_["fingerprints"] = fingerprints(self._aligned(X))
        return self

    def recognises(self, X: Any) -> np.ndarray:
        """A mask of the maps that it was trained on. A model of format version 1 knows none."""
        maps, stored = self._aligned(X), self.attachments_.get("fingerprints")
        return recognised(stored, maps) if stored else np.zeros(len(maps), dtype=bool)

    @property
    def frequencies_(self) -> np.ndarray:
        return self.predictor_.frequencies

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(self.predictor_.history).astype({"steps": int})

    n_parameters_ = property(lambda self: self.predictor_.n_parameters)
    seconds_ = property(lambda self: self.predictor_.seconds)

    def z_scored(self, X: Any, groups: Any = None) -> np.ndarray:
        """The maps in training deviations from the training mean, in the order of `regions_`."""
        maps = self._standardized(X, groups)
        scaling = Scaling(self.region_mean_, self.region_scale_)
        numbered = isinstance(X, pd.DataFrame) and X.index.dtype.kind == "i"
        rows = X.index.to_numpy() if numbered else np.arange(len(maps))
        check_scale(maps, rows, scaling, self._typical_size, self.zeros)
        return scaling.apply(maps)

    def coefficients(self, X: Any, groups: Any = None) -> np.ndarray:
        """The (maps, K) kept coefficients of the z-scored maps: all that the model sees."""
        return self.z_scored(X, groups) @ self.basis_

    @property
    def coef_(self) -> np.ndarray:
        check_is_fitted(self)
        return (self.basis_ @ self.predictor_.linear_weights).T / self.region_scale_

    def expression(self, X: Any, groups: Any = None) -> np.ndarray:
        """The plain product `maps @ coef_.T`, joined by name. A gap counts as the training mean."""
        maps = self._standardized(X, groups)
        return np.where(np.isnan(maps), self.region_mean_, maps) @ self.coef_.T

    def weight_images(self, atlas: Any = None, like: Any = None) -> list[Any]:
        """A NIfTI image for each row of `coef_`, or one CIFTI image of them all.

        Its dot product with an image gives `expression`, if that has the grid and the measured
        voxels of the image `like`, or without one, the atlas's. With `standardize` it does not.
        """
        from eigendecode.io.images import open_image, source_of, with_twin
        from eigendecode.maps.atlas import Atlas, load_atlas
        from eigendecode.maps.atlas.weighing import weight_images

        weights = pd.DataFrame(self.coef_, self.outputs_[-len(self.coef_) :], self.regions_)
        if atlas is None and "atlas" not in self.attachments_:
            raise InputError("This model holds no atlas. Give one as `atlas`.")
        atlas = Atlas.from_bundle(self.attachments_["atlas"]) if atlas is None else atlas
        image = None if like is None else open_image(with_twin(source_of(like)))
        return weight_images(load_atlas(atlas), weights, image)

    def rescaled(self, X: Any) -> Any:
        """A new study with each region's mean and spread matched to the training maps'.

        That is right only if the study has a like mix of classes.
        """
        maps = self._aligned(X)
        if self.standardize:  # which leaves no units to match
            return X
        if len(maps) < 2 * len(self.outputs_):
            raise InputError("Rescaling needs a whole study: at least two maps for each class.")
        spread = np.where(np.isinf(self.region_scale_), 0, self.region_scale_)
        matched = Scaling.of(maps).apply(maps) * spread + self.region_mean_
        maps = np.where(np.isnan(maps), np.nan, matched)[:, np.argsort(self._input_positions)]
        names = getattr(self, "feature_names_in_", None)
        return maps if names is None else pd.DataFrame(maps, getattr(X, "index", None), names)

    def _predicted(self, X: Any, groups: Any) -> np.ndarray:
        coefficients = self.coefficients(X, groups)  # first, so that an unfitted decoder says so
        return self.predictor_.outputs(coefficients, self._device)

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
            "classes": [_plain(label) for label in self.outputs_],
            "class_type": self.outputs_.dtype.str,
            "regions": self.regions_ and list(self.regions_),
            "feature_names_in": None if names is None else names.tolist(),
            "typical_size": self._typical_size,
            "fewest_maps": self._fewest_maps,
        }
        if None in meta["classes"]:
            raise InputError("Only text or number labels can be saved. Convert y and refit.")
        parts = {"graph": self.graph_.to_bundle(), "predictor": self.predictor_.to_bundle()}
        parts["attachments"] = Bundle(parts=dict(self.attachments_))
        return Bundle({name.strip("_"): getattr(self, name) for name in _ARRAYS}, meta, parts)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        bundle = version1.upgraded(bundle) if bundle.version == 1 else bundle
        meta, graph = bundle.meta, BrainGraph.from_bundle(bundle.parts["graph"])
        if cls.is_numeric != (len(meta["classes"]) == 1):
            other = "SpectralDecoder" if cls.is_numeric else "SpectralRegressor"
            raise InputError(f"This model is a {other}. Open it with `{other}.load`.")
        self = cls(**meta["parameters"] | {"graph": graph if meta["parameters"]["graph"] else None})
        self.__dict__.update({name: bundle.arrays[name.strip("_")] for name in _ARRAYS})
        self.graph_, self.setting_ = graph, Setting(**meta["setting"])
        self.outputs_ = np.array(meta["classes"], dtype=meta["class_type"])
        self.regions_ = meta["regions"] and tuple(meta["regions"])
        self.predictor_ = Predictor.from_bundle(bundle.parts["predictor"])
        self.attachments_ = dict(bundle.parts["attachments"].parts)
        self._typical_size, self._fewest_maps = meta["typical_size"], meta["fewest_maps"]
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
        columns = columns_for(
            X, maps.shape[1], self.regions_, self._input_positions, named, type(self).__name__
        )
        maps = maps.take(columns, axis=1)
        return without_fillers(maps) if self.zeros == "missing" else maps

    def _standardized(self, X: Any, groups: Any) -> np.ndarray:
        maps, ids = self._aligned(X), None if groups is None else np.asarray(groups)
        if not self.standardize:
            return maps
        check_consistent_length(maps, ids)
        return within.standardized(maps, within.check_enough(ids, self._fewest_maps))

    def _problem(self, X: Any, y: Any, groups: Any, validation: Any) -> Problem:
        maps, names = as_maps(X), names_of(X)
        design = design_of(maps, y, groups, validation, self.is_numeric)
        regions = names or range(maps.shape[1])
        rows = design.canonical_rows(maps, list(map(str, regions)))
        design = design.subset(rows)
        maps, notes = screened(maps[rows], np.array(regions), rows, design, self.zeros)
        if self.standardize:
            within.check_alike(design)
            maps = within.standardized(maps, np.asarray(design.subjects))
        named = pd.DataFrame(maps, columns=names, copy=False)
        graph = self.graph or BrainGraph.from_maps(named, self.neighbors)
        graph, left_out = graph.restricted_to(names)
        notes += left_out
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
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _plain(value: Any) -> Any:
    """A JSON value, or None for what is not one, such as a RandomState."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
