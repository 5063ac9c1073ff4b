"""Jumps between regions of a posterior, each of which has a Gaussian approximation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..aliases import Array, Index
from .particles import Particles

_BY_WEIGHT, _NEARBY, _ANYWHERE = 0.6, 0.3, 0.1
"""How a jump's end is chosen. The last two keep it moving where the weights are wrong."""


@dataclass(frozen=True, eq=False)
class Laplace:
    """Laplace's approximation to a region, in some continuous coordinates.

    Attributes
    ----------
    point : its centre, with all coordinates
    log_density : the height of its peak
    columns : the coordinates that it describes
    root : a square root of their covariance: a matrix, or the vector on its diagonal
    """

    point: Array
    log_density: float
    columns: Index
    root: Array

    @cached_property
    def log_volume(self) -> float:
        return np.linalg.slogdet(self.root)[1] if self.root.ndim == 2 else np.log(self.root).sum()

    @property
    def log_weight(self) -> float:
        """The log of the region's mass, up to a constant."""
        return self.log_density + self.log_volume

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.root) if self.root.ndim == 2 else 1 / self.root

    def whiten(self, points: Array) -> Array:
        """Map points to rows that are standard normal under the approximation."""
        offsets = points[:, self.columns] - self.point[self.columns]
        return offsets @ self._inverse.T if self.root.ndim == 2 else offsets * self._inverse

    def colour(self, white: Array) -> Array:
        """Invert ``whiten``. The other coordinates are the centre's."""
        points = np.tile(self.point, (len(white), 1))
        points[:, self.columns] += white @ self.root.T if self.root.ndim == 2 else white * self.root
        return points


class Jump:
    """Carries a point to the like place in another region, by the affine map between the two.

    The approximations only propose. Metropolis's rule corrects them, with the map's Jacobian.

    Parameters
    ----------
    regions : approximations in the same coordinates, whose centres are otherwise equal or integer
    region_of : gives each point's region, or −1 if it is in none

    References
    ----------
    Green (2003). Trans-dimensional Markov chain Monte Carlo. In Highly Structured Stochastic
    Systems, 179–198.

    Pompe, Holmes and Łatuszyński (2020). A framework for adaptive MCMC targeting multimodal
    distributions. Annals of Statistics 48, 2930–2952.
    """

    def __init__(self, regions: Sequence[Laplace], region_of: Callable[[Array], Index]) -> None:
        self.regions, self.region_of = regions, region_of
        self.weights = special.softmax([each.log_weight for each in regions])
        self._log_volumes = np.array([each.log_volume for each in regions])
        order = np.arange(len(regions))
        nearby = special.softmax(-np.abs(order[:, None] - order) / 2, axis=1)
        self._chances = _BY_WEIGHT * self.weights + _NEARBY * nearby + _ANYWHERE / len(order)

    def __call__(self, particles: Particles) -> None:
        points, columns = particles.points.copy(), self.regions[0].columns
        here = self.region_of(points)
        passed = self._chances.cumsum(axis=1)[here] < particles.rng.random((len(here), 1))
        there = np.where(here < 0, here, passed[:, :-1].sum(axis=1))
        jumps = here != there
        white = np.empty((len(points), len(columns)))
        for at in np.unique(here[jumps]):
            rows = jumps & (here == at)
            white[rows] = self.regions[at].whiten(points[rows])
            points[rows] -= self.regions[at].point
        for at in np.unique(there[jumps]):
            rows = np.flatnonzero(jumps & (there == at))
            points[rows[:, None], columns] = 0
            points[rows] += self.regions[at].colour(white[rows])
        correction = np.log(self._chances[there, here] / self._chances[here, there])
        correction += self._log_volumes[there] - self._log_volumes[here]
        particles.propose(points, np.where(self.region_of(points) == there, correction, -np.inf))
