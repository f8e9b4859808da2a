"""Where jobs run and their outcomes are kept. `study` has one that resumes from a folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from eigendecode.analysis.jobs import Job
from eigendecode.analysis.workers import run_here
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.settings import Execution

if TYPE_CHECKING:
    from eigendecode.training.backend import Backend


class Workspace:
    """In memory, on this machine."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.outcomes: dict[str, Bundle] = {}
        self.fixed: dict[str, Any] = {"threads": execution.threads}  # what changes the rounding

    @cached_property
    def backend(self) -> "Backend":
        """For networks. Free memory is measured anew in each run."""
        asked = vars(self.execution) | self.fixed
        found = self.probe(asked["device"], asked["precision"], asked["compile"])
        found = replace(found, threads=self.execution.threads)
        self.fixed = {name: value for name, value in asdict(found).items() if name != "memory"}
        return found

    def probe(self, *options: Any) -> "Backend":
        from eigendecode.training.backend import choose_backend

        return choose_backend(*options)

    def graph(self, file: str, make: Callable[[], BrainGraph]) -> BrainGraph:
        return make()

    def classifier(self, key: str) -> Bundle:
        return self.outcomes[key].parts["classifier"]

    def run(self, jobs: Sequence[Job], title: str) -> None:
        for job, outcomes in run_here(jobs, self.execution.jobs):
            self.outcomes.update(zip(job.keys, outcomes, strict=True))
