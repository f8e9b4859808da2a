"""The standard models that a user would otherwise run, on all regions and tuned."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn.preprocessing import normalize

from eigendecode.design.design import Design
from eigendecode.design.metrics import scores_of
from eigendecode.scaling import Scaling
from eigendecode.solvers.discriminant import class_means, squared_distances, squared_lengths
from eigendecode.solvers.margin import Loss, cross_entropy, margin_path, squared_hinge

MOST_KERNEL_MAPS = 4_000  # in a study; a kernel's time and memory grow with their square
_INNER_FOLDS = 3
Path = Iterator[np.ndarray]  # the held-out maps' scores (maps, outputs) at each point of a grid


def _margin(
    maps: np.ndarray, labels: np.ndarray, new: np.ndarray, grid: Sequence[Any], loss: Loss
) -> Path:
    return (new @ weights + biases for weights, biases in margin_path(maps, labels, loss, grid))


def _lda(maps: np.ndarray, labels: np.ndarray, new: np.ndarray, grid: Sequence[Any]) -> Path:
    """scikit-learn's LDA with equal priors."""
    counts, means = class_means(maps, labels, labels.max() + 1)
    residuals = maps - means[labels]
    weighted = residuals / np.sqrt(len(counts) * counts)[labels, None]
    plain = weighted.T @ weighted
    for shrinkage in grid:
        if shrinkage == "auto":
            own = [_ledoit_wolf(residuals[labels == label]) for label in range(len(counts))]
            kept, diagonals = zip(*own, strict=True)
            some = weighted * np.sqrt(kept)[labels, None]
            covariance, diagonal = some.T @ some, np.mean(diagonals, axis=0)
        else:
            covariance, diagonal = (1 - shrinkage) * plain, shrinkage * plain.diagonal().mean()
        covariance.flat[:: len(plain) + 1] += diagonal + 1e-9 * plain.diagonal().mean() + 1e-18
        weights = np.linalg.solve(covariance, means.T)
        yield new @ weights - 0.5 * (means.T * weights).sum(axis=0)


