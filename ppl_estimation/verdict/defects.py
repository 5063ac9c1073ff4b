"""Faults of a run or of its storage, which would mislead the tests if they went unnoticed."""

import numpy as np

from ..gaussian.arrays import Array
from .evidence import Scored

_FEWEST_DRAWS = 8


def reasons_not_to_test(scored: Scored) -> list[str]:
    """Find draws for which an estimate of autocorrelation, and so any test, would be empty."""
    values = scored.values
    if values.shape[1] < _FEWEST_DRAWS:
        return [
            f"There are {values.shape[0]:,} chain(s) of only {values.shape[1]} draw(s). Run longer "
            "chains, and check that the axes are (chain, draw, ...)."
        ]
    stuck = np.ptp(values, axis=1) == 0
    if stuck.any():
        chain, column = np.argwhere(stuck)[0]
        others = ", ".join(map(str, np.flatnonzero(stuck.any(axis=1))[1:]))
        return [
            f"The sampler is stuck in chain {chain}{others and f' (and in {others})'}: every draw "
            f"of {scored.labels[column]} is {values[chain, 0, column]:.12g}. Check its step size "
            "and its initial point, and that the draws were saved with enough digits."
        ]
    first_seen: dict[bytes, int] = {}
    for index, later_half in enumerate(values[:, values.shape[1] // 2 :]):
        if (twin := first_seen.setdefault(later_half.tobytes(), index)) != index:
            return [
                f"Chain {index} repeats the draws of chain {twin}. Give each chain a seed of its "
                "own, and pass each only once."
            ]
    return []


def rounding_steps(scored: Scored) -> Array:
    """Return the step of the grid that each scalar's draws lie on, in posterior sd, or else 0.

    A sampler repeats a value only while it stands still. Draws that keep coming back to earlier
    values were rounded.
    """
    steps = np.zeros(len(scored.elements))
    for column in range(len(steps)):
        values = scored.values[..., column]
        if len(np.unique(values)) < 0.75 * np.count_nonzero(np.diff(values)):
            gaps = np.diff(np.unique(scored.scores[..., column].clip(-40, 40)))
            steps[column] = np.median(gaps) if gaps.size else 0
    return steps
