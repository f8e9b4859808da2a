"""How long fits take, and how many of them go into one stack."""

from dataclasses import replace
from functools import partial

from eigendecode.study.fitting import Context, ablate_fit, is_cross_validated, train_stack
from eigendecode.study.plan import Fit
from eigendecode.study.results import SCRATCH
from eigendecode.study.store import Stack
from eigendecode.study.tasks import Task
from eigendecode.training.backend import Backend
from eigendecode.training.cost import CPU_CACHE, Cost, estimate
from eigendecode.training.recipes import RECIPES
from eigendecode.training.splits import INNER_FOLDS

# On a CPU, short stacks share out evenly and lose little to a kill. The sizes are constants, so
# that neither the number of workers nor free memory changes which fits are trained together.
_CPU_STACK_SECONDS = 6
_CPU_STACK_BYTES = 2**30
_MOST_FITS = 1024
_SET_UP_SECONDS = 0.01


class Sizing:
    """Turns the fits on one data set into tasks."""

    def __init__(self, context: Context, backend: Backend) -> None:
        self.context, self.backend = context, backend
        dataset = context.dataset
        self._shape = len(dataset.labels), len(dataset.regions), len(dataset.classes)
        self._n_train = max(len(dataset.train_rows(fold)) for fold in dataset.folds)

    def cost(self, fit: Fit) -> Cost:
        """Of a fit with its inner folds. Refuses a network that is too big for the machine."""
        n_maps, n_regions, n_classes = self._shape
        copies = 4 * 8 * n_maps * n_regions  # of the fold's maps
        if fit.role == "rival":
            return Cost(0.1 + 1e-7 * self._n_train * n_regions * n_classes, copies, 0)
        recipe, epochs = self.context.recipe, self.context.epochs
        shape = self._n_train, n_regions, n_classes
        one, networks = estimate(fit.setting, recipe, *shape, self.backend, epochs), 1
        if RECIPES[recipe].refit:
            folded = is_cross_validated(fit) and self.context.dataset.validation is None
            networks += INNER_FOLDS if folded else 1
        seconds = networks * (one.seconds + _SET_UP_SECONDS)
        return one._replace(seconds=seconds, bytes=one.bytes + copies)

    def stack_size(self, fit: Fit) -> int:
        cost = self.cost(fit)
        if not self.backend.on_gpu or fit.role == "rival":
            most = min(_CPU_STACK_SECONDS / cost.seconds, _CPU_STACK_BYTES / cost.bytes)
            return max(1, min(int(most), _MOST_FITS))
        return _MOST_FITS

    def training(self, stack: Stack) -> Task:
        cost, backend = self.cost(stack.fits[0]), self.backend
        if not backend.on_gpu:
            backend = replace(
                backend, memory=min(backend.memory, max(_CPU_STACK_BYTES, cost.bytes))
            )
        return Task(
            partial(train_stack, self.context, stack),
            stack.path(self.context.folder),
            self.context.folder / SCRATCH / stack.name,
            backend,
            cost.seconds * len(stack.fits),
            min(cost.bytes * len(stack.fits) + CPU_CACHE, backend.memory),
        )

    def ablation(self, stack: Stack, fit: Fit) -> Task:
        """A pass over the held-out maps per frequency; a fit is some hundreds of such passes."""
        output = stack.fit_path(self.context.folder, fit, "ablation")
        cost = self.cost(fit._replace(role="control"))
        return Task(
            partial(ablate_fit, self.context, stack, fit),
            output,
            self.context.folder / SCRATCH / output.stem,
            self.backend,
            cost.seconds * fit.n_frequencies / 500,
            cost.bytes,
        )
