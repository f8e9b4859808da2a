"""A job that ends in one file, and how any process runs it at most once."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from eigendecode.analysis.compute.jobs import Job
from eigendecode.analysis.compute.work import Site
from eigendecode.archive.study_file import SCRATCH
from eigendecode.io.bundle import Bundle, write_bundle

Progress = Callable[[float, float], None]
_REPORT_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class Task(Job):
    output: Path
    fixed: dict[str, str]  # the settings and inputs that its outcomes rest on

    @property
    def scratch(self) -> Path:
        return self.output.parents[1] / SCRATCH / self.output.stem

    def run(self, device: str | None = None, site: Site | None = None) -> list[Bundle]:
        """The outcomes go to `output`. The lock waits for the job of a killed run."""
        with FileLock(self.scratch.with_suffix(".lock")):
            if not self.output.exists():
                outcomes = super().run(device, Site(None, self.scratch, self._reporter()))
                parts = dict(zip(self.keys, outcomes, strict=True))
                write_bundle(self.output, Bundle(meta=self.fixed, parts=parts), "job")
            shutil.rmtree(self.scratch, ignore_errors=True)
        return []

    def seconds_done(self) -> float:
        if self.output.exists():
            return self.seconds
        with suppress(OSError, ValueError):
            return self.seconds * float(self.scratch.with_suffix(".done").read_text())
        return 0

    def _reporter(self) -> Callable[[float], None]:
        last = time.monotonic()

        def report(share: float) -> None:
            nonlocal last
            if time.monotonic() - last > _REPORT_SECONDS:
                last = time.monotonic()
                self.scratch.with_suffix(".done").write_text(f"{min(share, 1):.4f}")

        return report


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
