"""Expand a study into its fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from eigendecode.errors import InputError
from eigendecode.limits import MAX_FITS, check_limit
from eigendecode.study.dataset import FINAL, Dataset
from eigendecode.study.evidence.rivals import RIVALS
from eigendecode.study.settings import Grid, Study, suggestion
from eigendecode.training.choice import choose, frequency_grid
from eigendecode.training.recipes import RECIPES, Setting


class Fit(NamedTuple):
    """One model trained on one fold. These fields decide its result."""

    dataset: str
    graph: str
    role: str  # decoder, control, rival or search
    model: str
    selection: str
    n_frequencies: int
    offset: int = 0
    depth: int | None = None
    width: int | None = None
    labels: str = "true"  # or shuffled, or permuted
    permutation: int = 0
    fold: int = 0
    seed: int = 0

    @property
    def setting(self) -> Setting:
        return Setting(
            self.model, self.selection, self.n_frequencies, self.offset, self.depth, self.width
        )


Network = tuple[str, str, str, int]  # data set, graph, model and fold
Sizes = Mapping[Network, tuple[int, int]]


@dataclass
class Plan:
    fits: dict[Fit, None] = field(default_factory=dict)  # an ordered set
    candidates: set[Fit] = field(default_factory=set)  # the fits that a fold may choose
    to_keep: set[Fit] = field(default_factory=set)  # the fits whose weights may be needed later
    open_sizes: set[Network] = field(default_factory=set)  # whose size no grid gives

    def add(self, fit: Fit, candidate: bool = False, keep: bool = False) -> None:
        self.fits[fit] = None
        if candidate:
            self.candidates.add(fit)
        if keep:
            self.to_keep.add(fit)


def expand(study: Study, datasets: Mapping[str, Dataset], sizes: Sizes) -> Plan:
    """Every fit of the study. `sizes` are those that a search has found."""
    if study.recipe not in RECIPES:
        raise InputError(
            f"There is no recipe {study.recipe!r}. {suggestion(study.recipe, RECIPES)}"
        )
    plan = Plan()
    for name, dataset in datasets.items():
        for grid in (grid for grid in study.grids if name in (grid.datasets or [name])):
            rows = list(_decoder_rows(study, grid, dataset))
            _check_size(study, grid, dataset, rows, len(plan.fits))
            for row, candidate in rows:
                _add_row(plan, study, grid, dataset, sizes, row, candidate)
        if not any(fit.dataset == name for fit in plan.candidates):
            raise InputError(
                f"No grid gives data set {name} a fit to choose. Add one to [[grids]]."
            )
        rivals = [*RIVALS, *["confounds"] * (dataset.confounds is not None)] * study.rivals
        for model, fold in product(rivals, dataset.folds):
            rival = Fit(name, "none", "rival", model, "all", len(dataset.regions))
            plan.add(rival._replace(fold=fold, seed=study.seed))
    _check_fits(len(plan.fits))
    return plan


def starting_size(study: Study, model: str) -> tuple[int, int]:
    """The recipe's depth and width, or the nearest that the study's search allows."""
    depth, width = RECIPES[study.recipe].size(model)
    if study.search is None:
        return depth, width
    return int(np.clip(depth, *study.search.depths)), int(np.clip(width, *study.search.widths))


def pick(scores: Mapping[Fit, float]) -> Fit:
    """One fold's choice. Each setting is entered with the graph on which it validated best."""
    best = {fit.setting: fit for fit in sorted(scores, key=lambda fit: (scores[fit], fit.graph))}
    return best[choose({setting: scores[fit] for setting, fit in best.items()})]


def _decoder_rows(study: Study, grid: Grid, dataset: Dataset) -> Iterator[tuple[Fit, bool]]:
    """Each setting of a grid, and whether a fold may choose it."""
    n_regions, graphs = len(dataset.regions), study.datasets[dataset.name].graphs
    automatic = RECIPES[study.recipe].auto_models
    models = [
        model for given in grid.models for model in (automatic if given == "auto" else [given])
    ]
    named = {"auto": frequency_grid(n_regions), "all": [n_regions]}
    counts = [
        k for given in grid.keep for k in (named[given] if isinstance(given, str) else [given])
    ]
    if max(counts) > n_regions:
        raise InputError(
            f"Cannot keep {max(counts)} frequencies: {n_regions} regions give only {n_regions}. "
            f"Choose --keep from 1 to {n_regions}."
        )
    if (last := max(counts) + max(grid.offsets)) > n_regions and grid.select != ["prune"]:
        raise InputError(
            f"A band of {max(counts)} at offset {max(grid.offsets)} needs {last} frequencies, but "
            f"{n_regions} regions give only {n_regions}. Choose smaller offsets or bands."
        )
    for graph, model, selection, count in product(
        [name for name in graphs if name in (grid.graphs or graphs)],
        dict.fromkeys(models),
        grid.select or ["prune", "band"],
        sorted(set(counts)),
    ):
        selection = "all" if count == n_regions else selection
        only_a_curve = selection == "band" and grid.select is None
        for offset in grid.offsets if selection == "band" else [0]:
            row = Fit(dataset.name, graph, "decoder", model, selection, count, offset)
            yield row, not (only_a_curve or graphs[graph].swap_hemispheres)


def _add_row(
    plan: Plan, study: Study, grid: Grid, dataset: Dataset, sizes: Sizes, row: Fit, candidate: bool
) -> None:
    def in_fold(fold: int, seed: int) -> Fit:
        fit = row._replace(fold=fold, seed=seed)
        if row.model == "linear":
            return fit
        key = (row.dataset, row.graph, row.model, fold)
        if not (grid.depth and grid.width):
            plan.open_sizes.add(key)
        depth, width = sizes.get(key) or starting_size(study, row.model)
        return fit._replace(depth=grid.depth or depth, width=grid.width or width)

    stability = study.stability if grid.stability is None else grid.stability
    for fold, run in product(dataset.folds, range(grid.runs or study.runs)):
        fit, may_win = in_fold(fold, study.seed + run), candidate and run < study.runs
        plan.add(fit, may_win, keep=may_win and study.ablation)
        if stability and fit.selection == "prune":
            plan.add(fit._replace(labels="shuffled"))
        if study.controls and candidate:
            control = fit._replace(role="control")
            plan.add(control._replace(graph="pca"))
            plan.add(control._replace(graph="shuffled"))
            if fit.selection != "all":
                plan.add(control._replace(selection="variance", offset=0))
        for permutation in range(1, study.permutations + 1) if candidate and not run else ():
            plan.add(fit._replace(labels="permuted", permutation=permutation), candidate=True)
    if study.final_model and candidate:
        plan.add(in_fold(dataset.final_fold, study.seed), candidate=True, keep=True)


def _check_size(
    study: Study, grid: Grid, dataset: Dataset, rows: list[tuple[Fit, bool]], so_far: int
) -> None:
    """Refuse from a count of the main fits, before any memory is spent on listing them."""
    runs, permuted = grid.runs or study.runs, sum(candidate for _, candidate in rows)
    _check_fits(so_far + len(dataset.folds) * (len(rows) * runs + permuted * study.permutations))


def _check_fits(count: int) -> None:
    remedy = "Ask for fewer runs, permutations or settings, or split the study."
    check_limit(count, MAX_FITS, "fits in one study", remedy)


def is_scored(fit: Fit) -> bool:
    """The final model has no held-out maps, and the size search never looks at them."""
    return fit.fold != FINAL and fit.role != "search"
