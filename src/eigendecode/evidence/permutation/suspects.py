"""Columns that the user did not name, but that predict the labels and so may be what decodes."""

import numpy as np
import pandas as pd

from eigendecode.design.confounds import ConfoundModel
from eigendecode.design.dataset import Dataset
from eigendecode.design.metrics import accuracies, r_squared
from eigendecode.evidence.permutation.contrasts import Contrasts
from eigendecode.evidence.permutation.families import corrected_sums, permuted
from eigendecode.evidence.scores import guessed
from eigendecode.scaling import z_scored

DRAWS = 199
LEAST_LEAD = 0.02  # over chance: in a huge study, any column differs a little between classes


def suspect_table(dataset: Dataset) -> pd.DataFrame:
    """A row per column, tested as the bands are. One that passes gets its held-out score alone."""
    columns = ["column", "p_value_corrected", "score", "suspect"]
    dataset = dataset.described
    if dataset.others is None or dataset.others.empty:
        return pd.DataFrame(columns=columns)
    design, others, nothing = dataset.design, dataset.others, dataset.values[:, :0]
    encoded = [
        z_scored(ConfoundModel.fit(nothing, [], others[[name]]).design(others)) for name in others
    ]
    contrasts = Contrasts.of(np.hstack(encoded), design, dataset.confound_columns())
    starts = np.cumsum([0, *(own.shape[1] for own in encoded[:-1])]).tolist()
    _, sums = permuted(contrasts, design, starts, DRAWS, 0)

    rows, tested = [], design.tested
    for name, own, p in zip(others, encoded, corrected_sums(sums), strict=True):
        score, guesses = np.nan, np.zeros_like(design.labels)
        if p <= 0.05:
            for test in map(design.is_tested_in, design.folds):
                guesses[test] = guessed(own[~test], design.labels[~test], own[test])
            pair = design.labels[tested], guesses[tested]
            score = r_squared(*pair) if design.is_numeric else accuracies(*pair, design.labels)[1]
        rows.append([name, p, score, score - design.chance(tested) > LEAST_LEAD])
    return pd.DataFrame(rows, columns=columns).sort_values("score", ascending=False, kind="stable")
