"""Integrating a density over up to three scalars, or finding that it cannot be done."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ....aliases import Array, Index, Values
from ...graph.evaluator import batches
from ..analysis.saturation import saturates
from ..analysis.snapshot import Snapshot
from ..limits import EPSILON, LARGEST_ERROR, refusal
from .grid import DEGREE, TO_COEFFICIENTS, TO_INTEGRAL, LogDensity, PanelGrid
from .modes import LocalMode, MultimodalTerms, find_modes, widths
from .table import TabulatedLaw, Tabulation, bisect
from .transforms import Scalar, Transform
from .whitening import Whitening, whitenings

ValueDensity = Callable[[Values], Array]
"""Maps a batch of values to an unnormalised log density. NaN means that it is unknown."""

_RAY = np.append(np.arange(0, 8, 0.125), np.arange(8, 60, 0.5))
"""The distances from the mode at which a tail is followed, in e-folds."""


class PlacedGrid(NamedTuple):
    """A grid, and the way from its coordinates to values."""

    transform: Transform
    whitening: Whitening
    grid: PanelGrid

    def values(self, t: Array) -> dict[str, Array]:
        return self.transform.values(self.whitening.to_transform(t))[0]

    @property
    def error(self) -> float:
        """The grid's error. What is extrapolated far along a line weighs on the sd as a square."""
        grid, error = self.grid, self.grid.error
        guessed = np.where(grid.known, 0, grid.values)
        for index, (axis, bounds) in enumerate(zip(grid.axes, self.transform.bounds, strict=True)):
            if bounds.is_line:
                error += grid.along(index, guessed) @ (axis.weights * axis.nodes**2) / 2
        return float(error)

    def direct_axes(self) -> dict[Scalar, int]:
        """Return the scalars that depend on one axis alone."""
        direct = enumerate(self.transform.axes)
        return {
            s: i for i, s in direct if self.transform.is_direct(i) and self.whitening.is_direct(i)
        }


class _Rosenblatt:
    """Rosenblatt's transform, between the points of a grid and independent normal scores.

    Each coordinate is scored against its distribution given the coordinates before it.
    """

    def __init__(self, grid: PanelGrid) -> None:
        self._axes, self._joints = grid.axes, [grid.values]
        for axis in grid.axes[:0:-1]:
            self._joints.insert(0, self._joints[0] @ axis.weights)
        self._first = Tabulation(grid.axes[0], self._joints[0])

    def scores(self, points: Array) -> Array:
        """Score points. One that is beyond the grid gets an infinite score."""
        scores = np.empty(points.shape)
        scores[:, 0] = self._first.score(points[:, 0])
        for index, axis in list(enumerate(self._axes))[1:]:
            for rows, before, integrals in self._conditionals(points[:, :index]):
                (panel, place), each = axis.locate(points[rows, index]), np.arange(len(rows))
                within = chebyshev.chebval(place, integrals[each, panel].T, tensor=False)
                scores[rows, index] = special.ndtri(np.clip(before[each, panel] + within, 0, 1))
        return scores

    def points(self, scores: Array) -> Array:
        """Invert :meth:`scores`."""
        points = np.empty(scores.shape)
        points[:, 0] = self._first.quantile(scores[:, 0])
        for index, axis in list(enumerate(self._axes))[1:]:
            panels, excess = np.empty(len(scores), dtype=int), special.ndtr(scores[:, index])
            series = np.empty((DEGREE + 2, len(scores)))
            for rows, before, integrals in self._conditionals(points[:, :index]):
                panel, each = (before <= excess[rows, None]).sum(axis=1) - 1, np.arange(len(rows))
                panels[rows], series[:, rows] = panel, integrals[each, panel].T
                excess[rows] -= before[each, panel]
            ones = np.ones(len(scores))
            cumulative: Any = partial(chebyshev.chebval, c=series, tensor=False)
            place = bisect(cumulative, excess, -ones, ones)
            points[:, index] = axis.edges[panels] + axis.halves[panels] * (place + 1)
        return points

    def _conditionals(self, given: Array) -> Iterator[tuple[Index, Array, Array]]:
        """Yield the distribution of the next coordinate, for rows that share a cell of the grid.

        It comes as the probability before each panel, and a Chebyshev series for that within it.
        """
        count = given.shape[1]
        joint, axis = self._joints[count], self._axes[count]
        located = [each.locate(t) for each, t in zip(self._axes, given.T, strict=False)]
        cells = np.ravel_multi_index([panel for panel, _ in located], joint.shape[:count])
        order = np.argsort(cells)
        for group in np.split(order, 1 + np.flatnonzero(np.diff(cells[order]))):
            for batch in batches(len(group), len(axis.nodes)):
                rows = group[batch]
                block, basis = [], np.ones((len(rows), 1))
                for earlier, (panel, place) in zip(self._axes, located, strict=False):
                    block.append(earlier.panels[panel[rows[0]]])
                    lagrange = chebyshev.chebvander(place[rows], DEGREE) @ TO_COEFFICIENTS.T
                    basis = (basis[:, :, None] * lagrange[:, None]).reshape(len(rows), -1)
                lines = basis @ joint[np.ix_(*block)].reshape(basis.shape[1], -1)
                lines = np.maximum(lines, 1e-290)
                integrals = lines[:, axis.panels] @ TO_INTEGRAL * axis.halves[:, None]
                integrals /= integrals.sum(axis=(1, 2), keepdims=True)
                masses = integrals.sum(axis=2)
                yield rows, np.cumsum(masses, axis=1) - masses, integrals


