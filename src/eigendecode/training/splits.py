"""Validation subjects for a fit, out of the maps that it is given."""

import numpy as np

from eigendecode.errors import InputError

INNER_FOLDS = 5


def validation_masks(labels: np.ndarray, groups: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """The inner folds. No group is split, and each fold gets its share of every class."""
    groups = np.arange(len(labels)) if groups is None else groups
    _, first_rows, members = np.unique(groups, return_index=True, return_inverse=True)
    if len(first_rows) < 2:
        raise InputError(
            "All training maps come from one subject, which leaves none for validation. "
            "Add subjects, or choose the validation maps yourself."
        )
    # The mean class number sets patients apart and is alike for subjects who did every task.
    strata = np.bincount(members, labels) / np.bincount(members)
    dealt = np.lexsort([np.random.default_rng(seed).random(len(strata)), strata])
    folds = (np.argsort(dealt) % INNER_FOLDS)[members]
    return [folds == fold for fold in range(folds.max() + 1)]
