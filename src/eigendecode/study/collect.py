"""From the stored fits to each fold's choice, and to the tables that a person reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.io.bundle import read_bundle
from eigendecode.study.dataset import Dataset
from eigendecode.study.evidence.ablation import Ablation
from eigendecode.study.evidence.findings import SETTING, Findings, Outcome
from eigendecode.study.evidence.scores import pooled_balanced_accuracy
from eigendecode.study.plan import Fit, Plan, is_scored, pick
from eigendecode.study.results import graph_path, read_graph
from eigendecode.study.settings import LEARNED, Study
from eigendecode.study.store import Store

FIT_COLUMNS = [
    "dataset", "graph", "model", "selection", "n_frequencies", "offset", "fold", "seed",
    "val_accuracy", "test_accuracy", "test_balanced_accuracy", "frequencies", "parameters",
    "seconds", "role", "depth", "width", "val_balanced_accuracy", "chosen", "error", "candidate",
]  # fmt: skip


@dataclass(frozen=True)
class Collection:
    """The finished fits on one data set."""

    study: Study
    dataset: Dataset
    plan: Plan
    store: Store

    @cached_property
    def choices(self) -> dict[tuple[int, int, int], Fit]:
        """By permutation (0 for the true labels), fold and seed. Validation scores decide."""
        scores: dict[tuple[int, int, int], dict[Fit, float]] = {}
        for fit in self._fits():
            found = self.store.results[fit].meta
            if fit in self.plan.candidates and not found["error"]:
                key = fit.permutation, fit.fold, fit.seed
                scores.setdefault(key, {})[fit] = found["val_balanced_accuracy"]
        return {key: pick(scores[key]) for key in sorted(scores)}

    @cached_property
    def chosen(self) -> list[Fit]:
        return [fit for fit in self.choices.values() if fit.labels == "true" and is_scored(fit)]

    @property
    def final(self) -> Fit | None:
        key = 0, self.dataset.final_fold, self.study.seed
        return self.choices.get(key) if self.study.final_model else None

    def tables(self) -> tuple[dict[str, pd.DataFrame], Findings]:
        """The tables that only restate the fits, and all that the statistics need."""
        dataset, study = self.dataset, self.study
        fits = [fit for fit in self._fits("true") if is_scored(fit)]
        labels, counts = np.unique(dataset.labels, return_counts=True)
        tables = {
            "fits": self._fit_table(fits),
            "shuffled_fits": self._fit_table(self._fits("shuffled")),
            "predictions": pd.concat(map(self._predictions, self.chosen)),
            "histories": pd.concat(map(self._history, self.chosen)),
            "permutations": self._permutations(),
            "classes": pd.DataFrame({"dataset": dataset.name, "label": labels, "maps": counts}),
        }
        names, folder = study.datasets[dataset.name].graphs, self.store.folder
        findings = Findings(
            dataset.name,
            dataset.maps(
                np.arange(len(dataset.labels)), dataset.fold(dataset.final_fold).confound_model
            ),
            dataset.labels,
            dataset.subjects,
            dataset.groups,
            self._pooled_over_sizes(tables["fits"]),
            {
                index: self._outcome(fit)
                for index, fit in enumerate(fits)
                if not self.store.results[fit].meta["error"]
            },
            {name: read_graph(graph_path(folder, dataset.name, name, None)) for name in names},
            {
                (LEARNED, fold): read_graph(graph_path(folder, dataset.name, LEARNED, fold))
                for fold in dataset.folds
                if LEARNED in names
            },
            self._pooled_over_sizes(tables["shuffled_fits"]) if self._fits("shuffled") else None,
            tables["permutations"]["test_balanced_accuracy"].tolist(),
        )
        return tables, findings

    def _fits(self, labels: str | None = None) -> list[Fit]:
        own = (fit for fit in self.plan.fits if fit.dataset == self.dataset.name)
        return [fit for fit in own if labels in (None, fit.labels)]

    def _fit_table(self, fits: Iterable[Fit]) -> pd.DataFrame:
        chosen = set(self.chosen)
        rows = [
            {"frequencies": ""}
            | fit._asdict()
            | self.store.results[fit].meta
            | {"chosen": fit in chosen, "candidate": fit in self.plan.candidates}
            for fit in fits
        ]
        whole = dict.fromkeys(("parameters", "depth", "width"), "Int64")
        return pd.DataFrame(rows, columns=FIT_COLUMNS).astype(whole)

    def _pooled_over_sizes(self, fits: pd.DataFrame) -> pd.DataFrame:
        """Each fold searches for its own size, and those fits are still one setting."""
        if self.study.search is None or len(self.dataset.folds) == 1:
            return fits
        given = {
            name: [getattr(grid, name) for grid in self.study.grids] for name in ("depth", "width")
        }
        return fits.assign(
            **{name: fits[name].where(fits[name].isin(sizes)) for name, sizes in given.items()}
        )

    def _predicted(self, fit: Fit) -> np.ndarray:
        return self._classes[self.store.results[fit].arrays["predicted"]]

    @cached_property
    def _classes(self) -> np.ndarray:
        return self.dataset.classes.astype(object)  # long names are then shared, not copied

    def _outcome(self, fit: Fit) -> Outcome:
        ablation = None
        if self.study.ablation and fit in self.chosen:
            ablation = Ablation.from_bundle(
                read_bundle(self.store.fit_path(fit, "ablation"), "ablation")
            )
        score = self.store.results[fit].arrays.get("score")
        return Outcome(self.dataset.test_rows(fit.fold), self._predicted(fit), score, ablation)

    def _predictions(self, fit: Fit) -> pd.DataFrame:
        dataset, rows = self.dataset, self.dataset.test_rows(fit.fold)
        return pd.DataFrame(
            {
                "dataset": fit.dataset,
                "fold": fit.fold,
                "seed": fit.seed,
                "row": dataset.rows[rows],
                "subject": "" if dataset.subjects is None else dataset.subjects[rows],
                "label": dataset.labels[rows],
                "predicted": self._predicted(fit),
                "probability": self.store.results[fit].arrays["probability"],
            }
        )

    def _history(self, fit: Fit) -> pd.DataFrame:
        named = {name: getattr(fit, name) for name in (*SETTING, "fold", "seed")}
        history = pd.DataFrame(named | self.store.results[fit].meta["history"])
        return history.astype({"depth": "Int64", "width": "Int64"})

    def _permutations(self) -> pd.DataFrame:
        dataset, rows = self.dataset, []
        for permutation in range(1, self.study.permutations + 1):
            fits = [
                self.choices.get((permutation, fold, self.study.seed)) for fold in dataset.folds
            ]
            predicted = np.full(len(dataset.labels), "", dtype=object)
            for fit in filter(None, fits):
                predicted[dataset.test_rows(fit.fold)] = self._predicted(fit)
            labels = dataset.labelled("permuted", permutation)
            score = pooled_balanced_accuracy(labels, predicted, dataset.held_out_in)
            rows.append((dataset.name, permutation, score if all(fits) else np.nan))
        return pd.DataFrame(rows, columns=["dataset", "permutation", "test_balanced_accuracy"])
