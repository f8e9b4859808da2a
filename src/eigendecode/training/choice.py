"""The one choice of model and K, from validation scores alone."""

import math
from collections.abc import Mapping

from eigendecode.errors import TrainingError
from eigendecode.training.recipes import MODELS, Setting

TOLERANCE = 0.01


def frequency_grid(n_regions: int) -> list[int]:
    """The K that "auto" tries: powers of two from 4, then all frequencies."""
    return [2**power for power in range(2, 20) if 1.5 * 2**power <= n_regions] + [n_regions]


def choose(scores: Mapping[Setting, float]) -> Setting:
    """The smallest K within one point of the best score; at that K, the best setting.

    Scores are validation balanced accuracies. Ties go to the simpler model.
    """
    if len(scores) == 1:
        return next(iter(scores))
    scored = {setting: score for setting, score in scores.items() if math.isfinite(score)}
    if not scored:
        raise TrainingError("No setting has a validation score. Give the model and K yourself.")
    good_enough = max(scored.values()) - TOLERANCE - 1e-12
    return min(
        (setting for setting, score in scored.items() if score >= good_enough),
        key=lambda s: (s.n_frequencies, -scored[s], MODELS.index(s.model), repr(s)),
    )
