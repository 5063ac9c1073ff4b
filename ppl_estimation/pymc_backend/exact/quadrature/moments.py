"""The mean and variance of a quantity under the density on a grid."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....aliases import Array
from .grid import Grid

Quantity = Callable[[Array], tuple[Array, Any]]
"""Maps a grid's points to a quantity's mean and variance at each, with NaN where unknown."""

_TOLERANCE = 1e-4
"""A tenth of the largest error that an exact posterior may have."""


@np.errstate(all="ignore")
def moments(
    grid: Grid, quantity: Quantity, work: int, at_nodes: tuple[Array, Any] | None = None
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
            is_settled = weighted.error < max(_TOLERANCE, 30 * grid.error)
        else:
            is_settled = not _bends_down(weighted)
        if not is_settled:
            grid = grid.on(weighted.refined(work).axes)
            values = quantity(grid.points())
            found = _on_nodes(grid, *values, centre)
    return found


def _masses(grid: Grid, means: Array) -> Array:
    return np.where(
        grid.known.ravel() & np.isfinite(means), np.ravel(grid.values * grid.weights), 0
    )


def _squares(values: tuple[Array, Any], centre: float) -> Array:
    squares = (values[0] - centre) ** 2 + values[1]
    return np.where(np.isfinite(squares), squares, np.nan)


def _log_size(values: tuple[Array, Any], centre: float, floor: float, power: int) -> Array:
    """Return the log of a function that grows as a power of the distance from the centre."""
    return power / 2 * np.log(_squares(values, centre) + floor)


def _on_nodes(grid: Grid, means: Array, variances: Any, centre: float) -> tuple[float, float]:
    means = np.where(np.isfinite(means), means, np.nan).reshape(grid.shape)
    variances = np.reshape(variances, grid.shape if np.ndim(variances) else ())
    above, below = (grid.expect(np.maximum(s * (means - centre), 0)) for s in (1, -1))
    mean = float(centre + above - below)
    if np.any(variances) and np.isinf(grid.expect(np.sqrt(variances + 0 * means))):
        mean = np.nan
    return mean, grid.expect((means - mean) ** 2 + variances) if np.isfinite(mean) else np.inf


def _bends_down(grid: Grid) -> bool:
    """Tell whether a tail that has not died away by an end of the grid is lighter than a power."""
    for index, axis in enumerate(grid.axes):
        profile = grid.along(index, grid.values)
        for t, height in ((axis.nodes, profile), (-axis.nodes[::-1], profile[::-1])):
            marks = np.unique([*np.searchsorted(t, t[-1] * np.array([0.5, 0.75])), len(t) - 1])
            slopes = np.diff(np.log(height[marks])) / np.diff(t[marks]) * axis.e_fold
            if height[-1] > 1e-9 * height.max() and slopes[-1] < slopes[0] - 0.02:
                return True
    return False
