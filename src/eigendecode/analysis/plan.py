"""Expand a study into its fits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from eigendecode.decoder.settings import candidates, choose, open_settings
from eigendecode.design.dataset import Dataset
from eigendecode.design.design import FINAL
from eigendecode.errors import InputError
from eigendecode.evidence.scoring.rivals import rivals_of
from eigendecode.graph.fourier import octaves
from eigendecode.limits import MAX_FITS, check_limit
from eigendecode.recipes import DEFAULT, RECIPES, Setting
from eigendecode.settings import GEOMETRY, Grid, Study

CONTROL_BASES = ("pca", "shuffled")


class Fit(NamedTuple):
    """One model fitted on one fold. These fields decide its result."""

    dataset: str
    graph: str
    role: str  # decoder, signature, band, control, rival or search
    setting: Setting
    shuffled: bool = False  # on shuffled labels
    fold: int = 0
    seed: int = 0

    @property
    def key(self) -> str:
        """Its name in a store."""
        return "/".join(map(str, self.row().values()))

    @property
    def ablation_key(self) -> str:
        return f"ablation/{self.key}"

    @property
    def signature(self) -> "Fit":
        """The search for the signature of this choice."""
        return self._replace(role="signature")

    @property
    def is_scored(self) -> bool:
        """The final model has no held-out maps, and the size search never looks at them."""
        return self.fold != FINAL and self.role != "search"

    @property
    def is_cross_validated(self) -> bool:
        """Always for decoders, so that a result does not depend on what else was asked for."""
        return self.role in ("decoder", "signature", "band", "search") and not self.shuffled

    def row(self) -> dict[str, object]:
        fields = self._asdict()
        return vars(fields.pop("setting")) | fields

    def with_setting(self, **changes: object) -> "Fit":
        return self._replace(setting=replace(self.setting, **changes))  # type: ignore[arg-type]


Network = tuple[str, str, str, int]  # data set, graph, model and fold
Sizes = Mapping[Network, tuple[int, int]]


class Wanted(NamedTuple):
    """What a fit must store beyond its predictions."""

    scores: bool = False  # of every class
    predictor: bool = False


@dataclass
class Plan:
    fits: dict[Fit, None] = field(default_factory=dict)  # an ordered set
    candidates: dict[Fit, Wanted] = field(default_factory=dict)  # the fits that a fold may choose
    open_sizes: set[Network] = field(default_factory=set)  # whose size no grid gives

    def add(self, fit: Fit, candidate: bool = False, keep: bool = False) -> None:
        self.fits[fit] = None
        if candidate:
            self.candidates[fit] = Wanted(
                True, keep or self.candidates.get(fit, Wanted()).predictor
            )


def expand(study: Study, datasets: Mapping[str, Dataset], sizes: Sizes) -> Plan:
    """Every fit of the study. `sizes` are those that a search has found."""
    plan, remedy = Plan(), "Ask for fewer runs or settings, or split the study."
    for name, dataset in datasets.items():
        folds = dataset.design.folds
        for grid in (grid for grid in study.grids if name in (grid.datasets or [name])):
            rows = list(_decoder_rows(study, grid, dataset))
            main_fits = len(folds) * len(rows) * (grid.runs or study.runs)
            check_limit(len(plan.fits) + main_fits, MAX_FITS, "fits in one study", remedy)
            for row in rows:
                _add_row(plan, study, grid, dataset, sizes, *row)
        if not any(fit.dataset == name for fit in plan.candidates):
            raise InputError(
                f"No grid gives data set {name} a fit to choose. Add one to [[grids]]."
            )
        bands, graphs = octaves(len(dataset.regions)), study.datasets[name].graphs
        for graph, band, fold in product(graphs, bands, folds):
            setting = Setting("linear", "band", band.stop - band.start, band.start)
            plan.add(Fit(name, graph, "band", setting, fold=fold, seed=study.seed))
        rivals = rivals_of(dataset.design) + ["confounds"] * (dataset.confounds is not None)
        for model, fold in product(rivals * study.rivals, folds):
            setting = Setting(model, "all", len(dataset.regions))
            plan.add(Fit(name, "none", "rival", setting, fold=fold, seed=study.seed))
    check_limit(len(plan.fits), MAX_FITS, "fits in one study", remedy)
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


def _decoder_rows(study: Study, grid: Grid, dataset: Dataset) -> Iterator[tuple[Fit, bool, bool]]:
    """Each setting of a grid, whether a fold may choose it, and whether it gets controls."""
    graphs, recipe = study.datasets[dataset.name].graphs, RECIPES[study.recipe]
    for graph, model, selection, keep in product(
        [name for name in graphs if name in (grid.graphs or graphs)],
        grid.models,
        grid.select or ["prune", "band"],
        sorted(grid.keep, key=lambda keep: keep if isinstance(keep, int) else np.inf),
    ):
        for offset in grid.offsets if selection == "band" else [0]:
            size = len(dataset.regions), dataset.design.is_numeric
            settings = open_settings(recipe, model, keep, selection, offset, *size)
            for setting in settings:
                # Curves and controls ask about the basis, which the linear model answers alone.
                compared = not (model == "auto" and setting.model in recipe.solved[1:])
                only_a_curve = selection == "band" and grid.select is None
                asked = not (only_a_curve or graphs[graph].swap_hemispheres)
                candidate = asked and setting in candidates(settings)
                if compared or not only_a_curve:
                    fit = Fit(dataset.name, graph, "decoder", setting)
                    yield fit, candidate, asked and compared


def _add_row(
    plan: Plan,
    study: Study,
    grid: Grid,
    dataset: Dataset,
    sizes: Sizes,
    row: Fit,
    candidate: bool,
    compared: bool,
) -> None:
    def in_fold(fold: int, seed: int) -> Fit:
        fit, model = row._replace(fold=fold, seed=seed), row.setting.model
        if model in DEFAULT.solved:
            return fit
        key = (row.dataset, row.graph, model, fold)
        if not (grid.depth and grid.width):
            plan.open_sizes.add(key)
        depth, width = sizes.get(key) or starting_size(study, model)
        return fit.with_setting(depth=grid.depth or depth, width=grid.width or width)

    stability = study.stability if grid.stability is None else grid.stability
    for fold, run in product(dataset.design.folds, range(grid.runs or study.runs)):
        fit, may_win = in_fold(fold, study.seed + run), candidate and run < study.runs
        plan.add(fit, may_win, keep=may_win and study.ablation and not dataset.design.is_numeric)
        if stability and row.setting.selection == "prune":
            plan.add(fit._replace(shuffled=True))
        if study.controls and compared:
            for basis in (*CONTROL_BASES, *[GEOMETRY] * bool(dataset.geometry)):
                plan.add(fit._replace(role="control", graph=basis))
            if row.setting.selection != "all":
                plan.add(fit._replace(role="control").with_setting(selection="variance", offset=0))
    if study.final_model and candidate:
        plan.add(in_fold(dataset.design.final_fold, study.seed), candidate=True, keep=True)
