"""Multistart Nelder–Mead, for every mode of a density in up to three coordinates of any units.

Some terms hide a mode from a climb, however near it starts. Under an exponential, as in a mixture,
a narrow component is invisible until its residual is small. A sine repeats its modes. Both are read
off the graph, and a scan is made fine enough for them.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.graph.traversal import ancestors, toposort

from ....aliases import Array
from ...graph.evaluator import batches
from ...graph.nodes import Tensor, scalar_op
from ..analysis.snapshot import Snapshot
from ..limits import EPSILON, refusal
from .grid import LogDensity
from .transforms import Bounds, Transform

_IMPLAUSIBLE = 40.0
"""The terms are not followed where the log prior is this far below its highest on the line."""

_NEGLIGIBLE = 60.0
"""A mode whose log density is this far below the highest holds no probability."""

_MOST_MODES = 200
"""Each mode needs panels of its own; more than this would outgrow the largest grid allowed."""


class MultimodalTerms:
    """The residuals and phases in a model that depend only on the scalars of a transform."""

    def __init__(self, model: Snapshot, transform: Transform) -> None:
        self._transform, self._work = transform, model.work
        given = [each.input for each in transform.parameters.values()]
        others = {each.input for each in model.parameters}.difference(given)

        def usable(graphs: Sequence[Tensor]) -> list[Tensor]:
            sources = [(each, set(ancestors([each]))) for each in graphs]
            return [e for e, used in sources if used.intersection(given) and not used & others]

        watched = [each.ravel() for each in usable(_watched(model.total))]
        prior = pt.add(0.0, *(each.sum() for each in usable(model.priors)))
        self._function = model.function([prior, pt.concatenate(watched)]) if watched else None

    def resolve(self, line: Array, most: int) -> Array:
        """Add points to a sorted line until nothing that is watched moves much between two."""
        if self._function is None:
            return line
        found, pairs, highest = [line], np.stack([line[:-1], line[1:]], axis=1), -np.inf
        while len(pairs):
            priors, changes = np.hstack(
                [self._compare(pairs[each]) for each in batches(len(pairs), 2 * self._work)]
            )
            highest = np.fmax.reduce(priors, initial=highest)
            middles = pairs.mean(axis=1)
            coarse = (changes > 1) & (priors > highest - _IMPLAUSIBLE)
            coarse &= (middles[:, None] != pairs).any(axis=2).all(axis=1)
            (starts, ends), middles = pairs[coarse].swapaxes(0, 1), middles[coarse]
            pairs = np.stack([np.vstack([starts, middles]), np.vstack([middles, ends])], axis=1)
            found.append(middles)
            if sum(map(len, found[1:])) > most:
                raise refusal(
                    "the density has too many peaks to find every mode; narrow the "
                    f"priors of {', '.join(self._transform.parameters)}"
                )
        return np.unique(np.vstack(found), axis=0)

    def _compare(self, pairs: Array) -> Array:
        """Return the higher log prior of each pair of points, and the largest change between."""
        assert self._function is not None
        values, log_jacobian = self._transform.values(pairs.reshape(-1, pairs.shape[-1]))
        prior, watched = self._function(values)
        prior = prior + log_jacobian
        change = np.fmax.reduce(np.abs(watched[::2] - watched[1::2]), axis=1, initial=0)
        return np.stack([np.fmax(prior[::2], prior[1::2]), change])


def _watched(total: Tensor) -> list[Tensor]:
    """Return the phases in a graph, and the residuals under its exponentials, clipped."""
    nodes = toposort([total])
    phases = [n.inputs[0] for n in nodes if isinstance(scalar_op(n), scalar.Sin | scalar.Cos)]
    exponents = [n.inputs[0] for n in nodes if isinstance(scalar_op(n), scalar.Exp)]
    even = scalar.Sqr | scalar.Pow | scalar.Abs
    residuals = [n.inputs[0] for n in toposort(exponents) if isinstance(scalar_op(n), even)]
    return phases + [pt.clip(each, -2.0, 2.0) for each in residuals]


class LocalMode(NamedTuple):
    """A local maximum, and roughly the sd along each coordinate with the others held there."""

    point: Array
    logp: float
    widths: Array

    @property
    def log_mass(self) -> float:
        return float(self.logp + np.log(self.widths).sum())


def find_modes(
    density: LogDensity,
    bounds: Sequence[Bounds],
    landmarks: Sequence[Array],
    terms: MultimodalTerms,
    work: int,
) -> list[LocalMode]:
    """Return the modes that matter, the heaviest first, or none if no point has any density.

    Climbs start from a scan over all magnitudes and over the numbers that the model mentions,
    and then from each bump on the lines through the modes found so far.
    """

    def logp(points: Array) -> Array:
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
    logps = logp(scan)
    ranked = np.argsort(-logps)[: np.isfinite(logps).sum()]
    if not ranked.size:
        return []
    others = rng.permutation(ranked[: max(1, len(ranked) // 2)])
    starts = scan[np.union1d(ranked[:climbs], others[:climbs])]
    is_line = np.array([each.is_line for each in bounds])
    steps = np.where(is_line & (starts != 0), np.abs(starts) / 4, 0.5)

    modes: list[LocalMode] = []
    while len(starts):
        found = _distinct(logp, *_climb(logp, starts, steps), modes)
        modes = sorted(modes + found, key=lambda mode: -mode.log_mass)
        if len(_weighty(modes)) > _MOST_MODES or len(modes) > 5 * _MOST_MODES:
            raise refusal("the posterior has too many modes, or a ridge, and may be improper")
        heaviest = [mode for mode in modes if any(mode is each for each in found)][:3]
        bumps = [_bumps(logp, mode, lines, terms, modes, effort) for mode in heaviest]
        starts, steps = np.hstack([np.empty((2, 0, len(bounds))), *bumps])
    return _weighty(modes)


def _weighty(modes: list[LocalMode]) -> list[LocalMode]:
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


def _climb(logp: LogDensity, starts: Array, steps: Array) -> tuple[Array, Array]:
    """Run Nelder and Mead's method from all starts at once. It needs no gradient and no scale."""
    count, dim = starts.shape
    simplex = starts[:, None] + np.eye(dim + 1, dim, -1) * steps[:, None]
    logps = logp(simplex.reshape(-1, dim)).reshape(count, dim + 1)
    contractions, rows = np.zeros(count), np.arange(count)[:, None]
    for _ in range(250 * dim):
        order = np.argsort(-logps, axis=1)
        simplex, logps = simplex[rows, order], logps[rows, order]
        moving = (logps[:, 0] - logps[:, -1] > 1e-3) | (contractions < 4 * dim)
        moving &= (np.ptp(simplex, axis=1) > 4 * EPSILON * np.abs(simplex[:, 0])).any(axis=1)
        if not (active := np.flatnonzero(moving)).size:
            break
        centre, f = simplex[active, :-1].mean(axis=1), logps[active]
        away = centre - simplex[active, -1]
        reflected = logp(centre + away)
        factor = np.select(
            [reflected > f[:, 0], reflected > f[:, -2], reflected > f[:, -1]], [2, 1, 0.5], -0.5
        )
        tried = logp(centre + factor[:, None] * away)
        factor, best = np.where(tried > reflected, factor, 1), np.maximum(tried, reflected)
        contractions[active] += reflected <= f[:, -2]
        better = (best > f[:, -1]) & ((factor != 1) | (reflected > f[:, -2]))
        simplex[active[better], -1] = (centre + factor[:, None] * away)[better]
        logps[active[better], -1] = best[better]
        if (stuck := active[~better]).size:
            simplex[stuck, 1:] = (simplex[stuck, 1:] + simplex[stuck, :1]) / 2
            logps[stuck, 1:] = logp(simplex[stuck, 1:].reshape(-1, dim)).reshape(-1, dim)
    return simplex[:, 0], logps[:, 0]


