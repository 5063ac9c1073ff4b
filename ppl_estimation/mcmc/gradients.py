"""Finite differences: to check a gradient, to stand in for one, and to give a Hessian."""

from collections.abc import Callable

import numpy as np

from ..aliases import Array, Index
from ..targets.log_density import Density
from .metric import spread_of

Gradient = Callable[[Array], Array]

MOST_DIFFERENCED = 40
"""The most scalars for which differences, at two evaluations each, stand in for a gradient."""
_STEP = 1e-3
"""In posterior sd. Second differences over it keep ten of a double's sixteen digits."""
_CHECKED_POINTS = 12
"""A gradient is wrong if it fails at over a third of these, which kinks alone do not cause."""
_CHECKED_STEPS = np.array([0.3, 3e-2, 1e-3, 1e-5])
"""In posterior sd. Long steps outlast noise in the density, and short ones its curvature."""
_AGREEMENT = 0.02
"""A relative error that costs Hamiltonian trajectories little of their acceptance."""


def wrong_gradients(density: Density, points: Array, rng: np.random.Generator) -> list[str]:
    """Name the variables along which central differences of the density belie the gradient."""
    scale = spread_of(points) * ~density.discrete
    points = points[rng.integers(len(points), size=_CHECKED_POINTS)]
    gradients, wrong = density.gradient(points), []
    for name, part in density.slices.items():
        directions = np.zeros_like(points)
        directions[:, part] = scale[part] * rng.choice([-1, 1], points[:, part].shape)
        stated = np.vecdot(gradients[:, part], directions[:, part])
        nudged = points + np.multiply.outer(np.outer([1, -1], _CHECKED_STEPS), directions)
        log_density = density.log_density(nudged.reshape(-1, points.shape[1]))
        above, below = log_density.reshape(2, len(_CHECKED_STEPS), _CHECKED_POINTS)
        measured = (above - below) / (2 * _CHECKED_STEPS[:, None])
        agrees = np.abs(measured - stated) <= _AGREEMENT * np.abs(stated) + 1e-3
        if np.mean(np.isfinite(measured).any(axis=0) & ~agrees.any(axis=0)) > 1 / 3:
            wrong.append(name)
    return wrong


def numerical_gradient(density: Density, scale: Array) -> Gradient:
    """Return the gradient by central differences. It is 0 along integer coordinates."""
    free = np.flatnonzero(~density.discrete)
    steps = np.diag(_STEP * scale)[free]

    def gradient(points: Array) -> Array:
        nudged = points[:, None, None] + np.stack([steps, -steps])
        log_density = density.log_density(nudged.reshape(-1, points.shape[1]))
        above, below = log_density.reshape(len(points), 2, len(free)).swapaxes(0, 1)
        result = np.zeros_like(points)
        result[:, free] = (above - below) / (2 * _STEP * scale[free])
        return result

    return gradient


def curvature(
    gradient: Gradient, points: Array, columns: Index, basis: Array, step: float = _STEP
) -> tuple[Array, Array]:
    """Return the gradient and the negative Hessian at each point, by central differences.

    Both are with respect to multiples of the rows of ``basis``, which are displacements of
    ``columns`` by about one posterior sd.
    """
    size = len(basis)
    nudged = np.repeat(points[:, None], 2 * size + 1, axis=1)
    nudged[:, 1:, columns] += step * np.vstack([basis, -basis])
    found = gradient(nudged.reshape(-1, points.shape[1]))[:, columns] @ basis.T
    here, above, below = np.split(found.reshape(len(points), -1, size), [1, 1 + size], axis=1)
    hessian = (below - above) / (2 * step)
    return here[:, 0], (hessian + hessian.mT) / 2
