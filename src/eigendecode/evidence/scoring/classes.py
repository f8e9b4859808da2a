"""How the chosen procedure did on each map, class and subject, and each class's pattern."""

import numpy as np
import pandas as pd
from scipy.special import expit

from eigendecode.evidence.findings import Findings
from eigendecode.evidence.intervals import with_interval
from eigendecode.evidence.permutation.families import contrasts_of, corrected


def prediction_table(findings: Findings) -> pd.DataFrame:
    design, names, parts = findings.design, findings.names.astype(object), []
    for fit in findings.chosen.itertuples():
        rows, outcome = design.is_tested_in(fit.fold), findings.outcomes[fit.Index]
        columns = {
            "row": findings.dataset.rows[rows],
            "subject": "" if design.subjects is None else design.subjects[rows],
        }
        if design.is_numeric:
            columns |= {"target": design.labels[rows], "predicted": outcome["predicted"]}
        else:
            columns["label"] = names[design.labels[rows]]
            columns["predicted"] = names[outcome["predicted"]]
            columns["probability"] = expit(
                (scores := outcome["scores"]).max(axis=1).astype(float)
            ).round(8)
            columns |= dict(zip("score_" + names, scores.T, strict=True))
        parts.append(pd.DataFrame({"fold": fit.fold, "seed": fit.seed} | columns))
    return pd.concat(parts).sort_values(["fold", "seed", "row"])


def confusion_table(findings: Findings) -> pd.DataFrame:
    """Every pair of a held-out class and a class. Counts are means over seeds."""
    names, design = findings.names, findings.design
    counts, seeds = np.zeros((len(names), len(names))), findings.chosen["fold"].value_counts()
    for index, fold in findings.chosen["fold"].items():
        cells = design.labels[design.is_tested_in(fold)], findings.outcomes[index]["predicted"]
        np.add.at(counts, cells, 1 / seeds[fold])
    table = pd.DataFrame(counts.round(9), pd.Index(names, name="label"), names)
    return (
        table[counts.any(axis=1)].rename_axis(columns="predicted").stack().reset_index(name="maps")
    )


def class_score_table(findings: Findings, confusion: pd.DataFrame) -> pd.DataFrame:
    correct, labels = findings.correct(findings.chosen), findings.names[findings.design.labels]
    called = confusion.groupby("predicted")["maps"].sum()
    rows = []
    for label, maps in confusion.groupby("label", sort=False)["maps"].sum().items():
        recall = findings.mean(correct, labels == label)
        hits = float(recall.value) * maps
        rows.append(
            {"label": label, "maps": round(maps)}
            | with_interval("recall", recall, share=True)
            | {"precision": min(1, hits / called[label]) if called[label] else np.nan}
            | {"f1": 2 * hits / (maps + called[label])}
        )
    return pd.DataFrame(rows)


def subject_score_table(findings: Findings) -> pd.DataFrame:
    design, name, scores = findings.design, "accuracy", findings.correct(findings.chosen)
    if design.is_numeric:
        name, scores = "mae", np.abs(findings.predicted(findings.chosen) - design.labels)
    table = pd.DataFrame({"subject": design.subjects, name: scores}).dropna()
    return table.groupby("subject")[name].agg(maps="size", **{name: "mean"}).reset_index()


def activation_patterns(z_maps: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Haufe's cov(x, s) / var(s), with s the probability of a class: (classes, regions).

    It is in standard deviations of each region, for the class against all others. NaN for a
    class whose probability never varies.
    """
    outputs = probabilities - probabilities.mean(axis=0)
    spread = np.where(np.ptp(outputs, axis=0) > 0, (outputs**2).sum(axis=0), np.nan)
    return outputs.T @ z_maps / spread[:, None]


def class_pattern_table(findings: Findings) -> pd.DataFrame:
    """Each scored class's activation pattern from held-out maps, and each region's test."""
    names, design = findings.names, findings.design
    if design.is_numeric:  # for one deviation of the number
        outputs, scored = findings.predicted(findings.chosen)[:, None] / design.labels.std(), names
    else:
        scored = names[design.labels[findings.scored]]
        outputs = findings.per_map(
            findings.chosen,
            lambda fit, _: expit(findings.outcomes[fit]["scores"]),
            names.shape,
        )
    held_out = ~np.isnan(outputs[:, 0])
    patterns = activation_patterns(findings.dataset.z_maps()[held_out], outputs[held_out])
    (effects,), (t,) = contrasts_of(findings.dataset).against_the_rest()
    p_values = corrected(t**2, findings.tests.get("regions"))
    columns = {"value": patterns, "effect": effects, "p_value_corrected": p_values}
    rows = pd.MultiIndex.from_product([names, findings.dataset.regions], names=["label", "region"])
    table = pd.DataFrame({name: own.ravel() for name, own in columns.items()}, rows).reset_index()
    return table[table["label"].isin(scored)].dropna(subset="value")
