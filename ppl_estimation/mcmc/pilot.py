"""A few hundred of a run's draws, from which a density's geometry is learnt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density
from .gradients import MOST_DIFFERENCED, Gradient, numerical_gradient, wrong_gradients
from .metric import Metric, rows_for, spread_of

_FEWEST, _MOST = 400, 1000
"""Draws enough for a dense metric, at two to a coordinate, up to ``metric.MOST_DENSE``."""


@dataclass(frozen=True, eq=False)
class Pilot:
    """Thinned draws of a density, and a gradient that can be trusted.

    Attributes
    ----------
    chains : the points (chain, draw, size), all inside the support
    wrong_gradients : the variables whose gradient is not that of the log density
    """

    density: Density
    chains: Array
    wrong_gradients: list[str]

    @staticmethod
    def draws_for(density: Density) -> int:
        """Return about how many draws a pilot keeps."""
        return rows_for(len(density.discrete), _FEWEST, _MOST)

    @classmethod
    def of(cls, density: Density, points: Array, rng: np.random.Generator) -> "Pilot":
        """Thin some draws (chain, draw, size), and check the gradient at them."""
        count, length, size = points.shape
        chains = points[:, :: max(count * length // cls.draws_for(density), 1)].copy()
        flat = chains.reshape(-1, size)
        return cls(
            density, chains, wrong_gradients(density, flat, rng) if density.has_gradient else []
        )

    @property
    def has_gradient(self) -> bool:
        """Whether the density's own gradient can be used."""
        return self.density.has_gradient and not self.wrong_gradients

    @cached_property
    def gradient(self) -> Gradient | None:
        """The density's gradient, or differences if those are affordable."""
        if self.has_gradient:
            return self.density.gradient
        is_affordable = 0 < len(self.free) <= MOST_DIFFERENCED
        return numerical_gradient(self.density, self.spread) if is_affordable else None

    @property
    def points(self) -> Array:
        """The chains, end to end."""
        return self.chains.reshape(-1, self.chains.shape[-1])

    @cached_property
    def free(self) -> Index:
        """The continuous coordinates."""
        return np.flatnonzero(~self.density.discrete)

    @property
    def free_part(self) -> Index | slice:
        """The same, as an index that copies nothing where all are continuous."""
        return self.free if self.density.discrete.any() else slice(None)

    @cached_property
    def chain_centres(self) -> Array:
        """Each chain's medians, or its first draw where those lie outside the support."""
        medians = np.quantile(self.chains, 0.5, axis=1, method="nearest")
        is_inside = self.density.log_density(medians) > -np.inf
        return np.where(is_inside[:, None], medians, self.chains[:, 0])

    @cached_property
    def _within_chains(self) -> Array:
        offsets = (self.chains - np.median(self.chains, 1, keepdims=True)).reshape(
            self.points.shape
        )
        return np.where(np.ptp(offsets, axis=0) > 0, offsets, self.points)

    @cached_property
    def spread(self) -> Array:
        """A robust sd of each coordinate within the chains."""
        return spread_of(self._within_chains)

    @cached_property
    def gradients(self) -> Array | None:
        """The gradient at each draw."""
        return None if self.gradient is None else self.gradient(self.points)

    @cached_property
    def metric(self) -> Metric:
        """The metric of the continuous coordinates within a chain, and so within one mode."""
        gradients = self.gradients if self.has_gradient else None
        return Metric.fit(
            self._within_chains[:, self.free_part],
            None if gradients is None else gradients[:, self.free_part],
        )
