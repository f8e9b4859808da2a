"""The scikit-learn classifier."""

import os
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from eigendecode.decoder import storage
from eigendecode.decoder.fitting import fit_together
from eigendecode.decoder.sample import Sample, aligned_for_prediction, z_scored
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.training.classifier import Classifier
from eigendecode.training.recipes import Setting

MAPS_AT_ONCE = 8_192


class SpectralDecoder(ClassifierMixin, BaseEstimator):
    """Decode maps from a few of their graph frequencies.

    Parameters
    ----------
    graph : BrainGraph or None
        None learns a graph from the maps given to `fit`.
    model : "auto", "linear", "mlp" or "resnet"
        "auto" chooses between the first two on validation subjects.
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
    depth, width : int or None
        Replace the recipe's size of the network.
    epochs : int or None
        A cap on each phase of the recipe.
    compile : "auto", True or False
        Fuse the training step, with Numba on a CPU and `torch.compile` on a GPU. "auto" does
        so for fits long enough to repay it.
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
    history_: pd.DataFrame
    val_accuracy_: float
    val_balanced_accuracy_: float
    seconds_: float
    attachments_: dict[str, Bundle]
    _input_positions: np.ndarray  # where each of `regions_` stood in the maps given to `fit`
    _device: str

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
        fit_together([self], [Sample(X, y, groups, validation)])
        return self

    @property
    def frequencies_(self) -> np.ndarray:
        return self.classifier_.frequencies

    @property
    def n_parameters_(self) -> int:
        return self.classifier_.n_parameters

    def coefficients(self, X: Any) -> np.ndarray:
        """The (maps, K) kept coefficients of the z-scored maps: all that the model sees."""
        check_is_fitted(self)
        maps, positions = aligned_for_prediction(self, X)
        scaling = self.region_mean_, self.region_scale_
        chunks = (maps[at : at + MAPS_AT_ONCE] for at in range(0, len(maps), MAPS_AT_ONCE))
        return np.concatenate([z_scored(c[:, positions], *scaling) @ self.basis_ for c in chunks])

    def log_proba_of(self, coefficients: np.ndarray) -> np.ndarray:
        """Log probabilities (maps, classes) of what `coefficients` gives."""
        return self.classifier_.log_proba(coefficients, self._device)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self.log_proba_of(self.coefficients(X))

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
        return storage.to_bundle(self)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        decoder = cls()
        storage.restore(decoder, bundle)
        return decoder

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
