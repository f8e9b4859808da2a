"""From the outcomes of the fits to the tables, the final model and the record of a study."""

import hashlib
import logging
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from eigendecode import __version__
from eigendecode.analysis.compute.work import Work
from eigendecode.analysis.compute.workspace import Workspace
from eigendecode.analysis.plan import Fit, Plan
from eigendecode.archive.contents import data_file, graph_file, model_file
from eigendecode.decoder.classifier import Classifier
from eigendecode.decoder.estimator import SpectralDecoder
from eigendecode.design.dataset import Dataset
from eigendecode.evidence.findings import SETTING, Findings
from eigendecode.evidence.permutation import p_value
from eigendecode.evidence.selection.stability import iou_table
from eigendecode.evidence.tables import evidence_notes, evidence_tables
from eigendecode.io.bundle import Bundle
from eigendecode.recipes import RECIPES
from eigendecode.settings import DataFacts, FinalModel, Record, Study

logger = logging.getLogger(__name__)
FIT_COLUMNS = [
    "dataset", "graph", "model", "selection", "n_frequencies", "offset", "fold", "seed",
    "val_accuracy", "test_accuracy", "test_balanced_accuracy", "frequencies", "parameters",
    "seconds", "role", "depth", "width", "val_balanced_accuracy", "chosen", "error", "candidate",
]  # fmt: skip
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")


class Collection:
    """The finished fits on one data set."""

    def __init__(self, work: Work, plan: Plan, choices: Sequence[Fit], store: Workspace) -> None:
        self.work, self.plan, self.chosen, self.outcomes = work, plan, set(choices), store.outcomes
        study, dataset = work.study, work.dataset
        scored = [fit for fit in plan.fits if fit.dataset == dataset.name and fit.is_scored]
        self.fits = [fit for fit in scored if not fit.shuffled]
        self.tables = {"fits": self._table(self.fits)}
        shuffled = self._table([fit for fit in scored if fit.shuffled])
        self.tables |= {"shuffled_fits": shuffled} if len(shuffled) else {}
        self.null = None  # the test's statistic: for the true labels, then for each permutation
        if study.permutations:
            self.null = self.outcomes[work.permutation_key].arrays["scores"]
        self.findings = Findings(
            dataset,
            self._pooled_over_sizes(self.tables["fits"]),
            {row: own for row, fit in enumerate(self.fits) if (own := self._arrays(fit))},
            {graph: own for (graph, fold), own in work.graphs.items() if fold is None},
            {(graph, fold): own for (graph, fold), own in work.graphs.items() if fold is not None},
            self._pooled_over_sizes(shuffled),
            np.nan if self.null is None else p_value(self.null),
        )
        last = dataset.name, dataset.design.final_fold, study.seed
        final = (fit for fit in choices if (fit.dataset, fit.fold, fit.seed) == last)
        self.final = next(final, None) if study.final_model else None
        self.model = self.final and _final_model(work, self.final, store.classifier(self.final.key))

    def all_tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        tables = self.tables | evidence_tables(self.findings)
        tables["histories"] = pd.DataFrame(
            {column: fit.row()[column] for column in (*SETTING, "fold", "seed")} | epoch
            for fit in self.fits
            if fit in self.chosen
            for epoch in self.outcomes[fit.key].meta["history"]
        ).astype({"depth": "Int64", "width": "Int64", "steps": int})
        if self.null is not None:
            scores = pd.DataFrame({"test_balanced_accuracy": self.null})
            tables["permutations"] = scores[1:].reset_index(names="permutation")
        for name, table in tables.items():
            table = table.assign(dataset=self.work.dataset.name)
            yield name, table[["dataset", *table.columns.drop("dataset")]]

    def facts(self) -> DataFacts:
        dataset, subjects, final = self.work.dataset, self.work.dataset.design.subjects, None
        for note in (notes := evidence_notes(self.findings)):
            logger.info("%s", note)
        if self.final and self.model:
            row = self.final.row() | {"frequencies": self.model.frequencies_.tolist()}
            final = FinalModel.model_validate({key: row[key] for key in FinalModel.model_fields})
        return DataFacts(
            maps=len(dataset.design),
            subjects=None if subjects is None else len(set(subjects)),
            regions=len(dataset.regions),
            folds=dataset.design.folds,
            notes=dataset.notes + notes,
            final=final,
            permutation_score=None if self.null is None else float(self.null[0]),
        )

    def _table(self, fits: list[Fit]) -> pd.DataFrame:
        rows = [
            {"frequencies": "", "error": "", **fit.row(), **self.outcomes[fit.key].meta}
            | {"chosen": fit in self.chosen, "candidate": fit in self.plan.candidates}
            for fit in fits
        ]
        whole = dict.fromkeys(("parameters", "depth", "width"), "Int64")
        return pd.DataFrame(rows, columns=FIT_COLUMNS).astype(whole)

    def _arrays(self, fit: Fit) -> dict[str, np.ndarray]:
        """A fit that failed has none."""
        own, ablated = (
            self.outcomes[fit.key].arrays,
            self.work.study.ablation and fit in self.chosen,
        )
        return own | self.outcomes[fit.ablation_key].arrays if ablated else own

    def _pooled_over_sizes(self, fits: pd.DataFrame) -> pd.DataFrame:
        """Each fold searches for its own size, and those fits are still one setting."""
        study, fits = self.work.study, fits.copy()
        if study.search and len(self.work.dataset.design.folds) > 1:
            for name in ("depth", "width"):
                given = [getattr(grid, name) for grid in study.grids]
                fits[name] = fits[name].where(fits[name].isin(given))
        return fits


