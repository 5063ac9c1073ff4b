"""Metropolis kernels that need no gradient: along axes, pairs, and differences between draws."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..aliases import Array, Index
from ..targets.log_density import Density
from .metric import MOST_DENSE, spread_of
from .particles import Kernel, Particles

_KNOTS = np.array([-3.0, -2, -1.2, -0.6, 0, 0.6, 1.2, 2, 3])
"""Points of a standard logistic distribution, which are matched to the draws' quantiles."""
_FEW_VALUES = 30
"""With no more distinct values, some hundreds of draws give the frequency of each."""
_MOST_PAIRS = 8
"""Joint steps of two integers in a transition. Over a thousand chains, they try most pairs."""
_RANDOM_WALK_SHARE = 0.25
"""The share of points that take a random step along an axis, in place of a fresh value."""


class _PiecewiseLogistic:
    """A distribution like that of some values, with tails that go on beyond them."""

    def __init__(self, values: Array, spread: float) -> None:
        knots = np.quantile(values, special.expit(_KNOTS))
        self._slopes = np.maximum(np.diff(knots) / np.diff(_KNOTS), 1e-6 * spread)
        self._knots = knots[0] + np.cumsum([0, *(self._slopes * np.diff(_KNOTS))])

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        logistic = rng.logistic(size=count)
        piece = np.searchsorted(_KNOTS[1:-1], logistic)
        return self._knots[piece] + (logistic - _KNOTS[piece]) * self._slopes[piece]

    def log_density(self, values: Array) -> Array:
        piece = np.searchsorted(self._knots[1:-1], values)
        size = np.abs(_KNOTS[piece] + (values - self._knots[piece]) / self._slopes[piece])
        return -size - 2 * np.log1p(np.exp(-size)) - np.log(self._slopes[piece])


class _Frequencies:
    """The frequencies of a few integers, with some room for their neighbours."""

    def __init__(self, values: Array) -> None:
        seen = np.unique(values)
        self._values = np.unique([seen - 1, seen, seen + 1])
        counts = np.bincount(np.searchsorted(self._values, values), minlength=len(self._values))
        self._chances = 0.85 * counts / len(values) + 0.15 / len(counts)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self._values, count, p=self._chances)

    def log_density(self, values: Array) -> Array:
        at = np.searchsorted(self._values[:-1], nearest := np.round(values))
        return np.where(self._values[at] == nearest, np.log(self._chances[at]), -np.inf)


class AxisUpdate:
    """Metropolis within Gibbs, for the position ``points[:, columns] @ reading`` on ``direction``.

    Most points are offered a fresh position like those of the draws. The rest are offered a step
    of any size from a hundredth of an sd to a hundred, in case the draws are far from right.
    """

    def __init__(
        self, points: Array, columns: Index, reading: Array, direction: Array, is_integer: bool
    ) -> None:
        self._columns, self._reading, self._direction = columns, reading, direction
        positions, self._is_integer = points[:, columns] @ reading, is_integer
        self._spread = max(spread_of(positions[:, None]).item(), is_integer)
        is_few = is_integer and len(np.unique(positions)) <= _FEW_VALUES
        self._fresh = (
            _Frequencies(positions) if is_few else _PiecewiseLogistic(positions, self._spread)
        )

    def __call__(self, particles: Particles) -> None:
        rng, count = particles.rng, len(particles.points)
        here = particles.points[:, self._columns] @ self._reading
        # An integer stands for any point of the unit interval around it.
        blurred = here + rng.uniform(-0.5, 0.5, count) * self._is_integer
        fresh = self._fresh.sample(count, rng)
        correction = self._fresh.log_density(blurred) - self._fresh.log_density(fresh)
        is_random_walk = rng.random(count) < _RANDOM_WALK_SHARE
        steps = self._spread * 10 ** rng.triangular(-2, 0, 2.5, count) * rng.normal(size=count)
        change = np.where(is_random_walk, steps, fresh - here)
        points = particles.points.copy()
        points[:, self._columns] += np.outer(
            change.round() if self._is_integer else change, self._direction
        )
        particles.propose(points, np.where(is_random_walk, 0, correction))


