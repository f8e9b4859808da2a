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


def activation_patterns(z_maps: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Haufe's cov(x, s) / var(s), with s the probability of a class: (classes, regions).

    It is in standard deviations of each region, for the class against all others. NaN for a
    class whose probability never varies.
    """
    outputs = probabilities - probabilities.mean(axis=0)
    spread = np.where(np.ptp(outputs, axis=0) > 0, (outputs**2).sum(axis=0), np.nan)
    return outputs.T @ z_maps / spread[:, None]


def class_pattern_table(findings: Findings, z_maps: pd.DataFrame) -> pd.DataFrame:
    """The activation pattern of each scored class, from held-out maps only."""
    names = np.unique(findings.labels)

    def probabilities(held: Outcome) -> np.ndarray:
        table = np.zeros((len(held.rows), len(names)))
        if held.ablation is not None:
            columns = pd.Index(names).get_indexer(held.ablation.classes)
            table[:, columns] = held.ablation.probabilities
        return table

    outputs = findings.per_map(findings.outcomes_of(findings.chosen), probabilities)
    held_out = ~np.isnan(outputs[:, 0])
    patterns = activation_patterns(z_maps.to_numpy()[held_out], outputs[held_out])
    table = pd.DataFrame(patterns, pd.Index(names, name="label"), z_maps.columns)
    table = table[np.isin(names, findings.labels[findings.scored])].dropna()
    return table.rename_axis(columns="region").stack().reset_index(name="value")
