"""From the outcomes of the fits to the tables, the final model and the record of a study."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from eigendecode import __version__
from eigendecode.analysis.jobs import ablation_key
from eigendecode.analysis.plan import Fit, Plan
from eigendecode.analysis.work import Work, derive_seed
from eigendecode.decoder.classifier import Classifier
from eigendecode.decoder.estimator import SpectralDecoder
from eigendecode.design.dataset import Dataset
from eigendecode.evidence.findings import SETTING, Findings
from eigendecode.evidence.permutation import p_value
from eigendecode.evidence.tables import evidence_tables
from eigendecode.io.bundle import Bundle
from eigendecode.recipes import RECIPES
from eigendecode.settings import DataFacts, FinalModel, Record, Study

FIT_COLUMNS = [
    "dataset", "graph", "model", "selection", "n_frequencies", "offset", "fold", "seed",
    "val_accuracy", "test_accuracy", "test_balanced_accuracy", "frequencies", "parameters",
    "seconds", "role", "depth", "width", "val_balanced_accuracy", "chosen", "error", "candidate",
]  # fmt: skip
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")


def findings_and_tables(
    work: Work,
    plan: Plan,
    choices: Sequence[Fit],
    outcomes: Mapping[str, Bundle],
    null: np.ndarray | None,
) -> tuple[Findings, dict[str, pd.DataFrame]]:
    """`null` holds the permutation test's statistic: for the true labels, then the permuted."""
    name, chosen = work.dataset.name, set(choices)
    scored = [fit for fit in plan.fits if fit.dataset == name and fit.is_scored]
    true, shuffled = ([fit for fit in scored if fit.shuffled == side] for side in (False, True))

    def table_of(fits: list[Fit]) -> pd.DataFrame:
        rows = [
            {
                "frequencies": "",
                "error": "",
                "chosen": fit in chosen,
                "candidate": fit in plan.candidates,
            }
            | fit.row()
            | outcomes[fit.key].meta
            for fit in fits
        ]
        whole = dict.fromkeys(("parameters", "depth", "width"), "Int64")
        return pd.DataFrame(rows, columns=FIT_COLUMNS).astype(whole)

    def arrays_of(fit: Fit) -> dict[str, np.ndarray]:
        ablated = work.study.ablation and fit in chosen
        return outcomes[fit.key].arrays | (outcomes[ablation_key(fit)].arrays if ablated else {})

    tables = {"fits": table_of(true), "shuffled_fits": table_of(shuffled)}
    findings = Findings(
        work.dataset,
        _pooled_over_sizes(work, tables["fits"]),
        {
            index: arrays_of(fit)
            for index, fit in enumerate(true)
            if "error" not in outcomes[fit.key].meta
        },
        {graph: own for (graph, fold), own in work.graphs.items() if fold is None},
        {(graph, fold): own for (graph, fold), own in work.graphs.items() if fold is not None},
        _pooled_over_sizes(work, tables["shuffled_fits"]),
        np.nan if null is None else p_value(null),
    )
    tables["histories"] = pd.DataFrame(
        {column: fit.row()[column] for column in (*SETTING, "fold", "seed")} | epoch
        for fit in true
        if fit in chosen
        for epoch in outcomes[fit.key].meta["history"]
    ).astype({"depth": "Int64", "width": "Int64", "steps": int})
    if null is not None:
        numbers = np.arange(1, len(null))
        tables["permutations"] = pd.DataFrame(
            {"permutation": numbers, "test_balanced_accuracy": null[1:]}
        )
    if not shuffled:
        del tables["shuffled_fits"]
    tables |= evidence_tables(findings)
    named = {key: table.assign(dataset=name) for key, table in tables.items()}
    return findings, {
        key: own[["dataset", *own.columns.drop("dataset")]] for key, own in named.items()
    }


def _pooled_over_sizes(work: Work, fits: pd.DataFrame) -> pd.DataFrame:
    """Each fold searches for its own size, and those fits are still one setting."""
    if work.study.search is None or len(work.dataset.design.folds) == 1:
        return fits
    given = {
        name: [getattr(grid, name) for grid in work.study.grids] for name in ("depth", "width")
    }
    return fits.assign(
        **{name: fits[name].where(fits[name].isin(own)) for name, own in given.items()}
    )


def final_fit(work: Work, choices: Sequence[Fit]) -> Fit | None:
    wanted = work.dataset.name, work.dataset.design.final_fold, work.study.seed
    found = (fit for fit in choices if (fit.dataset, fit.fold, fit.seed) == wanted)
    return next(found, None) if work.study.final_model else None


def final_model(work: Work, fit: Fit, classifier: Bundle) -> SpectralDecoder:
    study, dataset, setting = work.study, work.dataset, fit.setting
    problem, everything = work.problem(fit, work.sides(fit.fold)[0]), setting.selection == "all"
    parameters: dict[str, Any] = vars(setting) | (
        {"n_frequencies": None, "selection": "prune"} if everything else {}
    )
    decoder = SpectralDecoder(
        problem.graph,
        **parameters,
        neighbors=problem.graph.k,
        recipe=study.recipe,
        zeros=study.datasets[dataset.name].zeros,
        epochs=study.epochs,
        random_state=derive_seed(fit.seed, fit.fold),
    ).adopt(problem, dataset.regions, setting, Classifier.from_bundle(classifier))
    if atlas := dataset.anatomy.get("atlas.safetensors"):
        decoder.attachments_["atlas"] = atlas
    if confounds := dataset.confound_model(fit.fold):
        decoder.attachments_["confounds"] = confounds.to_bundle()
    return decoder


def data_facts(
    dataset: Dataset,
    notes: list[str],
    fit: Fit | None,
    model: SpectralDecoder | None,
    null: np.ndarray | None,
) -> DataFacts:
    design, final = dataset.design, None
    if fit and model:
        own = {name: getattr(fit.setting, name) for name in ("model", "selection", "n_frequencies")}
        final = FinalModel(graph=fit.graph, frequencies=model.frequencies_.tolist(), **own)
    return DataFacts(
        maps=len(design),
        subjects=None if design.subjects is None else len(set(design.subjects)),
        regions=len(dataset.regions),
        folds=design.folds,
        notes=dataset.notes + notes,
        final=final,
        permutation_score=None if null is None else float(null[0]),
    )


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
