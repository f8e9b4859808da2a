"""Check what a decoder is given, and line its regions up."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from eigendecode import limits
from eigendecode.design.checks.screening import FAR, TELLING_REGIONS, root_mean_square, rows_named
from eigendecode.design.design import Design
from eigendecode.errors import InputError
from eigendecode.regions import is_numbering, join, listing, names_of
from eigendecode.scaling import Scaling

MANY_MAPS = 20
# Of the median map against training. Too small is the worse: a map then sinks into the mean.
LARGEST, SMALLEST, SMALLEST_OF_MANY = 6, 1 / 6, 0.4


def as_maps(X: Any) -> np.ndarray:
    """(maps, regions) floats. NaN is a missing value; infinity is an error."""
    if isinstance(X, pd.DataFrame):
        text = [
            name for name, kind in X.dtypes.items() if not (kind == "O" or is_numeric_dtype(kind))
        ]
        if text:
            raise InputError(
                f"The maps have columns that are not numbers: {listing(text)}. Drop them."
            )
    maps = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
    limits.check_limit(maps.shape[1], limits.MAX_REGIONS, "regions", "Use a coarser atlas.")
    limits.check_limit(len(maps), limits.MAX_MAPS, "maps", "Take a part of them at a time.")
    limits.check_limit(maps.size, limits.MAX_VALUES, "values", "Take a part of the maps at a time.")
    return maps


def columns_for(
    X: Any,
    count: int,
    regions: Sequence[str] | None,
    trained_positions: np.ndarray,
    named: bool,
    model: str,
) -> np.ndarray:
    """The column of X for each of a model's regions: by name, or else as they stood in training."""
    names = names_of(X)
    if (names is None or regions is None) and count != len(trained_positions):
        raise InputError(
            f"X has {count} features, but {model} is expecting {len(trained_positions)} "
            "features as input. Use the atlas it was trained with."
        )
    found = join(names or count, regions or count, have_from="the maps", want_from="the model")
    if found.by_name:
        return found.positions
    if named and not is_numbering(regions or ()):
        warnings.warn(
            "X does not have valid feature names, so its regions are taken to be in the order "
            "of `feature_names_in_`. Pass a DataFrame to join them by name.",
            stacklevel=5,
        )
    return trained_positions


def typical_size(maps: np.ndarray, scaling: Scaling) -> float:
    """The median map's root mean square, in each region's training deviations."""
    return float(np.median(root_mean_square(maps / scaling.scale)))


def check_scale(
    maps: np.ndarray, rows: np.ndarray, scaling: Scaling, typical: float, zeros: str
) -> None:
    """Refuse new maps in other units than the training maps: they would still get a class."""
    if len(empty := rows[np.isnan(maps).all(axis=1)]):
        raise InputError(f"{rows_named(empty)} no value in any region. Drop them.")
    if np.isfinite(scaling.scale).sum() < TELLING_REGIONS or not typical:
        return
    sizes = root_mean_square(maps / scaling.scale) / typical
    distances = root_mean_square((maps - scaling.mean) / scaling.scale)
    size, dense = np.median(sizes), zeros != "real"  # a map of real zeros may be almost empty
    smallest = dense * (SMALLEST_OF_MANY if len(maps) >= MANY_MAPS else SMALLEST)
    if not smallest <= size <= LARGEST or np.median(distances) > 2 * LARGEST:
        raise InputError(
            f"These maps are on another scale than the training maps: {size:.2g} times their "
            f"size, and {np.median(distances):.2g} deviations from their mean. Convert them to the "
            "same units. For a whole study with a like mix of classes, `predict --rescale` or "
            "`decoder.rescaled(maps)` matches each region's mean and spread to the training maps'."
        )
    if len(stray := rows[(sizes < dense / FAR) | (distances > FAR)]):
        raise InputError(
            f"{rows_named(stray)} values over {FAR} times larger or smaller than the training "
            "maps. Check their units, or drop them."
        )


def design_of(maps: np.ndarray, y: Any, groups: Any, validation: Any, numeric: bool) -> Design:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    check_consistent_length(maps, labels, groups, validation)
    if numeric:
        labels = check_array(labels, ensure_2d=False, dtype=float, input_name="y")
    elif not pd.isna(labels).any():  # `Design` has the clearer message for those
        with np.errstate(invalid="ignore"):
            check_classification_targets(labels)
    design = Design.of(labels, None if groups is None else column_or_1d(groups), numeric=numeric)
    if validation is None:
        return design
    validation = np.asarray(validation)
    if validation.dtype != bool or validation.all() or not validation.any():
        raise InputError("`validation` must be a boolean mask of some, but not all, maps.")
    if np.isin(design.uncut[validation], design.uncut[~validation]).any():
        raise InputError("`validation` splits a subject. Put all its maps on one side.")
    return replace(design, validation=validation)