class Quadrature:
    """The distribution of the scalars of a transform.

    A scalar that has no axis to itself gets another grid, in which it comes first. Each grid
    gives the integral anew, and any difference between them counts as error.
    """

    def __init__(
        self, density: ValueDensity, transform: Transform, modes: list[LocalMode], work: int
    ) -> None:
        self.work = work
        self.layout = _lay_out(density, transform, modes, work)
        self._layouts = dict.fromkeys(self.layout.direct_axes(), self.layout)
        peaks = transform.values(np.array([mode.point for mode in modes]))[0]
        for scalar in transform.scalars:
            if scalar not in self._layouts:
                other = transform.starting_with(scalar)
                logp = _on_transform(density, other)
                moved = [
                    LocalMode(point, mode.logp, widths(logp, point, np.eye(len(point))))
                    for point, mode in zip(other.points(peaks), modes, strict=True)
                ]
                layout = _lay_out(density, other, moved, work)
                self._layouts = dict.fromkeys(layout.direct_axes(), layout) | self._layouts
        self.log_total = self.layout.grid.log_total
        self.error = max(
            e.error + abs(e.grid.log_total - self.log_total) for e in self._layouts.values()
        )
        self.error += EPSILON * np.max(np.abs(modes[0].point) / modes[0].widths)

    @cached_property
    def _rosenblatt(self) -> _Rosenblatt:
        return _Rosenblatt(self.layout.grid)

    def law(self, scalar: Scalar) -> TabulatedLaw:
        """Return the marginal distribution of one scalar."""
        layout = self._layouts[scalar]
        index = layout.direct_axes()[scalar]
        return TabulatedLaw(layout.grid, index, layout.whitening.axis_maps[index], self.work)

    def scores(self, values: Values) -> dict[Scalar, Array]:
        transform, whitening, _ = self.layout
        points = np.nan_to_num(whitening.from_transform(np.nan_to_num(transform.points(values))))
        return dict(zip(transform.axes, self._rosenblatt.scores(points).T, strict=True))

    def sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        grid = self.layout.grid
        points, pending = np.empty((size, len(grid.axes))), np.arange(size)
        has_edge = np.isneginf(grid.log_values).any() or grid.doubtful > 1e-12
        while pending.size:
            points[pending] = self._rosenblatt.points(rng.standard_normal(points[pending].shape))
            # A polynomial can spill a little over an edge of the support, or of what is known.
            pending = (
                pending[~(grid.function(points[pending]) > -np.inf)] if has_edge else pending[:0]
            )
        return self.layout.values(points)


