"""Faults of a run that show whatever its target: stuck, repeated, unmixed or divergent chains."""

from collections.abc import Sequence

import numpy as np
from arviz_stats.base import array_stats

from ..aliases import Array

_FEWEST_DRAWS = 8
MOST_R_HAT = 1.05
MOST_DIVERGENT = 0.01


def reasons_not_to_test(values: Array, labels: Sequence[str]) -> list[str]:
    """Find draws (chain, draw, k) for which an estimate of autocorrelation would be empty."""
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
            f"of {labels[column]} is {values[chain, 0, column]:.12g}. Check its step size "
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


def r_hat(series: Array) -> Array:
    """Return rank-normalised split R-hat. One chain is compared with itself, half against half.

    References
    ----------
    Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding, and
    localization: an improved R-hat. Bayesian Analysis 16, 667–718.
    """
    if len(series) == 1:
        half = series.shape[1] // 2
        series = np.stack([series[0, :half], series[0, -half:]])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(array_stats.rhat(series, chain_axis=0, draw_axis=1))


def divergence_notes(divergences: int | None, total: int) -> list[str]:
    """Say how many transitions diverged, and whether that matters."""
    if not divergences:
        return []
    note = f"{divergences:,} of {total:,} transitions diverged"
    if divergences > MOST_DIVERGENT * total:
        return [f"{note}, which is too many to trust. Reparameterise, or raise target_accept."]
    return [f"{note}. So few do not by themselves count against the draws."]
