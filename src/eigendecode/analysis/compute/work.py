"""What a worker does for one data set. Each piece of work gives a Bundle for each of its keys."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eigendecode.analysis.plan import CONTROL_BASES, Fit
from eigendecode.decoder.classifier import Classifier
from eigendecode.decoder.fitting import solve, train
from eigendecode.decoder.problem import Problem
from eigendecode.design.dataset import Dataset
from eigendecode.design.design import FINAL, Design
from eigendecode.design.exchange import Exchange
from eigendecode.errors import TrainingError
from eigendecode.evidence.permutation import permutation_scores
from eigendecode.evidence.rivals import rival_scores
from eigendecode.evidence.scores import accuracies
from eigendecode.evidence.selection.ablation import ablate
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.recipes import RECIPES, Recipe
from eigendecode.scaling import z_scored
from eigendecode.settings import LEARNED, Study

if TYPE_CHECKING:
    from eigendecode.training.backend import Backend


@dataclass(frozen=True)
class Site:
    """Where a piece of work runs."""

    backend: "Backend | None" = None  # for networks
    checkpoints: Path | None = None
    on_progress: Callable[[float], None] = lambda share: None


def derive_seed(*keys: int) -> int:
    return int(np.random.SeedSequence([key - FINAL for key in keys]).generate_state(1)[0] >> 1)


@dataclass(frozen=True)
class Work:
    study: Study
    dataset: Dataset
    graphs: Mapping[tuple[str, int | None], BrainGraph]  # by name and fold; None for the final one

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.study.recipe]

    @property
    def permutation_key(self) -> str:
        return f"permutations/{self.dataset.name}/{self.study.permutations}"

    def graph(self, name: str, fold: int) -> BrainGraph:
        """Controls stand in for the first true graph."""
        if name in CONTROL_BASES:
            name = self.study.datasets[self.dataset.name].first_graph
        own = name == LEARNED and fold != self.dataset.design.final_fold
        return self.graphs[name, fold if own else None]

    def design(self, fit: Fit) -> Design:
        """All folds share one shuffle of the labels."""
        if not fit.shuffled:
            return self.dataset.design
        exchange = Exchange.of(self.dataset.design, single_maps=True)
        (labels,) = exchange.draw(np.random.default_rng([self.study.seed, 1]), 1)
        return replace(self.dataset.design, labels=labels[exchange.cells])

    def problem(self, fit: Fit, training: np.ndarray) -> Problem:
        design, graph = self.design(fit), self.graph(fit.graph, fit.fold)
        design, maps = design.subset(~design.is_tested_in(fit.fold)), self.dataset.named(training)
        basis = fit.graph if fit.graph in CONTROL_BASES else "graph"
        seed = derive_seed(fit.seed, fit.fold)
        return Problem.of(maps, design, graph, basis, self.recipe, seed, fit.is_cross_validated)

    def solve(self, fits: Sequence[Fit], keep: set[Fit], site: Site) -> list[Bundle]:
        """Closed-form settings of one fold, basis and labels."""
        training, held_out = self.dataset.sides(fits[0].fold)
        problem = self.problem(fits[0], training)
        classifiers = solve(problem, [fit.setting for fit in fits])
        coefficients, design = problem.coefficients(held_out), self.design(fits[0])
        return [
            _outcome(fit, classifier, coefficients, design, fit in keep, "cpu")
            for fit, classifier in zip(fits, classifiers, strict=True)
        ]

    def train(
        self, fits: Sequence[Fit], keep: set[Fit], site: Site, first: int = 0
    ) -> list[Bundle]:
        """Networks of one setting. A stack that diverges is halved, until the fit stands alone."""
        assert site.backend is not None
        sides, half = cache(self.dataset.sides), len(fits) // 2
        problems = [self.problem(fit, sides(fit.fold)[0]) for fit in fits]
        how = fits[0].setting, self.recipe, self.study.epochs, site.backend
        checkpoints = site.checkpoints and site.checkpoints / f"{first}+{len(fits)}"
        try:
            classifiers = train(problems, *how, site.on_progress, checkpoints)
        except TrainingError as error:
            if not half:
                return [Bundle(meta={"error": str(error)})]
            parts = (fits[:half], first), (fits[half:], first + half)
            return [own for part, start in parts for own in self.train(part, keep, site, start)]
        outcomes, device = [], site.backend.device
        for fit, own, problem in zip(fits, classifiers, problems, strict=True):
            held_out = problem.coefficients(sides(fit.fold)[1])
            outcomes.append(_outcome(fit, own, held_out, self.design(fit), fit in keep, device))
        return outcomes

    def rival(self, fit: Fit, site: Site) -> list[Bundle]:
        started, dataset, name = time.perf_counter(), self.dataset, fit.setting.model
        design, tested = dataset.design, dataset.design.is_tested_in(fit.fold)
        training, held_out = self.dataset.sides(fit.fold)
        if name == "confounds" and (model := dataset.confound_model(fit.fold)):
            columns = model.design(dataset.confounds)
            training, held_out = columns[~tested], columns[tested]
        seed = derive_seed(fit.seed, fit.fold)
        scores, validated = rival_scores(name, training, design.subset(~tested), held_out, seed)
        outcome = _scored(scores, design, fit.fold)
        outcome.meta["val_accuracy"], outcome.meta["val_balanced_accuracy"] = validated
        outcome.meta["parameters"] = len(design.classes) * (training.shape[1] + 1)
        outcome.meta["seconds"] = round(time.perf_counter() - started, 3)
        return [outcome]

    def ablate(self, fit: Fit, stored: Bundle, site: Site) -> list[Bundle]:
        classifier, sides = Classifier.from_bundle(stored), self.dataset.sides(fit.fold)
        problem, design = self.problem(fit, sides[0]), self.dataset.design
        training, held_out = (problem.coefficients(own)[:, classifier.frequencies] for own in sides)
        labels = design.labels[design.is_tested_in(fit.fold)]
        device = site.backend.device if site.backend else "cpu"
        return [
            Bundle(ablate(classifier, training, problem.design.labels, held_out, labels, device))
        ]

    def permute(self, site: Site) -> list[Bundle]:
        """No label enters the scaling, the confounds' removal or the graph, so all maps may."""
        dataset = self.dataset
        graph = self.graphs[self.study.datasets[dataset.name].first_graph, None]
        coefficients = graph.gft(dataset.named(z_scored(dataset.cleaned(FINAL))))
        count, seed = self.study.permutations, self.study.seed
        return [Bundle({"scores": permutation_scores(coefficients, dataset.design, count, seed)})]


