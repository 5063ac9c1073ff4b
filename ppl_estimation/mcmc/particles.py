"""Many Markov chains that advance at once under the Metropolis–Hastings rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density


@dataclass
class Particles:
    """The states of some chains, as rows. Whatever is proposed, the target stays invariant.

    Attributes
    ----------
    cells : names each point's cell, as a row. No point leaves its cell.
    evaluations : how many times the density or its gradient has been evaluated

    References
    ----------
    Hastings (1970). Monte Carlo sampling methods using Markov chains and their applications.
    Biometrika 57, 97–109.
    """

    density: Density
    points: Array
    log_density: Array
    rng: np.random.Generator
    cells: Callable[[Array], Index] | None = None
    evaluations: int = 0

    def take(self, rows: Index) -> "Particles":
        """Return a copy of some of the chains."""
        return replace(
            self, points=self.points[rows], log_density=self.log_density[rows], evaluations=0
        )

    def gradient(self, points: Array) -> Array:
        """Evaluate the gradient, and count the work."""
        self.evaluations += len(points)
        return self.density.gradient(points)

    def propose(self, points: Array, correction: Array | float = 0.0) -> Array:
        """Accept or reject each chain's proposal, and return the log acceptance ratios.

        ``correction`` is the log of the proposal's density back over its density forth.
        """
        log_density = np.where(np.isfinite(points).all(axis=1), self.log_density, -np.inf)
        new = (points != self.points).any(axis=1) & (log_density + correction > -np.inf)
        if self.cells is not None and new.any():
            new[new] = (self.cells(points[new]) == self.cells(self.points[new])).all(axis=1)
        log_density[new] = self.density.log_density(points if new.all() else points[new])
        self.evaluations += int(new.sum())
        log_ratio = np.where(new, log_density - self.log_density + correction, -np.inf)
        accepted = log_ratio > -self.rng.exponential(size=len(log_ratio))
        np.copyto(self.points, points, where=accepted[:, None])
        self.log_density[accepted] = log_density[accepted]
        return log_ratio


Kernel = Callable[[Particles], object]
"""One reversible transition of every chain, made in place."""