def _distinct(
    logp: LogDensity, points: Array, logps: Array, known: list[LocalMode]
) -> list[LocalMode]:
    """Turn the ends of climbs into modes, leaving out repeats and those that are negligible."""
    found: list[LocalMode] = []
    floor = max([logps.max(), *(mode.logp for mode in known)]) - _NEGLIGIBLE
    for index in np.argsort(-logps):
        point, level = points[index], logps[index]
        if level >= floor and not any(_explains(mode, point, level) for mode in known + found):
            found.append(LocalMode(point, level, widths(logp, point, np.eye(len(point)))))
    return found


def _explains(mode: LocalMode, point: Array, logp: float) -> bool:
    return bool((np.abs(point - mode.point) <= mode.widths).all() and logp < mode.logp + 0.1)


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
    logp: LogDensity,
    mode: LocalMode,
    lines: list[Array],
    terms: MultimodalTerms,
    known: list[LocalMode],
    effort: int,
) -> Array:
    """Return starts and first steps for the unexplained bumps on the lines through a mode."""
    bumps = []
    for axis, line in enumerate(lines):
        near = np.sinh(np.linspace(-7, 7, min(effort // 4, 2000))) * 3 * mode.widths[axis]
        line = np.union1d(line, mode.point[axis] + near)
        points = np.where(np.arange(len(lines)) == axis, line[:, None], mode.point)
        points = terms.resolve(points, most=max(5000, 10 * effort))
        line, logps = points[:, axis], logp(points)
        middle = logps[1:-1]
        rises = (middle > logps[:-2]) & (middle >= logps[2:])
        rises &= middle > np.minimum(logps[:-2], logps[2:]) + 1e-3
        peaks = 1 + np.flatnonzero(rises)
        unexplained = (
            i
            for i in peaks[np.argsort(-logps[peaks])]
            if not any(_explains(each, points[i], logps[i]) for each in known)
        )
        for i in itertools.islice(unexplained, max(3, effort // 200)):
            step = mode.widths.copy()
            step[axis] = (line[i + 1] - line[i - 1]) / 4
            bumps.append([points[i], step])
    return np.reshape(bumps, (-1, 2, len(lines))).swapaxes(0, 1)
