"""From labelled coefficients to a validated classifier, for one setting and many tasks."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.training import cost
from eigendecode.training.backend import Backend
from eigendecode.training.classifier import Classifier
from eigendecode.training.discriminant import Discriminant, region_noise
from eigendecode.training.path import pruning_path
from eigendecode.training.recipes import RECIPES, Network, Recipe, Setting
from eigendecode.training.stack import Fit, train_networks


@dataclass
class Task:
    """All that one decoder may learn from."""

    transform: Callable[[], np.ndarray]  # gives (maps, frequencies); called late, to save memory
    labels: np.ndarray  # class numbers
    n_classes: int
    basis: np.ndarray
    validations: list[np.ndarray]  # masks; the first one calibrates
    seed: int
    equal_priors: bool  # for a discriminant, in place of the training maps' class shares

    @property
    def n_training(self) -> int:
        return int((~self.validations[0]).sum())


@dataclass
class Outcome:
    classifier: Classifier
    history: pd.DataFrame
    val_accuracy: float
    val_balanced_accuracy: float
    seconds: float = 0.0


def fit_setting(
    tasks: Sequence[Task],
    setting: Setting,
    recipe_name: str,
    epochs: int | None,
    backend: Backend,
    on_progress: Callable[[float], None] = lambda share: None,
    checkpoint_stem: Path | None = None,
) -> list[Outcome]:
    """Fit `setting` on each task. The tasks have the same regions, classes and schedule."""
    started, recipe = time.perf_counter(), RECIPES[recipe_name]
    network = recipe.network(setting, tasks[0].n_training, epochs)
    n_fits = sum(len(task.validations) + recipe.refit for task in tasks)
    shape = max(task.n_training for task in tasks), len(tasks[0].basis), tasks[0].n_classes
    each = cost.estimate(setting, recipe_name, *shape, backend, epochs)
    size = cost.stack_size(each, n_fits, backend)

    def trained() -> Iterator[Fit]:
        waiting = (fit for task in tasks for fit in _start_fits(task, setting, recipe, network))
        for done in range(0, n_fits, size):
            fits = list(itertools.islice(waiting, size))

            def report(share: float, done: int = done, count: int = len(fits)) -> None:
                on_progress((done + share * count) / n_fits)

            if network.train.epochs:
                train_networks(
                    fits,
                    setting,
                    network,
                    backend,
                    restore_best=not recipe.refit,
                    compile=cost.worth_compiling(each, n_fits, backend),
                    on_progress=report,
                    checkpoint_stem=checkpoint_stem and Path(f"{checkpoint_stem}-{done}-{size}"),
                )
            report(1)
            yield from fits

    with backend.activated():
        fits = trained()
        outcomes = [_conclude(fits, task, recipe, backend) for task in tasks]
    for outcome in outcomes:
        outcome.seconds = (time.perf_counter() - started) / len(tasks)
    return outcomes


def _start_fits(task: Task, setting: Setting, recipe: Recipe, network: Network) -> Iterator[Fit]:
    """A fit for each validation split, then the refit. Each selects on its own training rows."""
    coefficients = task.transform()
    no_rows = np.zeros(len(task.labels), dtype=bool)
    splits = [*enumerate(task.validations, start=1), *([(0, no_rows)] if recipe.refit else [])]
    for number, validation in splits:
        started = time.perf_counter()
        classifier = _untrained(
            coefficients[~validation], task.labels[~validation], task, setting, recipe
        )
        seed = int(np.random.default_rng([task.seed, number]).integers(2**60))
        kept = coefficients[:, classifier.frequencies]
        fit = Fit(classifier, kept, task.labels, validation, task.basis, task.n_classes, seed)
        if recipe.refit:
            phases = ["prune", "retrain"] if setting.selection == "prune" else ["train"]
            for phase in phases[:-1] if network.train.epochs else phases:
                _log_discriminant(fit, phase, time.perf_counter() - started)
                started = time.perf_counter()
        yield fit


def _untrained(
    training: np.ndarray, labels: np.ndarray, task: Task, setting: Setting, recipe: Recipe
) -> Classifier:
    """The frequencies that a network starts with, and the recipe's discriminant on them."""
    kept = np.arange(training.shape[1])
    if setting.selection == "band":
        kept = kept[setting.offset :][: setting.n_frequencies]
    elif setting.selection == "variance":
        kept = np.sort(np.argsort(-training.var(axis=0), kind="stable")[: setting.n_frequencies])
    if not recipe.refit:
        return Classifier(kept)
    noise = region_noise(training, labels, task.n_classes, task.basis)
    if setting.selection == "prune":
        path = pruning_path(training, labels, task.n_classes, noise)
        kept = np.sort(path[: setting.n_frequencies])
    discriminant = Discriminant.fit(training[:, kept], labels, task.n_classes, noise[:, kept])
    return Classifier(kept, discriminant)


def _log_discriminant(fit: Fit, phase: str, seconds: float) -> None:
    """A history row for work that is solved outright, with no steps."""
    alone = Classifier(fit.classifier.frequencies, fit.classifier.discriminant, votes=np.ones(1))
    log_proba, held_out = alone.log_proba(fit.coefficients), fit.validation
    loss = -log_proba[~held_out, fit.labels[~held_out]].mean()
    hits = log_proba[held_out].argmax(axis=1) == fit.labels[held_out]
    fit.history.append(
        {"phase": phase, "epoch": 0, "steps": 0, "seconds": seconds, "loss": loss}
        | {"val_accuracy": hits.mean() if len(hits) else np.nan}
    )


def _conclude(fits: Iterator[Fit], task: Task, recipe: Recipe, backend: Backend) -> Outcome:
    """Take one task's fits, score those with validation rows, and keep the one to predict with."""
    hits, labels = [], []
    for number, fit in enumerate(itertools.islice(fits, len(task.validations))):
        classifier, truth = fit.classifier, fit.labels[fit.validation]
        held_out = fit.coefficients[fit.validation]
        opinions = classifier.opinions(held_out, backend.device, backend.working_type)
        if number == 0:
            final, history = classifier, pd.DataFrame(fit.history)
            if recipe.refit:
                classifier.calibrate(opinions, truth)
        classifier.votes, classifier.equal_priors = final.votes, task.equal_priors
        hits.append(classifier.combine(opinions).argmax(axis=1) == truth)
        labels.append(truth)
    if recipe.refit:
        refit = next(fits)
        refit.classifier.votes, refit.classifier.equal_priors = final.votes, task.equal_priors
        final = refit.classifier
        history = pd.DataFrame(refit.history).assign(val_accuracy=history["val_accuracy"])
    pooled = pd.Series(np.concatenate(hits))
    balanced = pooled.groupby(np.concatenate(labels)).mean().mean()
    return Outcome(final, history.astype({"steps": int}), float(pooled.mean()), float(balanced))
