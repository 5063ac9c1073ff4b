"""Hamiltonian Monte Carlo with a fixed integration time, for many chains at once."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..aliases import Array
from .metric import Metric, spread_of
from .particles import Kernel, Particles

# These are a judgement of effort. So many pilot chains give an acceptance rate to within 0.05.
_PILOTS, _MOST_TRIES, _MOST_LEAPFROG_STEPS = 96, 8, 48
_TARGET_ACCEPTANCE = 0.85
"""A little above Stan's 0.8, since every rejected draw hides its error for another transition."""
_USELESS = 0.1
"""With fewer acceptances, a sweep over the axes does more for the same work."""
_QUARTER_PERIOD = math.pi / 2
"""The integration time after which a standard normal is independent of its start."""
_LONGEST_STRETCH = 6
"""A coordinate that is wider than the metric says gets at most this many times as long."""
_UNEVEN = 2.5
"""The steepest gradients of a Gaussian are less than this many times the typical one."""


@dataclass(frozen=True)
class Hamiltonian:
    """Hamiltonian Monte Carlo: leapfrog steps of a jittered size, and a Metropolis correction.

    Attributes
    ----------
    integration_time : a quarter period of the widest coordinate
    log_step_range : some chains take steps up to e to this power times shorter, as a neck needs
    acceptance : the mean acceptance probability in tuning
    outside : the share of trajectories in tuning that ended outside the support

    References
    ----------
    Neal (2011). MCMC using Hamiltonian dynamics. Handbook of Markov Chain Monte Carlo, chapter 5.
    """

    metric: Metric
    step_size: float
    integration_time: float
    log_step_range: float = 0.0
    acceptance: float = 0.0
    outside: float = 0.0

    @classmethod
    def tuned(cls, particles: Particles) -> "Hamiltonian":
        """Adapt the metric and the step size to some chains, which are left where they are."""
        free = _continuous(particles)
        points, gradients = particles.points[:, free], particles.gradient(particles.points)[:, free]
        metric = Metric.fit(points, gradients)
        stretch = np.clip(np.max(spread_of(points) / metric.sd), 1, _LONGEST_STRETCH)
        white = metric.whiten_gradient(gradients - np.median(gradients, axis=0))
        typical, steepest = np.quantile(np.nan_to_num(np.linalg.norm(white, axis=1)), [0.5, 0.995])
        unevenness = min(steepest / max(typical, 2), 100)
        rows = particles.rng.permutation(len(points))[:_PILOTS]
        # The best step shrinks as the fourth root of the dimension (Neal, section 5.4.4).
        tried, step_size = [], min(1.1 * points.shape[1] ** -0.25, 0.8)
        for _ in range(_MOST_TRIES):
            kernel = cls(metric, step_size, _QUARTER_PERIOD * stretch)
            log_ratio = kernel(particles.take(rows))
            chances, inside = np.exp(np.minimum(log_ratio, 0)), log_ratio > -np.inf
            tried.append(replace(kernel, acceptance=chances.mean(), outside=1 - inside.mean()))
            if chances.sum() > _TARGET_ACCEPTANCE * inside.sum() and inside.mean() > 0.2:
                break
            step_size *= 0.6 if chances.mean() > 0.1 else 0.25
        best = max(tried, key=lambda each: each.efficiency)
        return replace(best, log_step_range=math.log(3 * unevenness) if unevenness > _UNEVEN else 0)

    @property
    def efficiency(self) -> float:
        """How fast autocorrelation decays for each evaluation of the gradient."""
        return -math.log1p(-min(self.acceptance, 0.9)) * self.step_size

    @property
    def leapfrog_steps(self) -> int:
        return min(math.ceil(self.integration_time / self.step_size), _MOST_LEAPFROG_STEPS)

    @property
    def is_cut_short(self) -> bool:
        """Whether the steps are too short for a trajectory to cross the posterior."""
        return self.integration_time > _MOST_LEAPFROG_STEPS * self.step_size

    def trajectories(self) -> list[Kernel]:
        """Add a short trajectory to a long one, which may just mirror the narrow coordinates."""
        if self.acceptance <= _USELESS:
            return []
        if min(self.integration_time, self.leapfrog_steps * self.step_size) > 1.3 * _QUARTER_PERIOD:
            return [self, replace(self, integration_time=_QUARTER_PERIOD)]
        return [self]

    def __call__(self, particles: Particles) -> Array:
        """Move the chains, and return the log acceptance ratios."""
        free, rng, steps = _continuous(particles), particles.rng, self.leapfrog_steps
        points, count = particles.points.copy(), len(particles.points)
        size = min(self.integration_time / steps, self.step_size) * rng.uniform(
            0.8, 1.2, (count, 1)
        )
        size *= np.exp(-self.log_step_range * rng.uniform(-1.5, 1, (count, 1)).clip(0))
        momenta = rng.standard_normal((count, len(self.metric.scale)))
        kinetic = np.vecdot(momenta, momenta) / 2
        for step in range(steps + 1):
            force = self.metric.whiten_gradient(particles.gradient(points)[:, free])
            force *= size if 0 < step < steps else size / 2
            momenta += force
            if step < steps:
                points[:, free] += self.metric.colour(size * momenta)
        return particles.propose(points, kinetic - np.vecdot(momenta, momenta) / 2)


def _continuous(particles: Particles) -> np.ndarray | slice:
    discrete = particles.density.discrete
    return ~discrete if discrete.any() else slice(None)
