"""The seconds and bytes that work takes on one core, from its sizes.

The constants were fitted to simulated studies of 100 to 200,000 maps and 64 to 4,000 regions.
"""

from collections.abc import Sequence
from timeit import repeat
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from eigendecode.analysis.plan import Fit
from eigendecode.design.dataset import Dataset
from eigendecode.evidence.permutation.score import LANDMARKS
from eigendecode.evidence.scoring.rivals import KERNEL_RIVALS
from eigendecode.evidence.smoothness import MOST_MAPS, ROTATIONS
from eigendecode.recipes import RECIPES
from eigendecode.settings import Study

if TYPE_CHECKING:
    from eigendecode.training.backend import Backend

Cost = tuple[float, int]
PRODUCT = 5e-11  # seconds for each multiplication in a matrix product
PASS = 2e-9  # seconds for each value of an array that is read and written once


def _sizes(dataset: Dataset) -> tuple[int, int, int]:
    return len(dataset.design), len(dataset.regions), len(dataset.design.classes)


def _memory(dataset: Dataset, copies: float, squares: float) -> int:
    maps, regions, _ = _sizes(dataset)
    return int(8 * regions * (copies * maps + squares * regions))


def _splits(dataset: Dataset, fit: Fit) -> int:
    """Inner folds, and the refit."""
    design = dataset.design
    training = design.subset(design.is_trained_in(fit.fold))
    return 1 + (len(training.validations(0)) if fit.is_cross_validated else 1)


def of_graph(dataset: Dataset) -> Cost:
    """Of one eigendecomposition."""
    regions = len(dataset.regions)
    return PRODUCT * 3 * regions**3 + PASS * 40 * regions**2, _memory(dataset, 0, 3)


def of_unit(dataset: Dataset, fits: Sequence[Fit]) -> Cost:
    maps, regions, classes = _sizes(dataset)
    settings = [fit.setting for fit in fits]
    # One split's products, values passed over, and fixed seconds.
    products, passes, fixed = (
        (maps + min(maps, 4000) + regions) * regions**2 / 2,
        8 * maps * regions,
        0.0,
    )
    if any(setting.selection == "prune" or setting.model == "blend" for setting in settings):
        products, fixed = products + regions**3 / 2, 0.004
        passes += regions * (20 * regions + 30 * min(classes**2, 1000))
    for kept, model in ((setting.n_frequencies, setting.model) for setting in settings):
        products, fixed = products + kept**2 * (maps / 2 + kept / 4), fixed + 6e-4
        passes += maps * (6 * kept + 10 * classes)
        if model in ("mixture", "kernel", "blend"):
            products += kept * (kept**2 / 2 + maps * (kept + min(maps, 4000) / 2))
        if model == "blend":
            products, passes = products + kept**2 * (3 * maps + kept), passes + 20 * maps * kept
    seconds = _splits(dataset, fits[0]) * (PRODUCT * products + PASS * passes + fixed)
    seconds += maps * regions * (PRODUCT * regions + 15 * PASS)
    blends = any(setting.model == "blend" for setting in settings)
    memory = _memory(dataset, 7, 16) + 2**26 if blends else _memory(dataset, 4, 9)
    return seconds + of_graph(dataset)[0] * (fits[0].graph == "pca"), memory


def of_rival(dataset: Dataset, fit: Fit) -> Cost:
    maps, regions, classes = _sizes(dataset)
    width = min(maps, regions)
    seconds = 0.05 + 150 * maps * classes * (PRODUCT * width + 5 * PASS)
    if fit.setting.model in KERNEL_RIVALS:
        seconds = 0.05 + 60 * PASS * maps**2
    elif fit.setting.model in ("lda_plain", "lda_z", "ridge"):
        seconds = 0.02 + regions**2 * PRODUCT * (2 * maps + regions) + 30 * PASS * maps * regions
    elif fit.setting.model == "lda":
        seconds = 0.05 + 10 * width**2 * (PRODUCT * (maps + 6 * width) + PASS * 3 * classes)
    return seconds + PRODUCT * 8 * maps * regions * width, _memory(dataset, 4, 0)