def joined_files(collections: Sequence[Collection]) -> dict[str, Any]:
    """All that a results folder holds of these data sets, by file name."""
    files: dict[str, Any] = {"iou.tsv": iou_table([own.findings for own in collections])}
    for own in collections:
        name = own.work.dataset.name
        for table, rows in own.all_tables():
            files[f"{table}.tsv"] = pd.concat([files.get(f"{table}.tsv"), rows])
        files |= {graph_file(name, *key): graph for key, graph in own.work.graphs.items()}
        files |= {data_file(name, file): part for file, part in own.work.dataset.anatomy.items()}
        files |= {model_file(own.work.study, name): own.model.to_bundle()} if own.model else {}
    return files


def _final_model(work: Work, fit: Fit, classifier: Bundle) -> SpectralDecoder:
    study, dataset, setting = work.study, work.dataset, fit.setting
    problem, zeros = (
        work.problem(fit, dataset.sides(fit.fold)[0]),
        study.datasets[fit.dataset].zeros,
    )
    decoder = SpectralDecoder(problem.graph, **vars(setting), neighbors=problem.graph.k)
    decoder.set_params(
        recipe=study.recipe, epochs=study.epochs, zeros=zeros, random_state=problem.seed
    )
    if setting.selection == "all":
        decoder.set_params(n_frequencies=None, selection="prune")
    as_array = dataset.unnamed and tuple(dataset.regions) == problem.graph.regions
    decoder.adopt(
        problem, None if as_array else dataset.regions, setting, Classifier.from_bundle(classifier)
    )
    if atlas := dataset.anatomy.get("atlas.safetensors"):
        decoder.attachments_["atlas"] = atlas
    if confounds := dataset.confound_model(fit.fold):
        decoder.attachments_["confounds"] = confounds.to_bundle()
    return decoder


def record(
    study: Study,
    datasets: Mapping[str, Dataset],
    backend: dict[str, Any],
    facts: dict[str, DataFacts],
) -> Record:
    """`fixed` is all that a stored fit rests on, beyond the fields that name it."""
    recipe = hashlib.sha256(repr(RECIPES[study.recipe]).encode()).hexdigest()[:12]
    fixed = {"recipe": f"{study.recipe} ({recipe})", "eigendecode version": __version__}
    fixed |= {name: str(getattr(study, name)) for name in ("epochs", "neighbors", "seed")}
    for name, dataset in datasets.items():
        fixed[f"{name}: first graph"] = study.datasets[name].first_graph
        fixed |= {f"{name}: {part}": digest for part, digest in dataset.checksums.items()}
    versions = {"eigendecode": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in (*_LIBRARIES, *["torch"] * ("device" in backend))}
    return Record(versions=versions, backend=backend, fixed=fixed, datasets=facts)
