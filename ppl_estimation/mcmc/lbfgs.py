"""Climbing to local maxima from many starts at once."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..aliases import Array, Index

_MEMORY, _MOST_HALVINGS = 8, 12

Batched = Callable[[Array, Index], Array]
"""A function of some climbers' positions, and of which climbers those are."""


def climb(height: Batched, slope: Batched, starts: Array, iterations: int) -> tuple[Array, Array]:
    """Return where each start ends, and its height, by L-BFGS with backtracking.

    SciPy's optimisers take one point at a time, and a model's density costs about the same for
    one point as for fifty.

    References
    ----------
    Nocedal and Wright (2006). Numerical Optimization, 2nd edition, algorithm 7.4.
    """
    points, everyone = starts.copy(), np.arange(len(starts))
    log_density, scores = height(points, everyone), np.zeros_like(points)
    active = np.flatnonzero(np.isfinite(log_density))
    scores[active] = slope(points[active], active)
    history: deque[tuple[Array, Array, Array]] = deque(maxlen=_MEMORY)
    reach = 1 / np.maximum(np.linalg.norm(scores, axis=1), 1)
    for _ in range(iterations):
        directions = _direction(scores, reach, history)
        gains = np.vecdot(directions, scores)
        active = active[(gains[active] > 1e-9) & np.isfinite(gains[active])]
        steps, searching = np.zeros_like(points), active
        for halving in range(_MOST_HALVINGS):
            if not len(searching):
                break
            share = 0.3**halving
            trial = height(points[searching] + share * directions[searching], searching)
            is_better = trial > log_density[searching] + 1e-4 * share * gains[searching]
            done, searching = searching[is_better], searching[~is_better]
            steps[done], log_density[done] = share * directions[done], trial[is_better]
        if not len(active := np.setdiff1d(active, searching)):
            break
        points += steps
        changes = scores.copy()
        scores[active] = slope(points[active], active)
        changes -= scores
        curvature = np.vecdot(steps, changes)
        is_concave = curvature > 1e-12 * np.vecdot(steps, steps)
        history.append((steps, changes, np.where(is_concave, 1 / curvature, 0)))
        reach = np.where(is_concave, curvature / np.vecdot(changes, changes), 4 * reach)
    return points, log_density


def _direction(scores: Array, reach: Array, history: deque[tuple[Array, Array, Array]]) -> Array:
    direction, shares = scores.copy(), []
    for step, change, weight in reversed(history):
        shares.append(weight * np.vecdot(step, direction))
        direction -= shares[-1][:, None] * change
    direction *= reach[:, None]
    for (step, change, weight), share in zip(history, reversed(shares), strict=True):
        direction += (share - weight * np.vecdot(change, direction))[:, None] * step
    return direction
