"""Which fold holds each map out: from a number of folds, or from the user's own."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from eigendecode.design.design import Design, codes, spanning
from eigendecode.design.names import check_spelling
from eigendecode.errors import InputError
from eigendecode.maps.vocabulary import is_covariate
from eigendecode.regions import listing
from eigendecode.scaling import z_scored
from eigendecode.solvers.discriminant import class_means

DEFAULT_FOLDS = 5
SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
PEOPLE = re.compile(
    r"(src|anon)?(sub|subj|subject|participant|person|patient|individual|volunteer|child|animal)s?"
    r"(id|key|code|name|no|nr|num|number)?|(e|i|p|r|s|pt|pat|gu|case|record|study)?id|ppt?"
)
_ID_WORDS = re.compile(r"(?i)(?<![a-z])(id|code|number|study|scan)(?![a-z])")
_STIMULI = re.compile("image|picture|word|categ|type")
_FEWEST_PEOPLE = 8  # for a column that only its maps give away
_ALIKE = 0.15  # the share of the variance within classes that such a column explains


def with_drawn_folds(design: Design, n_folds: int | None, seed: int) -> Design:
    what, n_units = "subjects" if design.groups is None else "groups", design.uncut.max() + 1
    if n_units < 3:
        raise InputError(
            f"Too few {what}: there are {n_units}, and it takes 3 to train, validate and test on "
            f"different ones. Add {what}. To decode within one person, leave out --subject and "
            "give --folds a column of runs."
        )
    if n_units < (n_folds or 0):
        raise InputError(
            f"Too few {what} for {n_folds} folds: there are {n_units}. "
            f"Add {what} or ask for fewer folds."
        )
    folds = design.dealt(n_folds or min(DEFAULT_FOLDS, n_units), seed)
    return _checked(replace(design, held_out_in=folds))


def with_given_folds(design: Design, given: pd.Series) -> Design:
    check_spelling(given.unique(), f"Column {given.name!r}")
    if (given == "").any():
        raise InputError(f"Column {given.name!r} is empty for some maps. Give each map a fold.")
    if given.nunique() < 2:
        raise InputError(f"Column {given.name!r} holds one fold only. Give --folds a number.")
    folds = given.to_numpy(int) if given.str.fullmatch("[0-9]{1,9}").all() else codes(given)
    return _checked(replace(design, held_out_in=folds))


def with_given_split(design: Design, given: pd.Series) -> Design:
    sides = given.str.strip().str.lower().map(SIDES)
    if sides.isna().any() or not {"train", "test"} <= set(sides):
        raise InputError(
            f"Column {given.name!r} must hold train, test and optionally validation, but it holds "
            f"{listing(given.unique())}. For a column of folds, use --folds {given.name}."
        )
    validation = (sides == "validation").to_numpy()
    folds = np.where(sides == "test", 0, -1)
    return _checked(replace(design, held_out_in=folds, validation=validation))


def differ_in_classes(design: Design) -> bool:
    """Whether folds of several subjects or groups go with the labels, beyond the luck of a draw.

    What such a fold shares, like a scanner, would then pass for evidence from each of its people.
    """
    if design.units is None or design.units.max() < 2 * len(design.folds) - 1:
        return False
    shares = pd.crosstab(design.units, design.binned.labels, normalize="index")
    counts = shares.groupby(pd.Series(design.held_out_in).groupby(design.units).first()).sum()
    return bool(chi2_contingency(counts).pvalue < 0.01 or (counts > 0).sum(axis=1).max() == 1)


def find_people(design: Design, maps: np.ndarray, others: pd.DataFrame) -> str | None:
    """A column of `others` that holds people, for a design that names none.

    Folds that split the people of such a column are refused.
    """
    found = [name for name, ids in others.items() if _holds_people(str(name), ids, maps, design)]
    for name in found:
        if torn := spanning(others[name].replace("", None), _sides(design)):
            raise InputError(
                f"The given folds split subjects {listing(torn, 5)} of column {name!r}, so "
                f"held-out maps would not come from unseen people. Give --subject {name} and "
                "--folds a number. If that column does not hold people, remove it."
            )
    return next(map(str, found), None)


def _holds_people(name: str, ids: pd.Series, maps: np.ndarray, design: Design) -> bool:
    """By its name, its ids, or the likeness of the maps that share an id."""
    bare, distinct = re.sub(r"[\W_]+", "", name.casefold()), pd.Series(ids[ids != ""].unique())
    if PEOPLE.fullmatch(bare) or distinct.str.fullmatch(r"(?i)sub(j(ect)?)?[_-]?[a-z]*\d\w*").all():
        return len(distinct) > 1
    of_the_design = is_covariate(_ID_WORDS.sub("", name)) or _STIMULI.search(bare)
    if of_the_design or not _FEWEST_PEOPLE <= len(distinct) <= 0.7 * len(ids):
        return False
    scores, people = z_scored(maps[:, :: 1 + maps.shape[1] // 64]), codes(ids)
    for keys in (design.binned.labels, people):  # take out the classes' means, then the people's
        before = np.square(scores).sum()
        scores -= class_means(scores, keys, keys.max() + 1)[1][keys]
    by_chance = (len(ids) - people.max() - 1) / (len(ids) - 1)
    return bool(np.square(scores).sum() < (1 - _ALIKE) * by_chance * before)


def _sides(design: Design) -> np.ndarray:
    return 2 * np.asarray(design.held_out_in) + (
        0 if design.validation is None else design.validation
    )


def _checked(design: Design) -> Design:
    """Refuse folds that cut a unit, or that leave nothing to learn from or to validate on."""
    for what, ids in (("subject", design.subjects), ("group", design.groups)):
        if ids is not None and (torn := spanning(ids, _sides(design))):
            raise InputError(
                f"The given folds split {what}s {listing(torn, 5)}, so held-out maps would not "
                f"come from unseen {what}s. Keep each {what} in one fold, or give --folds a number."
            )
    if design.is_numeric and not np.ptp(design.labels[design.tested]):
        raise InputError("The test maps all have one value, so there is no R². Change the split.")
    for fold in design.folds:
        training = design.is_trained_in(fold)
        where = "the split" if len(design.folds) == 1 else f"fold {fold}"
        if design.is_numeric and not np.ptp(design.labels[training]):
            raise InputError(f"The training maps of {where} all have one value. Change the folds.")
        if len(classes := np.unique(design.labels[training])) < 2:
            raise InputError(
                f"The training maps of {where} hold one class only, "
                f"{listing(design.classes[classes])}. Each class needs maps from several "
                "subjects: add subjects, or change the folds."
            )
        if design.units is not None and len(np.unique(design.units[training])) < 2:
            raise InputError(
                f"Too few subjects: {where} trains on one subject or group, and validation needs "
                "a second. Add subjects, or ask for more folds."
            )
    return design
