"""What a worker does for one data set. Each piece of work gives a Bundle for each of its keys."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eigendecode.analysis.plan import CONTROL_BASES, Fit, Wanted
from eigendecode.decoder.fitting import solve, train
from eigendecode.decoder.predictor import Predictor
from eigendecode.decoder.problem import Problem
from eigendecode.decoder.signature import find_signature
from eigendecode.design.dataset import Dataset
from eigendecode.design.design import FINAL, Design
from eigendecode.design.exchange import Exchange
from eigendecode.design.metrics import scores_of
from eigendecode.errors import TrainingError
from eigendecode.evidence import smoothness
from eigendecode.evidence.permutation.families import family_nulls
from eigendecode.evidence.permutation.score import permutation_scores
from eigendecode.evidence.scoring.rivals import rival_scores
from eigendecode.evidence.selection.ablation import ablate
from eigendecode.evidence.selection.weights import weight_margins
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.recipes import DEFAULT, RECIPES, Recipe, Setting
from eigendecode.settings import GEOMETRY, LEARNED, Study
from eigendecode.solvers.votes import log_odds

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
    def graph_names(self) -> list[str]:
        return list(self.study.datasets[self.dataset.name].graphs)

    @property
    def permutation_key(self) -> str:
        return f"permutations/{self.dataset.name}/{self.study.permutations}/{self.graph_names}"

    @property
    def trial_keys(self) -> dict[str, str]:
        """By each graph that is tried against smoothness."""
        wanted = self.study.controls and self.dataset.positions is not None
        names = [name for name in self.graph_names if wanted and name != GEOMETRY]
        return {name: f"smoothness/{self.dataset.name}/{name}" for name in names}

    def ablates(self, choice: Fit) -> bool:
        return self.study.ablation and choice.is_scored and not self.dataset.design.is_numeric

    def recipe_of(self, fit: Fit) -> Recipe:
        """Signatures and bands are solved outright, whatever trains the decoders."""
        return DEFAULT if fit.role in ("signature", "band") else self.recipe

    def graph(self, name: str, fold: int) -> BrainGraph:
        """Controls stand in for the first true graph."""
        if name == GEOMETRY and self.dataset.geometry:
            return self.dataset.geometry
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
        design = self.dataset.design
        return replace(design, labels=labels[exchange.cells].astype(design.labels.dtype))

    def problem(self, fit: Fit, training: np.ndarray) -> Problem:
        design, graph = self.design(fit), self.graph(fit.graph, fit.fold)
        design, maps = design.subset(design.is_trained_in(fit.fold)), self.dataset.named(training)
        basis = fit.graph if fit.graph in CONTROL_BASES else "graph"
        seed, recipe = derive_seed(fit.seed, fit.fold), self.recipe_of(fit)
        return Problem.of(maps, design, graph, basis, recipe, seed, fit.is_cross_validated)

    def solve(self, fits: Sequence[Fit], keep: Mapping[Fit, Wanted], site: Site) -> list[Bundle]:
        """Closed-form settings of one fold, basis and labels."""
        training, held_out = self.dataset.sides(fits[0].fold)
        problem = self.problem(fits[0], training)
        predictors = solve(problem, [fit.setting for fit in fits])
        coefficients, design = problem.coefficients(held_out), self.design(fits[0])
        outcomes = [
            _outcome(fit, predictor, coefficients, design, keep.get(fit, Wanted()), "cpu")
            for fit, predictor in zip(fits, predictors, strict=True)
        ]
        for fit, outcome in zip(fits, outcomes, strict=True):
            if fit.role == "decoder" and not fit.shuffled:  # for the signature of a choice
                outcome.arrays |= problem.paths
        return outcomes

    def sign(self, fit: Fit, chosen: Bundle, site: Site) -> list[Bundle]:
        """The signature of a fold, from the outcome of its choice."""
        training, held_out = self.dataset.sides(fit.fold)
        problem, score = self.problem(fit, training), chosen.meta["val_score"]
        problem.paths.update(chosen.arrays)
        setting, predictor = find_signature(problem, fit.setting, score)
        final, design = fit.fold == self.dataset.design.final_fold, self.dataset.design
        outcome = _outcome(
            fit, predictor, problem.coefficients(held_out), design, Wanted(predictor=final), "cpu"
        )
        outcome.meta |= vars(setting)
        if final and design.is_testable:
            outcome.arrays["margins"] = weight_margins(problem, predictor)
        return [outcome]

    def train(
        self, fits: Sequence[Fit], keep: Mapping[Fit, Wanted], site: Site, first: int = 0
    ) -> list[Bundle]:
        """Networks of one setting. A stack that diverges is halved, until the fit stands alone."""
        assert site.backend is not None
        sides, half = cache(self.dataset.sides), len(fits) // 2
        problems = [self.problem(fit, sides(fit.fold)[0]) for fit in fits]
        how = fits[0].setting, self.recipe, self.study.epochs, site.backend
        checkpoints = site.checkpoints and site.checkpoints / f"{first}+{len(fits)}"
        try:
            predictors = train(problems, *how, site.on_progress, checkpoints)
        except TrainingError as error:
            if not half:
                return [Bundle(meta={"error": str(error)})]
            parts = (fits[:half], first), (fits[half:], first + half)
            return [own for part, start in parts for own in self.train(part, keep, site, start)]
        outcomes, device = [], site.backend.device
        for fit, own, problem in zip(fits, predictors, problems, strict=True):
            held_out = problem.coefficients(sides(fit.fold)[1])
            outcomes.append(
                _outcome(fit, own, held_out, self.design(fit), keep.get(fit, Wanted()), device)
            )
        return outcomes

    def rival(self, fit: Fit, site: Site) -> list[Bundle]:
        started, dataset, name = time.perf_counter(), self.dataset, fit.setting.model
        design, trained = dataset.design, dataset.design.is_trained_in(fit.fold)
        training, held_out = self.dataset.sides(fit.fold)
        if name == "confounds" and (model := dataset.confound_model(fit.fold)):
            columns = model.design(dataset.confounds)
            training, held_out = columns[trained], columns[design.is_tested_in(fit.fold)]
        seed = derive_seed(fit.seed, fit.fold)
        scores, validated = rival_scores(name, training, design.subset(trained), held_out, seed)
        outcome = _scored(scores, design, fit.fold)
        outcome.meta |= {f"val_{name}": score for name, score in validated.items()}
        outcome.meta["parameters"] = len(design.classes) * (training.shape[1] + 1)
        outcome.meta["seconds"] = round(time.perf_counter() - started, 3)
        return [outcome]

    def ablate(self, fit: Fit, stored: Bundle, site: Site) -> list[Bundle]:
        predictor, sides = Predictor.from_bundle(stored), self.dataset.sides(fit.fold)
        problem, design = self.problem(fit, sides[0]), self.dataset.design
        training, held_out = (problem.coefficients(own)[:, predictor.frequencies] for own in sides)
        labels = design.labels[design.is_tested_in(fit.fold)]
        device = site.backend.device if site.backend else "cpu"
        return [
            Bundle(ablate(predictor, training, problem.design.labels, held_out, labels, device))
        ]

    def permute(self, site: Site) -> list[Bundle]:
        """No label enters a learned graph, so the tests may use the one from all the maps."""
        dataset, draws = self.dataset, (self.study.permutations, self.study.seed)
        graphs = {name: self.graphs[name, None] for name in self.graph_names}
        first = graphs[self.study.datasets[dataset.name].first_graph]
        given = first.gft(dataset.named(dataset.z_maps())), dataset.design
        scores = permutation_scores(*given, dataset.confound_columns(), *draws)
        nulls = family_nulls(dataset, graphs, *draws) if dataset.design.is_testable else {}
        smallest = Exchange.of(dataset.design).smallest_p(*draws)
        return [Bundle({"scores": scores} | nulls, {"smallest_p": smallest})]

    def try_smoothness(self, name: str, site: Site) -> list[Bundle]:
        dataset, seed, folds = self.dataset, self.study.seed, []
        assert dataset.positions is not None
        rows = np.random.default_rng(seed).permutation(len(dataset.design))[: smoothness.MOST_MAPS]
        for fold in dataset.design.folds:
            maps, trained = dataset.cleaned(fold), dataset.design.is_trained_in(fold)
            fit = Fit(dataset.name, name, "band", Setting("linear", "all", 0), fold=fold)
            problem = self.problem(fit, maps[trained])
            scaled = problem.scaling.apply(maps[np.ix_(rows, problem.columns)])
            sides = trained[rows], dataset.design.is_tested_in(fold)[rows]
            folds.append(smoothness.Fold(scaled, *sides, problem.basis))
        positions = dataset.positions.iloc[problem.columns]
        geometry = BrainGraph.from_positions(positions, self.study.neighbors).eigenvectors
        hits = smoothness.trial(folds, dataset.design.targets[rows], geometry, positions, seed)
        return [Bundle({"rows": rows} | hits)]


def _outcome(
    fit: Fit,
    predictor: Predictor,
    held_out: np.ndarray,
    design: Design,
    wanted: Wanted,
    device: str,
) -> Bundle:
    outcome = Bundle()
    if fit.is_scored:
        outputs = predictor.outputs(held_out[:, predictor.frequencies], device)
        outcome = _scored(outputs, design, fit.fold)
    if fit.is_scored and wanted.scores and not design.is_numeric:
        outcome.arrays["scores"] = log_odds(outputs).astype(np.float32)
    outcome.meta |= {} if design.is_numeric else {"val_accuracy": predictor.val_accuracy}
    outcome.meta |= dict.fromkeys(("val_score", f"val_{design.metric}"), predictor.val_score)
    outcome.meta |= {
        "frequencies": " ".join(map(str, predictor.frequencies.tolist())),
        "parameters": int(predictor.n_parameters),
        "seconds": round(predictor.seconds, 3),
        "history": predictor.history if fit.is_cross_validated else [],
        "kept": wanted.predictor,
        "candidate": wanted.scores,
    }
    outcome.parts |= {"predictor": predictor.to_bundle()} if wanted.predictor else {}
    return outcome


def _scored(scores: np.ndarray, design: Design, fold: int) -> Bundle:
    """From the held-out maps' scores (maps, outputs)."""
    tested = design.is_tested_in(fold)
    found = scores_of(design.labels[tested], scores, design.labels[design.is_trained_in(fold)])
    predicted = scores[:, 0] if design.is_numeric else scores.argmax(axis=1).astype(np.int16)
    arrays = {"predicted": predicted}
    if len(design.classes) == 2:
        arrays["score"] = (scores[:, 1] - scores[:, 0]).astype(np.float32)
    return Bundle(arrays, {f"test_{name}": score for name, score in found.items()})