def of_permutations(dataset: Dataset, count: int, graphs: int) -> Cost:
    maps, regions, classes = _sizes(dataset)
    width = regions + LANDMARKS
    each = maps * width * (PRODUCT * classes + PASS / 5) + PASS * classes * (2 * maps + 30 * width)
    each += (1 + graphs) * (PASS * maps * (regions / 6 + 20) + PASS * 4 * classes * regions)
    return count * each + 2 * PRODUCT * width**2 * (width + maps), _memory(dataset, 4, 5)


def of_trial(dataset: Dataset) -> Cost:
    (maps, regions, _), folds = _sizes(dataset), len(dataset.design.folds)
    maps = min(maps, MOST_MAPS)
    each = 1.5e-3 + regions * (PRODUCT / 2 * maps * regions + PASS * (regions + 2 * maps))
    folds *= 1 + ("sphere_x" in getattr(dataset.positions, "columns", ()))
    return folds * ROTATIONS * each + (2 + folds) * of_graph(dataset)[0], _memory(dataset, 6, 10)


def of_signature(dataset: Dataset, fit: Fit) -> Cost:
    """About eight small fits, with no new pruning."""
    small = fit.with_setting(
        model="linear", selection="band", n_frequencies=len(dataset.regions) // 8
    )
    return of_unit(dataset, [small] * 8)


def of_network(study: Study, dataset: Dataset, fit: Fit, backend: "Backend") -> Cost:
    """Of one fit with its inner folds. Refuses a network that is too big for the machine."""
    from eigendecode.training.cost import estimate

    (_, regions, classes), design, recipe = _sizes(dataset), dataset.design, RECIPES[study.recipe]
    maps = max(int(design.is_trained_in(fold).sum()) for fold in design.folds)
    network = recipe.network(fit.setting, maps, study.epochs)
    one = estimate(fit.setting, network, maps, regions, classes, backend)
    count = _splits(dataset, fit._replace(fold=design.folds[0])) if recipe.solved else 1
    return count * (one.seconds + 0.01), one.bytes + _memory(dataset, 4, 0)


def of_ablation(study: Study, dataset: Dataset, fit: Fit, backend: "Backend | None") -> Cost:
    """A network passes over the held-out maps for each frequency; a fit is hundreds of passes."""
    (maps, regions, classes), kept = _sizes(dataset), fit.setting.n_frequencies
    if backend is None:
        seconds = maps * (PASS * (2 * kept * classes + 20 * regions) + PRODUCT * regions**2)
        return seconds, _memory(dataset, 4, 3)
    seconds, memory = of_network(study, dataset, fit._replace(role="control"), backend)
    return seconds * kept / 500, memory


def of_the_rest(dataset: Dataset, learned: bool, report: bool) -> Cost:
    """The main process's own part: graphs, the tests of frequencies, tables and the report."""
    maps, regions, classes = _sizes(dataset)
    graphs, (each, size) = 1 + learned * len(dataset.design.folds), of_graph(dataset)
    seconds = (graphs + 2) * each + PASS * maps * regions * (5 * classes + 300)
    seconds += report * (4 + 0.1 * min(classes, 48) + PASS * 2000 * regions * classes)
    return seconds, graphs * size + _memory(dataset, 2, 0)


def slowness() -> float:
    """How many times longer this machine takes than the constants say."""
    matrix, values = np.ones((512, 512)), np.ones((1000, 1000))
    with threadpool_limits(1):
        seconds = min(
            repeat(lambda: (matrix @ matrix, np.exp(values) + values), number=1, repeat=9)
        )
    return seconds / (PRODUCT * 512**3 + 4 * PASS * values.size)
