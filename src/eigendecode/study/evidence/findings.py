"""Everything that a study found on one data set, in the form that the statistics read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.graph import BrainGraph
from eigendecode.study.evidence.ablation import Ablation
from eigendecode.study.evidence.folds import codes, independent_units
from eigendecode.study.evidence.intervals import Estimate, estimate
from eigendecode.study.evidence.matching import match_frequencies
from eigendecode.study.evidence.scores import scorable

SETTING = [
    "dataset", "graph", "role", "model", "selection", "n_frequencies", "offset", "depth", "width",
]  # fmt: skip


@dataclass(frozen=True)
class Outcome:
    """What one fit said of its held-out maps."""

    rows: np.ndarray  # their positions in the data set
    predicted: np.ndarray  # labels
    score: np.ndarray | None = None  # rivals.decision_score
    ablation: Ablation | None = None  # of chosen fits

    def __post_init__(self) -> None:
        object.__setattr__(self, "predicted", np.asarray(self.predicted, dtype=str))


@dataclass(frozen=True)
class Findings:
    """One data set and its fits. Arrays have an entry per map."""

    name: str
    maps: pd.DataFrame  # with confounds removed, if any
    labels: np.ndarray
    subjects: np.ndarray | None
    groups: np.ndarray | None
    fits: pd.DataFrame  # this data set's rows of fits.tsv
    outcomes: Mapping[Hashable, Outcome]  # by index of `fits`; a fit without one has failed
    graphs: Mapping[str, BrainGraph]  # by name; for a learned graph, the final model's
    fold_graphs: Mapping[tuple[str, Hashable], BrainGraph] = field(default_factory=dict)
    shuffled_fits: pd.DataFrame | None = None
    permutations: Sequence[float] = ()  # scores.pooled_balanced_accuracy with the first seed

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", np.asarray(self.labels, dtype=str))

    @cached_property
    def classes(self) -> np.ndarray:
        return codes(self.labels)

    @cached_property
    def units(self) -> np.ndarray | None:
        return independent_units(self.subjects, self.groups)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each map's fold from 0, or -1 if no finished fit held it out."""
        folds = np.full(len(self.labels), -1)
        for index, fold in zip(self.fits.index, codes(self.fits["fold"]), strict=True):
            if index in self.outcomes:
                folds[self.outcomes[index].rows] = fold
        return folds

    @cached_property
    def scored(self) -> np.ndarray:
        return scorable(self.labels, self.folds)

    @property
    def has_intervals(self) -> bool:
        return self.units is not None and len(np.unique(self.units[self.scored])) > 1

    @cached_property
    def chosen(self) -> pd.DataFrame:
        """Each fold and seed's own choice."""
        return self.finished(self.fits[self.fits["chosen"].astype(bool)])

    @cached_property
    def matches(self) -> dict[tuple[str, Hashable], np.ndarray]:
        """For each fold's own graph, its frequencies' numbers in the final graph, or -1."""
        return {
            (name, fold): match_frequencies(graph, self.graphs[name])
            for (name, fold), graph in self.fold_graphs.items()
            if name in self.graphs
        }

    def finished(self, fits: pd.DataFrame) -> pd.DataFrame:
        return fits.loc[[index in self.outcomes for index in fits.index]]

    def outcomes_of(self, fits: pd.DataFrame) -> list[Outcome]:
        return [self.outcomes[index] for index in fits.index if index in self.outcomes]

    def renumber(self, graph: str, fold: Hashable, frequencies: np.ndarray) -> np.ndarray:
        """One fold's frequencies under their numbers in `graphs`; -1 where none matches."""
        match = self.matches.get((graph, fold))
        return frequencies if match is None else match[frequencies]

    def kept(self, fits: pd.DataFrame) -> list[np.ndarray]:
        """The frequencies that each fit kept, renumbered. A fit that failed kept none."""
        texts = fits["frequencies"].astype("string").fillna("")
        return [
            self.renumber(graph, fold, np.array(text.split(), dtype=int))
            for graph, fold, text in zip(fits["graph"], fits["fold"], texts, strict=True)
        ]

    def per_map(
        self, outcomes: Sequence[Outcome], measure: Callable[[Outcome], np.ndarray]
    ) -> np.ndarray:
        """Each map's `measure`, averaged over the fits (seeds) that held it out; NaN if none."""
        counts, totals = np.zeros(len(self.labels)), np.zeros(len(self.labels))
        for number, outcome in enumerate(outcomes):
            values = measure(outcome)
            if number == 0:
                totals = np.zeros((len(counts), *values.shape[1:]))
            totals[outcome.rows] += values
            counts[outcome.rows] += 1
        return (totals.T / np.where(counts > 0, counts, np.nan)).T

    def correct(self, fits: pd.DataFrame) -> np.ndarray:
        outcomes = self.outcomes_of(fits)
        return self.per_map(outcomes, lambda held: held.predicted == self.labels[held.rows])

    def mean(self, values: np.ndarray, rows: np.ndarray | None = None) -> Estimate:
        """Over the maps in `rows`; by default, balanced over the classes trained and tested."""
        classes = self.classes[self.scored] if rows is None else None
        rows = self.scored if rows is None else rows
        units = None if self.units is None else self.units[rows]
        return estimate(values[rows], units, classes, cross_validated=self.folds.max() > 0)
