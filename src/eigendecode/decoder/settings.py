"""The settings that parameters leave open, and the one choice among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from eigendecode.decoder.problem import BASES
from eigendecode.design.checks.screening import ZEROS
from eigendecode.design.within import STANDARDIZE
from eigendecode.errors import InputError, TrainingError
from eigendecode.graph import BrainGraph
from eigendecode.graph.fourier import octaves
from eigendecode.recipes import MODELS, RECIPES, SELECTIONS, Recipe, Setting, check_device

TOLERANCE = 0.01
_CHOICES: dict[str, Sequence[str | None]] = {
    "model": ("auto", *MODELS),
    "selection": SELECTIONS,
    "basis": BASES,
    "recipe": tuple(RECIPES),
    "zeros": ZEROS,
    "standardize": STANDARDIZE,
}
_WHOLE_NUMBERS = {  # the least value, and what else is allowed
    "n_frequencies": (1, ("auto", None)),
    "offset": (0, ()),
    "neighbors": (1, ()),
    **dict.fromkeys(("depth", "width", "epochs"), (1, (None,))),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Those of an estimator."""
    if not isinstance(parameters["graph"], BrainGraph | None):
        raise InputError("graph must be None or a BrainGraph. Use `BrainGraph.from_connectome`.")
    for name, choices in _CHOICES.items():
        if (value := parameters[name]) not in choices:
            raise InputError(
                f"Unknown {name} {value!r}. Choose from {', '.join(map(str, choices))}."
            )
    for name, (least, others) in _WHOLE_NUMBERS.items():
        whole = isinstance(value := parameters[name], Integral) and not isinstance(value, bool)
        if value not in others and not (whole and value >= least):
            allowed = "".join(f", or {other!r}" for other in others)
            raise InputError(f"{name} must be a whole number from {least}{allowed}, not {value!r}.")
    if parameters["offset"] and parameters["selection"] != "band":
        raise InputError('offset applies to a band only. Set selection="band", or drop offset.')
    check_device(parameters["device"])


def settings_of(parameters: Mapping[str, Any], n_regions: int, numeric: bool) -> list[Setting]:
    """What the parameters of an estimator let it choose from."""
    recipe, keep = RECIPES[parameters["recipe"]], parameters["n_frequencies"] or "all"
    asked = parameters["model"], keep, parameters["selection"], int(parameters["offset"])
    depth, width = (parameters[name] and int(parameters[name]) for name in ("depth", "width"))
    return [
        replace(own, depth=depth, width=width) if recipe.is_network(own.model) else own
        for own in candidates(open_settings(recipe, *asked, n_regions, numeric))
    ]


def frequency_grid(n_regions: int) -> list[int]:
    """The K that "auto" tries: powers of two from 4, then all frequencies."""
    return [band.stop for band in octaves(n_regions)]


def open_settings(
    recipe: Recipe,
    model: str,
    keep: int | str,
    selection: str,
    offset: int,
    n_regions: int,
    numeric: bool,
) -> Sequence[Setting]:
    """One setting, or all those that "auto" fits. `keep` is a K, "auto" or "all"."""
    room = max(n_regions - offset, 1)
    counts = frequency_grid(room) if keep == "auto" else [room if keep == "all" else int(keep)]
    if offset + counts[-1] > n_regions:
        raise InputError(
            f"Cannot keep {counts[-1]} frequencies{f' from offset {offset}' * bool(offset)}: "
            f"{n_regions} regions have only {n_regions}. Choose K (--keep) from 1 to {room}."
        )
    if not (model == "auto" or model in recipe.solved or recipe.is_network(model)):
        raise InputError(f"This recipe has no {model}. Use the default recipe, or another model.")
    if model == (unfit := "mixture" if numeric else "kernel"):
        raise InputError("The nonlinear model is `mixture` for classes, and `kernel` for a number.")
    blend = Setting("blend", "all", n_regions)
    if model == "blend":
        if counts[-1] < n_regions:
            raise InputError("A blend weighs every K for itself. Drop K, or choose another model.")
        return [blend]
    names = [name for name in recipe.auto_models if name != unfit] if model == "auto" else [model]
    settings = [
        Setting(name, "all" if count == n_regions else selection, count, offset)
        for count in counts
        for name in names
        # A nonlinear model costs several linear ones, and gains most where it sees most.
        if not (model == "auto" and name in recipe.solved[1:] and count < counts[-1])
    ]
    blends = model == "auto" and recipe.solved and counts[-1] == n_regions
    return (
        [*settings[:-1], blend] if blends and (selection == "prune" or keep != "auto") else settings
    )


def candidates(settings: Sequence[Setting]) -> Sequence[Setting]:
    """A blend holds the other settings, which then only show what each K is worth."""
    return settings[-1:] if settings[-1].model == "blend" else settings


def choose(scores: Mapping[Setting, float]) -> Setting:
    """The smallest K within one point of the best score; at that K, the best setting.

    Scores are balanced accuracies or R², in validation. Ties go to the simpler model.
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
