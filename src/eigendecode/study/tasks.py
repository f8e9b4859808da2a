"""A piece of work that ends in one file, and how any process runs it at most once."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock
from threadpoolctl import threadpool_limits

from eigendecode.training.backend import Backend

Progress = Callable[[float, float], None]
_REPORT_SECONDS = 0.5


@dataclass(frozen=True)
class Task:
    work: Callable[[Backend, Path, Progress], None]  # the path is a folder for checkpoints
    output: Path
    scratch: Path
    backend: Backend
    seconds: float  # estimated, as is `memory`
    memory: int

    def run(self, device: str | None = None) -> None:
        """`device` picks one of several GPUs. The lock waits for the job of a killed run."""
        self.scratch.parent.mkdir(parents=True, exist_ok=True)
        backend = replace(self.backend, device=device or self.backend.device)
        with FileLock(self.scratch.with_suffix(".lock")):
            if not self.output.exists():
                # The number of threads changes how sums round, so every process uses the same.
                with backend.activated(), threadpool_limits(backend.threads):
                    self.work(backend, self.scratch, self._reporter())
            shutil.rmtree(self.scratch, ignore_errors=True)

    def seconds_done(self) -> float:
        if self.output.exists():
            return self.seconds
        with suppress(OSError, ValueError):
            return self.seconds * float(self.scratch.with_suffix(".done").read_text())
        return 0

    def _reporter(self) -> Progress:
        last = time.monotonic()

        def report(done: float, total: float) -> None:
            nonlocal last
            if time.monotonic() - last > _REPORT_SECONDS:
                last = time.monotonic()
                self.scratch.with_suffix(".done").write_text(f"{min(done / total, 1):.4f}")

        return report


def run_batch(tasks: Sequence[Task], device: str | None = None) -> None:
    for task in tasks:
        task.run(device)


def deal(tasks: Sequence[Task], n_batches: int) -> list[list[Task]]:
    """Batches of about equal length, from tasks sorted longest first."""
    batches: list[list[Task]] = [[] for _ in range(min(n_batches, len(tasks)))]
    loads = [0.0] * len(batches)
    for task in tasks:
        lightest = loads.index(min(loads))
        batches[lightest].append(task)
        loads[lightest] += task.seconds
    return batches


@contextmanager
def watching(tasks: Sequence[Task], on_progress: Progress) -> Iterator[None]:
    """Report progress from the tasks' files, which works wherever they run."""
    total, stop = sum(task.seconds for task in tasks), threading.Event()

    def watch() -> None:
        done = 0.0
        while True:
            ended = stop.wait(_REPORT_SECONDS + len(tasks) / 500)
            done = max(done, sum(task.seconds_done() for task in tasks))
            on_progress(done, total)
            if ended:
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
