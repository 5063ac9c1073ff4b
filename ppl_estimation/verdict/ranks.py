"""Normal scores of ranks, which exist whatever the tails."""

from functools import lru_cache

import numpy as np
from scipy import special

from ..aliases import Array
from .mcse import autocorrelation_time

_BLOCK = 100


def rank_scores(values: Array) -> Array:
    """Score each series (..., k) by its own ranks. Equal values share their middle rank."""
    series = np.moveaxis(values, -1, 0)
    scores = np.empty(series.shape)
    by_half_rank = _by_half_rank(series[0].size)
    for own, result in zip(series, scores, strict=True):
        _, which, counts = np.unique(own, return_inverse=True, return_counts=True)
        result[...] = by_half_rank[2 * np.cumsum(counts) - counts][which]
    return np.moveaxis(scores, 0, -1)


@lru_cache(maxsize=4)
def _by_half_rank(count: int) -> Array:
    return special.ndtri(np.linspace(0, 1, 2 * count + 1))


def rank_correlation(values: Array) -> Array:
    """Correlate the normal scores of ranks. That is Pearson's for Gaussians, and always exists."""
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.corrcoef(rank_scores(values).reshape(-1, values.shape[-1]).T)
    return np.nan_to_num(matrix).clip(-1 + 1e-9, 1 - 1e-9)


def times_of(scalars: Array) -> Array:
    """Return each scalar's autocorrelation time, for its centre or its spread if that is slower."""
    times = []
    for start in range(0, scalars.shape[-1], _BLOCK):
        scores = rank_scores(scalars[..., start : start + _BLOCK])
        times.append(np.maximum(autocorrelation_time(scores), autocorrelation_time(scores**2)))
    return np.concatenate(times)
