"""Which frequencies the chosen procedure keeps, and which of them held-out decoding needs."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from eigendecode.evidence.findings import Findings
from eigendecode.evidence.intervals import holm
from eigendecode.evidence.selection.stability import kept_masks
from eigendecode.evidence.summary import with_interval
from eigendecode.graph.matching import neighbor_cosines


def frequency_tables(findings: Findings, z_maps: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per graph and frequency, and a row per class and kept frequency."""
    ablated = any("margin_loss" in findings.outcomes[index] for index in findings.chosen.index)
    overall, by_class = {}, {}
    for name in findings.graphs:
        kept, loss, margin = _effects(findings, name)
        table = _describe(findings, name, z_maps).join(_test(findings, loss, margin).set_axis(kept))
        verdict = table["p_value"] < 0.05 if ablated and findings.has_intervals else None
        table["informative"] = pd.Series(verdict, table.index, dtype="boolean")
        overall[name], by_class[name] = table, _reliance(findings, kept, margin)
    return (
        pd.concat(overall, names=["graph", "frequency"]).reset_index(),
        pd.concat(by_class, names=["graph"]).reset_index("graph"),
    )


def _describe(findings: Findings, name: str, z_maps: np.ndarray) -> pd.DataFrame:
    graph, chosen = findings.graphs[name], findings.chosen
    energy = np.mean(graph.gft(findings.dataset.named(z_maps)) ** 2, axis=0)
    own = chosen[chosen["graph"] == name]
    matches = [match for (of, _), match in findings.matches.items() if of == name]
    every = np.arange(graph.n_regions)
    return pd.DataFrame(
        {
            "eigenvalue": graph.eigenvalues,
            "energy": energy / (energy.sum() or 1),
            "kept": kept_masks(findings, name, own).sum(axis=0) / len(chosen),
            "kept_shuffled": _kept_shuffled(findings, name, own) / len(chosen),
            "identifiable": ~np.isin(every, list(graph.unidentifiable)),
            "neighbor_cosine": neighbor_cosines(graph),
            "matched": np.mean([np.isin(every, match) for match in matches or [every]], axis=0),
        }
    )


def _kept_shuffled(findings: Findings, name: str, chosen: pd.DataFrame) -> np.ndarray:
    """How many of the chosen fits' settings keep each frequency once the labels are shuffled."""
    total = np.zeros(findings.graphs[name].n_regions)
    setting = ["graph", "model", "selection", "n_frequencies"]
    for _, fits in chosen.groupby(setting):
        twins = fits  # only pruning looks at the labels
        if fits["selection"].iloc[0] == "prune":
            twins = findings.shuffled_fits.merge(fits[setting].head(1))
        masks = kept_masks(findings, name, twins)
        total += len(fits) * (masks.mean(axis=0) if len(masks) else np.nan)
    return total


def _effects(findings: Findings, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frequencies that some chosen fit kept, and each map's loss and margin without each.

    Those are 0 in the folds that did not keep it.
    """
    numbers = {
        fit.Index: findings.renumber(name, fit.fold, outcome["frequencies"])
        for fit in findings.chosen.itertuples()
        if fit.graph == name and "frequencies" in (outcome := findings.outcomes[fit.Index])
    }
    kept = np.setdiff1d(np.concatenate([[-1], *numbers.values()]), [-1])

    def spread(effect: str, fit: Hashable, rows: np.ndarray) -> np.ndarray:
        table = np.zeros((rows.sum(), len(kept)))
        if fit in numbers:
            matched = numbers[fit] >= 0
            table[:, np.searchsorted(kept, numbers[fit][matched])] = findings.outcomes[fit][effect][
                :, matched
            ]
        return table

    loss, margin = (
        findings.per_map(findings.chosen, partial(spread, effect), kept.shape)
        for effect in ("loss_increase", "margin_loss")
    )
    return kept, loss, margin


def _test(findings: Findings, losses: np.ndarray, margins: np.ndarray) -> pd.DataFrame:
    loss, margin = findings.mean(losses), findings.mean(margins)
    # One fold's test subjects helped the other folds select, so every candidate counts as tested.
    searched = (findings.chosen["selection"] != "band").any() and len(findings.design.folds) > 1
    candidates = sum(findings.graphs[name].n_regions for name in findings.chosen["graph"].unique())
    p_values = holm(margin.p_greater(), candidates if searched else losses.shape[1])
    p_values[(loss.value <= 0) & ~np.isnan(p_values)] = 1
    columns = with_interval("loss_increase", loss) | with_interval("margin_loss", margin)
    return pd.DataFrame(columns | {"p_value": p_values})


def _reliance(findings: Findings, kept: np.ndarray, margins: np.ndarray) -> pd.DataFrame:
    tables, labels = [], findings.design.labels
    for label in np.unique(labels[findings.scored]):
        mean = findings.mean(margins, findings.scored & (labels == label))
        columns = {"label": findings.names[label], "frequency": kept}
        table = pd.DataFrame(columns | with_interval("reliance", mean))
        table = table.sort_values("reliance", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(1, len(table) + 1)))
    return pd.concat(tables) if tables else pd.DataFrame()
