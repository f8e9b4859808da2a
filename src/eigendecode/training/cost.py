"""What a fit will take, and from that how many to stack and whether to compile."""

from typing import NamedTuple

from eigendecode.errors import InputError
from eigendecode.recipes import BATCH, Network, Setting
from eigendecode.training.backend import Backend
from eigendecode.training.batches import steps_per_pass

CPU_CACHE = 32 * 2**20  # on a CPU, stacking pays only while the stack stays in cache
LARGEST_STACK = 64
COMPILE_ABOVE_SECONDS = {"cpu": 2, "gpu": 60}  # loading the kernels takes 0.5 s and up to 30 s


class Cost(NamedTuple):
    """Of one network. `seconds` is rough, and without compiling."""

    seconds: float
    bytes: int
    hot_bytes: int  # those that every step touches


def estimate(
    setting: Setting,
    network: Network,
    n_maps: int,
    n_regions: int,
    n_classes: int,
    backend: Backend,
) -> Cost:
    """The cost of one network on `n_maps` training maps; an error if it cannot fit in memory."""
    phases = [(network.train, setting.n_frequencies)]
    if setting.selection == "prune":
        phases = [(network.prune, n_regions)] if network.prune else []
        phases.append((network.retrain, setting.n_frequencies))
    seconds = (4 * n_maps * n_regions**2 + 10 * n_regions**3) / 5e10  # transform and whiten
    hot_bytes, width = 0, backend.working_type.itemsize
    for phase, frequencies in phases:
        weights, activations, flops = step_sizes(
            setting, network, frequencies, n_regions, n_classes
        )
        state = weights * (2 * backend.master_type.itemsize + 4 * width)
        hot_bytes = max(hot_bytes, state + 4 * width * activations)
        steps = phase.epochs * len(phase.passes) * steps_per_pass(phase, n_maps)
        traffic = 100 * weights + 30 * width * activations
        seconds += steps * (0.5 if phase.patience else 1) * _step_seconds(flops, traffic, backend)
    size = hot_bytes + 3 * 8 * n_maps * phases[0][1]
    if size > backend.memory:
        raise InputError(
            f"Training this {setting.model} needs about {size / 2**30:,.1f} GB, and "
            f"{backend.memory / 2**30:,.1f} GB is free on the {backend.device}. Use a smaller "
            "width or depth, fewer frequencies or jobs, or a machine with more memory."
        )
    return Cost(seconds, size, hot_bytes)


def stack_size(cost: Cost, n_fits: int, backend: Backend) -> int:
    """The size of equal stacks that hold `n_fits` within half the free memory."""
    most = min(backend.memory // (2 * cost.bytes), LARGEST_STACK)
    if not backend.on_gpu:
        most = min(most, CPU_CACHE // cost.hot_bytes)
    n_stacks = -(-n_fits // max(most, 1))
    return -(-n_fits // n_stacks)


def worth_compiling(cost: Cost, n_fits: int, backend: Backend) -> bool:
    if backend.compile == "auto":
        return cost.seconds * n_fits > COMPILE_ABOVE_SECONDS["gpu" if backend.on_gpu else "cpu"]
    return bool(backend.compile)


def step_sizes(
    setting: Setting, network: Network, frequencies: int, regions: int, classes: int
) -> tuple[int, int, int]:
    """Weights, activations of a batch, and floating-point operations of a step."""
    depth, width = network.depth, network.width
    if setting.model == "resnet":
        weights = frequencies * width * (1 + 2 * depth * width) + width * classes
        activations = (2 * depth + 1) * (regions + frequencies) * BATCH * width
        transforms = (4 * depth + 1) * regions * frequencies * width
        return weights, activations, BATCH * (6 * weights + 4 * transforms)
    weights = frequencies * classes
    if setting.model == "mlp":
        weights = width * (frequencies + (depth - 1) * width + classes)
    return weights, BATCH * (depth * width + frequencies), 6 * BATCH * weights


def _step_seconds(flops: int, traffic: int, backend: Backend) -> float:
    speed = {"bfloat16": 4, "float32": 1, "float64": 0.5}[backend.precision]
    if backend.on_gpu:
        return 1e-4 + flops / (speed * 4e13) + traffic / 2e12
    return 2e-4 + (flops / (speed * 7e10) + traffic / 2e10) / backend.threads
