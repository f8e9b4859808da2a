"""Folds that keep subjects whole, and the label permutations that each design allows."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from eigendecode.errors import InputError


def codes(values: ArrayLike) -> np.ndarray:
    """Number the distinct values from 0, in sorted order."""
    return pd.factorize(np.asarray(values), sort=True, use_na_sentinel=False)[0]


def independent_units(subjects: ArrayLike | None, groups: ArrayLike | None) -> np.ndarray | None:
    """Each row's independent unit, from 0: its group if given, else its subject."""
    if groups is None:
        return None if subjects is None else codes(subjects)
    if subjects is not None and (torn := _spanning(subjects, groups)):
        raise InputError(
            f"Subjects {_some(torn)} are in more than one group, so folds of whole groups would "
            "split them. Give each subject one group, or leave out --group."
        )
    return codes(groups)


def outer_folds(
    labels: ArrayLike, subjects: ArrayLike | None, groups: ArrayLike | None, n_folds: int, seed: int
) -> np.ndarray:
    """Each row's fold, from 0: whole units, with the classes spread as evenly as they allow.

    With neither subjects nor groups, every row is a unit.
    """
    classes, units = codes(labels), independent_units(subjects, groups)
    what = "groups" if groups is not None else "maps" if units is None else "subjects"
    units = np.arange(len(classes)) if units is None else units
    n_units = units.max() + 1
    if n_folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {n_folds}. Ask for more.")
    if n_units < n_folds:
        raise InputError(
            f"Too few {what} for {n_folds} folds: there are {n_units}. "
            f"Add {what} or ask for fewer folds."
        )
    unit_class = classes[np.unique(units, return_index=True)[1]]
    one_class_each = not _spanning(units, classes)
    if one_class_each and np.bincount(unit_class).max() >= n_folds:
        splits = StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(
            unit_class, unit_class
        )
        return _fold_of(splits, n_units)[units]
    if np.bincount(classes).max() >= n_folds:
        shuffled = np.random.default_rng(seed).permutation(n_units)[units]
        splits = StratifiedGroupKFold(n_folds).split(classes, classes, shuffled)
        folds = _fold_of(splits, len(classes))
        if len(np.unique(folds)) == n_folds:
            return folds
    # So many folds that nothing can be stratified: deal the units out, class by class.
    order = np.lexsort((np.random.default_rng(seed).random(n_units), unit_class))
    return (np.argsort(order) % n_folds)[units]


def check_partition(
    assignment: ArrayLike, subjects: ArrayLike | None, groups: ArrayLike | None
) -> None:
    """Refuse a given fold or split column that puts one subject or group on two sides."""
    for what, ids in (("subject", subjects), ("group", groups)):
        if ids is not None and (torn := _spanning(ids, assignment)):
            raise InputError(
                f"The given folds split {what}s {_some(torn)}, so held-out maps would not come "
                f"from unseen {what}s. Keep each {what} in one fold, or give --folds a number."
            )


def shuffle_labels(
    labels: ArrayLike,
    subjects: ArrayLike | None,
    groups: ArrayLike | None,
    seed: int,
    blocks: ArrayLike | None = None,
) -> np.ndarray:
    """Labels with their link to the maps broken, for the shuffled-label control.

    A label that belongs to a whole subject or group moves as a whole. No label leaves its block,
    unless then none could move at all, as when each patient is a fold.
    """
    labels = np.asarray(labels)
    movers, strata = np.arange(len(labels)), np.zeros(len(labels), dtype=int)
    for ids in (subjects, groups):
        if ids is None:
            continue
        if _spanning(ids, labels):
            strata = codes(ids)
            break
        movers = codes(ids)
    if blocks is not None:
        blocked = codes(blocks) * len(labels) + strata
        strata = blocked if _spanning(blocked, labels) else strata
    first_rows = np.unique(movers, return_index=True)[1]
    strata = strata[first_rows]
    donors = np.empty_like(first_rows)
    random = np.random.default_rng(seed).random(len(strata))
    donors[np.argsort(strata, kind="stable")] = first_rows[np.lexsort((random, strata))]
    return labels[donors[movers]]


def permute_labels(
    labels: ArrayLike,
    subjects: ArrayLike | None,
    groups: ArrayLike | None,
    seed: int,
    blocks: ArrayLike | None = None,
) -> np.ndarray:
    """One draw of the permutation test. Give the folds as `blocks`.

    As `shuffle_labels`, but a subject's repeats of one class move together: they resemble each
    other even where nothing holds across subjects. Classes of very unequal size cannot trade
    places without changing the design, so there single maps move.
    """
    labels = np.asarray(labels)
    permuted = shuffle_labels(labels, subjects, groups, seed, blocks)
    if subjects is None or not _spanning(subjects, labels):
        return permuted
    rng = np.random.default_rng([seed, 1])
    for rows in pd.Series(labels).groupby(codes(subjects)).indices.values():
        names, own, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
        if counts.max() <= 2 * counts.min():
            permuted[rows] = rng.permutation(names)[own]
    return permuted


def _fold_of(splits: Iterable[tuple[np.ndarray, np.ndarray]], n_rows: int) -> np.ndarray:
    folds = np.empty(n_rows, dtype=int)
    with warnings.catch_warnings():  # a class too rare for every fold is noted with the scores
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, held_out) in enumerate(splits):
            folds[held_out] = fold
    return folds


def _spanning(ids: ArrayLike, values: ArrayLike) -> list[str]:
    """The ids whose rows hold more than one value."""
    distinct = pd.Series(codes(values)).groupby(np.asarray(ids)).nunique()
    return [str(name) for name in distinct.index[distinct > 1]]


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