def _ledoit_wolf(residuals: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of one class's covariance that stays, and what is added to its diagonal."""
    (count, width), variances = residuals.shape, np.mean(residuals**2, axis=0)
    variances = np.where(constant := variances < 1e-24, 1, variances)
    z = residuals / np.sqrt(variances)
    squares = np.square(z @ z.T if count < width else z.T @ z).sum() / count**2
    level = 1 - constant.mean()
    spread, error = squares - width * level**2, np.mean(squared_lengths(z) ** 2) - squares
    share = float(np.clip(error / count / spread, 0, 1)) if spread > 1e-9 else 0.0
    return 1 - share, share * level * variances


def _ridge(maps: np.ndarray, labels: np.ndarray, new: np.ndarray, grid: Sequence[Any]) -> Path:
    """scikit-learn's Ridge, or its RidgeClassifier with classes of equal weight."""
    targets, weights = labels[:, None], np.ones(len(labels))
    if labels.dtype.kind != "f":
        counts = np.bincount(labels)
        targets, weights = 2 * np.eye(len(counts))[labels] - 1, (counts.mean() / counts)[labels]
    centre, level = (np.average(own, 0, weights) for own in (maps, targets))
    weighted = (maps - centre) * np.sqrt(weights)[:, None]
    variances, axes = np.linalg.eigh(weighted.T @ weighted)
    along = axes.T @ (weighted.T @ ((targets - level) * np.sqrt(weights)[:, None]))
    turned = (new - centre) @ axes
    return (turned @ (along / (variances + alpha)[:, None]) + level for alpha in grid)


def _kernel(
    maps: np.ndarray, labels: np.ndarray, new: np.ndarray, grid: Sequence[Any], margin: bool
) -> Path:
    """With a Gaussian kernel, whose rate is over a map's mean squared length."""
    from sklearn.svm import SVC, SVR

    length, rates = squared_lengths(maps).mean() + 1e-18, dict.fromkeys(rate for rate, _ in grid)
    distances = [squared_distances(own, maps) / length for own in (maps, new)]
    for rate in rates:
        among, near = (np.exp(-rate * own) for own in distances)
        for strength in (strength for own, strength in grid if own == rate):
            if not margin:
                penalised = among + strength * np.eye(len(among))
                solved = solve(penalised, labels - labels.mean(), assume_a="pos")
                yield (near @ solved + labels.mean())[:, None]
            elif labels.dtype.kind == "f":
                yield (
                    SVR(kernel="precomputed", C=strength).fit(among, labels).predict(near)[:, None]
                )
            else:
                model = SVC(kernel="precomputed", C=strength, class_weight="balanced")
                model.fit(among, labels)
                if labels.max() == 1:
                    yield np.outer(model.decision_function(near), [-0.5, 0.5])
                else:
                    yield np.eye(labels.max() + 1)[model.predict(near)]


class Rival(NamedTuple):
    path: Callable[[np.ndarray, np.ndarray, np.ndarray, Sequence[Any]], Path]
    grid: Sequence[Any]  # from the strongest regularisation, so that a tie goes to the stronger
    scaling: str = "regions"  # or "length" for unit norm after that, or "maps" for z-scores before


_ALPHAS = 10 ** np.arange(5, -1.1, -0.5)
_BY_REGION = ["auto"]  # Ledoit and Wolf's shrinkage, towards each region's own variance
_RATES = (0.1, 0.3, 1)
RIVALS = {
    "logistic": Rival(partial(_margin, loss=cross_entropy), (0.1, 1, 10, 100, 1000), "length"),
    "svm": Rival(partial(_margin, loss=squared_hinge), (0.01, 0.1, 1, 10), "length"),
    "lda": Rival(_lda, (0.99, 0.7, 0.3, "auto", 0.1, 0.01), "length"),
    "lda_plain": Rival(_lda, _BY_REGION),
    "lda_z": Rival(_lda, _BY_REGION, "maps"),
    "rbf_svm": Rival(partial(_kernel, margin=True), list(product(_RATES[1:], (1, 10)))),
    "ridge": Rival(_ridge, _ALPHAS.tolist()),
    "kernel_ridge": Rival(partial(_kernel, margin=False), list(product(_RATES, (3, 1, 0.3, 0.1)))),
    "rbf_svr": Rival(partial(_kernel, margin=True), list(product(_RATES, (0.1, 0.3, 1, 3)))),
}
_FOR_NUMBERS = ("kernel_ridge", "rbf_svr")
KERNEL_RIVALS = ("rbf_svm", *_FOR_NUMBERS)


def rivals_of(design: Design) -> list[str]:
    for_classes = [name for name in RIVALS if name not in _FOR_NUMBERS]
    names = ["ridge", *_FOR_NUMBERS] if design.is_numeric else for_classes
    return [name for name in names if name not in KERNEL_RIVALS or len(design) <= MOST_KERNEL_MAPS]


def rival_scores(
    name: str, maps: np.ndarray, design: Design, held_out: np.ndarray, seed: int
) -> tuple[np.ndarray, dict[str, float]]:
    """Tune on inner folds, fit on all of `maps`, and score `held_out`: (maps, outputs).

    Returns the validation scores too, if there was anything to tune and to hold out.
    `name` is one of RIVALS, or "confounds" with a confound design in place of the maps.
    """
    alone = RIVALS["ridge"] if design.is_numeric else Rival(RIVALS["logistic"].path, (0.01, 1, 100))
    rival, labels, found = RIVALS.get(name, alone), design.targets, dict[str, float]()
    splits = [
        rows
        for rows in design.validations(seed, _INNER_FOLDS) * (len(rival.grid) > 1)
        if 1 < len(np.unique(design.binned.labels[~rows])) < (~rows).sum()
    ]
    best, run = len(rival.grid) // 2, partial(_scores, n_outputs=len(design.classes))
    if splits:
        truth = np.hstack([labels[rows] for rows in splits])
        paths = [run(rival, maps[~rows], labels[~rows], maps[rows]) for rows in splits]
        table = [scores_of(truth, own, labels) for own in np.hstack(paths)]
        best = int(np.argmax([own[design.metric] for own in table]))
        found = table[best]
    (scores,) = run(rival._replace(grid=rival.grid[best : best + 1]), maps, labels, held_out)
    return (
        design.labels.mean() + design.labels.std() * scores if design.is_numeric else scores,
        found,
    )


def _scores(
    rival: Rival, maps: np.ndarray, labels: np.ndarray, held_out: np.ndarray, n_outputs: int
) -> np.ndarray:
    """(grid, held-out maps, outputs)."""
    if rival.scaling == "maps":
        means = Scaling.of(maps).mean
        filled = (np.where(np.isnan(own), means, own) for own in (maps, held_out))
        maps, held_out = (normalize(own - own.mean(axis=1, keepdims=True)) for own in filled)
    maps, held_out = map(Scaling.of(maps).apply, (maps, held_out))
    if rival.scaling == "length":
        maps, held_out = normalize(maps), normalize(held_out)
    if maps.shape[1] > len(maps) and rival.grid != _BY_REGION:
        span = np.linalg.qr(maps.T).Q  # a rotation onto the span of the maps loses nothing
        maps, held_out = maps @ span, held_out @ span
    if n_outputs == 1:
        return np.array(list(rival.path(maps, labels, held_out, rival.grid)))
    seen, labels = np.unique(labels, return_inverse=True)
    scores = np.full((len(rival.grid), len(held_out), n_outputs), -np.inf)
    scores[..., seen] = list(rival.path(maps, labels, held_out, rival.grid))
    return scores
