"""What a user should know of a data set that is accepted as it is."""

import numpy as np
import pandas as pd

from eigendecode.regions import listing
from eigendecode.study.dataset import Dataset
from eigendecode.study.partition import unnamed_subjects
from eigendecode.study.settings import DataSource

_TELLING_REGIONS = 16  # maps that agree on fewer may do so by chance


def cautions(source: DataSource, info: pd.DataFrame, dataset: Dataset) -> list[str]:
    notes = []
    if name := unnamed_subjects(source, info):
        notes.append(f"Add --subject {name} for intervals over subjects and tests of frequencies.")
    if count := int((dataset.labels == "n/a").sum()):
        notes.append(
            f"'n/a' is decoded as a class of {count:,} maps. If it means unknown, empty its cells."
        )
    if len(copies := _copies_across_folds(dataset)):
        notes.append(
            f"{len(copies):,} maps have an identical twin on the other side of a fold, which "
            f"inflates the scores. Counted from 0, they are rows {listing(dataset.rows[copies])}. "
            "Remove the copies."
        )
    return notes


def confound_notes(dataset: Dataset) -> list[str]:
    """How each confound was modelled. Refuses those that cannot be, in any fold."""
    notes: list[str] = []
    if (confounds := dataset.confounds) is None:
        return notes
    kinds, unknown = {}, dict.fromkeys(confounds, 0)
    for data in map(dataset.fold, dataset.folds):
        assert data.confound_model is not None
        for name, levels in data.confound_model.levels.items():
            kinds[name] = "a straight line" if levels is None else "categories"
            unknown[name] += data.confound_model.count_unknown(confounds.iloc[data.test_rows], name)
    notes.append(f"Confounds: {', '.join(f'{name} as {kind}' for name, kind in kinds.items())}.")
    return notes + [
        f"Confound {name} is missing, or of a category that training never saw, for {count:,} "
        "held-out maps. Its effect stays in those."
        for name, count in unknown.items()
        if count
    ]


def _copies_across_folds(dataset: Dataset) -> np.ndarray:
    values = dataset.values
    if values.shape[1] < _TELLING_REGIONS:
        return np.arange(0)
    glimpse = pd.DataFrame(values[:, :: values.shape[1] // _TELLING_REGIONS])
    rows = np.flatnonzero(glimpse.duplicated(keep=False))
    contents = [hash(values[row].tobytes()) for row in rows]
    folds = pd.Series(dataset.held_out_in[rows]).groupby(np.array(contents)).transform("nunique")
    return rows[folds.to_numpy() > 1]
