"""Faults in the maps that would pass for a result: telling gaps, and stray units."""

from dataclasses import replace

import numpy as np

from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange
from eigendecode.errors import InputError
from eigendecode.regions import listing
from eigendecode.solvers.discriminant import squared_lengths, sum_by

ZEROS = ("auto", "missing", "real")
FAR = 25  # times the typical map's distance from the median map
TELLING_REGIONS = 8  # with fewer, maps can be alike or near zero by chance
MISSING_CODES = (-99, 999, -999, 9999, -9999, 99999, -99999)
_FILLERS = (0, *MISSING_CODES)
_DRAWS, _ALPHA = 199, 0.02
_SAMPLE = 2_000


def screened(
    maps: np.ndarray, regions: np.ndarray, rows: np.ndarray, design: Design, zeros: str
) -> tuple[np.ndarray, list[str]]:
    """The maps, less the regions whose gaps give the labels away, and notes on those.

    `regions` and `rows` name the columns and rows in messages.
    """
    if zeros == "missing":
        maps = without_fillers(maps)
    if len(empty := rows[np.isnan(maps).all(axis=1)]):
        raise InputError(f"{rows_named(empty)} no value in any region. Remove them.")
    if zeros == "auto" and len(told := _telling(_fillers(maps), design)):
        raise InputError(
            f"Regions {listing(regions[told])} hold zeros, or codes such as -999, more often in "
            "some classes than in others. If those mean 'not measured', give --zeros missing. If "
            "they are real, as in lesion maps, give --zeros real. In Python, that is `zeros=`."
        )
    _check_units(maps, rows, zeros)
    if not len(told := _telling(np.isnan(maps), design)):
        return maps, []
    gaps = f"Regions {listing(regions[told])} are missing more often in some classes than in others"
    if 2 * len(told) > len(regions):
        raise InputError(
            f"{gaps}, so the gaps alone would decode. Keep the maps and the regions that were "
            "measured alike in every class."
        )
    maps = maps.copy()
    maps[:, told] = np.nan
    return maps, [f"{gaps}. They were left out of every map, so that no gap counts as evidence."]


def without_fillers(maps: np.ndarray) -> np.ndarray:
    return np.where(np.isin(maps, _FILLERS), np.nan, maps)


def rows_named(rows: np.ndarray) -> str:
    return f"Counted from 0, the maps in rows {listing(np.sort(rows))} have".replace("'", "")


def _check_units(maps: np.ndarray, rows: np.ndarray, zeros: str) -> None:
    """One map in other units would set every region's deviation, and flatten all the others."""
    some = np.ma.masked_invalid(maps[:: 1 + len(maps) // _SAMPLE])
    centre = np.ma.median(some, axis=0).filled(0)
    spread = np.ma.median(abs(some - centre), axis=0).filled(0)
    if not (usable := spread > 1e-10 * np.abs(centre)).any():
        return
    weights = np.where(usable, 1 / np.where(usable, spread, 1), 0)
    distances = root_mean_square((maps - centre) * weights)
    stray = distances > FAR * max(np.median(distances), np.sqrt(usable.mean()))
    if zeros != "real" and usable.sum() >= TELLING_REGIONS:
        sizes = root_mean_square(maps * weights)
        stray |= sizes < np.median(sizes) / FAR
    if stray.any():
        raise InputError(
            f"{rows_named(rows[stray])} values over {FAR} times larger or smaller than the "
            "others. Check their units and their codes for missing values, or remove them."
        )


def root_mean_square(values: np.ndarray) -> np.ndarray:
    """Of each row's measured values. It overwrites the gaps."""
    gaps = np.isnan(values)
    values[gaps] = 0
    return np.sqrt(squared_lengths(values) / np.maximum((~gaps).sum(axis=1), 1))


def _fillers(maps: np.ndarray) -> np.ndarray:
    """The zeros and codes that are far more common in their region than any measured value."""
    found = np.isin(maps, _FILLERS)
    for region in np.flatnonzero(found.any(axis=0)):
        others = maps[~found[:, region], region]
        repeats = np.unique(others[~np.isnan(others)], return_counts=True)[1]
        if len(repeats) < 3 or found[:, region].sum() < 2 * np.median(repeats) + repeats.max():
            found[:, region] = False
    return found


def _telling(gaps: np.ndarray, design: Design) -> np.ndarray:
    """The regions to drop, worst first, until the other regions' gaps say nothing of the labels."""
    regions = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    if not len(regions):
        return regions
    exchange = Exchange.of(replace(design.binned, groups=None, held_out_in=None, strata=None))
    shares = sum_by(exchange.cells, gaps[:, regions].astype(float))
    shares /= np.bincount(exchange.cells)[:, None]
    shares -= shares.mean(axis=0)
    shares /= np.sqrt(squared_lengths(shares.T)) + 1e-12

    def class_sums(labels: np.ndarray) -> np.ndarray:
        return sum_by(labels, shares) / np.sqrt(np.maximum(np.bincount(labels), 1))[:, None]

    order = np.argsort(squared_lengths(class_sums(exchange.labels).T), kind="stable")

    def statistics(labels: np.ndarray) -> np.ndarray:
        """For the k least telling regions: the strongest, their sum, and the count of gaps."""
        sums = class_sums(labels)[:, order]
        each = squared_lengths(sums.T)
        together = squared_lengths(sums.cumsum(axis=1).T)
        return np.array([np.maximum.accumulate(each), each.cumsum(), together])

    observed, random = statistics(exchange.labels), np.random.default_rng(0)
    as_large = sum(statistics(drawn) >= observed - 1e-9 for drawn in exchange.draw(random, _DRAWS))
    harmless = np.flatnonzero(((np.asarray(as_large) + 1) / (_DRAWS + 1) > _ALPHA).all(axis=0))
    return regions[order[harmless[-1] + 1 if len(harmless) else 0 :]][::-1]
