"""The distribution function and the moments of one scalar, tabulated from a grid."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Protocol

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special
from scipy.interpolate import CubicHermiteSpline

from ....aliases import Array
from .grid import TO_COEFFICIENTS, PanelAxis, PanelGrid
from .whitening import AxisMap

_STEPS = 48
"""Knots in each panel."""

TABLE_ERROR = 1e-7
"""What the cubics between the knots may add to the grid's error in a central quantile, in sd."""

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)

Quantity = Callable[[Array], tuple[Array, Any]]
"""Maps a grid's points to a quantity's mean and variance at each, with NaN where unknown."""

_MOMENT_TOLERANCE = 1e-4
"""A tenth of the largest error that an exact posterior may have."""


class Law(Protocol):
    """What a marginal needs to know about each of its entries."""

    def score(self, x: Array) -> Array:
        """Return Φ⁻¹(F(x)), which keeps the digits of both tails."""

    def quantile(self, score: Array) -> Array:
        """Invert :meth:`score`."""

    def pdf(self, x: Array) -> Array: ...

    def support(self) -> tuple[float, float]: ...

    def moments(self) -> tuple[float, float]:
        """Return the mean and the variance."""


class Tabulation:
    """A distribution on a grid's axis, from its density at the nodes."""

    def __init__(self, axis: PanelAxis, values: Array) -> None:
        self.axis, panels = axis, values[axis.panels]
        # Interpolating the log keeps digits in the tails. It fails where the density reaches zero.
        plain, logs = panels @ TO_COEFFICIENTS, np.log(panels) @ TO_COEFFICIENTS
        plain_error, log_error = (np.abs(each[:, -2:]).sum(axis=1) for each in (plain, logs))
        self._is_log = (log_error < 0.1) & (log_error * panels.max(axis=1) <= plain_error + 1e-12)
        self._coefficients = np.where(self._is_log[:, None], logs, plain)

        knots = axis.edges[:-1, None] + 2 * axis.halves[:, None] * np.arange(_STEPS) / _STEPS
        knots = np.unique(np.append(knots, axis.edges[-1]))
        steps = np.diff(knots)
        inside = knots[:-1, None] + steps[:, None] * (_GAUSS_NODES + 1) / 2
        masses = self._interpolate(inside) @ _GAUSS_WEIGHTS * steps / 2
        self._total = masses.sum()
        masses /= self._total
        # Slopes up to three times those of the chords keep a cubic monotone.
        chords = np.pad(masses / steps, 1, mode="edge")
        slopes = np.minimum(self.pdf(knots), 3 * np.minimum(chords[:-1], chords[1:]))
        self._below = _Tail(knots, masses, slopes)
        self._above = _Tail(-knots[::-1], masses[::-1], slopes[::-1])

        # A density that stops short, and does not fade away, marks an edge of the support.
        alive = np.flatnonzero(values)
        lower, upper = alive[0], alive[-1]
        self.ends = (
            axis.nodes[lower - 1] if lower > 0 and values[lower] > 1e-30 else -np.inf,
            axis.nodes[upper + 1] if upper + 1 < len(values) and values[upper] > 1e-30 else np.inf,
        )

    def _interpolate(self, t: Array) -> Array:
        panel, place = self.axis.locate(t)
        value = chebyshev.chebval(place, self._coefficients.T[:, panel], tensor=False)
        return np.where(self._is_log[panel], np.exp(value), np.maximum(value, 0))

    def pdf(self, t: Array) -> Array:
        outside = (t < self.axis.edges[0]) | (t > self.axis.edges[-1])
        return np.where(outside, 0.0, self._interpolate(t) / self._total)

    def score(self, t: Array) -> Array:
        below = self._below.probability(t)
        scores, upper = special.ndtri(below), below > 0.5
        scores[upper] = -special.ndtri(self._above.probability(-t[upper]))
        return scores

    def quantile(self, score: Array) -> Array:
        tail, t = special.ndtr(-np.abs(score)), np.empty(score.shape)
        t[score < 0] = self._below.invert(tail[score < 0])
        t[~(score < 0)] = -self._above.invert(tail[~(score < 0)])
        return t


class _Tail:
    """The probability to the left of a point, summed from the left to keep its digits."""

    def __init__(self, knots: Array, masses: Array, slopes: Array) -> None:
        self._knots, self._sums = knots, np.append(0, np.cumsum(masses))
        self._spline = CubicHermiteSpline(knots, self._sums, slopes)

    def probability(self, t: Array) -> Array:
        return np.clip(self._spline(np.clip(t, self._knots[0], self._knots[-1])), 0, 1)

    def invert(self, probability: Array) -> Array:
        step = np.searchsorted(self._sums, probability, side="right")
        step = np.clip(step - 1, 0, len(self._knots) - 2)
        cubic, width = self._spline.c[:, step], np.diff(self._knots)[step]
        rise = bisect(
            lambda x: ((cubic[0] * x + cubic[1]) * x + cubic[2]) * x,
            probability - cubic[3],
            0 * width,
            width,
        )
        return self._knots[step] + rise


