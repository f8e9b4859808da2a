"""How the chosen procedure did on each class and subject, and each class's pattern."""

import numpy as np
import pandas as pd

from eigendecode.study.evidence.findings import Findings, Outcome
from eigendecode.study.evidence.summary import with_interval


def confusion_table(findings: Findings) -> pd.DataFrame:
    """Every pair of a held-out class and a class. Counts are means over seeds."""
    names = np.unique(findings.labels)
    counts = np.zeros((len(names), len(names)))
    outcomes = findings.outcomes_of(findings.chosen)
    seeds = np.bincount(np.concatenate([held.rows for held in outcomes]))
    for held in outcomes:
        cells = findings.classes[held.rows], pd.Index(names).get_indexer(held.predicted)
        np.add.at(counts, cells, 1 / seeds[held.rows])
    table = pd.DataFrame(counts.round(9), pd.Index(names, name="label"), names)
    return (
        table[counts.any(axis=1)].rename_axis(columns="predicted").stack().reset_index(name="maps")
    )


def class_score_table(findings: Findings, confusion: pd.DataFrame) -> pd.DataFrame:
    correct = findings.correct(findings.chosen)
    called = confusion.groupby("predicted")["maps"].sum()
    rows = []
    for label, maps in confusion.groupby("label")["maps"].sum().items():
        recall = findings.mean(correct, findings.labels == label)
        hits = float(recall.value) * maps
        rows.append(
            {"label": label, "maps": round(maps)}
            | with_interval("recall", recall, share=True)
            | {"precision": min(1, hits / called[label]) if called[label] else np.nan}
            | {"f1": 2 * hits / (maps + called[label])}
        )
    return pd.DataFrame(rows)


def subject_score_table(findings: Findings) -> pd.DataFrame:
    if findings.subjects is None:
        return pd.DataFrame(columns=["subject", "maps", "accuracy"])
    correct = pd.Series(findings.correct(findings.chosen), pd.Index(findings.subjects)).dropna()
    table = correct.groupby(level=0).agg(maps="size", accuracy="mean")
    return table.reset_index(names="subject")


def class_pattern_table(findings: Findings, z_maps: pd.DataFrame) -> pd.DataFrame:
    """Haufe's activation pattern cov(x, s) / var(s), with s a class's held-out probability.

    It is in standard deviations of each region, for the class against all others.
    """
    names = np.unique(findings.labels)

    def probabilities(held: Outcome) -> np.ndarray:
        table = np.zeros((len(held.rows), len(names)))
        if held.ablation is not None:
            columns = pd.Index(names).get_indexer(held.ablation.classes)
            table[:, columns] = held.ablation.probabilities
        return table

    outputs = findings.per_map(findings.outcomes_of(findings.chosen), probabilities)
    held_out = ~np.isnan(outputs[:, 0])
    outputs = outputs[held_out] - outputs[held_out].mean(axis=0)
    spread = (outputs**2).sum(axis=0)
    shown = (spread > 0) & np.isin(names, findings.labels[findings.scored])
    patterns = outputs[:, shown].T @ z_maps.to_numpy()[held_out] / spread[shown, None]
    table = pd.DataFrame(patterns, pd.Index(names[shown], name="label"), z_maps.columns)
    return table.rename_axis(columns="region").stack().reset_index(name="value")
