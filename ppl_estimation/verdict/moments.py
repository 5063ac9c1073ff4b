"""How far the centres and spreads of some draws are from those of a reference sample."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..aliases import Array, Mask
from .mcse import autocorrelation_time
from .ranks import column_blocks
from .record import Finding
from .wording import centre_finding, spread_finding


class Moments(NamedTuple):
    """Each scalar's centre and spread, and their standard errors as shares of the spread."""

    centre: Array
    spread: Array
    centre_error: Array
    spread_error: Array

    @classmethod
    def of(cls, values: Array, by_quantiles: Mask, independent: bool = False) -> "Moments":
        """Use the mean and sd of draws (chain, draw, k), or the median and half the 68% range."""
        blocks = column_blocks(values)
        parts = [_moments(values[..., each], by_quantiles[each], independent) for each in blocks]
        return cls(*np.concatenate(parts, axis=1))


def _moments(values: Array, by_quantiles: Mask, independent: bool) -> Array:
    low, median, high = np.quantile(values, special.ndtr([-1, 0, 1]), axis=(0, 1))
    offsets = values - median
    centre = median + np.where(by_quantiles, 0, offsets.mean(axis=(0, 1)))
    spread = np.where(by_quantiles, (high - low) / 2, offsets.std(axis=(0, 1)))
    unit = (values - centre) / np.where(spread > 0, spread, 1)
    # The factors are one over the density at these quantiles, for tails as heavy as a t(2)'s.
    influences = (
        np.where(by_quantiles, 1.25 * np.sign(unit), unit),
        np.where(by_quantiles, 2.8 * ((values < low) | (values > high)), unit**2 / 2),
    )
    errors = [
        np.sqrt(each.var(axis=(0, 1)) * (1 if independent else autocorrelation_time(each)))
        for each in influences
    ]
    return np.array([centre, spread, *(errors / np.sqrt(values[..., 0].size))])


def kurtosis(values: Array) -> Array:
    """Return the kurtosis of each series (chain, draw, k), which is 0 for a constant one."""
    parts = []
    for columns in column_blocks(values):
        offsets = values[..., columns] - values[..., columns].mean(axis=(0, 1))
        squares = np.square(offsets / np.maximum(np.abs(offsets).max(axis=(0, 1)), 1e-300))
        parts.append(np.mean(squares**2, (0, 1)) / np.maximum(squares.mean((0, 1)) ** 2, 1e-300))
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Reference:
    """A sample (chain, draw, k) that stands for the target.

    Attributes
    ----------
    errors : the standard errors, in posterior sd, with which its centres and spreads were checked
    doubts : why it has not passed its own check. Then it proves nothing.
    most_kurtosis : beyond this a sample's sd is too unsteady to compare, and quantiles are used
    """

    values: Array
    errors: tuple[Array, Array] | None = None
    doubts: list[str] = field(default_factory=list)
    most_kurtosis: float = 25

    @cached_property
    def heavy_tailed(self) -> Mask:
        """Mark the scalars whose sd is mostly due to a few far draws."""
        series = self.values.reshape(-1, self.values.shape[-1])
        low, high = np.quantile(series, special.ndtr([-1, 1]), axis=0)
        return (kurtosis(self.values) > self.most_kurtosis) & (high > low)

    @cached_property
    def moments(self) -> Moments:
        own = Moments.of(self.values, self.heavy_tailed, independent=self.errors is None)
        if self.errors is None:
            return own
        return Moments(*own[:2], *np.maximum(own[2:], self.errors))


class Discrepancy:
    """The error of each centre, in posterior sd, and the relative error of each spread."""

    def __init__(self, values: Array, labels: list[str], reference: Reference) -> None:
        self._labels, self._by_quantiles = labels, reference.heavy_tailed
        self.given = given = Moments.of(values, self._by_quantiles)
        self.true = true = reference.moments
        # A scalar that the target fixes has no sd, and any other value is outside its support.
        is_fixed = true.spread <= 1e-12 * np.abs(true.centre)
        unit = np.where(is_fixed, np.inf, true.spread)
        ratio = np.where(is_fixed, 1, given.spread / unit)
        self.shift, self.stretch = (given.centre - true.centre) / unit, ratio - 1
        self.shift_error = ~is_fixed * np.hypot(ratio * given.centre_error, true.centre_error)
        self.stretch_error = ~is_fixed * ratio * np.hypot(given.spread_error, true.spread_error)

    def of_centre(self, column: int, p_value: float) -> Finding:
        """Describe the error of one centre."""
        kind = "median" if self._by_quantiles[column] else "mean"
        sampled, (right, unit, *_) = self.given.centre[column], np.array(self.true)[:, column]
        return centre_finding(self._labels[column], kind, sampled, right, unit, p_value)

    def of_spread(self, column: int, p_value: float) -> Finding:
        """Describe the error of one spread."""
        kind, factor = ("68% range", 2) if self._by_quantiles[column] else ("sd", 1)
        sampled, right = (factor * each.spread[column] for each in (self.given, self.true))
        return spread_finding(self._labels[column], kind, sampled, right, p_value)
