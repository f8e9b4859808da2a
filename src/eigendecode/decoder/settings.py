"""The settings that "auto" tries, and the one choice among them."""

import math
from collections.abc import Mapping, Sequence

from eigendecode.errors import InputError, TrainingError
from eigendecode.recipes import MODELS, Recipe, Setting

TOLERANCE = 0.01


def frequency_grid(n_regions: int) -> list[int]:
    """The K that "auto" tries: powers of two from 4, then all frequencies."""
    return [2**power for power in range(2, 20) if 1.5 * 2**power <= n_regions] + [n_regions]


def open_settings(
    recipe: Recipe, model: str, keep: int | str, selection: str, offset: int, n_regions: int
) -> Sequence[Setting]:
    """One setting, or all those that "auto" chooses from. `keep` is a K, "auto" or "all"."""
    room = max(n_regions - offset, 1)
    counts = frequency_grid(room) if keep == "auto" else [room if keep == "all" else int(keep)]
    if offset + counts[-1] > n_regions:
        raise InputError(
            f"Cannot keep {counts[-1]} frequencies{f' from offset {offset}' * bool(offset)}: "
            f"{n_regions} regions have only {n_regions}. Choose K (--keep) from 1 to {room}."
        )
    if not (model == "auto" or model in recipe.solved or recipe.is_network(model)):
        raise InputError(f"This recipe has no {model}. Use the default recipe, or another model.")
    return [
        Setting(name, "all" if count == n_regions else selection, count, offset)
        for count in counts
        for name in (recipe.auto_models if model == "auto" else [model])
        # A mixture costs several discriminants, and gains most where it sees most.
        if not (model == "auto" and name == "mixture" and count < counts[-1])
    ]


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
