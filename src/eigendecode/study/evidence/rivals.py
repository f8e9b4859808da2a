"""The linear classifiers that a user would otherwise run, on all regions and tuned."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from eigendecode.study.evidence.folds import codes, outer_folds
from eigendecode.study.evidence.scores import accuracies

RIVALS = ("logistic", "svm", "lda")

# From the strongest regularisation to the weakest, so that a tie goes to the stronger.
_GRIDS: dict[str, tuple[str, tuple[float | str, ...]]] = {
    "logistic": ("C", (0.1, 1, 10, 100, 1000)),
    "svm": ("C", (0.01, 0.1, 1, 10)),
    "lda": ("shrinkage", (0.99, 0.7, 0.3, "auto", 0.1, 0.01)),
    "confounds": ("C", (0.01, 1, 100)),
}
_INNER_FOLDS = 3
_MANY_REGIONS = 512
_ENOUGH_VALIDATION_MAPS = 1000  # more inner folds would cost time and hardly change the choice


@dataclass(frozen=True)
class Rival:
    """A tuned and refitted classifier. Validation scores are NaN if nothing could be held out."""

    pipeline: Pipeline
    val_accuracy_: float
    val_balanced_accuracy_: float

    @property
    def classes_(self) -> np.ndarray:
        return self.pipeline.classes_

    @property
    def n_parameters_(self) -> int:
        return len(self.pipeline[-1].coef_) * (self.pipeline.n_features_in_ + 1)

    def predict(self, maps: ArrayLike) -> np.ndarray:
        return self.pipeline.predict(np.asarray(maps, dtype=float))


def fit_rival(
    name: str,
    maps: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    seed: int = 0,
) -> Rival:
    """Tune on the `validation` rows, else on inner folds of whole `groups`, then fit on all rows.

    `name` is one of RIVALS, or "confounds" with a confound design in place of the maps.
    """
    maps, labels = np.asarray(maps, dtype=float), np.asarray(labels)
    parameter, grid = _GRIDS[name]
    truth, guesses = [], []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")  # of settings that tuning discards
        for held_out in _inner_splits(labels, groups, validation, seed):
            scaling = _scaling(name, maps.shape)
            train = scaling.fit_transform(maps[~held_out])
            test = scaling.transform(maps[held_out])
            model = _classifier(name, labels[~held_out], seed)
            path = (model.set_params(**{parameter: value}) for value in grid)
            guesses.append([step.fit(train, labels[~held_out]).predict(test) for step in path])
            truth.append(labels[held_out])
        best, scores = len(grid) // 2, (np.nan, np.nan)
        if truth:
            table = [accuracies(np.hstack(truth), row, labels) for row in np.hstack(guesses)]
            best = int(np.argmax([balanced for _, balanced in table]))
            scores = table[best]
        model = _classifier(name, labels, seed).set_params(**{parameter: grid[best]})
        return Rival(make_pipeline(_scaling(name, maps.shape), model).fit(maps, labels), *scores)


def decision_score(classifier: Any, maps: ArrayLike) -> np.ndarray | None:
    """A rival's or a decoder's evidence for the second of two classes; None for more classes."""
    if len(classifier.classes_) != 2:
        return None
    if isinstance(classifier, Rival):
        return classifier.pipeline.decision_function(np.asarray(maps, dtype=float))
    log_proba = classifier.log_proba_of(classifier.coefficients(maps))
    return log_proba[:, 1] - log_proba[:, 0]


def _inner_splits(
    labels: np.ndarray, groups: ArrayLike | None, validation: ArrayLike | None, seed: int
) -> list[np.ndarray]:
    if validation is not None and np.any(validation):
        splits = [np.asarray(validation, dtype=bool)]
    else:
        n_folds = min(_INNER_FOLDS, len(labels) if groups is None else codes(groups).max() + 1)
        if n_folds < 2:
            return []
        folds = outer_folds(labels, groups, None, n_folds, seed)
        needed = -(-_ENOUGH_VALIDATION_MAPS * n_folds // len(labels))
        splits = [folds == fold for fold in range(min(n_folds, needed))]
    return [rows for rows in splits if 1 < len(np.unique(labels[~rows])) < (~rows).sum()]


def _scaling(name: str, shape: tuple[int, ...]) -> Pipeline:
    steps = [SimpleImputer(keep_empty_features=True), StandardScaler()]
    if name != "confounds":
        steps.append(Normalizer())
    if shape[1] > max(shape[0], _MANY_REGIONS):
        steps.append(PCA(svd_solver="full"))  # a rotation onto the span of the maps: no loss
    return make_pipeline(*steps)


def _classifier(name: str, labels: np.ndarray, seed: int) -> Any:
    """Classes weigh equally, since rivals are compared on balanced accuracy."""
    if name == "lda":
        n_classes = len(np.unique(labels))
        return LinearDiscriminantAnalysis(solver="lsqr", priors=np.full(n_classes, 1 / n_classes))
    if name == "svm":
        return LinearSVC(class_weight="balanced", dual=True, tol=0.1, random_state=seed)
    return LogisticRegression(class_weight="balanced", max_iter=300, warm_start=True)
