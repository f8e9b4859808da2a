"""Run a study from its files to its results folder, or forecast what that would take."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eigendecode.analysis.compute import cost
from eigendecode.analysis.compute.jobs import Job
from eigendecode.analysis.compute.work import Work
from eigendecode.analysis.compute.workers import START_SECONDS, count_workers, worker_bytes
from eigendecode.analysis.inputs import checked_dataset, read_graphs
from eigendecode.analysis.plan import Plan, expand
from eigendecode.analysis.procedure import analyse
from eigendecode.archive.study_file import earlier_study
from eigendecode.datasets.named import read_anatomy, resolve
from eigendecode.design.dataset import Dataset
from eigendecode.errors import InputError
from eigendecode.maps.load import load_maps
from eigendecode.regions import is_numbering
from eigendecode.results import Results
from eigendecode.settings import GEOMETRY, LEARNED, Study
from eigendecode.study.folder import Folder, ProgressBar
from eigendecode.study.tasks import Progress

logger = logging.getLogger(__name__)


@contextmanager
def no_progress(description: str) -> Iterator[Progress]:
    yield lambda done, total: None


def run_study(study: Study, progress: ProgressBar = no_progress) -> Results:
    """Run or resume `study` in the folder `study.out`. `progress` makes a bar from a title."""
    folder, plan = _checked(study, progress)
    study = folder.study
    if not folder.slurm:
        _jobs(folder, plan)  # refuses a network that is too big, before anything is written
    try:
        with folder.taken():
            folder.read_stored()
            if stored := sum(fit.key in folder.outcomes for fit in plan.fits):
                logger.info("%d of %d fits are already stored.", stored, len(plan.fits))
            folder.finish(results := analyse(study, folder.datasets, folder))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Finished fits are kept: make room, and run the same command to go on."
        raise OSError(f"The disk that holds {study.out} is full. {remedy}") from error
    return results


def forecast(study: Study, progress: ProgressBar = no_progress, report: bool = True) -> str:
    """Check the inputs and size the study, without fitting or writing anything."""
    folder, plan = _checked(study, progress)
    slurm, folder.slurm = folder.slurm, None  # this machine stands in for the cluster's
    if slurm:
        folder.execution = folder.execution.model_copy(update={"device": "auto"})
        folder.fixed.pop("device", None)
    folder.read_stored()
    jobs = _jobs(folder, plan)
    workers = slurm.count_jobs(jobs) if slurm else count_workers(jobs, study.execution.jobs)
    seconds = max([sum(job.seconds for job in jobs) / workers, *(job.seconds for job in jobs)])
    memory = worker_bytes(jobs)
    for name, dataset in folder.datasets.items():
        rest = cost.of_the_rest(dataset, LEARNED in folder.study.datasets[name].graphs, report)
        seconds, memory = seconds + rest[0], memory + rest[1]
    seconds = seconds * cost.slowness() + START_SECONDS * (1 + (workers > 1))
    minutes = seconds / 60
    duration = f"{minutes / 60:,.1f} hours" if minutes > 90 else f"{minutes:.1f} minutes"
    stored = sum(fit.key in folder.outcomes for fit in plan.fits)
    searches = len(plan.open_sizes) * bool(study.search)
    return (
        f"{len(plan.fits):,} fits, of which {stored:,} are stored.\n"
        f"Time: about {duration if minutes >= 1 else f'{seconds:.0f} seconds'} with {workers} "
        f"job{'s' * (workers > 1)}.\nMemory: about {memory / 2**30:.1f} GiB a job."
    ) + f"\nBefore them come {searches} size searches, which are not counted." * bool(searches)


def load_dataset(study: Study, name: str, on_progress: Progress | None = None) -> Dataset:
    source = study.datasets[name]
    if source.maps is None:
        raise InputError(
            f"Data set {name} names no file of maps, as when it came from arrays in Python. Add "
            '`maps = "FILE"` to it, or call `decode` again.'
        )
    path, graphs = resolve(source.maps, "maps"), read_graphs(study, name)
    atlas, listed, mesh = read_anatomy(source.atlas, source.regions, source.mesh)
    known = [
        graph.regions
        for graph in graphs.values()
        if graph.regions and not is_numbering(graph.regions)
    ]
    table = load_maps(
        path,
        regions=known[0] if known else None if listed is None else tuple(listed["name"]),
        n_regions=next((graph.n_regions for graph in graphs.values()), None),
        spare=bool(known),
        columns=source.columns,
        atlas=atlas,
        mask=source.mask,
        mesh=mesh,
        analyze=source.analyze,
        where=source.where,
        participants=source.participants,
        subject=source.subject,
        on_progress=on_progress,
    )
    study = study.on_geometry(name) if table.is_of_parcels else study
    return checked_dataset(study, name, table, graphs, listed, mesh)


def _checked(study: Study, progress: ProgressBar) -> tuple[Folder, Plan]:
    """Check all that can be checked without writing."""
    if study.out is None:
        raise InputError("The study names no results folder. Give it one with --out.")
    earlier_study(Path(study.out))
    datasets = {}
    for name in study.datasets:
        with progress(f"Reading {name}") as on_progress:
            datasets[name] = load_dataset(study, name, on_progress)
        study = study.on_geometry(name) if GEOMETRY in datasets[name].graphs else study
    plan = expand(study, datasets, {})
    return Folder(study, datasets, progress), plan


def _jobs(folder: Folder, plan: Plan) -> list[Job]:
    """What is left to do, for its size alone: these jobs lack their graphs."""
    return folder.missing([Work(folder.study, own, {}) for own in folder.datasets.values()], plan)
