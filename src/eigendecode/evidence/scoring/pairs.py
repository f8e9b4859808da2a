"""Two classes within people: is the second class's map the one with the higher score?"""

import numpy as np
import pandas as pd

from eigendecode.design.design import Design
from eigendecode.evidence.intervals import Row, estimate, with_interval


def paired_scores(
    scores: np.ndarray, labels: np.ndarray, subjects: np.ndarray | None
) -> pd.DataFrame:
    """Each subject's mean score in class 0 and 1. It is empty unless most subjects have both."""
    table = pd.DataFrame({"subject": subjects, "label": labels, "score": scores}).dropna()
    means = table.groupby(["subject", "label"])["score"].mean().unstack().reindex(columns=[0, 1])
    return pairs if 2 * len(pairs := means.dropna()) > max(len(means), 2) else means[:0]


def forced_choice(scores: np.ndarray, design: Design, cross_validated: bool) -> Row:
    """Its accuracy, where a tie counts half, and Cohen's d of the paired differences."""
    if (pairs := paired_scores(scores, design.labels, design.subjects)).empty:
        return {}
    gaps, units = pairs[1] - pairs[0], pd.Series(design.units).groupby(design.subjects).first()
    hits = (np.sign(gaps.to_numpy()) + 1) / 2
    mean = estimate(hits, units[gaps.index].to_numpy(), cross_validated=cross_validated)
    size = {"test_effect_size": gaps.mean() / (gaps.std() or np.nan)}
    return with_interval("test_forced_choice", mean, share=True) | size
