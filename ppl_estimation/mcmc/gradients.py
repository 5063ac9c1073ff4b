"""Whether a gradient is that of its log density."""

import numpy as np

from ..aliases import Array
from ..targets.log_density import Density
from .metric import spread_of

_POINTS = 12
_STEPS = np.array([0.3, 3e-2, 1e-3, 1e-5])
"""In posterior sd. Long steps outlast noise in the density, and short ones its curvature."""
_AGREEMENT = 0.02


def wrong_gradients(density: Density, points: Array, rng: np.random.Generator) -> list[str]:
    """Name the variables along which differences of the density belie the gradient."""
    scale = spread_of(points[:: len(points) // 500 + 1]) * ~density.discrete
    points = points[rng.integers(len(points), size=_POINTS)]
    gradients, wrong = density.gradient(points), []
    for name, part in density.slices.items():
        directions = np.zeros_like(points)
        directions[:, part] = scale[part] * rng.choice([-1, 1], points[:, part].shape)
        stated = np.vecdot(gradients[:, part], directions[:, part])
        nudged = points + np.multiply.outer(np.outer([1, -1], _STEPS), directions)
        log_density = density.log_density(nudged.reshape(-1, points.shape[1]))
        above, below = log_density.reshape(2, len(_STEPS), _POINTS)
        measured = (above - below) / (2 * _STEPS[:, None])
        agrees = np.abs(measured - stated) <= _AGREEMENT * np.abs(stated) + 1e-3
        if np.mean(np.isfinite(measured).any(axis=0) & ~agrees.any(axis=0)) > 1 / 3:
            wrong.append(name)
    return wrong
