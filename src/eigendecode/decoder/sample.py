"""Check a user's maps and labels, and line the regions up."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from eigendecode import limits
from eigendecode.errors import InputError
from eigendecode.regions import joins_by_name, listing, match_regions, names_of

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder


@dataclass
class Sample:
    """The arguments of `SpectralDecoder.fit`: all that one fit may see."""

    X: Any
    y: Any
    groups: Any = None
    validation: Any = None


def as_maps(X: Any) -> np.ndarray:
    """(maps, regions) floats. NaN is a missing value; infinity is an error."""
    if isinstance(X, pd.DataFrame):
        text = X.select_dtypes(exclude=["number", "bool", "object"]).columns
        if len(text):
            raise InputError(f"X has columns that are not numbers: {listing(text)}. Drop them.")
    maps = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
    limits.check_limit(maps.shape[1], limits.MAX_REGIONS, "regions", "Use a coarser atlas.")
    return maps


def checked(sample: Sample) -> Sample:
    """The sample as arrays, with `groups` as numbers."""
    maps = as_maps(sample.X)
    limits.check_limit(len(maps), limits.MAX_MAPS, "maps", "Train on a part of them.")
    if sample.y is None:
        raise InputError("SpectralDecoder requires y to be passed, but the target y is None.")
    labels = column_or_1d(sample.y, warn=True)
    if pd.isna(labels).any():
        raise InputError("The labels y contain NaN. Drop the maps that have no label.")
    check_classification_targets(labels)
    check_consistent_length(maps, labels, sample.groups, sample.validation)
    n_classes = len(pd.unique(labels))
    limits.check_limit(n_classes, limits.MAX_CLASSES, "classes", "Is y really a class label?")
    if n_classes < 2:
        raise InputError(
            f"The maps hold one class, {str(labels[0])!r}. Decoding needs two or more."
        )
    groups = None if sample.groups is None else pd.factorize(column_or_1d(sample.groups))[0]
    if groups is not None and groups.min() < 0:
        raise InputError("Some maps have no subject in `groups`. Name it, or drop those maps.")
    validation = None if sample.validation is None else np.asarray(sample.validation)
    if validation is not None:
        if validation.dtype != bool or validation.all() or not validation.any():
            raise InputError("`validation` must be a boolean mask of some, but not all, maps.")
        if groups is not None and np.isin(groups[validation], groups[~validation]).any():
            raise InputError("`validation` splits a subject. Put all its maps on one side.")
    return Sample(maps, labels, groups, validation)


def aligned_for_prediction(decoder: "SpectralDecoder", X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The maps, and the column of each of the decoder's regions."""
    maps, names = as_maps(X), names_of(X)
    if np.isnan(maps).all(axis=1).any():
        raise InputError("A map has no value in any region, so it cannot be decoded. Drop it.")
    if joins_by_name(names, decoder.regions_):
        regions = decoder.regions_ or ()
        return maps, match_regions(
            names or (), regions, have_from="the maps", want_from="the model"
        )
    if maps.shape[1] != decoder.n_features_in_:
        raise InputError(
            f"X has {maps.shape[1]} features, but SpectralDecoder is expecting "
            f"{decoder.n_features_in_} features as input. Use the atlas it was trained with."
        )
    if joins_by_name(trained_on := getattr(decoder, "feature_names_in_", None), trained_on):
        warnings.warn(
            "X does not have valid feature names, so its regions are taken to be in the order "
            "of `feature_names_in_`. Pass a DataFrame to join them by name.",
            stacklevel=2,
        )
    return maps, decoder._input_positions


def scaling_of(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each region's mean and deviation. A constant or empty region gets an infinite one."""
    measured = ~np.isnan(maps)
    counts = np.maximum(measured.sum(axis=0), 1)
    mean = maps.sum(axis=0, where=measured, dtype=np.float64) / counts
    deviation = np.sqrt(np.square(maps - mean).sum(axis=0, where=measured) / counts)
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, np.inf)


def z_scored(maps: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A missing value becomes the training mean."""
    scores = maps - mean
    scores /= scale
    scores[np.isnan(scores)] = 0
    return scores
