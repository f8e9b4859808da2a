"""Run tasks on this machine: a process per core or per GPU, as far as memory allows."""

import os
import signal
import threading
import time
from collections.abc import Sequence

import joblib
import torch
from joblib.externals.loky.process_executor import TerminatedWorkerError

from eigendecode.errors import TrainingError
from eigendecode.study.settings import Execution
from eigendecode.study.tasks import Task, deal, run_batch
from eigendecode.training.backend import Backend, choose_backend, free_memory, usable_cores

_START_SECONDS = 5  # of a worker process, mostly to import PyTorch
WORKER_BYTES = 500 * 2**20


class LocalExecutor:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution

    def backend(self) -> Backend:
        return choose_backend(
            self.execution.device, self.execution.precision, self.execution.compile
        )

    def workers(self, tasks: Sequence[Task]) -> int:
        backend, jobs = tasks[0].backend, self.execution.jobs
        if not backend.on_gpu:
            cores = joblib.cpu_count() if jobs else usable_cores()
            need = WORKER_BYTES + max(task.memory for task in tasks)
            most = min(cores // backend.threads, free_memory() // need)
        else:
            most = torch.cuda.device_count() if backend.device == "cuda" else 1
        if jobs is None and sum(task.seconds for task in tasks) < 2 * _START_SECONDS:
            return 1
        return max(1, min(jobs or most, most, len(tasks)))

    def run(self, tasks: Sequence[Task]) -> None:
        workers, backend = self.workers(tasks), tasks[0].backend
        choose_backend(backend.device)  # refuses a study that began on a GPU that is not here
        if workers == 1:
            run_batch(tasks)
            return
        if not backend.on_gpu:
            calls = [joblib.delayed(task.run)() for task in tasks]
        else:
            batches = enumerate(deal(tasks, workers))
            calls = [joblib.delayed(run_batch)(batch, f"cuda:{gpu}") for gpu, batch in batches]
        try:
            with joblib.parallel_config(
                "loky",
                inner_max_num_threads=backend.threads,
                initializer=_serve,
                initargs=(os.getpid(),),
            ):
                joblib.Parallel(workers, batch_size=1, mmap_mode="c")(calls)
        except TerminatedWorkerError:
            raise TrainingError(
                "A worker process was killed, most likely for lack of memory. Finished fits are "
                "kept: run the same command with fewer --jobs."
            ) from None


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # on Windows the parent is a launcher, and its id never changes
        threading.Thread(target=watch, daemon=True).start()
