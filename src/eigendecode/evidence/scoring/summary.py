"""Each setting's scores, and paired differences between settings."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from eigendecode.evidence.findings import SETTING, Findings
from eigendecode.evidence.intervals import Estimate, Row, estimate, holm, with_interval
from eigendecode.evidence.permutation.score import p_value
from eigendecode.evidence.scores import placements
from eigendecode.evidence.scoring.numbers import number_scores
from eigendecode.evidence.scoring.pairs import forced_choice

_COMPARISONS = [
    "comparison", "graph", "model", "selection", "n_frequencies", "against",
    "difference", "difference_low", "difference_high", "p_value",
]  # fmt: skip


def summary_table(findings: Findings) -> pd.DataFrame:
    """A row for the whole procedure, one for the signature, then one per setting."""
    p = p_value(findings.tests["scores"]) if findings.tests else np.nan
    rows = [
        _pooled(findings, "chosen", findings.chosen) | {"p_value": p},
        _pooled(findings, "signature", findings.signature_fits),
        *(setting | _scores(findings, fits, len(fits)) for setting, fits in _settings(findings)),
    ]
    table = pd.DataFrame(rows)
    table = table[SETTING + [name for name in table if name not in SETTING]]
    for name in ("n_frequencies", "offset", "depth", "width"):
        table[name] = pd.to_numeric(table[name]).astype("Int64")
    return table.assign(chosen=table["role"] == "chosen", signature=table["role"] == "signature")


def comparison_table(findings: Findings) -> pd.DataFrame:
    """Differences in the score on the same maps. Positive: `against` did worse."""
    settings = [(setting, findings.correct(fits)) for setting, fits in _settings(findings)]
    chosen = findings.correct(findings.chosen)
    procedure = {"model": "chosen"}
    pairs = []
    for setting, correct in settings:
        if setting["role"] == "rival":
            pairs.append(("rival", procedure, setting["model"], chosen - correct))
        elif setting["role"] == "decoder":
            pairs += [
                (contrast[0], setting, contrast[1], correct - other_correct)
                for other, other_correct in settings
                if (contrast := _contrast(setting, other))
            ]
    rows = [procedure | _against_chance(findings, chosen)]
    for kind, setting, against, values in pairs:
        paired = findings.mean(values).of_difference()
        rows.append(
            setting
            | {"comparison": kind, "against": against, "p_value": float(paired.p_differs())}
            | with_interval("difference", paired)
        )
    table = pd.DataFrame(rows).reindex(columns=_COMPARISONS).dropna(subset="difference")
    table["n_frequencies"] = pd.to_numeric(table["n_frequencies"]).astype("Int64")
    by_kind = table.groupby("comparison")["p_value"]
    return table.assign(p_value_corrected=by_kind.transform(lambda p: holm(p.to_numpy())))


def seed_interval(
    fits: pd.DataFrame, per_map: Callable[[pd.DataFrame], np.ndarray]
) -> tuple[float, float]:
    """Student's interval over seeds. It shows the noise of training and says nothing of people."""
    means = np.array([np.nanmean(per_map(run)) for _, run in fits.groupby("seed")])
    low, high = estimate(means, np.arange(len(means)), cross_validated=False).interval()
    return float(low), float(high)


def _pooled(findings: Findings, role: str, fits: pd.DataFrame) -> Row:
    """The row of fits whose setting each fold chose for itself."""
    row: Row = {"dataset": findings.dataset.name, "role": role}
    for name in [name for name in SETTING if name not in row]:
        values, textual = fits[name].unique(), name in ("graph", "model", "selection")
        row[name] = values[0] if len(values) == 1 else "auto" if textual else None
    planned = len(findings.fits[findings.fits["candidate"]].drop_duplicates(["fold", "seed"]))
    row |= _scores(findings, fits, planned)
    if len(findings.names) == 2:
        scores = findings.per_map(fits, lambda fit, _: findings.outcomes[fit]["score"])
        row |= forced_choice(scores, findings.design, len(findings.design.folds) > 1)
    return row


def _settings(findings: Findings) -> Iterator[tuple[Row, pd.DataFrame]]:
    for key, fits in findings.fits.groupby(SETTING, dropna=False, sort=False):
        values = (None if pd.isna(value) else value for value in key)
        yield dict(zip(SETTING, values, strict=True)), fits


def _against_chance(findings: Findings, correct: np.ndarray) -> Row:
    scores, p = findings.score("difference", correct)
    names = {"comparison": "chance", "against": "chance", "p_value": p}
    return {name: value - findings.chance for name, value in scores.items()} | names


def _contrast(decoder: Row, other: Row) -> tuple[str, str] | None:
    """The kind and name of the one way in which `other` departs from `decoder`, if there is one."""
    changed = {name for name in SETTING if name != "role" and decoder[name] != other[name]}
    if other["role"] == "control":
        for name in ("graph", "selection"):
            if changed == {name}:
                return "control", other[name]
    elif changed == {"graph"}:
        return "graph", other["graph"]
    elif changed == {"selection"} and other["selection"] == "band":
        return "band", "band"
    elif other["selection"] == "all" and changed - {"offset"} == {"selection", "n_frequencies"}:
        return None if decoder["offset"] else ("all", "all")
    return None


def _scores(findings: Findings, fits: pd.DataFrame, planned: int) -> Row:
    fits = findings.finished(fits)
    correct = findings.correct(fits)
    name = "r2" if findings.design.is_numeric else "accuracy"
    low, high = np.clip(seed_interval(fits, findings.correct), -np.inf if name == "r2" else 0, 1)
    row: Row = {"fits": planned, "failed": planned - len(fits)}
    row[f"val_{name}"] = fits[f"val_{name}"].astype(float).mean()
    score, _ = findings.score(f"test_{findings.design.metric}", correct)
    if findings.design.is_numeric:
        row |= score | number_scores(findings, fits)
    else:
        accuracy = findings.mean(correct, findings.folds >= 0)
        row |= with_interval("test_accuracy", accuracy, share=True) | score
        row |= with_interval("test_auc", _auc(findings, fits), share=True)
    seeds = {f"test_{name}_seed_low": low, f"test_{name}_seed_high": high}
    return row | seeds | {"chance": findings.chance}


def _auc(findings: Findings, fits: pd.DataFrame) -> Estimate:
    """Maps are ranked within their fold, since two folds' scores are on different scales."""

    def placed(fit: Hashable, rows: np.ndarray) -> np.ndarray:
        return placements(findings.outcomes[fit]["score"], findings.design.labels[rows] == 1)

    mean = findings.mean(findings.per_map(fits if len(findings.names) == 2 else fits[:0], placed))
    # Each class's placements carry the whole AUC, so their errors add and are not averaged.
    return replace(mean, error=2 * mean.error)
