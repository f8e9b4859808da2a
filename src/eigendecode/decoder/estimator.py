"""The scikit-learn classifier and regressor."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from eigendecode.decoder.base import SpectralEstimator
from eigendecode.io.bundle import Bundle
from eigendecode.solvers.votes import log_odds


class SpectralDecoder(ClassifierMixin, SpectralEstimator):
    """Decode maps from their graph frequencies.

    Parameters
    ----------
    graph : BrainGraph or None
        None learns a graph from the maps given to `fit`.
    model : "auto", "blend", "linear", "mixture", "mlp" or "resnet"
        "auto" is the blend, which weighs models of every K on validation subjects; given a K, it
        chooses "linear" or "mixture". The last two are networks, which need the extra `networks`.
    n_frequencies : "auto", int or None
        K. For any model but the blend, "auto" takes the smallest K within one point of the best
        score on validation subjects. None keeps all frequencies.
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
    standardize : None or "subject"
        Z-score each person's maps among themselves. Every method then needs `groups`.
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
    coef_ : (classes, regions) array, with one row for two classes or a number
        The linear model's weights in the maps' units, in the order of `regions_`.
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

    classes_ = property(lambda self: self.outputs_)
    val_accuracy_ = property(lambda self: self.predictor_.val_accuracy)
    val_balanced_accuracy_ = property(lambda self: self.predictor_.val_score)

    def decision_function(self, X: Any, groups: Any = None) -> np.ndarray:
        """Each class's log-odds against the others: (maps, classes), or the second of two."""
        scores = log_odds(self._predicted(X, groups))
        return scores[:, 1] if scores.shape[1] == 2 else scores

    def predict_log_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        return self._predicted(X, groups)

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray:
        return np.exp(self._predicted(X, groups))

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        best = self._predicted(X, groups).argmax(axis=1)
        return self.outputs_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        return float(accuracy_score(y, self.predict(X, groups), sample_weight=sample_weight))


class SpectralRegressor(RegressorMixin, SpectralEstimator):
    """Predict a number from the graph frequencies of maps.

    It has the parameters and attributes of `SpectralDecoder`. Its nonlinear model is "kernel" in
    place of "mixture", and its validation score is `val_r2_`.
    """

    is_numeric: ClassVar = True
    val_r2_ = property(lambda self: self.predictor_.val_score)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        return self._predicted(X, groups)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        return float(r2_score(y, self.predict(X, groups), sample_weight=sample_weight))


Estimator = SpectralDecoder | SpectralRegressor


def estimator_from(bundle: Bundle) -> Estimator:
    kind = SpectralRegressor if len(bundle.meta["classes"]) == 1 else SpectralDecoder
    return kind.from_bundle(bundle)
