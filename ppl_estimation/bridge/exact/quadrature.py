"""Integrating a density over up to three scalars, or finding that it cannot be done."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...conjugate.protocol import Values
from ...gaussian.arrays import Array
from .chart import Chart, Scalar
from .frame import Frame, frames
from .grid import Grid, LogDensity
from .limits import EPSILON, LARGEST_ERROR, refusal
from .ripples import Ripples
from .search import Mode, find_modes, widths
from .snapshot import Snapshot
from .table import Table, TabulatedLaw
from .transport import Transport

ValueDensity = Callable[[Values], Array]
"""Maps a batch of values to an unnormalised log density. NaN means that it is unknown."""


class Layout(NamedTuple):
    """A grid, and the way from its coordinates to values."""

    chart: Chart
    frame: Frame
    grid: Grid

    def values(self, t: Array) -> dict[str, Array]:
        return self.chart.values(self.frame.to_chart(t))[0]

    def direct_axes(self) -> dict[Scalar, int]:
        """Return the scalars that depend on one axis alone."""
        direct = enumerate(self.chart.axes)
        return {s: i for i, s in direct if self.chart.is_direct(i) and self.frame.is_direct(i)}


class Quadrature:
    """The distribution of the scalars of a chart.

    A scalar that has no axis to itself gets another grid, in which it comes first. Each grid
    gives the integral anew, and any difference between them counts as error.
    """

    def __init__(self, density: ValueDensity, chart: Chart, modes: list[Mode], work: int) -> None:
        self.work = work
        self.layout = _lay_out(density, chart, modes, work)
        self._layouts = dict.fromkeys(self.layout.direct_axes(), self.layout)
        peaks = chart.values(np.array([mode.point for mode in modes]))[0]
        for scalar in chart.scalars:
            if scalar not in self._layouts:
                other = chart.starting_with(scalar)
                height = _on_chart(density, other)
                moved = [
                    Mode(point, mode.height, widths(height, point, np.eye(len(point))))
                    for point, mode in zip(other.points(peaks), modes, strict=True)
                ]
                layout = _lay_out(density, other, moved, work)
                self._layouts = dict.fromkeys(layout.direct_axes(), layout) | self._layouts
        grids = {each.grid for each in self._layouts.values()}
        self.log_total = self.layout.grid.log_total
        self.error = max(g.error + abs(g.log_total - self.log_total) for g in grids)
        self.error += EPSILON * np.max(np.abs(modes[0].point) / modes[0].widths)

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self.layout.grid)

    def law(self, scalar: Scalar) -> TabulatedLaw:
        """Return the marginal distribution of one scalar."""
        layout = self._layouts[scalar]
        index, grid = layout.direct_axes()[scalar], layout.grid
        ruler, axis = layout.frame.rulers[index], grid.axes[index]
        values = ruler.value(axis.nodes).reshape(-1, *[1] * (len(grid.axes) - index - 1))
        return TabulatedLaw(
            Table(axis, grid.along(index, grid.values)), ruler, grid.moments(values)
        )

    def scores(self, values: Values) -> dict[Scalar, Array]:
        chart, frame, _ = self.layout
        points = np.nan_to_num(frame.from_chart(np.nan_to_num(chart.points(values))))
        return dict(zip(chart.axes, self._transport.scores(points).T, strict=True))

    def sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        grid = self.layout.grid
        points, pending = np.empty((size, len(grid.axes))), np.arange(size)
        has_edge = np.isneginf(grid.log_values).any()
        while pending.size:
            points[pending] = self._transport.points(rng.standard_normal(points[pending].shape))
            # A polynomial can spill a little over an edge of the support.
            pending = (
                pending[np.isneginf(grid.function(points[pending]))] if has_edge else pending[:0]
            )
        return self.layout.values(points)


def integrate(density: ValueDensity, chart: Chart, model: Snapshot, work: int) -> Quadrature | None:
    """Find the probability and integrate it. Returns None if no point has a known density."""
    height = _on_chart(density, chart)
    modes = find_modes(height, chart.bounds, model.landmarks, Ripples(model, chart), work)
    if not modes:
        return None
    if not model.is_surely_proper:
        _require_falling_tails(height, chart, modes[0])
    return Quadrature(density, chart, modes, work)


def _on_chart(density: ValueDensity, chart: Chart) -> LogDensity:
    def height(points: Array) -> Array:
        values, log_jacobian = chart.values(points)
        return density(values) + log_jacobian

    return height


def _lay_out(density: ValueDensity, chart: Chart, modes: list[Mode], work: int) -> Layout:
    height, layouts = _on_chart(density, chart), []
    points = np.array([mode.point for mode in modes])
    for frame in frames(height, chart.bounds, modes[0]):
        sizes = np.array([widths(height, point, frame.root.T) for point in points])
        peaks = zip(frame.rulers, frame.offsets(points).T, sizes.T, strict=True)
        axes = [ruler.axis(offsets, size) for ruler, offsets, size in peaks]
        if np.prod([len(axis.nodes) for axis in axes]) > 4e6:
            raise refusal("the posterior has too many modes, or a ridge, and may be improper")
        grid = Grid(frame.pull_back(height), axes).refined(work)
        layouts.append(Layout(chart, frame, grid))
        if grid.error < LARGEST_ERROR:
            return layouts[-1]
    names = " and ".join(chart.parameters)
    if not layouts[0].grid.doubtful < LARGEST_ERROR / 2:
        raise refusal(
            f"the posterior of {names} is improper, or has probability at values too extreme "
            "for floating point"
        )
    raise refusal(
        f"quadrature over {names} did not converge (error {layouts[0].grid.error:.1g}): the "
        "posterior is improper, too intricate, or too narrow for floating point"
    )


def _require_falling_tails(height: LogDensity, chart: Chart, mode: Mode) -> None:
    """Refuse a density that levels off far away, however low: its integral is infinite."""
    frame = Frame(chart.bounds, mode.point, np.diag(mode.widths))
    e_folds = np.arange(0, 60, 0.5)
    for index, ruler in enumerate(frame.rulers):
        for sign, direction in ((-1, "falls"), (1, "grows")):
            # The ray passes beside the mode, since a line through it may be special.
            ray = np.full((len(e_folds), len(frame.rulers)), 0.3)
            ray[:, index] = sign * e_folds * ruler.e_fold
            heights = frame.pull_back(height)(ray)
            known = heights[~np.isnan(heights)]
            if len(known) > 4 and known[-1] - known[-5] > -6e-4:
                raise refusal(
                    "the posterior is improper: its density does not vanish fast enough as "
                    f"{chart.axes[index][0]} {direction}; give it a proper prior"
                )
    outward = mode.point * np.where([each.is_line for each in chart.bounds], 1e12, 1)
    names = " and ".join(chart.parameters)
    if (np.abs(outward - mode.point) > 1e6 * mode.widths).any() and (
        height(outward[None])[0] > mode.height - 1
    ):
        raise refusal(
            f"the posterior is improper: its density does not fall as the entries of {names} "
            "grow together, as with separated classes; give them proper priors"
        )
