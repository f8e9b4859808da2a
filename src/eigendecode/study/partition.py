"""Which fold holds each map out, from a number of folds or from the user's own column."""

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.tables import find_column
from eigendecode.maps.rows import subject_column
from eigendecode.regions import listing
from eigendecode.study.dataset import Dataset
from eigendecode.study.evidence.folds import check_partition, codes, independent_units, outer_folds
from eigendecode.study.settings import DataSource

DEFAULT_FOLDS = 5
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def partition(
    source: DataSource, info: pd.DataFrame, seed: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each map's fold (-1 if it is never held out), and the validation maps of a given split."""
    subjects, groups = (column(info, name) for name in (source.subject, source.group))
    if subjects is None:  # a given partition must respect an evident column of people too
        subjects = column(info, unnamed_subjects(source, info))
    elif len(set(subjects)) == 1:
        raise InputError(
            f"Too few subjects: column {source.subject!r} has 1, and it takes 3 to train, validate "
            "and test on different ones. To decode within one person, leave out --subject and give "
            "--folds a column of runs."
        )
    if source.split:
        sides = _sides(info[source.split], source.split)
        check_partition(sides, subjects, groups)
        validation = sides == "validation"
        return np.where(sides == "test", 0, -1), validation if validation.any() else None
    if isinstance(source.folds, str):
        given = info[source.folds]
        folds = given.to_numpy(int) if given.str.fullmatch("[0-9]{1,9}").all() else codes(given)
        if len(np.unique(folds)) < 2:
            raise InputError(
                f"Column {source.folds!r} holds one fold only. Give --folds a number instead."
            )
        check_partition(folds, subjects, groups)
        return folds, None
    n_units = len(np.unique(np.asarray(independent_units(subjects, groups))))
    if n_units < 3:
        what = "groups" if source.group else "subjects"
        raise InputError(
            f"Too few {what}: column {source.group or source.subject!r} has {n_units}, and it "
            f"takes 3 to train, validate and test on different ones. Add {what}, or check that "
            "this is the right column."
        )
    n_folds = source.folds or min(DEFAULT_FOLDS, n_units)
    return outer_folds(info[source.label], subjects, groups, n_folds, seed), None


def unnamed_subjects(source: DataSource, info: pd.DataFrame) -> str | None:
    """A column that plainly holds several people, where the user named none."""
    if source.subject:
        return None
    name = subject_column([name for name in info if not find_column([name], source.label)])
    return name if name and info[name].nunique() > 1 else None


def check_trainable(dataset: Dataset) -> None:
    """Refuse a fold that leaves nothing to learn from or to validate on."""
    units = dataset.units()
    for fold in dataset.folds:
        rows = dataset.train_rows(fold)
        where = "the split" if len(dataset.folds) == 1 else f"fold {fold}"
        if len(classes := np.unique(dataset.labels[rows])) < 2:
            raise InputError(
                f"The training maps of {where} hold one class only, {listing(classes)}. Each "
                "class needs maps from several subjects: add subjects, or change the folds."
            )
        if units is not None and len(np.unique(units[rows])) < 2:
            raise InputError(
                f"Too few subjects: {where} trains on one subject or group, and validation needs "
                "a second. Add subjects, or ask for more folds."
            )


def column(info: pd.DataFrame, name: str | None) -> np.ndarray | None:
    return None if name is None else info[name].to_numpy(dtype=str)


def _sides(given: pd.Series, name: str) -> np.ndarray:
    sides = given.str.strip().str.lower().map(_SPLITS)
    if sides.isna().any() or not {"train", "test"} <= set(sides):
        raise InputError(
            f"Column {name!r} must hold train, test and optionally validation, but it holds "
            f"{listing(given.unique())}. For a column of folds, use --folds {name}."
        )
    return sides.to_numpy(dtype=str)
