"""How well a number was predicted, beyond R²: errors and correlations, over subjects."""

import numpy as np
import pandas as pd

from eigendecode.design.design import means_by, spanning
from eigendecode.evidence.findings import Findings
from eigendecode.evidence.intervals import Row, with_interval


def number_scores(findings: Findings, fits: pd.DataFrame) -> Row:
    design = findings.design
    predicted = findings.predicted(fits)
    error = with_interval("test_mae", findings.mean(np.abs(predicted - design.labels)))
    error["test_mae_low"] = np.maximum(error["test_mae_low"], 0)
    everyone = np.zeros(len(design))
    found = error | _correlation("test_correlation", findings, predicted, everyone, design.labels)
    if design.subjects is not None and spanning(design.subjects, design.labels):
        within = design.subjects, design.labels - means_by(design.subjects, design.labels)
        found |= _correlation("test_within_correlation", findings, predicted, *within)
    return found


def _correlation(
    name: str, findings: Findings, predicted: np.ndarray, ids: np.ndarray, values: np.ndarray
) -> Row:
    """Pearson's r, after each id's mean prediction is taken out, with Fisher's interval."""
    rows, terms = findings.scored & ~np.isnan(predicted), np.full(len(predicted), np.nan)
    if rows.any():
        a, b = predicted[rows] - means_by(ids[rows], predicted[rows]), values[rows]
        a, b = ((own - own.mean()) / (own.std() or np.nan) for own in (a, b))
        r = np.clip(np.mean(a * b), -1 + 1e-12, 1 - 1e-12)
        terms[rows] = np.arctanh(r) + (a * b - r * (a**2 + b**2) / 2) / (1 - r**2)
    return {key: np.tanh(own) for key, own in with_interval(name, findings.mean(terms)).items()}
