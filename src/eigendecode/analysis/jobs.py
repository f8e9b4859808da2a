"""Group fits into jobs: closed forms by fold, basis and labels, and networks by setting."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from eigendecode.analysis import cost
from eigendecode.analysis.plan import Fit
from eigendecode.analysis.work import Site, Work
from eigendecode.io.bundle import Bundle
from eigendecode.recipes import RECIPES

if TYPE_CHECKING:
    from eigendecode.training.backend import Backend

# On a CPU, short stacks share out evenly and lose little to a kill. The sizes are constants, so
# that neither the number of workers nor free memory changes which fits are trained together.
_CPU_STACK_SECONDS = 6
_CPU_STACK_BYTES = 2**30
_MOST_FITS = 1024
Backends = Callable[[], "Backend"]  # called only for a network, since it imports PyTorch


@dataclass(frozen=True)
class Job:
    keys: list[str]
    work: Callable[[Site], list[Bundle]]
    seconds: float  # estimated, as is `memory`
    memory: int
    threads: int
    backend: "Backend | None" = None

    def run(self, device: str | None = None, site: Site | None = None) -> list[Bundle]:
        """`device` picks one of several GPUs."""
        backend = self.backend and replace(self.backend, device=device or self.backend.device)
        # The number of threads changes how sums round, so every process uses the same.
        with threadpool_limits(self.threads):
            return self.work(replace(site or Site(), backend=backend))


def fitting_jobs(
    work: Work, fits: Iterable[Fit], keep: set[Fit], backend: Backends
) -> Iterator[Job]:
    recipe, threads = RECIPES[work.study.recipe], work.study.execution.threads
    units: dict[object, list[Fit]] = {}
    stacks: dict[Fit, list[Fit]] = {}
    for fit in fits:
        if fit.role == "rival":
            yield Job(
                [fit.key], partial(work.rival, fit), *cost.of_rival(work.dataset, fit), threads
            )
        elif fit.setting.model in recipe.solved:
            unit = fit.graph, fit.shuffled, fit.fold, fit.seed, fit.is_cross_validated
            units.setdefault(unit, []).append(fit)
        else:
            stacks.setdefault(fit._replace(fold=0, seed=0), []).append(fit)
    for own in units.values():
        solve = partial(work.solve, own, keep & set(own))
        yield Job([fit.key for fit in own], solve, *cost.of_unit(work.dataset, own), threads)
    for alike in stacks.values():
        where, size = backend(), _MOST_FITS
        seconds, memory = cost.of_network(work.study, work.dataset, alike[0], where)
        if not where.on_gpu:
            size = max(1, int(min(_CPU_STACK_SECONDS / seconds, _CPU_STACK_BYTES / memory, size)))
            where = replace(where, memory=min(where.memory, max(_CPU_STACK_BYTES, memory)))
        # Stacks of one fixed size, so that a resumed study trains the same stacks as an uncut one.
        for own in (alike[start : start + size] for start in range(0, len(alike), size)):
            train, need = (
                partial(work.train, own, keep & set(own)),
                min(memory * len(own), where.memory),
            )
            yield Job([fit.key for fit in own], train, seconds * len(own), need, threads, where)


def ablation_key(fit: Fit) -> str:
    return f"ablation/{fit.key}"


def ablation_job(work: Work, fit: Fit, classifier: Bundle, backend: Backends) -> Job:
    where = backend() if RECIPES[work.study.recipe].is_network(fit.setting.model) else None
    seconds, memory = cost.of_ablation(work.study, work.dataset, fit, where)
    ablate, threads = partial(work.ablate, fit, classifier), work.study.execution.threads
    return Job([ablation_key(fit)], ablate, seconds, memory, threads, where)


def permutation_job(work: Work) -> Job:
    key, count = (
        f"permutations/{work.dataset.name}/{work.study.permutations}",
        work.study.permutations,
    )
    return Job(
        [key],
        work.permute,
        *cost.of_permutations(work.dataset, count),
        work.study.execution.threads,
    )
