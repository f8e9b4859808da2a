"""Run tasks as a Slurm job array, through submitit. The results folder must be shared."""

import logging
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import submitit
from submitit.core.utils import FailedJobError

from eigendecode.analysis.compute.jobs import Job
from eigendecode.analysis.compute.workers import deal, run_batch
from eigendecode.errors import InputError, TrainingError
from eigendecode.machine import keep_freed_memory
from eigendecode.settings import Execution, suggestion
from eigendecode.study.tasks import Task

if TYPE_CHECKING:
    from eigendecode.training.backend import Backend

logger = logging.getLogger(__name__)
_DEFAULT_JOBS = 32
_JOB_SECONDS = 60  # less work than this is not worth a place in the queue
_POLL_SECONDS = 5


class _Batch(submitit.helpers.Checkpointable):
    """Requeued at its time limit. It then skips what is stored and resumes from checkpoints."""

    def __call__(self, tasks: Sequence[Task]) -> None:
        keep_freed_memory()
        run_batch(tasks)


class Slurm:
    def __init__(self, execution: Execution, logs: Path) -> None:
        known = submitit.SlurmExecutor._valid_parameters()
        if unknown := [key for key in execution.slurm if key not in known]:
            raise InputError(
                f"execution.slurm: unknown key {unknown[0]!r}. "
                + suggestion(unknown[0], sorted(known))
            )
        self.execution, self.logs = execution, logs

    def probe(self, options: tuple[Any, ...]) -> "Backend":
        """Asked of a compute node, whose processor and GPU a login node may not share."""
        with self._submitted(_backend_or_error, [options]) as (job,):
            if not job.paths.result_pickle.exists() or job.exception():
                raise TrainingError(f"Slurm job {job.job_id} gave no answer. See {self.logs}.")
            found = job.result()
        if isinstance(found, InputError):
            raise found
        return found

    def count_jobs(self, tasks: Sequence[Job]) -> int:
        worthwhile = 1 + int(sum(task.seconds for task in tasks) // _JOB_SECONDS)
        return min(self.execution.jobs or min(worthwhile, _DEFAULT_JOBS), len(tasks) or 1)

    def run(self, tasks: Sequence[Task]) -> None:
        batches = deal(tasks, self.count_jobs(tasks))
        with self._submitted(_Batch(), batches) as jobs:
            ended_early = [
                job.job_id
                for job, batch in zip(jobs, batches, strict=True)
                if not all(task.output.exists() for task in batch)
            ]
        if ended_early:
            raise TrainingError(
                f"Slurm jobs ended early: {', '.join(ended_early)}. Their logs are in {self.logs}. "
                "Finished fits are kept: run the same command to go on."
            )

    @contextmanager
    def _submitted(self, function: Any, arguments: Sequence[Any]) -> Iterator[list[Any]]:
        """Yield a job per argument once all have left the queue. Ctrl-C cancels them."""
        if not shutil.which("sbatch"):
            raise InputError(
                "There is no sbatch here. Run on a Slurm cluster, or --executor local."
            )
        executor = submitit.SlurmExecutor(self.logs, max_num_timeout=100, max_pickle_size_gb=64)
        executor.update_parameters(
            **{"job_name": "eigendecode", "time": 240, "cpus_per_task": self.execution.threads}
            | self.execution.slurm
        )
        try:
            jobs = executor.map_array(function, arguments)
        except FailedJobError as error:
            raise InputError(f"Slurm refused the job. Check [execution.slurm]. {error}") from None
        array = jobs[0].job_id.partition("_")[0]
        logger.info("Submitted Slurm job %s.", array)
        try:
            while _is_queued(array):
                time.sleep(_POLL_SECONDS)
        except BaseException:
            subprocess.run(["scancel", array], check=False)
            raise
        yield jobs


def _is_queued(array: str) -> bool:
    """submitit asks sacct, which never reports an end on a cluster without accounting."""
    asked = subprocess.run(
        ["squeue", "--noheader", "--format=%i", f"--jobs={array}"], capture_output=True, text=True
    )
    return (
        bool(asked.stdout.strip()) if asked.returncode == 0 else "Invalid job" not in asked.stderr
    )


def _backend_or_error(options: tuple[Any, ...]) -> "Backend | InputError":
    try:
        from eigendecode.training.backend import choose_backend

        return choose_backend(*options)
    except InputError as error:
        return error
