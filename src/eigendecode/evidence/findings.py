"""Everything that the fits found on one data set, in the form that the statistics read."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.design.dataset import Dataset
from eigendecode.design.design import Design
from eigendecode.evidence.intervals import Estimate, Row, estimate, r2_with_interval, with_interval
from eigendecode.evidence.scores import scorable
from eigendecode.graph import BrainGraph
from eigendecode.graph.matching import match_frequencies

SETTING = [
    "dataset", "graph", "role", "model", "selection", "n_frequencies", "offset", "depth", "width",
]  # fmt: skip
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Findings:
    """`outcomes` holds what each finished fit said of its held-out maps, by index of `fits`.

    That is the class or number `predicted`, a `score` if there are two classes, and for a chosen
    fit each class's `scores` and the arrays of `ablate`.
    """

    dataset: Dataset
    fits: pd.DataFrame  # this data set's rows of fits.tsv
    outcomes: Mapping[Hashable, Arrays]
    graphs: Mapping[str, BrainGraph]  # by name; for a learned graph, the final model's
    fold_graphs: Mapping[tuple[str, Hashable], BrainGraph]
    shuffled_fits: pd.DataFrame
    signature_fits: pd.DataFrame  # with an index of their own, as have the `band_fits`
    band_fits: pd.DataFrame
    tests: Arrays = field(default_factory=dict)  # statistics of the true labels, then of others
    trials: Mapping[str, Arrays] = field(default_factory=dict)  # against smoothness, by graph

    @property
    def design(self) -> Design:
        return self.dataset.design

    @cached_property
    def names(self) -> np.ndarray:
        return self.design.classes.astype(str)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each map's fold, or -1 if no finished fit held it out."""
        folds = np.asarray(self.design.held_out_in)
        finished = np.isin(folds, self.finished(self.fits)["fold"])
        return np.where(finished & self.design.tested, folds, -1)

    @cached_property
    def scored(self) -> np.ndarray:
        design = self.design
        return self.folds >= 0 if design.is_numeric else scorable(design.labels, self.folds)

    @property
    def has_intervals(self) -> bool:
        units = self.design.units
        return units is not None and len(np.unique(units[self.scored])) > 1

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """Each fold and seed's own choice."""
        return self.fits[self.fits["chosen"]]

    @cached_property
    def matches(self) -> dict[tuple[str, Hashable], np.ndarray]:
        """For each fold's own graph, its frequencies' numbers in the final graph, or -1."""
        return {
            (name, fold): match_frequencies(graph, self.graphs[name])
            for (name, fold), graph in self.fold_graphs.items()
        }

    def finished(self, fits: pd.DataFrame) -> pd.DataFrame:
        return fits.loc[[index in self.outcomes for index in fits.index]]

    def renumber(self, graph: str, fold: Hashable, frequencies: np.ndarray) -> np.ndarray:
        """One fold's frequencies under their numbers in `graphs`; -1 where none matches."""
        match = self.matches.get((graph, fold))
        return frequencies if match is None else match[frequencies]

    def kept(self, fits: pd.DataFrame) -> list[np.ndarray]:
        """The frequencies that each fit kept, renumbered. A fit that failed kept none."""
        return [
            self.renumber(graph, fold, np.array(text.split(), dtype=int))
            for graph, fold, text in zip(
                fits["graph"], fits["fold"], fits["frequencies"], strict=True
            )
        ]

    def per_map(
        self,
        fits: pd.DataFrame,
        measure: Callable[[Hashable, np.ndarray], np.ndarray],
        width: tuple[int, ...] = (),
    ) -> np.ndarray:
        """`measure(a fit's index, its rows)` for each map, as a mean over seeds; NaN if none."""
        counts, totals = np.zeros(len(self.design)), np.zeros((len(self.design), *width))
        for index, fold in fits["fold"].items():
            if index in self.outcomes:
                rows = self.design.is_tested_in(fold)
                totals[rows] += measure(index, rows)
                counts[rows] += 1
        totals /= np.where(counts > 0, counts, np.nan).reshape(-1, *[1] * len(width))
        return totals

    def predicted(self, fits: pd.DataFrame) -> np.ndarray:
        """Of a number."""
        return self.per_map(fits, lambda fit, _: self.outcomes[fit]["predicted"])

    def correct(self, fits: pd.DataFrame) -> np.ndarray:
        """Each map's hit; or for a number, 1 less its squared error over the held-out variance."""
        labels = self.design.labels
        if self.design.is_numeric:
            errors = self.per_map(
                fits, lambda fit, rows: (self.outcomes[fit]["predicted"] - labels[rows]) ** 2
            )
            return 1 - errors / (labels[self.scored].var() or np.nan)
        return self.per_map(fits, lambda fit, rows: self.outcomes[fit]["predicted"] == labels[rows])

    def score(self, name: str, correct: np.ndarray) -> tuple[Row, float]:
        """Balanced accuracy or R² with its interval, and its two-sided p against `chance`."""
        if self.design.is_numeric:
            return r2_with_interval(name, correct, self.design.labels, self.mean, self.scored)
        mean = self.mean(correct)
        return with_interval(name, mean, share=True), float(mean.p_share_differs(self.chance))

    @cached_property
    def chance(self) -> float:
        return self.design.chance(self.scored)

    def mean(self, values: np.ndarray, rows: np.ndarray | None = None) -> Estimate:
        """Over the maps in `rows`; by default, balanced over the classes trained and tested."""
        balanced = rows is None and not self.design.is_numeric
        classes = self.design.labels[self.scored] if balanced else None
        rows = self.scored if rows is None else rows
        units = None if self.design.units is None else self.design.units[rows]
        return estimate(values[rows], units, classes, cross_validated=len(self.design.folds) > 1)
