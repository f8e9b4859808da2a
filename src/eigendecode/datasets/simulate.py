"""Simulated subjects whose classes differ on known graph frequencies and nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eigendecode.datasets.toy_brain import toy_graph, toy_regions
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph

_SUBJECT_SHARE = 0.3  # of the variance within a class, the part that is a subject's own offset


@dataclass(frozen=True)
class Simulation:
    """Simulated maps and the truth behind them."""

    maps: pd.DataFrame  # (maps, regions)
    labels: np.ndarray  # "class1", "class2", ... per map
    subjects: np.ndarray  # "sub-01", "sub-02", ... per map
    connectome: pd.DataFrame
    graph: BrainGraph
    planted: tuple[int, ...]  # ascending; empty when there is no signal
    planted_by_class: dict[str, tuple[int, ...]]


def simulate(
    n_subjects: int = 20,
    n_classes: int = 4,
    n_regions: int = 64,
    maps_per_class: int = 4,
    planted: Sequence[int] | None = None,
    effect: float = 2.4,
    decoys: Sequence[int] = (),
    decoy_variance: float = 10,
    seed: int = 0,
    *,
    between_subjects: bool = False,
) -> Simulation:
    """Draw maps in the Fourier basis of a made-up two-hemisphere graph.

    Every frequency has variance 1, the planted ones too, so variance gives no hint of them.

    Parameters
    ----------
    maps_per_class
        Maps of each class from each subject.
    planted
        Frequencies that carry the classes, dealt to them in turn. By default one per class,
        spread from low to high. Classes share frequencies only if there are too few.
    effect
        Length of a class's shift, in standard deviations within a class. 0 gives no signal.
    decoys
        Frequencies that say nothing of the class and have `decoy_variance` in place of 1.
    seed
        Picks the subjects. The graph and the classes' patterns do not depend on it.
    between_subjects
        Give each subject one class, as with patients and controls.
    """
    if min(n_subjects, n_classes, maps_per_class) < 1 or n_regions < 2:
        raise InputError("Simulate at least one subject, class and map, and two regions.")
    if planted is None:
        free = [frequency for frequency in range(1, n_regions) if frequency not in decoys]
        spread = np.linspace(0.05, 0.85, n_classes) * len(free)
        planted = [free[place] for place in np.unique(spread.astype(int))] if free else []
    used = [*planted, *decoys]
    if len(set(used)) < len(used) or not set(used) <= set(range(n_regions)):
        raise InputError(
            f"Planted and decoy frequencies must all differ and lie from 0 to {n_regions - 1}."
        )

    subjects, classes = np.divmod(np.arange(n_subjects * n_classes), n_classes)
    if between_subjects:
        subjects, classes = np.arange(n_subjects), np.arange(n_subjects) % n_classes
    subjects, classes = subjects.repeat(maps_per_class), classes.repeat(maps_per_class)

    rng = np.random.default_rng(seed)
    offsets = rng.normal(0, np.sqrt(_SUBJECT_SHARE), (n_subjects, n_regions))
    noise = rng.normal(0, np.sqrt(1 - _SUBJECT_SHARE), (len(classes), n_regions))
    shifts = effect * _class_patterns(planted, n_classes, n_regions)
    spectra = (shifts[classes] + offsets[subjects] + noise) / np.sqrt(1 + shifts.var(axis=0))
    spectra[:, list(decoys)] *= np.sqrt(decoy_variance)

    regions = toy_regions(n_regions)
    connectome, graph = toy_graph(regions)
    maps = pd.DataFrame(spectra @ graph.eigenvectors.T, columns=graph.regions)
    class_names = _numbered("class", n_classes, digits=1)
    return Simulation(
        maps=maps[connectome.columns],
        labels=class_names[classes],
        subjects=_numbered("sub-", n_subjects, digits=2)[subjects],
        connectome=connectome,
        graph=graph,
        planted=tuple(np.flatnonzero(shifts.any(axis=0)).tolist()),
        planted_by_class={
            name: tuple(np.flatnonzero(shift).tolist())
            for name, shift in zip(class_names.tolist(), shifts, strict=True)
        },
    )


def _class_patterns(planted: Sequence[int], n_classes: int, n_regions: int) -> np.ndarray:
    """(classes, frequencies). Classes that must share a frequency sit at 1, -1, 2, -2... on it."""
    patterns = np.zeros((n_classes, n_regions))
    for label in range(n_classes if len(planted) else 0):
        turn, first = divmod(label, len(planted))
        own = list(planted)[first::n_classes]
        patterns[label, own] = (-1) ** turn * (1 + turn // 2) / np.sqrt(len(own))
    return patterns


def _numbered(prefix: str, count: int, digits: int) -> np.ndarray:
    width = max(digits, len(str(count)))
    return np.array([f"{prefix}{number:0{width}}" for number in range(1, count + 1)])
