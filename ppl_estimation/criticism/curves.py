"""Densities as points to be drawn."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..aliases import Array, Distribution

POINTS = 128
"""Enough for a density to look smooth across a page. Each one adds to the report's size."""


class Curve(NamedTuple):
    """A line through ``POINTS`` points."""

    x: Array
    y: Array


def window(lower: Array | float, upper: Array | float) -> tuple[Array, Array]:
    """Widen a 95% interval to the range worth drawing: ±3.5 sd, for a Gaussian."""
    margin = 0.4 * np.subtract(upper, lower)
    return lower - margin, upper + margin


def grid_of(marginal: Distribution) -> Array:
    """Space points over the range worth drawing of each entry, short of any bound."""
    low, high = np.clip(window(*marginal.interval(0.95)), *marginal.interval(0.9998))
    # The middles of cells, since a density may be infinite at a bound.
    return np.linspace(low, high, 2 * POINTS + 1)[1::2]


def density_of(draws: Array, ends: tuple[float, float] | None = None) -> Curve:
    """Return ArviZ's kernel density estimate over the bulk of some draws, whatever their tails.

    It ends at the extreme draws, as a bounded density does, unless other ``ends`` are given.
    """
    from arviz_stats.base import array_stats

    low, high = ends or window(*np.quantile(draws, [0.025, 0.975]))
    inside = draws[(low <= draws) & (draws <= high)]
    if len(np.unique(inside)) < 10:
        return Curve(np.linspace(low, high, POINTS), np.zeros(POINTS))
    limits = {"custom_lims": (0, 1)} if ends else {}
    grid, density, _ = array_stats.kde(
        (inside - low) / (high - low), grid_len=POINTS, bw="silverman", **limits
    )
    return Curve(low + grid * (high - low), density / (high - low) * inside.size / draws.size)


class Stage(NamedTuple):
    """The posterior after ``n`` rows, with a curve or a number for each parameter."""

    n: int
    exact: list[Curve]
    sampled: list[Curve] | None
    sampled_sd: Array | None


@dataclass(frozen=True)
class Sharpening:
    """``sd`` has shape (len(n), parameters). ``reference`` is σ/√n, if σ can be had."""

    names: list[str]
    n: Array
    sd: Array
    reference: Array | None
    stages: list[Stage]
