"""How much a signature's weights would differ in other subjects."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np
from scipy import special

from eigendecode.decoder.predictor import Predictor
from eigendecode.decoder.problem import Problem
from eigendecode.decoder.split import Split
from eigendecode.recipes import Setting
from eigendecode.solvers.path import pruning_path

DRAWS, PRODUCTS = (20, 100), 6e8  # the fewest and the most, and what a large study may spend


def weight_margins(problem: Problem, signature: Predictor) -> np.ndarray:
    """Half the width of each weight's 95% interval: (outputs, regions), in the maps' order.

    Each draw resamples the subjects or groups, then prunes and solves anew. Without new pruning,
    a signature of one frequency would be sure of every region.
    """
    coefficients, design = problem.coefficients(problem.maps), problem.design
    count, n_units = len(signature.frequencies), design.uncut.max() + 1
    whole, random = Split(problem, coefficients), np.random.default_rng([problem.seed, 4])
    near = np.sort(whole.path[: 2 * count + 24])  # those that a draw might keep
    coefficients, noise = coefficients[:, near], whole.noise[np.ix_(near, near)]
    units, found = design.uncut, []
    step = 1 + count // 4  # other subjects would give another K too
    sizes = np.clip([count - step, count, count + step], 1, len(near)).tolist()
    draws = int(np.clip(PRODUCTS / len(near) ** 2 / (len(units) + len(near)), *DRAWS))
    for size in islice(cycle(sizes), draws):
        times = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
        rows = np.repeat(np.arange(len(units)), times[units])
        own = replace(problem, design=design.subset(rows), basis=problem.basis[:, near])
        split = Split(own, coefficients[rows])
        split.noise = noise
        split.path = pruning_path(split.whole, size)
        fitted = split.solved(Setting("linear", "prune", size))
        fitted = replace(fitted, linear_votes=signature.linear_votes)
        found.append((own.basis[:, fitted.frequencies] @ fitted.linear_weights).T.astype("f"))
    errors = np.std(found, axis=0, ddof=1, dtype=float)
    margins = special.stdtrit(min(draws, n_units) - 1, 0.975) * errors
    return (margins / problem.scaling.scale)[:, np.argsort(problem.columns)]