def bisect(increasing: Callable[[Array], Array], target: Array, low: Array, high: Array) -> Array:
    """Solve ``increasing(x) == target`` between the bounds, for whole arrays."""
    middle, step = (low + high) / 2, (high - low) / 2
    for _ in range(40):
        step = step / 2
        middle = middle + np.copysign(step, target - increasing(middle))
    return middle


class TabulatedLaw:
    """The law of a scalar that an ``AxisMap`` reads off one axis of a grid.

    A node of the grid costs ``work``. ``own_moments`` finds the moments, if there is a better way.
    """

    def __init__(
        self,
        grid: PanelGrid,
        index: int,
        axis_map: AxisMap,
        work: int,
        own_moments: Callable[[], tuple[float, float]] | None = None,
    ) -> None:
        self.table, self.axis_map = (
            Tabulation(grid.axes[index], grid.along(index, grid.values)),
            axis_map,
        )
        self._grid, self._index, self._work = grid, index, work
        self._moments = cache(own_moments or partial(self.moments_of, np.asarray))

    def score(self, x: Array) -> Array:
        return self.table.score(self.axis_map.coordinate(x))

    def quantile(self, score: Array) -> Array:
        return self.axis_map.value(self.table.quantile(score))

    def pdf(self, x: Array) -> Array:
        t = self.axis_map.coordinate(x)
        density = self.table.pdf(t)
        return np.where(density > 0, density * np.exp(-self.axis_map.log_jacobian(t)), 0.0)

    def support(self) -> tuple[float, float]:
        lower, upper = self.axis_map.value(np.array(self.table.ends))
        return lower, upper

    def moments(self) -> tuple[float, float]:
        return self._moments()

    def moments_of(self, function: Callable[[Array], Array]) -> tuple[float, float]:
        """Return the mean and the variance of a function of the scalar, NaN where unknown."""

        def quantity(points: Array) -> tuple[Array, float]:
            t, where = np.unique(points[:, self._index], return_inverse=True)
            return function(self.axis_map.value(t))[where], 0.0

        return moments(self._grid, quantity, self._work)


@np.errstate(all="ignore")
def moments(
    grid: PanelGrid, quantity: Quantity, work: int, at_nodes: tuple[Array, Any] | None = None
) -> tuple[float, float]:
    """Return the mean and the variance, which are not finite if they do not exist.

    A moment can come from far beyond the probability, as a wide log-normal's does. The grid is
    then refined for the moment's own integrand.
    """
    values = at_nodes or quantity(grid.points())
    centre = values[0][np.nanargmax(_masses(grid, values[0]))]
    scale = np.nansum(_masses(grid, values[0]) * np.log(_squares(values, centre) + 1e-300))
    for power in (1, 2):
        found = _on_nodes(grid, *values, centre)
        log_size = partial(_log_size, centre=centre, floor=np.exp(scale), power=power)
        weighted = grid.times(lambda t, size=log_size: size(quantity(t)), log_size(values))  # type: ignore[misc]
        if np.isfinite(found[power - 1]):
            is_settled = weighted.error < max(_MOMENT_TOLERANCE, 30 * grid.error)
        else:
            is_settled = not _bends_down(weighted)
        if not is_settled:
            grid = grid.on(weighted.refined(work).axes)
            values = quantity(grid.points())
            found = _on_nodes(grid, *values, centre)
    return found


def _masses(grid: PanelGrid, means: Array) -> Array:
    return np.where(
        grid.known.ravel() & np.isfinite(means), np.ravel(grid.values * grid.weights), 0
    )


def _squares(values: tuple[Array, Any], centre: float) -> Array:
    squares = (values[0] - centre) ** 2 + values[1]
    return np.where(np.isfinite(squares), squares, np.nan)


def _log_size(values: tuple[Array, Any], centre: float, floor: float, power: int) -> Array:
    """Return the log of a function that grows as a power of the distance from the centre."""
    return power / 2 * np.log(_squares(values, centre) + floor)


def _on_nodes(grid: PanelGrid, means: Array, variances: Any, centre: float) -> tuple[float, float]:
    means = np.where(np.isfinite(means), means, np.nan).reshape(grid.shape)
    variances = np.reshape(variances, grid.shape if np.ndim(variances) else ())
    above, below = (grid.expect(np.maximum(s * (means - centre), 0)) for s in (1, -1))
    mean = float(centre + above - below)
    if np.any(variances) and np.isinf(grid.expect(np.sqrt(variances + 0 * means))):
        mean = np.nan
    return mean, grid.expect((means - mean) ** 2 + variances) if np.isfinite(mean) else np.inf


def _bends_down(grid: PanelGrid) -> bool:
    """Tell whether a tail that has not died away by an end of the grid is lighter than a power."""
    for index, axis in enumerate(grid.axes):
        profile = grid.along(index, grid.values)
        for t, tail in ((axis.nodes, profile), (-axis.nodes[::-1], profile[::-1])):
            marks = np.unique([*np.searchsorted(t, t[-1] * np.array([0.5, 0.75])), len(t) - 1])
            slopes = np.diff(np.log(tail[marks])) / np.diff(t[marks]) * axis.e_fold
            if tail[-1] > 1e-9 * tail.max() and slopes[-1] < slopes[0] - 0.02:
                return True
    return False
