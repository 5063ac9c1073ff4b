"""Adaptive quadrature on a product of axes, each of which is cut into Chebyshev panels.

A panel's ends are among its nodes, so a jump cannot hide between panels. Halving the panels
whose last coefficients are large deals alike with edges, kinks and sharp peaks.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from ....aliases import Array, Index

DEGREE = 12
"""Of each panel's polynomial: a judgement between quick convergence and cheap refinement."""
_NODES = chebyshev.chebpts2(DEGREE + 1)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, DEGREE)).T
TO_INTEGRAL = chebyshev.chebint(TO_COEFFICIENTS, lbnd=-1, axis=1)
_WEIGHTS = TO_INTEGRAL.sum(axis=1)

REACH = 250.0
"""No axis goes further than this many e-folds from its centre, so squares do not overflow."""

# These are judgements between time and accuracy, well inside the largest error allowed.
# By the number of axes: the error that is sought, and the density at which an axis may end.
_TOLERANCE = {1: 1e-10, 2: 1e-7, 3: 1e-5}
_DEPTH = {1: 1e-40, 2: 1e-16, 3: 1e-10}
# By the number of axes: the nodes spent on the tolerance, and those spent to get any answer.
_AMPLE = {1: 20_000, 2: 250_000, 3: 600_000}
_UTMOST = {1: 200_000, 2: 4_000_000, 3: 6_000_000}

LogDensity = Callable[[Array], Array]
"""Maps points, one to a row, to an unnormalised log density. NaN means that it is unknown."""


