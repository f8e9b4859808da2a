"""The signature: the fewest pruned frequencies that keep most of what the best decoder earns."""

from functools import cache

import numpy as np

from eigendecode.decoder.fitting import Trial, validated
from eigendecode.decoder.predictor import Predictor
from eigendecode.decoder.problem import Problem
from eigendecode.decoder.split import Split
from eigendecode.recipes import Setting

KEPT_LEAD = 0.9  # of the best decoder's lead over chance
CLEARLY_SHORT = 0.02  # less than this is the noise of validation


def find_signature(problem: Problem, best: Setting, score: float) -> tuple[Setting, Predictor]:
    """Search K on the validation maps, where the setting `best` had this score.

    It is linear, unless that clearly falls short and a nonlinear model does not. If none gets
    there, it is held against the best linear model instead.
    """
    coefficients, design = problem.coefficients(problem.maps), problem.design
    splits = [Split(problem, coefficients, validation) for validation in problem.validations]
    chance = design.chance(np.any(problem.validations, axis=0))
    wanted, scores = chance + KEPT_LEAD * (score - chance) - 1e-9, dict[Setting, float]()

    def fitted(setting: Setting, final: Split | None = None) -> Predictor:
        inner = [split.solved(setting) for split in splits]
        trials = [Trial(*pair) for pair in zip(inner, splits, strict=True)]
        return validated(final.solved(setting) if final else inner[0], trials)

    @cache
    def shortfall(model: str, count: int) -> float:
        setting = Setting(model, "all" if count == len(problem.basis) else "prune", count)
        scores[setting] = fitted(setting).val_score
        return wanted - scores[setting]

    nonlinear = "kernel" if design.is_numeric else "mixture"
    for model in ["linear", *[nonlinear] * (best.model != "linear")]:
        if model == nonlinear and shortfall(model, best.n_frequencies) > 0:
            break
        too_few, enough, growth = 0, best.n_frequencies, 2.0
        while enough - too_few > 1 + enough // (32 if enough < len(problem.basis) else 8):
            # Scores are noisy, so climb from below, more slowly near the goal, to meet it first.
            count = max(int(min(too_few * growth, (too_few + enough) / 2)), too_few + 1)
            if (short := shortfall(model, count)) > 0:
                too_few, growth = count, 1 + np.clip(4 * short / (score - chance or 1), 0.1, 1)
            else:
                enough = count
        if not shortfall(model, enough) > 0 or wanted - max(scores.values()) < CLEARLY_SHORT:
            break
    if not max(scores.values()) >= wanted:
        scores = {own: found for own, found in scores.items() if own.model == "linear"}
        top = max(scores.values())
        wanted = top - (1 - KEPT_LEAD) * abs(top - chance)
    setting = min(scores, key=lambda own: (scores[own] < wanted, own.n_frequencies))
    return setting, fitted(setting, Split(problem, coefficients))
