"""Normal scores of ranks, which exist whatever the tails."""

from functools import lru_cache

import numpy as np
from scipy import special

from ..aliases import Array
from .mcse import autocorrelation_time

_BLOCK_CELLS = 1 << 18
"""Series are worked through in blocks of two megabytes, which stay in the processor's cache."""


def column_blocks(values: Array) -> list[slice]:
    """Divide the last axis of some series (..., k) into blocks of a good size."""
    count = values.shape[-1]
    step = max(_BLOCK_CELLS * count // max(values.size, 1), 1)
    return [slice(at, min(at + step, count)) for at in range(0, count, step)]


def rank_scores(values: Array) -> Array:
    """Score each series (..., k) by its own ranks. Equal values share their middle rank."""
    series = np.moveaxis(values, -1, 0)
    scores = np.empty(series.shape)
    by_half_rank = _by_half_rank(series[0].size)
    for own, result in zip(series, scores.reshape(len(series), -1), strict=True):
        order = (flat := own.ravel()).argsort()
        is_first = np.diff(flat[order], prepend=-np.inf, append=np.inf) != 0
        if is_first.all():
            result[order] = by_half_rank[1::2]
        else:
            edges = np.flatnonzero(is_first | (np.arange(len(is_first)) % len(flat) == 0))
            result[order] = by_half_rank[edges[:-1] + edges[1:]].repeat(np.diff(edges))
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
    for columns in column_blocks(scalars):
        scores = rank_scores(scalars[..., columns])
        times.append(np.maximum(autocorrelation_time(scores), autocorrelation_time(scores**2)))
    return np.concatenate(times)
