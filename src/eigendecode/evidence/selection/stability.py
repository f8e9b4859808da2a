"""How far pruning keeps the same frequencies, always beside the same for shuffled labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from eigendecode.evidence.findings import Findings
from eigendecode.graph import BrainGraph

_KEYS = ["graph", "model", "n_frequencies"]


@dataclass(frozen=True)
class _Selections:
    """The sets that one setting kept, over its folds and seeds."""

    dataset: str
    graph: str
    model: str
    n_frequencies: int
    labels: str  # "true" or "shuffled"
    basis: BrainGraph
    masks: np.ndarray  # (fits, frequencies)
    folds: np.ndarray
    seeds: np.ndarray

    def named(self, *names: str, suffix: str = "") -> dict[str, object]:
        return {name + suffix: getattr(self, name) for name in names}


def kept_masks(findings: Findings, graph: str, fits: pd.DataFrame) -> np.ndarray:
    """(finished fits, frequencies): 1 where kept. A pattern with no match is left out."""
    finished = [kept for kept in findings.kept(fits) if len(kept)]
    masks = np.zeros((len(finished), findings.graphs[graph].n_regions))
    for mask, kept in zip(masks, finished, strict=True):
        mask[kept[kept >= 0]] = 1
    return masks


def stability_tables(findings: Findings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How often each frequency is kept (if ever), and each setting's mean IoU."""
    counts = []
    ious: dict[tuple[str, str, int], dict[str, object]] = {}
    for own in _selections(findings):
        shares = own.masks.mean(axis=0)
        counts += [
            own.named(*_KEYS, "labels")
            | {"frequency": frequency, "kept": shares[frequency], "fits": len(own.masks)}
            for frequency in np.flatnonzero(shares)
        ]
        chance = {"iou_chance": chance_iou(own.n_frequencies, own.basis.n_regions)}
        row = ious.setdefault((own.graph, own.model, own.n_frequencies), own.named(*_KEYS) | chance)
        row["iou" if own.labels == "true" else "iou_shuffled"] = _mean_iou(own, own)
    return (
        pd.DataFrame(counts, columns=[*_KEYS, "labels", "frequency", "kept", "fits"]),
        pd.DataFrame(list(ious.values()), columns=[*_KEYS, "iou", "iou_shuffled", "iou_chance"]),
    )


def iou_table(datasets: Sequence[Findings]) -> pd.DataFrame:
    """Mean IoU between data sets and models that prune the same basis to the same K."""
    names = ("dataset", "graph", "model")
    every = [own for findings in datasets for own in _selections(findings)]
    rows = [
        a.named(*names, suffix="_a")
        | b.named(*names, suffix="_b")
        | a.named("n_frequencies", "labels")
        | {"iou": _mean_iou(a, b)}
        for a, b in combinations(every, 2)
        if (a.n_frequencies, a.labels) == (b.n_frequencies, b.labels)
        and _same_basis(a.basis, b.basis)
    ]
    columns = [name + side for side in ("_a", "_b") for name in names]
    return pd.DataFrame(rows, columns=[*columns, "n_frequencies", "labels", "iou"])


def chance_iou(n_kept: int, n_frequencies: int) -> float:
    """The expected IoU of two sets drawn uniformly."""
    shared = np.arange(n_kept + 1)
    chances = hypergeom.pmf(shared, n_frequencies, n_kept, n_kept)
    return float(chances @ (shared / (2 * n_kept - shared)))


def _selections(findings: Findings) -> Iterator[_Selections]:
    for labels, fits in (("true", findings.fits), ("shuffled", findings.shuffled_fits)):
        if fits.empty:
            continue
        pruned = (fits["selection"] == "prune") & fits["graph"].isin(list(findings.graphs))
        pruned &= fits["frequencies"] != ""
        for (graph, model, n_kept), own in fits[pruned].groupby(_KEYS):
            masks, basis = kept_masks(findings, graph, own), findings.graphs[graph]
            runs = own["fold"].to_numpy(), own["seed"].to_numpy()
            yield _Selections(
                findings.dataset.name, graph, model, int(n_kept), labels, basis, masks, *runs
            )


def _mean_iou(a: _Selections, b: _Selections) -> float:
    """Fits of one fold share maps and fits of one seed share draws: others are preferred."""
    shared = a.masks @ b.masks.T
    pairs = ~np.eye(len(shared), dtype=bool) if a is b else np.ones(shared.shape, dtype=bool)
    other_fold = (a.folds[:, None] != b.folds) & (a.dataset == b.dataset)
    other_seed = a.seeds[:, None] != b.seeds
    pairs = next((across for across in (other_fold, other_seed) if across.any()), pairs)
    ious = (shared / (2 * a.n_frequencies - shared))[pairs]
    return float(ious.mean()) if len(ious) else np.nan


def _same_basis(a: BrainGraph, b: BrainGraph) -> bool:
    """Equal spectra and, region order aside, equal patterns."""
    return a is b or (
        a.n_regions == b.n_regions
        and np.allclose(a.eigenvalues, b.eigenvalues)
        and np.allclose(np.sort(a.eigenvectors, axis=0), np.sort(b.eigenvectors, axis=0))
    )
