"""The permutation test: do the labels decode better than their permutations?

A test is exact for any statistic that is fixed in advance. This one is the held-out balanced
accuracy of the better of two decoders that need only the class means of each permutation:

- ridge regression on the frequencies and on kernel features, for dense and nonlinear signals;
- the nearest class mean on the few frequencies that differ most, for sparse ones.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange, crossed
from eigendecode.solvers.discriminant import length_floor, normalised, squared_lengths, sum_by

LANDMARKS = 192  # of the kernel features
KERNEL_RATE = 1.5
FEWEST_FREQUENCIES = 3  # of the sparse decoder, which otherwise takes one for each class
VALUES_AT_ONCE = 2**22


def permutation_scores(
    coefficients: np.ndarray, design: Design, count: int, seed: int
) -> np.ndarray:
    """The statistic for the true labels, then for `count` permutations of them."""
    exchange, random = Exchange.of(design), np.random.default_rng(seed)
    test = _Test(_features(coefficients, random), coefficients.shape[1], design, exchange.cells)
    at_once = 1 + VALUES_AT_ONCE // (len(design.classes) * max(test.width, test.most_held_out))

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
    features = np.hstack([maps, solve_triangular(root, kernel(maps).T, lower=True).T])
    features -= features.mean(axis=0)
    return features


class _Test:
    """Holds what no permutation changes. Each subject weighs the same within each class."""

    def __init__(
        self, features: np.ndarray, n_frequencies: int, design: Design, cells: np.ndarray
    ) -> None:
        self.n_classes, self.width = len(design.classes), features.shape[1]
        held_out_in = np.asarray(design.held_out_in)
        owners = np.arange(len(design)) if design.subjects is None else design.subjects
        parts = crossed(cells, owners)  # a group that moves as a whole still has its subjects
        self.weights = (1 / np.bincount(parts)[parts]).astype(np.float32)
        self.cells, self.cell_weights = cells, np.bincount(cells, self.weights).astype(np.float32)
        self.cell_sums = sum_by(cells, features, self.weights)
        cell_folds = held_out_in[np.unique(cells, return_index=True)[1]]
        self.scale = 1 / (features[:, :n_frequencies].std(axis=0) + 1e-9)
        products, self.folds = (features.T @ features).astype(np.float64), []
        ridge = np.eye(self.width) * (products.trace() / len(features) + 1e-9)
        for fold in design.folds:
            rows = np.flatnonzero(held_out_in == fold)
            own = features[rows]
            solved = cho_solve(cho_factor(products - own.T @ own + ridge), own.T).astype(np.float32)
            standardised = np.ascontiguousarray((own[:, :n_frequencies] * self.scale).T)
            self.folds.append((rows, np.flatnonzero(cell_folds == fold), solved, standardised))
        self.most_held_out = max(len(rows) for rows, *_ in self.folds)

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """The statistic for each row of `labels` (permutations, cells)."""
        places = labels + self.n_classes * np.arange(len(labels))[:, None]
        all_sums, all_weights = self._class_sums(places, np.arange(labels.shape[1]))
        hits, tested = np.zeros((2, all_weights.size)), np.zeros(all_weights.size)
        for rows, cells, solved, standardised in self.folds:
            sums, weights = self._class_sums(places, cells)
            tested += weights.ravel()
            weights = all_weights - weights
            means = np.subtract(all_sums, sums, out=sums)
            means /= np.maximum(weights, 0.5)[..., None]
            unseen = np.where(weights > 0.5, np.float32(0), -np.inf)[..., None]
            truth = labels[:, self.cells[rows]]
            decoders = _products(means, solved), self._nearest(means, weights, standardised)
            for own, logits in zip(hits, decoders, strict=True):
                logits += unseen
                right = np.take_along_axis(logits, truth[:, None], axis=1)[:, 0] >= logits.max(
                    axis=1
                )
                keys = places[:, self.cells[rows]].ravel()
                own += np.bincount(keys, (right * self.weights[rows]).ravel(), len(own))
        recalls = (hits / np.maximum(tested, 0.5)).reshape(2, *all_weights.shape).sum(axis=-1)
        return recalls.max(axis=0) / (tested.reshape(all_weights.shape) > 0.5).sum(axis=-1)

    def _class_sums(self, places: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over `cells`: the features (permutations, classes, width), and the weights."""
        keys, shape = places[:, cells].T.ravel(), (len(places), self.n_classes)
        entries = np.ones(len(keys), np.float32), keys, np.arange(0, len(keys) + 1, len(places))
        members = sparse.csc_array(entries, (shape[0] * shape[1], len(cells)))
        sums = members @ (self.cell_sums[cells] if len(cells) < places.shape[1] else self.cell_sums)
        return sums.reshape(*shape, -1), (members @ self.cell_weights[cells]).reshape(shape)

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
    return (means.reshape(-1, means.shape[-1]) @ maps).reshape(*means.shape[:2], -1)
