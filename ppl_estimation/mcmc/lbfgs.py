"""Maximisation by L-BFGS, from many starts at once."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..aliases import Array, Index

_HISTORY = 8
"""The pairs of steps and changes in the gradient that are kept. Nocedal and Wright say 3 to 20."""
_MOST_BACKTRACKS, _CONTRACTION = 12, 0.3
"""A line search gives up at about a millionth of the proposed step."""
_ARMIJO = 1e-4
"""The share of the predicted gain that a step must achieve, as Nocedal and Wright advise."""
_CONVERGED = 1e-6
"""A predicted gain in log density that puts a point within 0.001 sd of its maximum."""

Objective = Callable[[Array, Index], Array]
"""A function of some positions, and of the starts that they came from."""


def maximise(
    objective: Objective, gradient: Objective, starts: Array, iterations: int
) -> tuple[Array, Array]:
    """Return where each start ends, and its value there, by L-BFGS with backtracking.

    SciPy's optimisers take one point at a time, and a model's density costs about the same for
    one point as for fifty.

    References
    ----------
    Nocedal and Wright (2006). Numerical Optimization, 2nd edition, algorithm 7.4.
    """
    points = starts.copy()
    values = objective(points, np.arange(len(starts)))
    active = np.flatnonzero(np.isfinite(values))
    gradients = gradient(points[active], active)
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=_HISTORY)
    scaling = 1 / np.maximum(np.linalg.norm(gradients, axis=1), 1)
    for _ in range(iterations):
        directions = _two_loop_recursion(gradients, scaling, history)
        gains = np.vecdot(directions, gradients)
        lengths = np.zeros(len(active))
        searching = np.flatnonzero((gains > _CONVERGED) & np.isfinite(gains))
        for length in _CONTRACTION ** np.arange(_MOST_BACKTRACKS):
            if not len(searching):
                break
            rows = active[searching]
            tried = objective(points[rows] + length * directions[searching], rows)
            is_better = tried > values[rows] + _ARMIJO * length * gains[searching]
            lengths[searching[is_better]], values[rows[is_better]] = length, tried[is_better]
            searching = searching[~is_better]
        if not (kept := lengths > 0).any():
            break
        if not kept.all():
            history = deque(((s[kept], y[kept], r[kept]) for s, y, r in history), _HISTORY)
        active, steps = active[kept], lengths[kept, None] * directions[kept]
        points[active] += steps
        changes, gradients = gradients[kept], gradient(points[active], active)
        changes -= gradients
        curvature = np.vecdot(steps, changes)
        is_concave = curvature > 1e-12 * np.vecdot(steps, steps)
        history.append((steps, changes, np.where(is_concave, 1 / curvature, 0)))
        scaling = np.where(is_concave, curvature / np.vecdot(changes, changes), 4 * scaling[kept])
    return points, values


def _two_loop_recursion(
    gradients: Array, scaling: Array, history: deque[tuple[Array, Array, Array]]
) -> Array:
    direction, alphas = gradients.copy(), []
    for step, change, rho in reversed(history):
        alphas.append(rho * np.vecdot(step, direction))
        direction -= alphas[-1][:, None] * change
    direction *= scaling[:, None]
    for (step, change, rho), alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - rho * np.vecdot(change, direction))[:, None] * step
    return direction
