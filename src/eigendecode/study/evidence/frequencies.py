"""Which frequencies the chosen procedure keeps, and which of them held-out decoding needs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from eigendecode.study.evidence.findings import Findings, Outcome
from eigendecode.study.evidence.intervals import holm
from eigendecode.study.evidence.matching import neighbor_cosines
from eigendecode.study.evidence.stability import kept_masks
from eigendecode.study.evidence.summary import with_interval


@dataclass(frozen=True)
class _Effects:
    frequencies: np.ndarray  # kept by some chosen fit
    loss: np.ndarray  # (maps, frequencies), 0 in the folds that did not keep one
    margin: np.ndarray


def frequency_tables(findings: Findings, z_maps: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per graph and frequency, and a row per class and kept frequency."""
    ablated = any(held.ablation for held in findings.outcomes_of(findings.chosen))
    overall, by_class = {}, {}
    for name in findings.graphs:
        effects = _effects(findings, name)
        table = _describe(findings, name, z_maps).join(_test(findings, effects))
        verdict = table["p_value"] < 0.05 if ablated and findings.has_intervals else None
        table["informative"] = pd.Series(verdict, table.index, dtype="boolean")
        overall[name], by_class[name] = table, _reliance(findings, effects)
    return (
        pd.concat(overall, names=["graph", "frequency"]).reset_index(),
        pd.concat(by_class, names=["graph"]).reset_index("graph"),
    )


def _describe(findings: Findings, name: str, z_maps: pd.DataFrame) -> pd.DataFrame:
    graph, chosen = findings.graphs[name], findings.chosen
    energy = np.mean((graph.align(z_maps) @ graph.eigenvectors) ** 2, axis=0)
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
            if findings.shuffled_fits is None:
                return total * np.nan
            twins = findings.shuffled_fits.merge(fits[setting].head(1))
        masks = kept_masks(findings, name, twins)
        total += len(fits) * (masks.mean(axis=0) if len(masks) else np.nan)
    return total


def _effects(findings: Findings, name: str) -> _Effects:
    chosen = findings.chosen
    outcomes = []
    for held, graph, fold in zip(
        findings.outcomes_of(chosen), chosen["graph"], chosen["fold"], strict=True
    ):
        ablation = None
        if held.ablation and graph == name:
            numbers = findings.renumber(name, fold, held.ablation.frequencies)
            ablation = replace(held.ablation, frequencies=numbers)
        outcomes.append(replace(held, ablation=ablation))
    kept = [held.ablation.frequencies for held in outcomes if held.ablation]
    frequencies = np.setdiff1d(np.concatenate([[-1], *kept]), [-1])

    def spread(effect: str, held: Outcome) -> np.ndarray:
        table = np.zeros((len(held.rows), len(frequencies)))
        if held.ablation:
            matched = held.ablation.frequencies >= 0
            columns = np.searchsorted(frequencies, held.ablation.frequencies[matched])
            table[:, columns] = getattr(held.ablation, effect)[:, matched]
        return table

    loss, margin = (
        findings.per_map(outcomes, partial(spread, effect))
        for effect in ("loss_increase", "margin_loss")
    )
    return _Effects(frequencies, loss, margin)


def _test(findings: Findings, effects: _Effects) -> pd.DataFrame:
    loss, margin = findings.mean(effects.loss), findings.mean(effects.margin)
    # One fold's test subjects helped the other folds select, so every candidate counts as tested.
    searched = (findings.chosen["selection"] != "band").any()
    candidates = sum(findings.graphs[name].n_regions for name in findings.chosen["graph"].unique())
    n_tests = candidates if searched and findings.folds.max() > 0 else len(effects.frequencies)
    p_values = holm(margin.p_greater(), n_tests)
    p_values[(loss.value <= 0) & ~np.isnan(p_values)] = 1
    columns = with_interval("loss_increase", loss) | with_interval("margin_loss", margin)
    return pd.DataFrame(columns | {"p_value": p_values}, index=effects.frequencies)


def _reliance(findings: Findings, effects: _Effects) -> pd.DataFrame:
    tables = []
    for label in np.unique(findings.labels[findings.scored]):
        mean = findings.mean(effects.margin, findings.scored & (findings.labels == label))
        columns = {"label": label, "frequency": effects.frequencies}
        table = pd.DataFrame(columns | with_interval("reliance", mean))
        table = table.sort_values("reliance", ascending=False, kind="stable")
        tables.append(table.assign(rank=np.arange(1, len(table) + 1)))
    return pd.concat(tables) if tables else pd.DataFrame()
