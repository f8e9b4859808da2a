"""Run tasks as a Slurm job array, through submitit. The results folder must be shared."""

import logging
import math
import os
import re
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
_MOST_FAILED_POLLS = 360  # in a row. A controller's restart takes minutes
_NOT_OF_A_JOB = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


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
        given = {"job_name": "eigendecode", "cpus_per_task": execution.threads} | execution.slurm
        # Under JobRequeue=0, only jobs that ask are requeued.
        flags = execution.slurm.get("additional_parameters") or {}
        asks = {} if {"no_requeue", "no-requeue"} & set(flags) else {"requeue": True}
        minutes = in_minutes(given.get("time", 240))
        self.parameters = given | {"time": minutes, "additional_parameters": asks | flags}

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
        executor.update_parameters(**self.parameters)
        kept = {key: own for key, own in os.environ.items() if key.startswith(_NOT_OF_A_JOB)}
        try:
            # Inside a job, its memory, CPUs and binding would clash with those of the new ones.
            with submitit.helpers.clean_env():
                os.environ.update(kept)
                jobs = executor.map_array(function, arguments)
        except FailedJobError as error:
            raise InputError(f"Slurm refused the job. Check [execution.slurm]. {error}") from None
        array = jobs[0].job_id.partition("_")[0]
        logger.info("Submitted Slurm job %s.", array)
        try:
            wait_for(array)
        except TrainingError:  # the jobs may be running well
            raise
        except BaseException:
            subprocess.run(["scancel", array], check=False)
            raise
        yield jobs


def in_minutes(limit: object) -> int:
    """Any of sbatch's forms. submitit requeues only with a number of minutes."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(limit))):
        raise InputError(f'execution.slurm: give time in minutes or as "02:00:00", not {limit!r}.')
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 24 * 60 * int(found[1] or 0) + math.ceil(seconds / 60)


def wait_for(array: str) -> None:
    """submitit asks sacct, which never reports an end on a cluster without accounting."""
    command, failures = ["squeue", "--noheader", "--format=%i", f"--jobs={array}"], 0
    # A user's SQUEUE_PARTITION or SQUEUE_STATES would hide live jobs.
    unfiltered = {key: own for key, own in os.environ.items() if not key.startswith("SQUEUE_")}
    while True:
        asked = subprocess.run(command, capture_output=True, text=True, env=unfiltered)
        if "Invalid job" in asked.stderr or not (asked.returncode or asked.stdout.strip()):
            return
        failures = failures + 1 if asked.returncode else 0
        if failures == 1:
            logger.warning("squeue failed, and will be asked again: %s", asked.stderr.strip())
        if failures == _MOST_FAILED_POLLS:
            raise TrainingError(
                f"squeue keeps failing: {asked.stderr.strip()} Slurm job {array} may still run. "
                "Once it has ended, run the same command to go on."
            )
        time.sleep(_POLL_SECONDS)


def _backend_or_error(options: tuple[Any, ...]) -> "Backend | InputError":
    try:
        from eigendecode.training.backend import choose_backend

        return choose_backend(*options)
    except InputError as error:
        return error
