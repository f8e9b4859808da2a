"""Fit many decoders at once, stacking the fits that share a shape."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from eigendecode.decoder.preparation import Preparation, prepare
from eigendecode.decoder.sample import Sample
from eigendecode.training.backend import Backend, choose_backend
from eigendecode.training.choice import choose
from eigendecode.training.cost import estimate
from eigendecode.training.procedure import Outcome, fit_setting
from eigendecode.training.recipes import RECIPES, Network, Setting

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder


class _Kind(NamedTuple):
    """What the fits of one stack have in common."""

    setting: Setting
    recipe: str
    epochs: int | None
    network: Network
    n_regions: int
    n_classes: int


def fit_together(
    decoders: Sequence["SpectralDecoder"],
    samples: Sequence[Sample],
    *,
    cross_validate: bool = False,
    backend: Backend | None = None,
    on_progress: Callable[[float, float], None] | None = None,
    checkpoint: Path | None = None,
) -> None:
    """Fit each decoder on its sample, as `fit` would up to rounding, but faster.

    `cross_validate` takes the validation scores from all inner folds, as "auto" does.
    `backend` defaults to the first decoder's device, precision and compile. Long fits save
    their state in the folder `checkpoint`, and the same call resumes from it.
    """
    first = decoders[0]
    backend = backend or choose_backend(first.device, first.precision, first.compile)
    with backend.activated():
        prepared = [prepare(*pair, cross_validate) for pair in zip(decoders, samples, strict=True)]
    members: dict[_Kind, list[int]] = defaultdict(list)
    work: dict[_Kind, float] = defaultdict(float)
    for number, preparation in enumerate(prepared):
        for setting in preparation.settings:
            kind = _kind_of(preparation, setting)
            shape = preparation.task.n_training, kind.n_regions, kind.n_classes
            members[kind].append(number)
            work[kind] += estimate(setting, kind.recipe, *shape, backend, kind.epochs).seconds

    outcomes: list[dict[Setting, Outcome]] = [{} for _ in prepared]
    done, total = 0.0, sum(work.values())
    for position, (kind, numbers) in enumerate(members.items()):

        def report(share: float, done: float = done, seconds: float = work[kind]) -> None:
            if on_progress:
                on_progress(done + share * seconds, total)

        tasks = [prepared[number].task for number in numbers]
        stem = checkpoint and Path(checkpoint, str(position))
        fitted = fit_setting(tasks, kind.setting, kind.recipe, kind.epochs, backend, report, stem)
        for number, outcome in zip(numbers, fitted, strict=True):
            outcomes[number][kind.setting] = outcome
        done += work[kind]

    for preparation, tried in zip(prepared, outcomes, strict=True):
        setting = choose({setting: o.val_balanced_accuracy for setting, o in tried.items()})
        seconds = sum(outcome.seconds for outcome in tried.values())
        preparation.finish(setting, tried[setting], seconds, backend.device)


def _kind_of(preparation: Preparation, setting: Setting) -> _Kind:
    decoder, task = preparation.decoder, preparation.task
    network = RECIPES[decoder.recipe].network(setting, task.n_training, decoder.epochs)
    return _Kind(setting, decoder.recipe, decoder.epochs, network, len(task.basis), task.n_classes)