def _outcome(
    fit: Fit, classifier: Classifier, held_out: np.ndarray, design: Design, keep: bool, device: str
) -> Bundle:
    outcome = Bundle()
    if fit.is_scored:
        log_proba = classifier.log_proba(held_out[:, classifier.frequencies], device)
        outcome = _scored(log_proba, design, fit.fold)
        outcome.arrays["probability"] = np.exp(log_proba.max(axis=1)).astype(np.float32)
    outcome.meta |= {
        "val_accuracy": classifier.val_accuracy,
        "val_balanced_accuracy": classifier.val_balanced_accuracy,
        "frequencies": " ".join(map(str, classifier.frequencies.tolist())),
        "parameters": int(classifier.n_parameters),
        "seconds": round(classifier.seconds, 3),
        "history": classifier.history if fit.is_cross_validated else [],
        "kept": keep,
    }
    outcome.parts |= {"classifier": classifier.to_bundle()} if keep else {}
    return outcome


def _scored(scores: np.ndarray, design: Design, fold: int) -> Bundle:
    """From the held-out maps' scores (maps, classes)."""
    tested, predicted = design.is_tested_in(fold), scores.argmax(axis=1)
    plain, balanced = accuracies(design.labels[tested], predicted, design.labels[~tested])
    arrays = {"predicted": predicted.astype(np.int16)}
    if len(design.classes) == 2:
        arrays["score"] = (scores[:, 1] - scores[:, 0]).astype(np.float32)
    return Bundle(arrays, {"test_accuracy": plain, "test_balanced_accuracy": balanced})