def axis_kernels(points: Array, columns: Index, is_integer: bool) -> list[Kernel]:
    """Move along each of some coordinates, and along whitened axes too if they are correlated."""
    one = np.ones(1)
    kernels: list[Kernel] = [
        AxisUpdate(points, at, one, one, is_integer) for at in columns[:, None]
    ]
    if is_integer or not 1 < len(columns) <= min(MOST_DENSE, len(points) / 4):
        return kernels
    scale = spread_of(points[:, columns])
    rows = ((points[:, columns] - np.median(points[:, columns], axis=0)) / scale).clip(-6, 6)
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    if values[0] > 0.5 * (1 - np.sqrt(len(columns) / len(points))) ** 2:
        return kernels
    return kernels + [
        AxisUpdate(points, columns, vector / scale, vector * scale, False) for vector in vectors.T
    ]


def simplex_kernels(density: Density, points: Array) -> list[Kernel]:
    """Move each share of a simplex against the largest, whatever coordinates the model gives it.

    The logs of a sparse Dirichlet's shares are nearly independent, but far from Gaussian.
    """
    kernels: list[Kernel] = []
    values = density.constrain(points)
    for name, part in density.slices.items():
        shares, size = values[name], part.stop - part.start
        if shares.shape[1:] != (size + 1,) or not np.allclose(np.abs(shares).sum(axis=1), 1):
            continue
        # Equal shares, and then the same with each but the largest made e times as large.
        logs = np.delete(np.eye(size + 1), shares.mean(axis=0).argmax(), axis=0)
        probes = {key: each[:1].repeat(size + 1, axis=0) for key, each in values.items()}
        probes[name] = special.softmax(np.vstack([np.zeros(size + 1), logs]), axis=1)
        directions = (found := density.unconstrain(probes)[:, part])[1:] - found[0]
        columns = np.arange(part.start, part.stop)
        if np.isfinite(directions).all():
            pairs = zip(np.linalg.pinv(directions).T, directions, strict=True)
            kernels += [AxisUpdate(points, columns, *pair, is_integer=False) for pair in pairs]
    return kernels


@dataclass(frozen=True)
class PairUpdate:
    """Changes two integers at once, as a constraint or a strong coupling between them demands."""

    columns: Index

    def __call__(self, particles: Particles) -> None:
        rng, count, size = particles.rng, len(particles.points), len(self.columns)
        first = rng.integers(size, size=count)
        pair = self.columns[[first, (first + rng.integers(1, size, count)) % size]]
        points, rows = particles.points.copy(), np.arange(count)
        stepped = points[rows, pair] + rng.choice([-1, 1], pair.shape)
        points[rows, pair] = np.where(rng.random(count) < 1 / 3, points[rows, pair[::-1]], stepped)
        particles.propose(points)


def pair_kernels(integers: Index) -> list[Kernel]:
    """Return the joint steps of a transition, if there are two integers or more."""
    return [PairUpdate(integers)] * min(len(integers), _MOST_PAIRS) if len(integers) > 1 else []


@dataclass(frozen=True)
class DifferentialEvolution:
    """Differential evolution, whose steps between two draws keep any linear constraint.

    References
    ----------
    ter Braak (2006). A Markov chain Monte Carlo version of the genetic algorithm Differential
    Evolution. Statistics and Computing 16, 239–249.
    """

    draws: Array

    def __call__(self, particles: Particles) -> None:
        rng, (count, size) = particles.rng, particles.points.shape
        first, second = rng.integers(len(self.draws), size=(2, count))
        factors = 10 ** rng.triangular(-4, 0, 0.5, count) / np.sqrt(size)
        factors[rng.random(count) < 0.3] = 1
        steps = factors[:, None] * (self.draws[first] - self.draws[second])
        particles.propose(
            particles.points + np.where(particles.density.discrete, steps.round(), steps)
        )
