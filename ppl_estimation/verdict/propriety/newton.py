"""Newton's method by finite differences, on a density that may have no mode, within a budget."""

from typing import NamedTuple

import numpy as np

from ...aliases import Array, Index, Mask
from ...targets.log_density import Density

EPS = float(np.finfo(float).eps)
_BUDGET, _CALL, _POINT = 3e9, 5e5, 1e4
"""In operations: all that a search may take, a call of the density, and the least for a point.

That is a few seconds at the most. A regression with flat priors takes about a tenth of it.
"""
_PYTHON_POINT = 4e4
"""A function with no gradient is often a Python loop, which takes tens of microseconds a point."""
_STEP_LENGTHS = np.array([1, 0, 64, 16, 4, 2, 0.5, *4.0 ** -np.arange(1, 12)])
"""Long steps cross an exponential wall, on which Newton's own step gains only a constant."""
_WARY_STEP = 3
"""A longer step in a logarithm could pass over the range where log Γ shows its rounding error."""
_QUIET = 1e-10
"""A scale that climbs to this much rounding error leaves a path room to go on for e¹⁰."""
_JITTERS = 3
"""With fewer, the rounded values too often tie by chance."""
_LEAST_CURVATURE = 1e-10
"""Well above the rounding error of a differenced gradient, in a frame of unit curvature."""


class BudgetSpent(Exception):
    """The search has taken all the work that it may."""


class NewtonStep(NamedTuple):
    """The point reached, and what was learnt at the one before.

    Attributes
    ----------
    frame : columns along which the curvature is 1 in size
    curvatures : the eigenvalues of the negative Hessian, in the frame that was given
    gain : the rise in log density
    """

    point: Array
    frame: Array
    curvatures: Array
    gain: float


class Objective:
    """A density whose ``positive`` coordinates are replaced by their logarithms.

    A frame is a matrix (coordinate, k), whose columns are steps of about one posterior sd.
    """

    def __init__(self, density: Density, positive: Mask) -> None:
        self._density, self._positive, self._left = density, positive, _BUDGET
        self._cost = max(density.cost, _POINT if density.has_gradient else _PYTHON_POINT)

    def _natural(self, points: Array) -> Array:
        self._spend(_CALL + len(points) * self._cost)
        return np.where(self._positive, np.exp(points), points)

    def _spend(self, work: float) -> None:
        self._left -= work
        if self._left < 0:
            raise BudgetSpent

    def can_afford(self, points: float, share: float) -> bool:
        """Tell whether so many evaluations take at most some share of the budget."""
        return points * self._cost <= share * _BUDGET

    def can_afford_hessians(self, size: int) -> bool:
        """Tell whether the budget holds the 60 or so Hessians that one long path takes."""
        points = 2 * size if self._density.has_gradient else 4 * size**2
        return 60 * (points * self._cost + size**3) <= _BUDGET

    def log_density(self, points: Array) -> Array:
        """Evaluate points (..., coordinate)."""
        flat = points.reshape(-1, points.shape[-1])
        values = self._density.log_density(self._natural(flat)) + flat[:, self._positive].sum(1)
        return np.where(np.isnan(values), -np.inf, values).reshape(points.shape[:-1])

    def with_noise(self, points: Array) -> tuple[Array, Array]:
        """Return the log density, and how much rounding in the points and in the sums moves it."""
        ulps = np.random.default_rng(0).uniform(-8, 8, (_JITTERS + 1, points.shape[-1]))
        ulps[0] = ulps[:, self._density.discrete] = 0
        factors = 1 + EPS * ulps
        values = self.log_density(points[..., None, :] * factors)
        return values[..., 0], np.ptp(values, axis=-1) + 4 * EPS * np.abs(values[..., 0])

    def gradient(self, points: Array, frame: Array, step: float) -> Array:
        """Return the slope along each column of a frame, at each point."""
        if not self._density.has_gradient:
            ends = points[:, None] + step * np.array([frame.T, -frame.T])[:, None]
            return np.subtract(*self.log_density(ends)) / (2 * step)
        natural, used = self._natural(points), frame.any(axis=1)
        slopes = self._density.gradient(natural)
        return np.where(self._positive, slopes * natural + 1, slopes)[:, used] @ frame[used]

    def derivatives(self, point: Array, frame: Array, step: float) -> tuple[Array, Array]:
        """Return the gradient and its Jacobian in a frame, by central differences."""
        size = frame.shape[1]
        self._spend(size**3)
        offsets = step * np.vstack([0 * point, frame.T, -frame.T])
        slopes = self.gradient(point + offsets, frame, step)
        return slopes[0], (slopes[1 : size + 1] - slopes[size + 1 :]).T / (2 * step)

    def difference_step(self, noise: float) -> float:
        """Choose a step for ``derivatives``, at which rounding does not swamp the differences."""
        return float(np.clip(30 * noise ** (0.5 if self._density.has_gradient else 0.3), 1e-3, 0.3))

    def widths(self, point: Array, moving: Index) -> Array:
        """Return a frame along some axes, by bisecting for the step that changes the density."""
        axes = np.zeros((len(moving), len(point)))
        axes[np.arange(len(moving)), moving] = 1
        (own,) = self.log_density(point[None])
        size = np.log10(np.maximum(np.abs(point[moving]), 1))
        low, high = size - 40, size + 15
        for _ in range(7):
            middle = (low + high) / 2
            ends = self.log_density(point + np.array([axes, -axes]) * 10 ** middle[:, None])
            is_short = np.abs(ends - own).max(axis=0) < 1 + 1e-6 * abs(own)
            low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
        return axes.T * 10**low

    def newton_step(
        self,
        point: Array,
        frame: Array,
        step: float,
        most_length: float,
        most_noise: float = np.inf,
    ) -> NewtonStep | None:
        """Take a saddle-free Newton step with a line search, unless a derivative is not finite."""
        gradient, hessian = self.derivatives(point, frame, step)
        if not (np.isfinite(hessian).all() and np.isfinite(gradient).all()):
            return None
        curvatures, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
        root = (axes / np.sqrt(np.maximum(np.abs(curvatures), _LEAST_CURVATURE))) @ axes.T
        move, lengths = frame @ root @ root @ gradient, np.minimum(_STEP_LENGTHS, most_length)
        if most_noise < np.inf:
            longest = _WARY_STEP / np.abs(move).max()
            lengths = np.minimum(lengths * min(longest, 1), longest)
        trials = point + np.outer(lengths, move)
        values = self.log_density(trials)
        if most_noise < np.inf:
            values[self.with_noise(trials)[1] > most_noise] = -np.inf
        # Newton's own step comes first, and is taken unless another is better beyond rounding.
        best = int(np.argmax(values >= values.max() - 100 * EPS * abs(values[1])))
        return NewtonStep(trials[best], frame @ root, curvatures, float(values[best] - values[1]))

    def climb(self, point: Array, moving: Index, is_wary: bool) -> Array:
        """Raise the density in some coordinates. A wary climb keeps clear of rounding error."""
        most_noise = max(_QUIET, 10 * self.with_noise(point[None])[1][0]) if is_wary else np.inf
        for _ in range(4 if len(moving) else 0):
            frame = self.widths(point, moving)
            for _ in range(6):
                if (
                    taken := self.newton_step(point, frame, 1e-2, np.inf, most_noise)
                ) is None or taken.gain < 1e-10:
                    return point
                point = taken.point
        return point
