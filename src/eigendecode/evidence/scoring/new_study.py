"""Score a fixed model's predictions in new subjects. Nothing is refitted, so nothing is doubled."""

from functools import partial

import numpy as np

from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange, class_sums, ways_to_vary
from eigendecode.evidence.intervals import Row, estimate, r2_with_interval, with_interval
from eigendecode.evidence.permutation.score import p_value
from eigendecode.evidence.scoring.pairs import forced_choice
from eigendecode.scaling import z_scored
from eigendecode.solvers.discriminant import class_means, sum_by

PERMUTATIONS = 999


def score_classes(design: Design, predicted: np.ndarray, scores: np.ndarray | None) -> Row:
    """`predicted` are names. `scores`, for two classes, rise with the second of `design`."""
    called = predicted[:, None] == design.classes
    hits = called[np.arange(len(design)), design.labels].astype(float)
    mean = estimate(hits, design.units, design.labels, cross_validated=False)
    row = with_interval("test_balanced_accuracy", mean, share=True)
    if not design.is_testable:
        return row
    exchange, count, recalls = Exchange.of(design), len(design.classes), []
    table = sum_by(exchange.cells, np.column_stack([called, np.ones(len(design))]))
    for labels in exchange.batches(PERMUTATIONS, 0, table.size):
        sums = class_sums(labels, table, count)
        recalls.append((np.diagonal(sums, axis1=1, axis2=2) / sums[..., -1]).mean(axis=1))
    row |= {"p_value": p_value(np.hstack(recalls))}
    return row if scores is None else row | forced_choice(scores, design, cross_validated=False)


def score_number(design: Design, predicted: np.ndarray) -> Row:
    """The p is that of the predictions' covariance with the number."""
    mean = partial(estimate, units=design.units, cross_validated=False)
    errors, values = predicted - design.labels, design.labels
    row, _ = r2_with_interval("test_r2", 1 - errors**2 / values.var(), values, mean)
    row |= with_interval("test_mae", mean(np.abs(errors)))
    if design.is_testable:
        ways, scores = [], z_scored(predicted[:, None])
        for exchange in map(Exchange.of, ways_to_vary(design)):
            _, means = class_means(scores, exchange.cells, len(exchange.labels))
            draws = exchange.batches(PERMUTATIONS, 0, len(means))
            ways.append(np.vstack([values @ means for values in draws]))
        row["p_value"] = p_value(z_scored(np.hstack(ways).round(9)).max(axis=1))
    return row
