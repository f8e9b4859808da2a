"""The linear classifiers that a user would otherwise run, on all regions and tuned."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

from eigendecode.design.design import Design
from eigendecode.evidence.scores import accuracies
from eigendecode.scaling import Scaling
from eigendecode.solvers.discriminant import class_means
from eigendecode.solvers.margin import Line, cross_entropy, margin_path, squared_hinge

RIVALS = ("logistic", "svm", "lda")

# From the strongest regularisation to the weakest, so that a tie goes to the stronger.
_GRIDS: dict[str, tuple[Any, ...]] = {
    "logistic": (0.1, 1, 10, 100, 1000),  # C
    "svm": (0.01, 0.1, 1, 10),
    "lda": (0.99, 0.7, 0.3, "auto", 0.1, 0.01),  # shrinkage
    "confounds": (0.01, 1, 100),
}
_INNER_FOLDS = 3


def rival_scores(
    name: str, maps: np.ndarray, design: Design, held_out: np.ndarray, seed: int
) -> tuple[np.ndarray, tuple[float, float]]:
    """Tune on inner folds, fit on all of `maps`, and score `held_out`: (maps, classes).

    Returns the validation accuracies too, plain and balanced: NaN if nothing could be held out.
    `name` is one of RIVALS, or "confounds" with a confound design in place of the maps.
    """
    labels, grid = design.labels, _GRIDS[name]
    splits = [
        rows
        for rows in design.validations(seed, _INNER_FOLDS)
        if 1 < len(np.unique(labels[~rows])) < (~rows).sum()
    ]
    best, scores, shape = len(grid) // 2, (np.nan, np.nan), (name, len(design.classes))
    if splits:
        truth = np.hstack([labels[rows] for rows in splits])
        paths = [_path(maps[~rows], labels[~rows], maps[rows], grid, *shape) for rows in splits]
        table = [accuracies(truth, own.argmax(axis=1), labels) for own in np.hstack(paths)]
        best = int(np.argmax([balanced for _, balanced in table]))
        scores = table[best]
    return _path(maps, labels, held_out, grid[best : best + 1], *shape)[0], scores


def _path(
    maps: np.ndarray,
    labels: np.ndarray,
    held_out: np.ndarray,
    grid: tuple[Any, ...],
    name: str,
    n_classes: int,
) -> np.ndarray:
    """The held-out scores (grid, maps, classes) for each strength of regularisation."""
    maps, held_out = map(Scaling.of(maps).apply, (maps, held_out))
    if name != "confounds":
        maps, held_out = normalize(maps), normalize(held_out)
    if maps.shape[1] > len(maps):  # a rotation onto the span of the maps loses nothing
        span = np.linalg.qr(maps.T).Q
        maps, held_out = maps @ span, held_out @ span
    seen, labels = np.unique(labels, return_inverse=True)
    loss = squared_hinge if name == "svm" else cross_entropy
    path = _lda_path(maps, labels, grid) if name == "lda" else margin_path(maps, labels, loss, grid)
    scores = np.full((len(grid), len(held_out), n_classes), -np.inf)
    scores[..., seen] = [held_out @ weights + biases for weights, biases in path]
    return scores


def _lda_path(maps: np.ndarray, labels: np.ndarray, grid: tuple[Any, ...]) -> Iterator[Line]:
    """scikit-learn's LDA with equal priors. Its fixed shrinkages share one decomposition here."""
    counts, means = class_means(maps, labels, labels.max() + 1)
    residuals = (maps - means[labels]) / np.sqrt(len(counts) * counts)[labels, None]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    for shrinkage in grid:
        if shrinkage == "auto":
            model = LinearDiscriminantAnalysis(
                "lsqr", "auto", np.full(len(counts), 1 / len(counts))
            )
            with warnings.catch_warnings(action="ignore"):  # of classes with one map
                model.fit(maps, labels)
            sides = [-0.5, 0.5] if len(counts) == 2 else 1  # two classes have one row of weights
            yield model.coef_.T * sides, model.intercept_ * sides
        else:
            shrunk = (1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-18
            weights = axes @ (means @ axes / shrunk).T
            yield weights, -0.5 * (means.T * weights).sum(axis=0)
