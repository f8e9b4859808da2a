"""The analysis, step by step. `decode` and every command that fits end here."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from eigendecode.analysis import collect
from eigendecode.analysis.jobs import Job, ablation_job, ablation_key, fitting_jobs, permutation_job
from eigendecode.analysis.plan import Fit, Plan, expand, pick
from eigendecode.analysis.search import search_sizes, starting_fits
from eigendecode.analysis.work import Work
from eigendecode.analysis.workspace import Workspace
from eigendecode.archive.contents import data_file, graph_file, model_file
from eigendecode.design.dataset import Dataset
from eigendecode.errors import TrainingError
from eigendecode.evidence.stability import iou_table
from eigendecode.evidence.tables import evidence_notes
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.results import Results
from eigendecode.settings import LEARNED, Study

logger = logging.getLogger(__name__)


def analyse(study: Study, datasets: Mapping[str, Dataset], workspace: Workspace) -> Results:
    """Whatever `workspace` already holds is not fitted again."""
    plan, files = expand(study, datasets, {}), dict[str, Any]()
    with threadpool_limits(study.execution.threads):
        # Each fold learns its graph, its scaling and its confounds from training subjects alone.
        works = {
            name: Work(study, own, _graphs(study, own, workspace)) for name, own in datasets.items()
        }

    def fit(plan: Plan, title: str, *others: Job) -> Mapping[str, Bundle]:
        workspace.run([*missing_jobs(works, plan, workspace), *others], title)
        return workspace.outcomes

    if study.search and (starts := starting_fits(study, datasets, plan)):
        sizes, files["search.tsv"] = search_sizes(
            study.search, starts, partial(fit, title="Searching sizes")
        )
        plan = expand(study, datasets, sizes)

    # Fit every setting, control and rival in each fold, and test the labels against permutations.
    tests = {name: permutation_job(work) for name, work in works.items() if study.permutations}
    outcomes = fit(
        plan, "Fitting", *(job for job in tests.values() if job.keys[0] not in workspace.outcomes)
    )

    # Each fold chooses on its validation subjects. Its choice then loses each frequency in turn.
    choices = _choices(plan, outcomes)
    ablations = [
        ablation_job(
            works[own.dataset], own, workspace.classifier(own.key), lambda: workspace.backend
        )
        for own in choices
        if study.ablation and own.is_scored and ablation_key(own) not in outcomes
    ]
    workspace.run(ablations, "Testing frequencies")

    # Score the choices in held-out subjects, and keep the choice that was made on everyone.
    facts, findings, tables = {}, [], dict[str, list[pd.DataFrame]]()
    for name, work in works.items():
        null = outcomes[tests[name].keys[0]].arrays["scores"] if tests else None
        with threadpool_limits(study.execution.threads):
            found, own_tables = collect.findings_and_tables(work, plan, choices, outcomes, null)
            final = collect.final_fit(work, choices)
            model = final and collect.final_model(work, final, workspace.classifier(final.key))
        findings.append(found)
        for table, own in own_tables.items():
            tables.setdefault(f"{table}.tsv", []).append(own)
        for note in (notes := evidence_notes(found)):
            logger.info("%s", note)
        facts[name] = collect.data_facts(work.dataset, notes, final, model, null)
        files |= {graph_file(name, *key): graph for key, graph in work.graphs.items()}
        files |= {data_file(name, file): own for file, own in work.dataset.anatomy.items()}
        files |= {model_file(study, name): model.to_bundle()} if model else {}
    files |= {file: pd.concat(parts) for file, parts in tables.items()} | {
        "iou.tsv": iou_table(findings)
    }
    return Results.of(study, collect.record(study, datasets, workspace.fixed, facts), files)


def missing_jobs(works: Mapping[str, Work], plan: Plan, workspace: Workspace) -> list[Job]:
    def is_missing(fit: Fit) -> bool:
        outcome = workspace.outcomes.get(fit.key)
        return outcome is None or (fit in plan.to_keep and outcome.meta.get("kept") is False)

    missing = [fit for fit in plan.fits if is_missing(fit)]
    return [
        job
        for name, work in works.items()
        for job in fitting_jobs(
            work, (f for f in missing if f.dataset == name), plan.to_keep, lambda: workspace.backend
        )
    ]


def _graphs(
    study: Study, dataset: Dataset, workspace: Workspace
) -> dict[tuple[str, int | None], BrainGraph]:
    design = dataset.design

    def make(name: str, fold: int | None) -> BrainGraph:
        if name != LEARNED:
            return dataset.graphs[name]
        fold = design.final_fold if fold is None else fold
        training = dataset.cleaned(fold)[~design.is_tested_in(fold)]
        return BrainGraph.from_maps(dataset.named(training), study.neighbors)

    return {
        (name, fold): workspace.graph(
            graph_file(dataset.name, name, fold), partial(make, name, fold)
        )
        for name in study.datasets[dataset.name].graphs
        for fold in [None, *design.folds * (name == LEARNED)]
    }


def _choices(plan: Plan, outcomes: Mapping[str, Bundle]) -> list[Fit]:
    """One for each data set, fold and seed. Validation scores decide."""
    scores: dict[tuple[str, int, int], dict[Fit, float]] = {}
    errors = []
    for fit in plan.fits:
        if error := (found := outcomes[fit.key].meta).get("error"):
            errors.append(error)
        elif fit in plan.candidates:
            scores.setdefault((fit.dataset, fit.fold, fit.seed), {})[fit] = found[
                "val_balanced_accuracy"
            ]
    choices = [pick(scores[key]) for key in sorted(scores)]
    if errors:
        message = f"{len(errors)} of {len(plan.fits)} fits failed. The first: {errors[0]}"
        if {fit.dataset for fit in plan.fits} - {fit.dataset for fit in choices if fit.is_scored}:
            raise TrainingError(message)
        logger.warning("%s See `error` in fits.tsv. The same command tries them again.", message)
    return choices
