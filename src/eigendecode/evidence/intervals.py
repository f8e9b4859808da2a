"""Means over held-out maps, with errors that count subjects and allow for cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from eigendecode.design.design import codes
from eigendecode.solvers.discriminant import sum_by

# Under cross-validation each pair of subjects meets twice, once with either held out, and a chance
# likeness helps both times. With no signal that doubles the variance of the mean, unseen by the
# scatter between subjects.
CROSS_VALIDATION_INFLATION = 2.0
Row = dict[str, Any]


@dataclass(frozen=True)
class Estimate:
    """Means of one or more columns. All but `value` are NaN without two independent units."""

    value: np.ndarray
    error: np.ndarray  # standard error
    degrees: float  # of freedom
    n_units: float  # effective counts, after unequal weights and cross-validation
    n_maps: float

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Student's 95% interval."""
        half = special.stdtrit(self.degrees, 0.975) * self.error
        return self.value - half, self.value + half

    def share_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's 95% interval at the effective sample size: inside [0, 1], and never a point."""
        share = np.clip(self.value, 0, 1)
        pull = special.stdtrit(self.degrees, 0.975) ** 2 / self._share_size()
        half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = ((share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
        return np.clip(low, 0, share), np.clip(high, share, 1)

    def p_share_differs(self, null: float) -> np.ndarray:
        """Two-sided p-value of a share: under 0.05 just when `share_interval` misses `null`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            score = (self.value - null) / np.sqrt(null * (1 - null) / self._share_size())
        return 2 * special.stdtr(self.degrees, -np.abs(score))

    def of_difference(self) -> "Estimate":
        """For two decoders' hits. That they agree so far does not show that they always will.

        One more map of disagreement is allowed for, or one more subject if all subjects agree.
        """
        least = 1 / np.where(self.error < 1e-12, self.n_units, self.n_maps)
        return replace(self, error=np.hypot(self.error, least))

    def p_greater(self) -> np.ndarray:
        """One-sided p-value against a mean of zero."""
        return special.stdtr(self.degrees, -self.value / self.error)

    def p_differs(self) -> np.ndarray:
        """Two-sided p-value against a mean of zero."""
        return np.minimum(1, 2 * replace(self, value=np.abs(self.value)).p_greater())

    def _share_size(self) -> np.ndarray:
        """How many independent maps would give this error (Korn and Graubard)."""
        variance = self.value * (1 - self.value)
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.where(variance > 1e-12, variance / self.error**2, self.n_units)
        return np.minimum(size, self.n_maps)


def estimate(
    values: np.ndarray,
    units: np.ndarray | None,
    classes: np.ndarray | None = None,
    cross_validated: bool = True,
) -> Estimate:
    """The mean of `values` (maps,) or (maps, columns), with a cluster-robust error over `units`.

    Given `classes`, it is the mean of the class means. Rows that hold NaN are left out.
    """
    table = values[:, None] if values.ndim == 1 else values
    present = ~np.isnan(table).any(axis=1)
    unknown = np.full(values.shape[1:], np.nan)
    if not present.any():
        return Estimate(unknown, unknown, np.nan, np.nan, np.nan)
    table = table[present]
    strata = np.zeros(len(table), dtype=int) if classes is None else codes(classes[present])
    sizes = np.bincount(strata)
    means = sum_by(strata, table, 1 / sizes[strata])
    value = means.mean(axis=0).reshape(unknown.shape)
    if units is None or (clusters := codes(units[present])).max() == 0:
        return Estimate(value, unknown, np.nan, np.nan, np.nan)

    weights = 1 / (len(sizes) * sizes[strata])
    cells = codes(clusters * len(sizes) + strata)
    leverage = np.bincount(cells)[cells] / sizes[strata]
    # A class seen in one unit has no scatter of its own, so it is held against the overall mean.
    alone = leverage == 1
    residuals = table - np.where(alone[:, None], means.mean(axis=0), means[strata])
    influence = sum_by(clusters, residuals, weights / np.sqrt(np.where(alone, 1, 1 - leverage)))
    inflation = CROSS_VALIDATION_INFLATION if cross_validated else 1.0
    error = np.sqrt(inflation * (influence**2).sum(axis=0)).reshape(unknown.shape)
    shares = np.bincount(clusters, weights) ** 2
    degrees = max(1.0, shares.sum() ** 2 / (shares**2).sum() - 1)  # Satterthwaite
    return Estimate(
        value, error, degrees, 1 / shares.sum() / inflation, 1 / (weights**2).sum() / inflation
    )


def with_interval(name: str, mean: Estimate, share: bool = False) -> Row:
    low, high = mean.share_interval() if share else mean.interval()
    return {name: mean.value[()], f"{name}_low": low[()], f"{name}_high": high[()]}


def r2_with_interval(
    name: str,
    kept: np.ndarray,
    values: np.ndarray,
    mean: Callable[[np.ndarray], Estimate],
    scored: np.ndarray | slice = slice(None),
) -> tuple[Row, float]:
    """R², which is the mean of `kept`, and its two-sided p against 0.

    Both sums of squares vary over people, and the logarithm of their ratio is about normal.
    """
    spreads = (values - values[scored].mean()) ** 2 / (values[scored].var() or np.nan)
    rest = np.maximum(1 - (value := mean(kept).value[()]), 1e-12)
    logarithm = mean(spreads - np.log(rest) - (1 - kept) / rest)
    low, high = (1 - np.exp(-end[()]) for end in logarithm.interval())
    return {name: value, f"{name}_low": low, f"{name}_high": high}, float(logarithm.p_differs())


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
