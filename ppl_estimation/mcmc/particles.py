"""Many points that move at once under Metropolis' rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density


@dataclass
class Particles:
    """Points with their log densities, or log_density. Whatever is proposed, the target is kept.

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
    """Names each point's cell, as a row. No point leaves its cell."""
    evaluations: int = 0

    def gradient(self, points: Array) -> Array:
        """Evaluate the gradient, and count the work."""
        self.evaluations += len(points)
        return self.density.gradient(points)

    def propose(self, points: Array, correction: Array | float = 0.0) -> Array:
        """Kernel each point to its proposal or leave it, and return the log odds of moving.

        ``correction`` is the log of the proposal's density back over its density forth.
        """
        log_density = np.where(np.isfinite(points).all(axis=1), self.log_density, -np.inf)
        new = (points != self.points).any(axis=1) & (log_density + correction > -np.inf)
        if self.cells is not None and new.any():
            new[new] = (self.cells(points[new]) == self.cells(self.points[new])).all(axis=1)
        log_density[new] = self.density.log_density(points[new])
        self.evaluations += int(new.sum())
        odds = np.where(new, log_density - self.log_density + correction, -np.inf)
        moves = odds > -self.rng.exponential(size=len(odds))
        self.points[moves], self.log_density[moves] = points[moves], log_density[moves]
        return odds


Kernel = Callable[[Particles], object]
"""One reversible step of every point."""