class PanelAxis:
    """Panels between ``edges``. Far out, the quantity grows e-fold with each ``e_fold``."""

    def __init__(self, edges: Array, e_fold: float) -> None:
        self.edges, self.e_fold = np.unique(edges), e_fold
        self.halves = np.diff(self.edges) / 2
        self.panels = DEGREE * np.arange(len(self.halves))[:, None] + np.arange(DEGREE + 1)
        starts = self.edges[:-1, None] + self.halves[:, None] * (_NODES[:-1] + 1)
        self.nodes = np.append(starts, self.edges[-1])
        self.weights = np.bincount(self.panels.ravel(), np.outer(self.halves, _WEIGHTS).ravel())

    def locate(self, t: Array) -> tuple[Index, Array]:
        """Return the nearest panel to each coordinate, and the place in it from −1 to 1."""
        panel = np.clip(np.searchsorted(self.edges, t) - 1, 0, len(self.halves) - 1)
        return panel, np.clip((t - self.edges[panel]) / self.halves[panel] - 1, -1, 1)

    def with_edges(self, more: Array | Sequence[float]) -> "PanelAxis":
        return PanelAxis(np.append(self.edges, more), self.e_fold)

    def resolving(self, peaks: Array) -> "PanelAxis":
        """Add edges until nodes fall on every peak. Each row holds the edges that suit one."""
        axis, centres = self, peaks[:, peaks.shape[1] // 2]
        while True:
            coarse = 2 * axis.halves[axis.locate(centres)[0]] > np.ptp(peaks, axis=1) * 0.6
            missed = coarse | (centres < axis.edges[0]) | (centres > axis.edges[-1])
            if not missed.any():
                return axis
            first = missed.argmax()
            axis = axis.with_edges(peaks[first])
            peaks, centres = peaks[first + 1 :], centres[first + 1 :]


def _nodes(axes: Sequence[PanelAxis], which: Index | None = None) -> Array:
    shape = [len(axis.nodes) for axis in axes]
    indices = np.unravel_index(np.arange(np.prod(shape)) if which is None else which, shape)
    return np.stack([axis.nodes[i] for axis, i in zip(axes, indices, strict=True)], axis=-1)


class PanelGrid:
    """A density at every combination of the axes' nodes.

    Attributes
    ----------
    log_total : float
        The log of the integral.
    log_values : ndarray
        The normalised log density. Where it is not ``known``, its tail is extrapolated.
    """

    def __init__(
        self, function: LogDensity, axes: Sequence[PanelAxis], raw: Array | None = None
    ) -> None:
        self.function, self.axes = function, list(axes)
        self.shape = tuple(len(axis.nodes) for axis in axes)
        self._raw = (function(_nodes(axes)) if raw is None else raw).reshape(self.shape)
        self.known = ~np.isnan(self._raw)
        self.weights = reduce(np.multiply.outer, [axis.weights for axis in axes])
        filled = self._extrapolated(self._raw)
        peak = filled.max()
        self.log_total = float(peak + np.log(np.vdot(np.exp(filled - peak), self.weights)))
        self.log_values = filled - self.log_total
        self.values = np.exp(self.log_values)

    def points(self, which: Index | None = None) -> Array:
        """List the nodes, or those at some places in that list."""
        return _nodes(self.axes, which)

    def on(self, axes: Sequence[PanelAxis]) -> "PanelGrid":
        """Return the same density on other axes, evaluating it only at the new nodes."""
        shape = [len(axis.nodes) for axis in axes]
        shared = [
            np.intersect1d(axis.nodes, old.nodes, return_indices=True)[1:]
            for axis, old in zip(axes, self.axes, strict=True)
        ]
        here, there = (np.ix_(*indices) for indices in zip(*shared, strict=True))
        raw, new = np.empty(shape), np.ones(shape, dtype=bool)
        raw[here], new[here] = self._raw[there], False
        if new.any():
            raw[new] = self.function(_nodes(axes, np.flatnonzero(new)))
        return PanelGrid(self.function, axes, raw)

    def times(self, log_factor: LogDensity, at_nodes: Array | None = None) -> "PanelGrid":
        """Multiply the density by a factor, whose log at the nodes may be known already."""
        at_nodes = log_factor(self.points()) if at_nodes is None else at_nodes
        raw = self._raw + at_nodes.reshape(self.shape)
        return PanelGrid(lambda t: self.function(t) + log_factor(t), self.axes, raw)

    def interpolate(self, points: Array) -> Array:
        """Return the normalised density that the panels' polynomials give: 0 beyond the ends."""
        count, dim = points.shape
        indices, bases, inside = [], [], np.ones(count, dtype=bool)
        for index, (axis, t) in enumerate(zip(self.axes, points.T, strict=True)):
            panel, place = axis.locate(t)
            others = tuple(1 + i for i in range(dim) if i != index)
            indices.append(np.expand_dims(axis.panels[panel], others))
            bases.append(chebyshev.chebvander(place, DEGREE) @ TO_COEFFICIENTS.T)
            inside &= (t >= axis.edges[0]) & (t <= axis.edges[-1])
        values = self.values[tuple(indices)]
        for basis in bases:
            values = np.einsum("ij...,ij->i...", values, basis)
        return np.where(inside, values, 0.0)

    def along(self, index: int, values: Array) -> Array:
        """Integrate over all axes but one, which becomes the first."""
        values = np.moveaxis(values, index, 0)
        for other, axis in enumerate(self.axes):
            if other != index:
                values = np.tensordot(values, axis.weights, (1, 0))
        return values

    def panel_errors(self, values: Array) -> list[Array]:
        """Estimate, for each panel of each axis, the integral of the interpolation error.

        If ``values`` has a further axis, that lists functions, and the worst one counts.
        """
        errors = []
        for index, axis in enumerate(self.axes):
            last = np.moveaxis(values, index, -1)[..., axis.panels] @ TO_COEFFICIENTS[:, -2:]
            size = self.along(index, np.moveaxis(np.abs(last).sum(-1), -1, index))
            errors.append(size.reshape(len(size), -1).max(axis=1) * axis.halves)
        return errors

    def halving(self, errors: list[Array]) -> list[PanelAxis]:
        """Return the axes with their worst panels halved."""
        worst = max(each.max() for each in errors)
        return [
            axis.with_edges((axis.edges[:-1] + axis.halves)[each > worst / 20])
            for axis, each in zip(self.axes, errors, strict=True)
        ]

    def refined(self, work: int) -> "PanelGrid":
        """Extend and halve until the error is small, or nodes that cost ``work`` run out."""
        grid, count = self, len(self.axes)
        ample = min(_AMPLE[count], 1e9 / work)
        utmost = min(_UTMOST[count], max(2e10 / work, 3 * self.values.size))
        for _ in range(200):
            errors = grid.panel_errors(grid.values)
            enough = _TOLERANCE[count] if grid.values.size < ample else 1e-4
            if sum(map(np.sum, errors)) > enough:
                axes = grid._extending(grid.halving(errors))
            else:
                axes = grid._extending(grid.axes)
            if not grid.values.size < np.prod([len(axis.nodes) for axis in axes]) <= utmost:
                break
            grid = grid.on(axes)
        return grid

    def _extending(self, axes: list[PanelAxis]) -> list[PanelAxis]:
        """Add a panel at each end where the density is not yet negligible."""
        extended = []
        for index, axis in enumerate(axes):
            ends = axis.edges[[0, -1]]
            open_ = self.along(index, self.values)[[0, -1]] > _DEPTH[len(axes)]
            further = ends + np.maximum(np.abs(ends), 4) * [-0.7, 0.7]
            limit = REACH * axis.e_fold
            extended.append(axis.with_edges(np.clip(further, -limit, limit)[open_]))
        return extended

    @property
    def error(self) -> float:
        """The share of the probability that may be misplaced, extrapolated or beyond the ends."""
        return self.misplaced + self.doubtful

    @property
    def misplaced(self) -> float:
        """The share of the probability that the polynomials may misplace."""
        return float(sum(map(np.sum, self.panel_errors(self.values))))

    @property
    def doubtful(self) -> float:
        """The share of the probability that is extrapolated or beyond the ends."""
        return float((self.values * self.weights)[~self.known].sum() + self._beyond(self.values))

    def expect(self, positive: Array) -> float:
        """Return the mean of a quantity, from its values at the nodes. It may be infinite."""
        logs = np.where(self.known & np.isfinite(positive), np.log(positive), np.nan)
        values = np.exp(self._extrapolated(self.log_values + logs))
        total = np.vdot(values, self.weights)
        return float(total + self._beyond(values, negligible=1e-9 * total))

    def _beyond(self, values: Array, negligible: float = 1e-9) -> float:
        """Integrate past the ends, where tails are powers of the quantity. It may be infinite."""
        beyond = 0.0
        for index, axis in enumerate(self.axes):
            profile = self.along(index, values)
            for t, tail in ((axis.nodes, profile), (-axis.nodes[::-1], profile[::-1])):
                if tail[-1] * axis.e_fold > negligible:
                    # Near a corner, the other axes' ends make a tail seem to fall faster.
                    marks = np.searchsorted(t, t[-1] * np.array([0.5, 0.7, 0.9]))
                    marks = np.unique([*marks, len(t) - 2, len(t) - 1])
                    rates = -np.diff(np.log(tail[marks])) / np.diff(t[marks])
                    is_plain = len(self.axes) == 1 or tail[-1] < 100 * negligible * rates[-1]
                    rate = rates[-1] if is_plain else np.nanmin(rates)
                    beyond += tail[-1] / rate if rate * axis.e_fold > 5e-3 else np.inf
        return beyond

    def _extrapolated(self, logs: Array) -> Array:
        """Fill in a log density where it is unknown, with the higher of its continuations."""
        for index, axis in enumerate(self.axes):
            lines = np.moveaxis(logs, index, -1)
            if not np.isnan(lines).any():
                return logs
            onward = _continued(lines, axis.nodes, axis.e_fold)
            back = _continued(lines[..., ::-1], -axis.nodes[::-1], axis.e_fold)[..., ::-1]
            logs = np.moveaxis(np.fmax(onward, back), -1, index)
        return np.where(np.isnan(logs), -np.inf, logs)


def _continued(lines: Array, t: Array, e_fold: float) -> Array:
    """Continue lines of a log density straight on, never upward, where they are unknown."""
    unknown = np.isnan(lines)
    last = np.maximum.accumulate(np.where(unknown, 0, np.arange(len(t))), axis=-1)
    # A long secant is not upset by rounding in its last point, but it must keep clear of the peak.
    span = np.minimum(e_fold, np.abs(t) / 4)
    before = np.maximum(np.minimum(np.searchsorted(t, t - span)[last], last - 1), 0)
    end, start = (np.take_along_axis(lines, i, -1) for i in (last, before))
    slope = np.fmin((end - start) / (t[last] - t[before]), 0)
    return np.where(unknown, end + slope * (t - t[last]), lines)
