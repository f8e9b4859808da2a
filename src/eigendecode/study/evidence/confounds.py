"""Regress confounds out of maps, with slopes taken from training maps only."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.regions import match_regions

_MISSING = ["", "n/a", "na", "nan", "null", "none"]
_CODED = re.compile(
    r"((scan|imaging)[\s_.-]?)?(site|scanner|cent(er|re)|batch|cohort|study)[\s_.-]?(id|code)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ConfoundModel:
    """A linear model of each region. Text and codes are categories; other numbers get a slope."""

    levels: dict[str, list[str] | None]  # of each confound; None for a numeric one
    centre: np.ndarray  # (design columns,)
    slopes: np.ndarray  # (design columns, regions)
    regions: list[str]

    @classmethod
    def fit(cls, maps: pd.DataFrame, confounds: pd.DataFrame) -> "ConfoundModel":
        """Fit on training rows. `confounds` holds text, a row per map."""
        levels = {str(name): _levels(str(name), confounds[name]) for name in confounds}
        encoded = _encode(confounds, levels)
        centre = np.nanmean(encoded, axis=0)
        design = np.nan_to_num(encoded - centre)
        scale = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
        centred = (maps - maps.mean()).fillna(0).to_numpy(dtype=float)
        slopes, _, rank, _ = np.linalg.lstsq(design / scale, centred, rcond=1e-10)
        if rank >= len(maps) - 1:
            raise InputError(
                f"The confounds {', '.join(levels)} tell all {len(maps)} training maps apart, so "
                "removing them leaves nothing. Leave out any that is an id or free text."
            )
        return cls(levels, centre, slopes / scale[:, None], [str(name) for name in maps.columns])

    def design(self, confounds: pd.DataFrame) -> np.ndarray:
        """(maps, design columns), centred on the training rows. What is unknown is average."""
        return np.nan_to_num(_encode(confounds, self.levels) - self.centre)

    def count_unknown(self, confounds: pd.DataFrame, name: str) -> int:
        """The rows in which confound `name` is missing, or of a category that training lacked."""
        return int(np.isnan(_encode(confounds, {name: self.levels[name]})[:, 0]).sum())

    def remove(self, maps: pd.DataFrame, confounds: pd.DataFrame) -> pd.DataFrame:
        """The maps less what the confounds predict of them."""
        regions = [str(name) for name in maps.columns]
        order = match_regions(
            self.regions, regions, have_from="the confound model", want_from="the maps"
        )
        return maps - self.design(confounds) @ self.slopes[:, order]

    def to_bundle(self) -> Bundle:
        return Bundle(
            {"centre": self.centre, "slopes": self.slopes},
            {"levels": self.levels, "regions": self.regions},
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "ConfoundModel":
        arrays, meta = bundle.arrays, bundle.meta
        return cls(meta["levels"], arrays["centre"], arrays["slopes"], meta["regions"])


def _text(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.strip().str.lower().str.removesuffix(".0")
    return text.mask(text.isin(_MISSING))


def _numbers(text: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _levels(name: str, column: pd.Series) -> list[str] | None:
    text = _text(column).dropna()
    if text.empty:
        raise InputError(f"Confound {name} has no value in the training maps. Leave it out.")
    # No straight line removes codes: single digits, 01 and 02, or the whole numbers of a `site`.
    whole = text.str.fullmatch(r"\d+").all()
    if whole and (text.str.match(r"0\d").any() or _CODED.fullmatch(name)):
        return sorted(set(text))
    # One stray word, such as an age of "89+", must not turn numbers into categories.
    numeric = np.isfinite(_numbers(text)).mean() > 0.5 and text.str.len().max() > 1
    return None if numeric else sorted(set(text))


def _encode(confounds: pd.DataFrame, levels: dict[str, list[str] | None]) -> np.ndarray:
    """Numbers and indicators, NaN where a value is missing or a category was never seen."""
    columns = []
    for name, known in levels.items():
        if name not in confounds:
            raise InputError(f"The confound {name} is missing. Add a column of that name.")
        text = _text(confounds[name])
        if known is None:
            numbers = _numbers(text)
            if len(words := text[np.isnan(numbers)].dropna()):
                raise InputError(
                    f"Confound {name} holds numbers, but also {words.iloc[0]!r}. "
                    "Make that a number, or n/a if it is unknown."
                )
            columns.append(numbers[:, None])
        else:
            place = pd.Index(known).get_indexer(text)[:, None]
            columns.append(np.where(place < 0, np.nan, place == np.arange(len(known))))
    return np.hstack(columns)
