"""The mass of a density along a path to infinity: a straight line, or a profile."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from ...aliases import Array, Index, Mask
from .newton import Objective

LONGEST_LOG = 256.0
"""How far a logarithm is followed. The square of its exponential is still a double."""
_DISTANCES = np.r_[-36:49:3, 64, 96, 128, 192, 256, 10.0 ** np.r_[3:18:2, 20:141:30]]
"""Close together at first, where a logarithm meets the limits of the special functions.

They begin behind the start, which may itself have run off to those limits.
"""
_MOST_NOISE = 1e-4
"""A path ends where rounding moves the log density by more than this."""
_LEVEL = 1e-5
"""A smaller fall in log density is none. The differenced Hessians are about this accurate."""
_MARGIN = 200
"""A differenced Hessian's determinant has been seen to carry 70 times the density's noise."""
_SEGMENTS = 4
"""The last stretches of a path that are judged. More would reach back into the bulk."""
_LOST, _DEEPEST = 30, 1e9
"""The fall in log density at which a path is given up, and that for a scale on its way to 0.

There the mass levels off at the likelihood with no group effects, which may be very low.
"""
_STEEPEST = 2.5
"""The Jacobians of two logarithms rise no faster. Steeper is a likelihood, short of its peak."""
_FLAT = 1e-7
"""A direction with less curvature than this, beside 1 along the axes, is tried as a ridge."""
_LOG_STEP, _LOG_STEPS = 2.0, 20
"""A scale is followed until it has changed by e⁴⁰, which is more than a double resolves."""

Ending = Literal["far", "rounding", "edge", "failure"]


class Path(NamedTuple):
    """The log of the mass per unit of length, at each distance, and its rounding error.

    It ends far away, where rounding takes over, at an edge of the support or after a clear fall,
    or where Newton's method failed.
    """

    distances: Array
    log_mass: Array
    noise: Array
    ending: Ending

    def diverges(self, is_linear: bool) -> bool:
        """Tell whether the mass has stopped falling, or along a linear scale falls as 1/t."""
        if self.ending == "edge" or len(self.distances) <= _SEGMENTS + 1:
            return False
        if self.noise.min() > _MOST_NOISE / 1000:
            return False  # It is the start that is hard to resolve, and not the path that is long.
        falls = -np.diff(self.log_mass)[-_SEGMENTS - 1 :]
        if is_linear and self.ending == "far":
            powers = falls[-2:] / np.diff(np.log(self.distances))[-2:]
            # A power that is still growing is the start of a tail, and no power law.
            return bool(powers[1] <= min(1, max(powers[0], 0)) + _LEVEL + _MARGIN * self.noise[-1])
        if self.ending == "rounding" and -falls[-2] > _STEEPEST * np.diff(self.distances)[-2]:
            return False
        allowed = _LEVEL + _MARGIN * np.maximum.accumulate(self.noise[-_SEGMENTS:])
        # Falls that shrink geometrically have a finite sum, as on the way down to a plateau.
        is_level = falls[1:] <= np.maximum(allowed, falls[:-1] / 2)
        return bool(is_level.all() and falls[-1] <= allowed[-1])


def _cut(distances: Array, values: Array, noise: Array, overflow: float) -> Path:
    """End a path at its first noisy or impossible point. Past ``overflow``, that is no edge."""
    is_good = noise <= _MOST_NOISE
    distances, values, noise = (each[is_good.argmax() :] for each in (distances, values, noise))
    (bad,) = np.nonzero(~is_good[is_good.argmax() :])
    if not len(bad):
        return Path(distances, values, noise, "far")
    end = bad[0]
    if np.isfinite(noise[end]):
        return Path(distances[: end + 1], values[: end + 1], noise[: end + 1], "rounding")
    ending: Ending = "far" if distances[end] > overflow else "edge"
    return Path(distances[:end], values[:end], noise[:end], ending)


def ray_length() -> int:
    """Count the evaluations that one ray takes."""
    return 4 * len(_DISTANCES)


def rays(
    objective: Objective, start: Array, axes: Index, signs: Array, logs: Mask, exponents: Mask
) -> list[Path]:
    """Move each of some coordinates alone, one way.

    ``logs`` are followed only so far. An edge of ``exponents`` beyond that is an underflow.
    """
    distances = np.minimum(_DISTANCES, np.where(logs, LONGEST_LOG, np.inf)[:, None])
    points = np.tile(start, (*distances.shape, 1))
    points[np.arange(len(axes)), :, axes] += signs[:, None] * distances
    values, noise = objective.with_noise(points)
    ends = np.where(logs, np.searchsorted(_DISTANCES, LONGEST_LOG, "right"), len(_DISTANCES))
    overflows = np.where(exponents, LONGEST_LOG, 1e15 * np.maximum(np.abs(start[axes]), 1))
    return [
        _cut(_DISTANCES[:end], values[at, :end], noise[at, :end], overflows[at])
        for at, end in enumerate(ends)
    ]


class Curvature(NamedTuple):
    """The Hessian in a ``frame``, by its singular values.

    Attributes
    ----------
    null : rows along which there is no curvature, the flattest first
    inverse : the pseudo-inverse, without those
    slack : each axis's part in the direction of least curvature
    """

    frame: Array
    null: Array
    inverse: Array
    slack: Array


def curvature(objective: Objective, point: Array, axes: Index, nearby: Array) -> Curvature | None:
    """Measure it along some axes. The noise is that of points nearby, where there is a slope."""
    frame, noise = objective.widths(point, axes), objective.with_noise(nearby)[1].max()
    step = objective.difference_step(noise)
    _, hessian = objective.derivatives(point, frame, step)
    if not np.isfinite(hessian).all():
        return None
    # The slope along an exact ridge is constant, so it is a left null vector for any step.
    left, sizes, right = np.linalg.svd(hessian)
    is_curved = sizes > max(_FLAT, 10 * noise / step**2)
    inverse = (right[is_curved].T / sizes[is_curved]) @ left[:, is_curved].T
    return Curvature(frame, left[:, ~is_curved].T[::-1], inverse, np.abs(left[:, -1]))


def ridge(
    objective: Objective, start: Array, direction: Array, sides: Curvature, longest: float
) -> Path:
    """Follow an oblique line, and undo any drift to its sides by the chord method."""
    frame, inverse = sides.frame, sides.inverse
    target = objective.gradient(start[None], frame, 0.1)[0]
    distances = np.geomspace(1, 4.0**29, 30, dtype=float)
    if longest < distances[-1]:
        distances = np.geomspace(longest / 256, longest, 9, dtype=float)
    rows: list[tuple[float, float]] = []
    (value,) = objective.log_density(start[None])
    for distance in distances:
        straight = point = start + distance * direction
        for _ in range(2 if inverse.any() else 0):
            drift = objective.gradient(point[None], frame, 0.1)[0] - target
            point = point - frame @ inverse @ drift
        # Where the curvature has died away since the start, the correction only does harm.
        values, noises = objective.with_noise(np.array([point, straight]))
        kept = np.abs(values - value).argmin()
        direction = ((point, straight)[kept] - start) / distance
        value, noise = values[kept], noises[kept]
        rows.append((value, noise))
        if not noise <= _MOST_NOISE:
            break
        if value < rows[0][0] - _LOST:
            return Path(distances[:0], distances[:0], distances[:0], "edge")
    values, noises = np.transpose(rows)
    return _cut(distances[: len(rows)], values, noises, np.inf)


class Profile(NamedTuple):
    """A path, and by how much the log of its cross-section changed along it."""

    path: Path
    widening: float


def profile(
    objective: Objective,
    start: Array,
    axis: int,
    frame: Array,
    offsets: Array,
    is_shrinking: bool,
) -> Profile:
    """Follow one coordinate's marginal density, by Laplace's method in those of ``frame``.

    References
    ----------
    Tierney and Kadane (1986). Accurate approximations for posterior moments and marginal
    densities. Journal of the American Statistical Association 81, 82–86.
    """
    rows: list[tuple[float, float, float]] = []
    ending: Ending = "failure"
    for value, volume, noise in _conditionals(objective, start, axis, frame, offsets):
        rows.append((value + volume, volume, noise))
        fall = max(row[0] for row in rows) - rows[-1][0]
        if fall > (
            _DEEPEST if is_shrinking else _LOST + np.log(abs(offsets[len(rows) - 1] / offsets[0]))
        ):
            ending = "edge"
            break
        if noise > _MOST_NOISE:
            ending = "rounding"
            break
    else:
        ending = "far" if len(rows) == len(offsets) else "failure"
    masses, volumes, noises = np.reshape(rows, (-1, 3)).T
    path = Path(np.abs(offsets[: len(rows)]), masses, noises, ending)
    return Profile(path, float(np.ptp(volumes)) if rows else 0.0)


def log_offsets() -> Array:
    """Return the distances at which the logarithm of a scale is profiled."""
    return _LOG_STEP * np.arange(0.25, _LOG_STEPS + 1)


def linear_offsets(width: float, value: float) -> Array:
    """Return those for another coordinate, from its width out to 10¹² times its size."""
    return width * 4.0 ** np.arange(np.log(1e12 * max(abs(value), width, 1) / width) / np.log(4))


def _conditionals(
    objective: Objective, start: Array, axis: int, frame: Array, offsets: Array
) -> Iterator[tuple[float, float, float]]:
    """Yield the log density, log volume and noise at each conditional mode, until one is lost."""
    before, point, used = start, start, frame.any(axis=1)
    noise = float(objective.with_noise(start[None])[1][0])
    for offset in offsets:
        ratio = np.nan_to_num(point / before, nan=1).clip(0, 100)
        guesses = np.array([point, point + 4 * (point - before), point * ratio])
        guesses[:, axis] = start[axis] + offset
        before, point = point, guesses[objective.log_density(guesses).argmax()]
        if (mode := _mode(objective, point, frame, noise)) is None:
            return
        point, frame = mode
        aside = point + frame.sum(axis=1) / np.sqrt(frame.shape[1])
        noise = float(objective.with_noise(aside[None])[1][0])
        value, *sides = objective.log_density(point + np.vstack([0 * point, frame.T, -frame.T]))
        # A Gaussian falls by 0.5 at one sd. Where it is far more, the curvature misleads.
        if not np.isfinite(noise) or value - min(sides) > 5:
            return
        yield float(value), float(np.linalg.slogdet(frame[used])[1]), noise


def _mode(
    objective: Objective, point: Array, frame: Array, noise: float
) -> tuple[Array, Array] | None:
    """Find a strict local maximum, and a frame in which its Hessian is the identity."""
    # The noise was measured one point earlier on the path, and may have grown tenfold since.
    step = objective.difference_step(10 * noise)
    for _ in range(12):
        # The mode is near. A long step could find higher values that are only rounding error.
        if (taken := objective.newton_step(point, frame, step, most_length=2)) is None:
            return None
        point, frame = taken.point, taken.frame
        if taken.gain < _LEVEL**2 + 100 * noise and np.abs(taken.curvatures - 1).max() < 0.1:
            return point, frame
    return None
