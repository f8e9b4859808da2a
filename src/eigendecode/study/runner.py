"""Run a study from its settings to its results folder. `decode` and `run` both end here."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from eigendecode.errors import InputError, TrainingError
from eigendecode.io.bundle import Bundle
from eigendecode.study.collect import Collection
from eigendecode.study.fitting import Context
from eigendecode.study.folder import (
    check_extends,
    differences,
    earlier_study,
    fixed_settings,
    locked,
    remember_finished,
    store_inputs,
    versions,
)
from eigendecode.study.inputs import load_inputs
from eigendecode.study.local import WORKER_BYTES, LocalExecutor
from eigendecode.study.output import write_results
from eigendecode.study.plan import Fit, Plan, expand
from eigendecode.study.results import SCRATCH, Results
from eigendecode.study.search import search_sizes, starting_fits
from eigendecode.study.settings import Execution, Record, Study, write_study
from eigendecode.study.sizing import Sizing
from eigendecode.study.store import Stack, Store, stacked
from eigendecode.study.tasks import Progress, Task, watching
from eigendecode.training.backend import Backend

if TYPE_CHECKING:
    from eigendecode.study.slurm import SlurmExecutor

logger = logging.getLogger(__name__)
ProgressBar = Callable[[str], AbstractContextManager[Progress]]


@contextmanager
def no_progress(description: str) -> Iterator[Progress]:
    yield lambda done, total: None


@dataclass(frozen=True)
class Forecast:
    """What a study has left to do. Times are rough."""

    fits: int
    stored: int
    searches: int  # each adds an unknown number of fits
    workers: int
    seconds: float
    memory: int  # bytes, of one worker

    def __str__(self) -> str:
        minutes = self.seconds / 60
        duration = f"{minutes / 60:,.1f} hours" if minutes > 90 else f"{minutes:.1f} minutes"
        duration = duration if minutes >= 1 else f"{max(2, self.seconds):.0f} seconds"
        return (
            f"{self.fits:,} fits, of which {self.stored:,} are stored.\n"
            f"Time: about {duration} with {self.workers} job{'s' * (self.workers > 1)}.\n"
            f"Memory: about {self.memory / 2**30:.1f} GiB a job."
        ) + f"\nBefore them come {self.searches} size searches, which are not counted." * bool(
            self.searches
        )


def run_study(study: Study, progress: ProgressBar = no_progress) -> Results:
    """Run or resume `study` in the folder `study.out`. `progress` makes a bar from a title."""
    run = _Run(study, progress)
    try:
        with locked(run.folder):
            run.start()
            run.finish()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Finished fits are kept: make room, and run the same command to go on."
        raise OSError(f"The disk that holds {study.out} is full. {remedy}") from error
    return Results(run.folder)


def forecast(study: Study, progress: ProgressBar = no_progress) -> Forecast:
    """Check the inputs and size the study, without training or writing anything."""
    run = _Run(study, progress)
    here = study.execution if study.execution.executor == "local" else Execution()
    sizing = run.sized(run.recorded_backend or LocalExecutor(here).backend())
    missing = Store(run.folder).missing(run.plan)
    tasks = [
        sizing[fits[0].dataset].training(Stack("forecast", fits, []))
        for fits in stacked(missing, lambda fit: sizing[fit.dataset].stack_size(fit))
    ]
    workers, seconds = run.executor.workers(tasks) if tasks else 1, [task.seconds for task in tasks]
    return Forecast(
        len(run.plan.fits),
        len(run.plan.fits) - len(missing),
        len(run.searches),
        workers,
        max([sum(seconds) / workers, *seconds]),
        WORKER_BYTES + max((task.memory for task in tasks), default=0),
    )


class _Run:
    def __init__(self, study: Study, progress: ProgressBar) -> None:
        """Check all that can be checked without writing."""
        if study.out is None:
            raise InputError("The study names no results folder. Give it one with --out.")
        self.study, self.progress, self.folder = study, progress, Path(study.out).absolute()
        earlier_study(Path(study.out))
        self.executor = self._executor()
        self.inputs = {}
        for name in study.datasets:
            with progress(f"Reading {name}") as on_progress:
                self.inputs[name] = load_inputs(study, name, on_progress)
        self.datasets = {name: found.dataset for name, found in self.inputs.items()}
        self.plan = expand(study, self.datasets, {})
        self.searches = starting_fits(study, self.datasets, self.plan)
        self._compare_with_folder()
        if study.execution.executor == "local":
            self.sizing = self.sized(self.recorded_backend or self.executor.backend())

    def sized(self, backend: Backend) -> dict[str, Sizing]:
        self.backend = replace(backend, threads=self.study.execution.threads)
        sizing = {
            name: Sizing(
                Context(self.folder, data, self.study.recipe, self.study.epochs), self.backend
            )
            for name, data in self.datasets.items()
        }
        for fit in {fit._replace(permutation=0, fold=0, seed=0) for fit in self.plan.fits}:
            sizing[fit.dataset].cost(fit)
        return sizing

    def start(self) -> None:
        self._compare_with_folder()  # another process may have come and gone meanwhile
        self.sizing = self.sized(self.recorded_backend or self.executor.backend())
        fixed = fixed_settings(self.study, self.inputs)
        if self.study.record and (changed := differences(self.study.record.fixed, fixed)):
            logger.warning("This differs from the recorded study in %s.", ", ".join(changed))
        record = Record(
            versions=versions(),
            backend=asdict(self.backend),
            fixed=(self.earlier.fixed if self.earlier else {}) | fixed,
            datasets={},
        )
        self.study = self.study.model_copy(update={"record": record})
        if self.earlier and self.earlier.complete:
            remember_finished(self.folder)
        write_study(self.study, self.folder)
        for found in self.inputs.values():
            store_inputs(self.study, found)
        self.store = Store(self.folder)

    def finish(self) -> None:
        tables = {}
        if self.study.search and self.searches:
            sizes, tables["search"] = search_sizes(
                self.study.search, self.searches, lambda plan: self._train(plan, "Searching sizes")
            )
            self.plan = expand(self.study, self.datasets, sizes)
        if stored := len(self.plan.fits) - len(self.store.missing(self.plan)):
            logger.info("%d of %d fits are already stored.", stored, len(self.plan.fits))
        results = self._train(self.plan, "Training")
        collections = [
            Collection(self.study, data, self.plan, self.store) for data in self.datasets.values()
        ]
        if errors := [error for fit in self.plan.fits if (error := results[fit].meta["error"])]:
            message = f"{len(errors)} of {len(self.plan.fits)} fits failed. The first: {errors[0]}"
            if not all(collection.chosen for collection in collections):
                raise TrainingError(message)
            logger.warning(
                "%s See `error` in fits.tsv. The same command tries them again.", message
            )
        chosen = [fit for found in collections for fit in found.chosen if self.study.ablation]
        ablations = [
            self.sizing[fit.dataset].ablation(self.store.stack_of[fit], fit) for fit in chosen
        ]
        self._execute(
            [task for task in ablations if not task.output.exists()], "Testing frequencies"
        )
        contexts = {name: sizing.context for name, sizing in self.sizing.items()}
        write_results(self.study, collections, self.inputs, contexts, tables)
        shutil.rmtree(self.folder / SCRATCH, ignore_errors=True)
        for cut_off in self.folder.rglob(".partial-*"):  # the writes of killed runs
            cut_off.unlink(missing_ok=True)

    def _train(self, plan: Plan, title: str) -> Mapping[Fit, Bundle]:
        stacks = self.store.stacks_for(plan, lambda fit: self.sizing[fit.dataset].stack_size(fit))
        tasks = [self.sizing[stack.fits[0].dataset].training(stack) for stack in stacks]
        self._execute(tasks, f"{title}: {sum(len(stack.fits) for stack in stacks):,} fits")
        self.store.refresh()
        return self.store.results

    def _execute(self, tasks: list[Task], title: str) -> None:
        if tasks:
            with self.progress(title) as on_progress, watching(tasks, on_progress):
                self.executor.run(sorted(tasks, key=lambda task: -task.seconds))

    def _compare_with_folder(self) -> None:
        earlier = earlier_study(Path(str(self.study.out)))
        if earlier:
            check_extends(self.study, earlier, self.inputs, self.plan)
        self.earlier = earlier.record if earlier else None
        self.recorded_backend = Backend(**self.earlier.backend) if self.earlier else None

    def _executor(self) -> "LocalExecutor | SlurmExecutor":
        if self.study.execution.executor == "local":
            return LocalExecutor(self.study.execution)
        from eigendecode.study.slurm import SlurmExecutor

        return SlurmExecutor(self.study.execution, self.folder / SCRATCH / "slurm")
