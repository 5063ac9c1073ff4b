"""Finding every mode of a density in up to three coordinates, whatever their units."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....aliases import Array
from ..limits import EPSILON, refusal
from .grid import LogDensity
from .multimodal_terms import MultimodalTerms
from .transforms import Bounds

_NEGLIGIBLE = 60.0
"""A mode whose log density is this far below the highest holds no probability."""

_MOST_MODES = 200


class Mode(NamedTuple):
    """A local maximum, and roughly the sd along each coordinate with the others held there."""

    point: Array
    height: float
    widths: Array

    @property
    def log_mass(self) -> float:
        return float(self.height + np.log(self.widths).sum())


def find_modes(
    density: LogDensity,
    bounds: Sequence[Bounds],
    landmarks: Sequence[Array],
    terms: MultimodalTerms,
    work: int,
) -> list[Mode]:
    """Return the modes that matter, the heaviest first, or none if no point has any density.

    Climbs start from a scan over all magnitudes and over the numbers that the model mentions,
    and then from each bump on the lines through the modes found so far.
    """

    def height(points: Array) -> Array:
        return np.fmax(density(points), -np.inf)

    rng = np.random.default_rng(0)
    effort = int(np.clip(1e8 / work, 200, 30_000))
    climbs = int(np.clip(effort / 150, 3, 16))
    marks = [_landmarks(each, landmarks, most=5) for each in bounds]
    lines = [np.union1d(_ladder(b), _landmarks(b, landmarks, most=effort // 20)) for b in bounds]
    if np.prod([len(each) for each in marks]) <= effort:
        scan = np.array(list(itertools.product(*marks)))
    else:
        scan = np.stack([rng.choice(each, effort) for each in marks], axis=-1)
    scan = np.vstack([scan, np.stack([rng.choice(each, effort // 2) for each in lines], axis=-1)])
    scan = np.unique(scan, axis=0)
    heights = height(scan)
    ranked = np.argsort(-heights)[: np.isfinite(heights).sum()]
    if not ranked.size:
        return []
    others = rng.permutation(ranked[: max(1, len(ranked) // 2)])
    starts = scan[np.union1d(ranked[:climbs], others[:climbs])]
    is_line = np.array([each.is_line for each in bounds])
    steps = np.where(is_line & (starts != 0), np.abs(starts) / 4, 0.5)

    modes: list[Mode] = []
    while len(starts):
        found = _distinct(height, *_climb(height, starts, steps), modes)
        modes = sorted(modes + found, key=lambda mode: -mode.log_mass)
        if len(_weighty(modes)) > _MOST_MODES or len(modes) > 5 * _MOST_MODES:
            raise refusal("the posterior has too many modes, or a ridge, and may be improper")
        heaviest = [mode for mode in modes if any(mode is each for each in found)][:3]
        bumps = [_bumps(height, mode, lines, terms, modes, effort) for mode in heaviest]
        starts, steps = np.hstack([np.empty((2, 0, len(bounds))), *bumps])
    return _weighty(modes)


def _weighty(modes: list[Mode]) -> list[Mode]:
    return [mode for mode in modes if mode.log_mass >= modes[0].log_mass - _NEGLIGIBLE / 2]


def _ladder(bounds: Bounds) -> Array:
    """Return coordinates of every plausible magnitude."""
    if not bounds.is_line:
        return np.arange(-40, 40, 0.25)
    sizes = np.append(np.logspace(-12, 15, 217), np.arange(0, 10, 0.25))
    return np.append(-sizes, sizes)


def _landmarks(bounds: Bounds, arrays: Sequence[Array], most: int) -> Array:
    """Return the coordinates of about ``most`` numbers from each array, and of its spread."""
    numbers = [np.zeros(1)]
    for array in filter(len, arrays):
        distinct = np.unique(array)
        numbers.append(distinct[np.linspace(0, len(distinct) - 1, most).astype(int)])
        if len(distinct) > 2:
            numbers.append(np.array([array.std(), distinct[[0, -1]].mean(), 2 * distinct[-1]]))
    both = np.concatenate(numbers)
    points = bounds.unconstrain(np.append(both, -both))
    return np.union1d(points[np.isfinite(points)], [0.0])


def _climb(height: LogDensity, starts: Array, steps: Array) -> tuple[Array, Array]:
    """Run Nelder and Mead's method from all starts at once. It needs no gradient and no scale."""
    count, dim = starts.shape
    simplex = starts[:, None] + np.eye(dim + 1, dim, -1) * steps[:, None]
    heights = height(simplex.reshape(-1, dim)).reshape(count, dim + 1)
    contractions, rows = np.zeros(count), np.arange(count)[:, None]
    for _ in range(250 * dim):
        order = np.argsort(-heights, axis=1)
        simplex, heights = simplex[rows, order], heights[rows, order]
        moving = (heights[:, 0] - heights[:, -1] > 1e-3) | (contractions < 4 * dim)
        moving &= (np.ptp(simplex, axis=1) > 4 * EPSILON * np.abs(simplex[:, 0])).any(axis=1)
        if not (active := np.flatnonzero(moving)).size:
            break
        centre, f = simplex[active, :-1].mean(axis=1), heights[active]
        away = centre - simplex[active, -1]
        reflected = height(centre + away)
        factor = np.select(
            [reflected > f[:, 0], reflected > f[:, -2], reflected > f[:, -1]], [2, 1, 0.5], -0.5
        )
        tried = height(centre + factor[:, None] * away)
        factor, best = np.where(tried > reflected, factor, 1), np.maximum(tried, reflected)
        contractions[active] += reflected <= f[:, -2]
        better = (best > f[:, -1]) & ((factor != 1) | (reflected > f[:, -2]))
        simplex[active[better], -1] = (centre + factor[:, None] * away)[better]
        heights[active[better], -1] = best[better]
        if (stuck := active[~better]).size:
            simplex[stuck, 1:] = (simplex[stuck, 1:] + simplex[stuck, :1]) / 2
            heights[stuck, 1:] = height(simplex[stuck, 1:].reshape(-1, dim)).reshape(-1, dim)
    return simplex[:, 0], heights[:, 0]


