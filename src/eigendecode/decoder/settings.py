"""Check a decoder's parameters, and list the settings that they leave open."""

from numbers import Integral
from typing import TYPE_CHECKING

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.training.choice import frequency_grid
from eigendecode.training.recipes import MODELS, RECIPES, SELECTIONS, Setting

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder

_CHOICES = {
    "model": ("auto", *MODELS),
    "selection": SELECTIONS,
    "basis": ("graph", "pca", "shuffled"),
    "recipe": tuple(RECIPES),
}
_WHOLE_NUMBERS = {  # the least value, and what else is allowed
    "n_frequencies": (1, ("auto", None)),
    "offset": (0, ()),
    "neighbors": (1, ()),
    "depth": (1, (None,)),
    "width": (1, (None,)),
    "epochs": (1, (None,)),
}


def candidate_settings(decoder: "SpectralDecoder", n_regions: int) -> list[Setting]:
    """One setting, or all those that "auto" chooses from."""
    _check_parameters(decoder)
    offset = int(decoder.offset)
    if offset and decoder.selection != "band":
        raise InputError('offset applies to a band only. Set selection="band", or drop offset.')
    if decoder.n_frequencies == "auto":
        counts = frequency_grid(max(n_regions - offset, 1))
    else:
        counts = [int(decoder.n_frequencies or max(n_regions - offset, 1))]
    if offset + counts[-1] > n_regions:
        raise InputError(
            f"Cannot keep {counts[-1]} frequencies{f' from offset {offset}' * bool(offset)}: "
            f"{n_regions} regions have only {n_regions}. Lower n_frequencies (--keep)."
        )
    models = RECIPES[decoder.recipe].auto_models if decoder.model == "auto" else [decoder.model]
    size = [value and int(value) for value in (decoder.depth, decoder.width)]
    return [
        Setting(model, "all" if count == n_regions else decoder.selection, count, offset, *size)
        for count in counts
        for model in models
    ]


def _check_parameters(decoder: "SpectralDecoder") -> None:
    if not isinstance(decoder.graph, BrainGraph | None):
        raise InputError("graph must be None or a BrainGraph. Use `BrainGraph.from_connectome`.")
    for name, choices in _CHOICES.items():
        if (value := getattr(decoder, name)) not in choices:
            raise InputError(f"Unknown {name} {value!r}. Choose from {', '.join(choices)}.")
    for name, (least, others) in _WHOLE_NUMBERS.items():
        value = getattr(decoder, name)
        whole = isinstance(value, Integral) and not isinstance(value, bool)
        if value not in others and not (whole and value >= least):
            allowed = "".join(f", or {other!r}" for other in others)
            raise InputError(f"{name} must be a whole number from {least}{allowed}, not {value!r}.")
