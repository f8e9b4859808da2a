"""The design of a study. Folds, priors, permutations and intervals all ask it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from eigendecode.design.names import check_one_id_each, check_spelling
from eigendecode.errors import InputError
from eigendecode.limits import MAX_CLASSES, check_limit
from eigendecode.regions import canonical_order, listing

FINAL = -1  # the fold of the final model, which holds nothing out
INNER_FOLDS = 5
ENOUGH_VARIANCE = 0.2  # of a number's, within people or between them, to be studied there
ENOUGH_VALIDATION_MAPS = 2_000  # more would cost time and hardly change a choice


@dataclass(frozen=True)
class Design:
    """Made and checked by `Design.of`. All but `classes` have an entry per map."""

    classes: np.ndarray  # the labels' names, sorted; or the one name of a number
    labels: np.ndarray  # positions in `classes`, or that number's values
    subjects: np.ndarray | None = None
    groups: np.ndarray | None = None
    held_out_in: np.ndarray | None = None  # the fold that tests the map; -1 if a split never does
    validation: np.ndarray | None = None  # a mask, where the user fixed the validation maps
    strata: np.ndarray | None = None  # the cells of categorical confounds
    is_test: np.ndarray | None = None  # in cross-decoding: the kind of map that never trains

    @classmethod
    def of(
        cls, labels: Any, subjects: Any = None, groups: Any = None, numeric: bool = False
    ) -> Self:
        """Messages call each argument by its name, if it is a Series."""
        for values, role in ((labels, "label"), (subjects, "subject"), (groups, "group")):
            if values is not None and (blank := (pd.isna(values) | (_text(values) == "")).sum()):
                raise InputError(
                    f"{_name(values, role)} is empty or NaN for {blank:,} maps, so they have no "
                    f"{role}. Fill it in, or remove those rows."
                )
        ids = (None if own is None else _text(own) for own in (subjects, groups))
        design = cls(*(_numbers if numeric else _classes)(labels), *ids)
        if design.groups is not None:
            check_spelling(np.unique(design.groups), _name(groups, "group"))
            if design.subjects is not None and (torn := spanning(design.subjects, design.groups)):
                raise InputError(
                    f"Subjects {listing(torn, 5)} are in more than one group, so folds of whole "
                    "groups would split them. Give each subject one group, or leave out --group."
                )
        if design.subjects is not None:
            check_one_id_each(design.subjects, design.groups, _name(subjects, "subject"))
        return design

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_numeric(self) -> bool:
        return len(self.classes) == 1

    @property
    def metric(self) -> str:
        """The score, as the tables' columns spell it."""
        return "r2" if self.is_numeric else "balanced_accuracy"

    def chance(self, rows: np.ndarray) -> float:
        """The score that guessing earns on these maps."""
        return 0 if self.is_numeric else 1 / (len(np.unique(self.labels[rows])) or np.nan)

    @cached_property
    def targets(self) -> np.ndarray:
        """What models learn: the classes' positions, or the number in its own deviations."""
        values = self.labels
        return (values - values.mean()) / (values.std() or 1) if self.is_numeric else values

    @cached_property
    def binned(self) -> "Design":
        """With a number's thirds as classes, for the checks that compare classes."""
        if not self.is_numeric:
            return self
        ranks = pd.Series(self.labels).rank().to_numpy()
        thirds = codes(np.where(ranks == ranks.max(), 2, 3 * (ranks - 1) // len(self)))
        return replace(self, classes=np.arange(thirds.max() + 1), labels=thirds)

    def varies_within(self, ids: np.ndarray | None) -> bool:
        """Whether a number varies enough within these subjects or groups to be studied there."""
        within = 0 if ids is None else (self.labels - means_by(ids, self.labels)).var()
        return bool(within >= ENOUGH_VARIANCE * self.labels.var())

    def subset(self, rows: np.ndarray) -> Self:
        """These rows, with the same list of classes."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return replace(self, **{name: v[rows] for name, v in own.items() if v is not None})

    @cached_property
    def units(self) -> np.ndarray | None:
        """Each map's independent unit, from 0: its group if there are any, else its subject."""
        ids = self.subjects if self.groups is None else self.groups
        return None if ids is None else codes(ids)

    @cached_property
    def uncut(self) -> np.ndarray:
        """What no split may cut: the units, else the user's own folds, else single maps."""
        if self.units is not None:
            return self.units
        if self.held_out_in is not None and len(np.unique(self.held_out_in)) > 1:
            return codes(self.held_out_in)
        return np.arange(len(self))

    @cached_property
    def equal_priors(self) -> bool:
        """Whether class sizes reflect recruitment, so that favouring the larger would mislead."""
        if len(self.classes) == 2:
            return True
        if self.subjects is None:
            return False
        return 2 * len(spanning(self.subjects, self.labels)) < len(pd.unique(self.subjects))

    @cached_property
    def folds(self) -> list[int]:
        return [] if self.held_out_in is None else np.unique(self.held_out_in[self.tested]).tolist()

    @property
    def is_testable(self) -> bool:
        """Without ids, maps that resemble each other would count as independent evidence."""
        return self.units is not None

    @property
    def final_fold(self) -> int:
        """A given split's test maps stay out of the final model too."""
        return 0 if (np.asarray(self.held_out_in) < 0).any() else FINAL

    def is_tested_in(self, fold: int) -> np.ndarray:
        return (np.asarray(self.held_out_in) == fold) & self.tested

    def is_trained_in(self, fold: int) -> np.ndarray:
        others = (np.asarray(self.held_out_in) != fold) | (fold == FINAL)
        return others if self.is_test is None else others & ~self.is_test

    @cached_property
    def tested(self) -> np.ndarray:
        """The maps that some fold tests."""
        return (np.asarray(self.held_out_in) >= 0) & (
            True if self.is_test is None else self.is_test
        )

    def dealt(self, n_folds: int, seed: int) -> np.ndarray:
        """Each map's fold from 0: whole units, with the classes spread as evenly as they allow.

        For a number, each run of units with neighbouring values gives one to every fold.
        """
        units, n_classes, random = self.uncut, len(self.classes), np.random.default_rng(seed)
        if self.is_numeric:
            means = np.bincount(units, self.labels) / np.bincount(units)
            runs = np.argsort(np.lexsort([random.random(len(means)), means])) // n_folds
            return (np.argsort(np.lexsort([random.random(len(runs)), runs])) % n_folds)[units]
        cells, sizes = np.unique(units * n_classes + self.labels, return_counts=True)
        unit, label = np.divmod(cells, n_classes)
        # Patients are set apart by the class that most of their maps have; others by their rarest.
        main, rarest = np.full((2, units.max() + 1), n_classes)
        most = sizes > 0.6 * np.bincount(units)[unit]
        main[unit[most]] = label[most]
        np.minimum.at(rarest, unit, np.bincount(label).argsort(kind="stable").argsort()[label])
        order = np.lexsort([random.random(len(main)), rarest, main])
        return (np.argsort(order) % n_folds)[units]

    def validations(self, seed: int, n_folds: int = INNER_FOLDS) -> list[np.ndarray]:
        """Masks of the maps to validate on: the given ones, or as many inner folds as it takes."""
        if self.validation is not None and self.validation.any():
            return [self.validation]
        if not self.uncut.any():
            raise InputError(
                "All training maps come from one subject or group, which leaves none for "
                "validation. Add subjects, or ask for more folds."
            )
        folds = self.dealt(n_folds, seed)
        needed = np.searchsorted(np.bincount(folds).cumsum(), ENOUGH_VALIDATION_MAPS) + 1
        return [folds == fold for fold in range(min(folds.max() + 1, needed))]

    def canonical_rows(self, maps: np.ndarray, regions: Sequence[str]) -> np.ndarray:
        """An order of the rows that is the same, whatever order they and the regions came in."""
        weights = np.random.default_rng(0).random(len(regions))[canonical_order(regions).argsort()]
        content = np.einsum("ij,j->i", np.where(np.isnan(maps), 0, maps), weights)
        return np.lexsort([self.labels, content, *([] if self.units is None else [self.units])])


def codes(values: Any) -> np.ndarray:
    """Number the distinct values from 0, in sorted order."""
    return pd.factorize(np.asarray(values), sort=True, use_na_sentinel=False)[0]


def means_by(ids: Any, values: np.ndarray) -> np.ndarray:
    """For each row, the mean of the values that share its id."""
    keys = codes(ids)
    return (np.bincount(keys, values) / np.bincount(keys))[keys]


def spanning(ids: Any, values: Any) -> list[Any]:
    """The ids whose rows hold more than one value."""
    (keys, names), values = pd.factorize(np.asarray(ids), sort=True), codes(values)
    some = np.zeros(len(names) + 1, dtype=int)  # the last is for rows without an id
    some[keys] = values
    return list(names[np.unique(keys[(values != some[keys]) & (keys >= 0)])])


def _classes(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    given = np.asarray(labels)
    if len(set(map(type, names := pd.unique(given)))) > 1:  # text and numbers, from a spreadsheet
        given = _text(given)
    remedy = "Give classes as labels, not ids. For a measurement, use --target."
    check_limit(len(names), MAX_CLASSES, "classes", remedy)
    check_spelling(names, _name(labels, "label"))
    if len(names) < 2:
        raise InputError(
            f"{_name(labels, 'label')} holds one class, {listing(names)}. Decoding needs two "
            "or more classes: check --label and --where."
        )
    classes, positions = np.unique(given, return_inverse=True)
    return classes, positions


def _numbers(target: Any) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(target, dtype=float)
    if len(values) < 2 or np.ptp(values) <= 1e-12 * np.abs(values).max():
        raise InputError(
            f"{_name(target, 'target')} holds one value in {len(values):,} sample(s), so there is "
            "nothing to predict. Check --target and --where."
        )
    return np.array([str(getattr(target, "name", None) or "target")]), values


def _text(values: Any) -> np.ndarray:
    return np.asarray(values).astype(str)


def _name(values: Any, role: str) -> str:
    name = getattr(values, "name", None)
    return f"The list of {role}s" if name is None else f"Column {name!r}"