def _distinct(height: LogDensity, points: Array, heights: Array, known: list[Mode]) -> list[Mode]:
    """Turn the ends of climbs into modes, leaving out repeats and those that are negligible."""
    found: list[Mode] = []
    floor = max([heights.max(), *(mode.height for mode in known)]) - _NEGLIGIBLE
    for index in np.argsort(-heights):
        point, level = points[index], heights[index]
        if level >= floor and not any(_explains(mode, point, level) for mode in known + found):
            found.append(Mode(point, level, widths(height, point, np.eye(len(point)))))
    return found


def _explains(mode: Mode, point: Array, height: float) -> bool:
    return bool((np.abs(point - mode.point) <= mode.widths).all() and height < mode.height + 0.1)


def widths(density: LogDensity, point: Array, directions: Array) -> Array:
    """Return the multiple of each row that lowers the log density by ½, on its gentler side."""
    rungs = 2.0 ** np.arange(-100, 101, 2)
    rays = np.stack([directions, -directions])[:, :, None] * rungs[:, None]
    drops = density(point[None]) - density(point + rays.reshape(-1, len(point)))
    drops = drops.reshape(rays.shape[:-1])
    fallen = ~(drops < 0.5)
    fallen[..., -1] = True
    first = fallen.argmax(axis=-1)
    drop = np.take_along_axis(drops, first[..., None], -1)[..., 0]
    return (rungs[first] * np.fmin(np.fmax(np.sqrt(0.5 / drop), 0.25), 1)).max(axis=0)


def _bumps(
    height: LogDensity,
    mode: Mode,
    lines: list[Array],
    terms: MultimodalTerms,
    known: list[Mode],
    effort: int,
) -> Array:
    """Return starts and first steps for the unexplained bumps on the lines through a mode."""
    bumps = []
    for axis, line in enumerate(lines):
        near = np.sinh(np.linspace(-7, 7, min(effort // 4, 2000))) * 3 * mode.widths[axis]
        line = np.union1d(line, mode.point[axis] + near)
        points = np.where(np.arange(len(lines)) == axis, line[:, None], mode.point)
        points = terms.resolve(points, most=max(5000, 10 * effort))
        line, heights = points[:, axis], height(points)
        middle = heights[1:-1]
        rises = (middle > heights[:-2]) & (middle >= heights[2:])
        rises &= middle > np.minimum(heights[:-2], heights[2:]) + 1e-3
        peaks = 1 + np.flatnonzero(rises)
        unexplained = (
            i
            for i in peaks[np.argsort(-heights[peaks])]
            if not any(_explains(each, points[i], heights[i]) for each in known)
        )
        for i in itertools.islice(unexplained, max(3, effort // 200)):
            step = mode.widths.copy()
            step[axis] = (line[i + 1] - line[i - 1]) / 4
            bumps.append([points[i], step])
    return np.reshape(bumps, (-1, 2, len(lines))).swapaxes(0, 1)
