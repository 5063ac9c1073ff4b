"""Integrating a density over up to three scalars, or finding that it cannot be done."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....aliases import Array, Values
from ..graph.snapshot import Snapshot
from ..limits import EPSILON, LARGEST_ERROR, refusal
from .grid import Grid, LogDensity
from .modes import Mode, find_modes, widths
from .multimodal_terms import MultimodalTerms
from .rosenblatt import Rosenblatt
from .table import Table, TabulatedLaw
from .transforms import Scalar, Transform
from .whitening import Whitening, whitenings

ValueDensity = Callable[[Values], Array]
"""Maps a batch of values to an unnormalised log density. NaN means that it is unknown."""


class Layout(NamedTuple):
    """A grid, and the way from its coordinates to values."""

    transform: Transform
    whitening: Whitening
    grid: Grid

    def values(self, t: Array) -> dict[str, Array]:
        return self.transform.values(self.whitening.to_transform(t))[0]

    def direct_axes(self) -> dict[Scalar, int]:
        """Return the scalars that depend on one axis alone."""
        direct = enumerate(self.transform.axes)
        return {
            s: i for i, s in direct if self.transform.is_direct(i) and self.whitening.is_direct(i)
        }


class Quadrature:
    """The distribution of the scalars of a transform.

    A scalar that has no axis to itself gets another grid, in which it comes first. Each grid
    gives the integral anew, and any difference between them counts as error.
    """

    def __init__(
        self, density: ValueDensity, transform: Transform, modes: list[Mode], work: int
    ) -> None:
        self.work = work
        self.layout = _lay_out(density, transform, modes, work)
        self._layouts = dict.fromkeys(self.layout.direct_axes(), self.layout)
        peaks = transform.values(np.array([mode.point for mode in modes]))[0]
        for scalar in transform.scalars:
            if scalar not in self._layouts:
                other = transform.starting_with(scalar)
                height = _on_transform(density, other)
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
    def _rosenblatt(self) -> Rosenblatt:
        return Rosenblatt(self.layout.grid)

    def law(self, scalar: Scalar) -> TabulatedLaw:
        """Return the marginal distribution of one scalar."""
        layout = self._layouts[scalar]
        index, grid = layout.direct_axes()[scalar], layout.grid
        ruler, axis = layout.whitening.rulers[index], grid.axes[index]
        values = ruler.value(axis.nodes).reshape(-1, *[1] * (len(grid.axes) - index - 1))
        return TabulatedLaw(
            Table(axis, grid.along(index, grid.values)), ruler, grid.moments(values)
        )

    def scores(self, values: Values) -> dict[Scalar, Array]:
        transform, whitening, _ = self.layout
        points = np.nan_to_num(whitening.from_transform(np.nan_to_num(transform.points(values))))
        return dict(zip(transform.axes, self._rosenblatt.scores(points).T, strict=True))

    def sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        grid = self.layout.grid
        points, pending = np.empty((size, len(grid.axes))), np.arange(size)
        has_edge = np.isneginf(grid.log_values).any()
        while pending.size:
            points[pending] = self._rosenblatt.points(rng.standard_normal(points[pending].shape))
            # A polynomial can spill a little over an edge of the support.
            pending = (
                pending[np.isneginf(grid.function(points[pending]))] if has_edge else pending[:0]
            )
        return self.layout.values(points)


def integrate(
    density: ValueDensity, transform: Transform, model: Snapshot, work: int
) -> Quadrature | None:
    """Find the probability and integrate it. Returns None if no point has a known density."""
    height = _on_transform(density, transform)
    modes = find_modes(
        height, transform.bounds, model.landmarks, MultimodalTerms(model, transform), work
    )
    if not modes:
        return None
    if not model.is_surely_proper:
        _require_falling_tails(height, transform, modes[0])
    return Quadrature(density, transform, modes, work)


def _on_transform(density: ValueDensity, transform: Transform) -> LogDensity:
    def height(points: Array) -> Array:
        values, log_jacobian = transform.values(points)
        return density(values) + log_jacobian

    return height


def _lay_out(density: ValueDensity, transform: Transform, modes: list[Mode], work: int) -> Layout:
    height, layouts = _on_transform(density, transform), []
    points = np.array([mode.point for mode in modes])
    for whitening in whitenings(height, transform.bounds, modes[0]):
        sizes = np.array([widths(height, point, whitening.root.T) for point in points])
        peaks = zip(whitening.rulers, whitening.offsets(points).T, sizes.T, strict=True)
        axes = [ruler.axis(offsets, size) for ruler, offsets, size in peaks]
        if np.prod([len(axis.nodes) for axis in axes]) > 4e6:
            raise refusal("the posterior has too many modes, or a ridge, and may be improper")
        grid = Grid(whitening.pull_back(height), axes).refined(work)
        layouts.append(Layout(transform, whitening, grid))
        if grid.error < LARGEST_ERROR:
            return layouts[-1]
    names = " and ".join(transform.parameters)
    if not layouts[0].grid.doubtful < LARGEST_ERROR / 2:
        raise refusal(
            f"the posterior of {names} is improper, or has probability at values too extreme "
            "for floating point"
        )
    raise refusal(
        f"quadrature over {names} did not converge (error {layouts[0].grid.error:.1g}): the "
        "posterior is improper, too intricate, or too narrow for floating point"
    )


def _require_falling_tails(height: LogDensity, transform: Transform, mode: Mode) -> None:
    """Refuse a density that levels off far away, however low: its integral is infinite."""
    whitening = Whitening(transform.bounds, mode.point, np.diag(mode.widths))
    e_folds = np.arange(0, 60, 0.5)
    for index, ruler in enumerate(whitening.rulers):
        for sign, direction in ((-1, "falls"), (1, "grows")):
            # The ray passes beside the mode, since a line through it may be special.
            ray = np.full((len(e_folds), len(whitening.rulers)), 0.3)
            ray[:, index] = sign * e_folds * ruler.e_fold
            heights = whitening.pull_back(height)(ray)
            known = heights[~np.isnan(heights)]
            if len(known) > 4 and known[-1] - known[-5] > -6e-4:
                raise refusal(
                    "the posterior is improper: its density does not vanish fast enough as "
                    f"{transform.axes[index][0]} {direction}; give it a proper prior"
                )
    outward = mode.point * np.where([each.is_line for each in transform.bounds], 1e12, 1)
    names = " and ".join(transform.parameters)
    if (np.abs(outward - mode.point) > 1e6 * mode.widths).any() and (
        height(outward[None])[0] > mode.height - 1
    ):
        raise refusal(
            f"the posterior is improper: its density does not fall as the entries of {names} "
            "grow together, as with separated classes; give them proper priors"
        )
