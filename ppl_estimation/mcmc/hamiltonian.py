"""Hamiltonian moves, which forget a draw in a few dozen gradients whatever the dimension."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..aliases import Array
from .metric import Metric, spread_of
from .particles import Particles

_PILOTS, _MOST_LEAPFROG_STEPS, _TRIES = 96, 48, 8
_AMPLE = 0.85
"""A rate of acceptance that a shorter step is not worth improving."""
_QUARTER, _LONGEST_STRETCH = math.pi / 2, 6
_UNEVEN = 2.5
"""The steepest gradients of a Gaussian are less than this many times the typical one."""


@dataclass(frozen=True)
class Hamiltonian:
    """A quarter turn of the widest coordinate, by leapfrog steps and a Metropolis correction.

    References
    ----------
    Neal (2011). MCMC using Hamiltonian dynamics. Handbook of Markov Chain Monte Carlo, chapter 5.
    """

    metric: Metric
    step: float
    duration: float
    depth: float
    """Some points take steps up to e^depth times shorter, with which they can enter a funnel."""
    acceptance: float = 0.0
    blocked: float = 0.0
    """The share of trajectories that ended outside the support."""

    @classmethod
    def tuned(cls, particles: Particles) -> "Hamiltonian":
        """Learn the metric and the step from some particles, which are left where they are."""
        free = ~particles.density.discrete
        points, gradients = particles.points[:, free], particles.gradient(particles.points)[:, free]
        metric = Metric.fit(points, gradients)
        stretch = np.clip(np.max(spread_of(points) / metric.sd), 1, _LONGEST_STRETCH)
        steepness = np.linalg.norm(
            metric.whiten_gradient(gradients - np.median(gradients, axis=0)), axis=1
        )
        typical, steepest = np.quantile(np.nan_to_num(steepness), [0.5, 0.995])
        unevenness = min(steepest / max(typical, 2), 100)
        depth = math.log(3 * unevenness) if unevenness > _UNEVEN else 0.0
        rows = particles.rng.permutation(len(points))[:_PILOTS]
        tried, step = [], min(1.1 * free.sum() ** -0.25, 0.8)
        for _ in range(_TRIES):
            move = cls(metric, step, _QUARTER * stretch, 0.0)
            odds = move(
                replace(
                    particles,
                    points=particles.points[rows],
                    log_density=particles.log_density[rows],
                )
            )
            chances, inside = np.exp(np.minimum(odds, 0)), odds > -np.inf
            tried.append(replace(move, acceptance=chances.mean(), blocked=1 - inside.mean()))
            if chances.sum() > _AMPLE * inside.sum() and inside.mean() > 0.2:
                break
            step *= 0.6 if chances.mean() > 0.1 else 0.25
        return replace(max(tried, key=cls._efficiency), depth=depth)

    def trajectories(self) -> list["Hamiltonian"]:
        """Add a short one to a long one, which may just mirror the narrow coordinates."""
        return (
            [self, replace(self, duration=_QUARTER)] if self.duration > 1.3 * _QUARTER else [self]
        )

    def _efficiency(self) -> float:
        """Return how fast autocorrelation fades for each gradient."""
        return -math.log1p(-min(self.acceptance, 0.9)) * self.step

    def __call__(self, particles: Particles) -> Array:
        free, rng, count = ~particles.density.discrete, particles.rng, len(particles.points)
        part = slice(None) if free.all() else free
        leapfrog_steps = min(math.ceil(self.duration / self.step), _MOST_LEAPFROG_STEPS)
        steps = min(self.duration / leapfrog_steps, self.step) * rng.uniform(0.8, 1.2, (count, 1))
        steps *= np.exp(-self.depth * rng.uniform(-1.5, 1, (count, 1)).clip(0))
        points, momenta = particles.points.copy(), rng.standard_normal((count, free.sum()))
        energy = np.sum(momenta**2, axis=1) / 2
        for leap in range(leapfrog_steps + 1):
            force = self.metric.whiten_gradient(particles.gradient(points)[:, part])
            momenta += (steps if 0 < leap < leapfrog_steps else steps / 2) * force
            if leap < leapfrog_steps:
                points[:, part] += steps * self.metric.colour(momenta)
        return particles.propose(points, energy - np.sum(momenta**2, axis=1) / 2)
