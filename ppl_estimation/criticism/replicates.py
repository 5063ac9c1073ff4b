"""Data sets that a model simulates, beside the real one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import InputError
from .curves import Curve, density_of, window

_MOST_CURVES, _FEWEST_ROWS, _MOST_BARS = 20, 20, 25
"""Set by eye: curves that can be told apart, rows that give a density, and bars in a panel."""
_MOST_VALUES = 100_000
"""A pool of this size gives a smooth density, and a larger one only takes longer."""
_LEVELS = (0.05, 0.5, 0.95)
"""The median, and the ends of the central 90% interval."""


@dataclass(frozen=True)
class Replicates:
    """The values of one observed variable, pooled over its entries.

    Attributes
    ----------
    pooled, each, data
        The density of all the simulated values, of single simulated data sets, and of the real
        one. The last two need enough rows. With ``is_integer`` they are shares of whole numbers.
    marks
        Up to 300 of the real values, the extremes among them.
    """

    name: str
    is_integer: bool
    quantiles: list[float]
    data_quantiles: list[float]
    pooled: Curve
    each: list[Curve]
    data: Curve | None
    marks: Array

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``prior_predictive`` or ``posterior_predictive``."""
        ends = zip(("lower", "median", "upper"), self.quantiles, strict=True)
        return {"name": self.name, **dict(ends)}


def replicates(name: str, simulated: np.ndarray, observed: np.ndarray) -> Replicates:
    """Describe simulated data sets, which lie along the first axis."""
    sets, data = simulated.reshape(len(simulated), -1).astype(float), observed.ravel().astype(float)
    if not np.isfinite(sets).all():
        raise InputError(f"some simulated values of {name} overflow, or are not numbers")
    pool = sets.ravel()
    if pool.size > _MOST_VALUES:
        pool = np.random.default_rng(0).choice(pool, _MOST_VALUES, replace=False)
    low, high = np.quantile(pool, [0.025, 0.975], method="inverted_cdf")
    is_short, levels = high - low <= _MOST_BARS, np.unique(pool)
    is_integer = observed.dtype.kind in "biu" and bool(is_short or len(levels) <= _MOST_BARS)
    low, high = window(low - 1, high + 1)

    def shares(values: Array) -> Curve:
        x = np.union1d(levels[(low <= levels) & (levels <= high)], _marks(data))
        ordered = np.sort(values)
        counts = np.searchsorted(ordered, x, "right") - np.searchsorted(ordered, x, "left")
        return Curve(x, counts / values.size)

    pooled = shares(pool) if is_integer else density_of(pool)
    ends = min(pooled.x[0], data.min()), max(pooled.x[-1], data.max())

    def curve(values: Array) -> Curve:
        return shares(values) if is_integer else density_of(values, ends)

    is_long = data.size >= _FEWEST_ROWS and curve(data).y.any()
    return Replicates(
        name,
        is_integer,
        np.quantile(pool, _LEVELS, method="inverted_cdf").tolist(),
        np.quantile(data, _LEVELS, method="inverted_cdf").tolist(),
        pooled,
        [curve(each) for each in sets[:_MOST_CURVES]] if is_long else [],
        curve(data) if is_long else None,
        _marks(data),
    )


def _marks(data: Array) -> Array:
    return np.unique(np.quantile(data, np.linspace(0, 1, 300), method="nearest"))