def integrate(
    density: ValueDensity, transform: Transform, model: Snapshot, work: int
) -> Quadrature | None:
    """Find the probability and integrate it. Returns None if no point has a known density."""
    logp = _on_transform(density, transform)
    modes = find_modes(
        logp, transform.bounds, model.landmarks, MultimodalTerms(model, transform), work
    )
    if not modes:
        return None
    if not model.is_surely_proper:
        _require_falling_tails(logp, transform, modes[0], model)
    return Quadrature(density, transform, modes, work)


def _on_transform(density: ValueDensity, transform: Transform) -> LogDensity:
    def logp(points: Array) -> Array:
        values, log_jacobian = transform.values(points)
        return density(values) + log_jacobian

    return logp


def _lay_out(
    density: ValueDensity, transform: Transform, modes: list[LocalMode], work: int
) -> PlacedGrid:
    logp, layouts = _on_transform(density, transform), []
    points = np.array([mode.point for mode in modes])
    for whitening in whitenings(logp, transform.bounds, modes[0]):
        sizes = np.array([widths(logp, point, whitening.root.T) for point in points])
        peaks = zip(whitening.axis_maps, whitening.offsets(points).T, sizes.T, strict=True)
        axes = [axis_map.axis(offsets, size) for axis_map, offsets, size in peaks]
        if np.prod([len(axis.nodes) for axis in axes]) > 4e6:
            raise refusal("the posterior has too many modes, or a ridge, and may be improper")
        grid = PanelGrid(whitening.pull_back(logp), axes).refined(work)
        layouts.append(PlacedGrid(transform, whitening, grid))
        if layouts[-1].error < LARGEST_ERROR:
            return layouts[-1]
    names = " and ".join(transform.parameters)
    if not layouts[0].error - layouts[0].grid.misplaced < LARGEST_ERROR / 2:
        raise refusal(
            f"the posterior of {names} is improper, or has probability at values too extreme "
            "for floating point; try a narrower prior, or the non-centred form of a hierarchy"
        )
    raise refusal(
        f"quadrature over {names} did not converge (error {layouts[0].grid.error:.1g}): the "
        "posterior is improper, too intricate, or too narrow for floating point"
    )


def _levels_off(logps: Array, values: Values, model: Snapshot) -> bool:
    """Tell whether a log density along a ray is level where floating point last follows it."""
    (finite,) = np.nonzero(np.isfinite(logps))
    if len(finite) < 2:
        return False
    last, earlier = finite[-1], finite[np.searchsorted(_RAY[finite], _RAY[finite[-1]] - 2)]
    is_level = earlier < last and logps[last] - logps[earlier] > -6e-4
    if not (is_level or logps[last] - logps[finite[-2]] > 6e-4):
        return False
    if not np.isneginf(logps[last + 1 : last + 2]).any():
        return True
    return saturates(model, *({n: v[[i]] for n, v in values.items()} for i in (last, last + 1)))


def _require_falling_tails(
    logp: LogDensity, transform: Transform, mode: LocalMode, model: Snapshot
) -> None:
    """Refuse a density that levels off far away, however low: its integral is infinite."""
    whitening = Whitening(transform.bounds, mode.point, np.diag(mode.widths))
    for index, axis_map in enumerate(whitening.axis_maps):
        for sign, direction in ((-1, "falls"), (1, "grows")):
            # The ray passes beside the mode, since a line through it may be special.
            ray = np.full((len(_RAY), len(whitening.axis_maps)), 0.3)
            ray[:, index] = sign * _RAY * axis_map.e_fold
            logps = whitening.pull_back(logp)(ray)
            ends = transform.values(whitening.to_transform(ray))[0]
            if _levels_off(logps, ends, model):
                raise refusal(
                    "the posterior is improper: its density does not vanish fast enough as "
                    f"{transform.axes[index][0]} {direction}; give it a proper prior"
                )
    outward = mode.point * np.where([each.is_line for each in transform.bounds], 1e12, 1)
    names = " and ".join(transform.parameters)
    if (np.abs(outward - mode.point) > 1e6 * mode.widths).any() and (
        logp(outward[None])[0] > mode.logp - 1
    ):
        raise refusal(
            f"the posterior is improper: its density does not fall as the entries of {names} "
            "grow together, as with separated classes; give them proper priors"
        )
