"""The permutation test: do the labels decode better than their permutations?

A test is exact for any statistic that is fixed in advance. This one is the held-out balanced
accuracy of the better of two decoders that need only the class means of each permutation:

- ridge regression on the frequencies and on kernel features, for dense and nonlinear signals;
- the nearest class mean on the few frequencies that differ most, for sparse ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange, crossed
from eigendecode.solvers.discriminant import length_floor, normalised, squared_lengths, sum_by

LANDMARKS = 192  # of the kernel features
KERNEL_RATE = 1.5
FEWEST_FREQUENCIES = 3  # of the sparse decoder, which otherwise takes one for each class
VALUES_AT_ONCE = 2**20


def permutation_scores(
    coefficients: np.ndarray, design: Design, count: int, seed: int
) -> np.ndarray:
    """The statistic for the true labels, then for `count` permutations of them."""
    exchange, random = Exchange.of(design), np.random.default_rng(seed)
    test = _Test(_features(coefficients, random), coefficients.shape[1], design, exchange.cells)
    at_once = 1 + VALUES_AT_ONCE // (len(design.classes) * test.width)

    def draws() -> Iterator[np.ndarray]:
        yield exchange.labels[None]
        for done in range(0, count, at_once):
            yield exchange.draw(random, min(at_once, count - done))

    return np.concatenate([test.scores(labels) for labels in draws()])


def p_value(scores: np.ndarray) -> float:
    """(b + 1) / (n + 1), where b of the n permutations score as well as the true labels."""
    return float(np.mean(scores >= scores[0] - 1e-9))


def _features(coefficients: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The normalised maps beside Nyström's features of a Gaussian kernel. No label enters."""
    maps = normalised(coefficients, length_floor(coefficients)).astype(np.float32)
    landmarks = maps[random.permutation(len(maps))[:LANDMARKS]]

    def kernel(x: np.ndarray) -> np.ndarray:
        squares = squared_lengths(x)[:, None] + squared_lengths(landmarks) - 2 * x @ landmarks.T
        return np.exp(-KERNEL_RATE * squares)

    root = np.linalg.cholesky(kernel(landmarks) + 1e-3 * np.eye(len(landmarks), dtype=np.float32))
    return np.hstack([maps, solve_triangular(root, kernel(maps).T, lower=True).T])


class _Fold(NamedTuple):
    cells: np.ndarray
    sums: np.ndarray  # of each cell's weighted features, with its weight in the last column
    rows: np.ndarray  # the maps that it tests: none, for the training side of a split
    ridge: np.ndarray  # (features, rows): class means times this are the ridge's logits
    standardised: np.ndarray  # (frequencies, rows)


class _Test:
    """Holds what no permutation changes. Each subject weighs the same within each class."""

    def __init__(
        self, features: np.ndarray, n_frequencies: int, design: Design, cells: np.ndarray
    ) -> None:
        self.n_classes, self.cells, self.folds = len(design.classes), cells, []
        owners = np.arange(len(design)) if design.subjects is None else design.subjects
        parts = crossed(cells, owners)  # a group that moves as a whole still has its subjects
        self.weights = (1 / np.bincount(parts)[parts]).astype(np.float32)
        # A plain mean lies nearer the class with more repeats, which favours the true labels.
        features -= self.weights @ features / self.weights.sum()
        self.scale = 1 / (features[:, :n_frequencies].std(axis=0) + 1e-9)
        products = (features.T @ features).astype(np.float64)
        products += np.eye(len(products)) * (products.trace() / len(features) + 1e-9)
        for fold in np.unique(np.asarray(design.held_out_in)):
            rows = np.flatnonzero(design.held_out_in == fold)
            members, places = np.unique(cells[rows], return_inverse=True)
            with_ones = np.pad(features[rows], ((0, 0), (0, 1)), constant_values=1)
            sums, rows = (
                sum_by(places, with_ones, self.weights[rows]),
                rows[: None if fold >= 0 else 0],
            )
            own = features[rows]
            ridge = cho_solve(cho_factor(products - own.T @ own), own.T).astype(np.float32)
            self.folds.append(
                _Fold(members, sums, rows, ridge, (own[:, :n_frequencies] * self.scale).T)
            )
        self.width = max(len(products) * len(self.folds), *(len(own.rows) for own in self.folds))

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """The statistic for each row of `labels` (permutations, cells)."""
        places = labels + self.n_classes * np.arange(len(labels))[:, None]
        by_fold = [self._class_sums(places, fold) for fold in self.folds]
        total, (tested, *hits) = sum(by_fold), np.zeros((3, len(labels), self.n_classes))
        for fold, sums in zip(self.folds, by_fold, strict=True):
            tested += sums[..., -1] * bool(len(fold.rows))
            weights = np.subtract(total, sums, out=sums)[..., -1]
            means = sums[..., :-1] / np.maximum(weights, 0.5)[..., None]
            unseen = np.where(weights > 0.5, np.float32(0), -np.inf)[..., None]
            truth = places[:, self.cells[fold.rows]]
            decoders = (
                _products(means, fold.ridge),
                self._nearest(means, weights, fold.standardised),
            )
            for own, logits in zip(hits, decoders, strict=True):
                logits += unseen
                true = np.take_along_axis(logits.reshape(own.size, len(fold.rows)), truth, axis=0)
                right = (true >= logits.max(axis=1)) * self.weights[fold.rows]
                own += np.bincount(truth.ravel(), right.ravel(), own.size).reshape(own.shape)
        recalls = (np.array(hits) / np.maximum(tested, 0.5)).sum(axis=-1)
        return recalls.max(axis=0) / (tested > 0.5).sum(axis=-1)

    def _class_sums(self, places: np.ndarray, fold: _Fold) -> np.ndarray:
        """(permutations, classes, features and weight)."""
        keys, count = places[:, fold.cells].T.ravel(), len(places)
        entries = np.ones(len(keys), np.float32), keys, np.arange(0, len(keys) + 1, count)
        members = sparse.csc_array(entries, (count * self.n_classes, len(fold.cells)))
        return (members @ fold.sums).reshape(count, self.n_classes, -1)

    def _nearest(self, means: np.ndarray, weights: np.ndarray, maps: np.ndarray) -> np.ndarray:
        means = means[..., : len(maps)] * self.scale
        spread = np.einsum("pcf,pcf,pc->pf", means, means, weights)
        kept = min(max(self.n_classes, FEWEST_FREQUENCIES), len(maps))
        means *= (spread >= np.partition(spread, -kept, axis=1)[:, [-kept]])[:, None]
        logits = _products(means, maps)
        logits -= squared_lengths(means)[..., None] / 2
        return logits


def _products(means: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(permutations, classes, maps), as one matrix product."""
    return (means.reshape(-1, means.shape[-1]) @ maps).reshape(*means.shape[:2], maps.shape[1])
