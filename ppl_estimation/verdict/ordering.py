"""Putting draws back in the order in which they were made, which tells their Monte Carlo error."""

from dataclasses import replace

import numpy as np
from scipy import fft

from ..aliases import Array, Index
from .ranks import rank_scores
from .rounding import precision
from .run import Run

_MOST_COLUMNS = 8
"""All scalars share one order, so a few show it."""
_FEWEST_ROUNDS = 8
"""A judgement: a period that comes round fewer times cannot be told from a trend."""
_SURPLUS_OF_REPEATS = 0.15
"""Scattered copies for each distinct draw. Resampling with equal weights gives about 0.6."""


def untangled(run: Run) -> Run:
    """Separate chains that were stored draw by draw, as in emcee's flat chain or with axes swapped.

    In such a sequence a draw is more like the one that is a whole round later than like any
    between. A round of two is left alone: NUTS's antithetic draws look the same, and the effective
    sample size, which sums lags in pairs, is right for both.
    """
    chains, length, _ = run.values.shape
    columns, longest = _some_columns(run.values), min(length, chains * length // _FEWEST_ROUNDS)
    if longest < 2 or not columns.size:
        return run
    series = rank_scores(columns).reshape(chains * length, -1)
    spectrum = fft.rfft(series - series.mean(axis=0), 2 * len(series), axis=0)
    covariance = fft.irfft(np.abs(spectrum) ** 2, axis=0)[: longest + 1]
    correlation = np.mean(covariance / covariance[0], axis=1)
    highest = correlation[2:].max()
    period = 2 + int(np.argmax(correlation[2:] >= 0.9 * highest))
    margin = max(0.05, 5 / np.sqrt(len(series)))
    if period == 2 or highest < np.abs(correlation[1:period]).max() + margin:
        return run
    rows = np.arange(len(series)).reshape(chains, length)[:, length % period :]
    rows = rows.reshape(1 if period == length else chains, -1, period).mT
    return run.take(rows.reshape(-1, rows.shape[-1])).noting(
        f"Each draw is most like the one {period:,} places on, so they were read as "
        f"{len(rows) * period:,} chains stored draw by draw. The axes should be (chain, draw, ...)."
    )


def regrouped(run: Run) -> Run:
    """Put together the copies of a draw that lie apart, as after resampling or a shuffle."""
    chains, length, _ = run.values.shape
    rows = _some_columns(run.values).reshape(chains * length, -1)
    if not rows.size:
        return run
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    scattered = (np.count_nonzero(np.diff(which)) + 1 - len(distinct)) / len(distinct)
    if scattered < _SURPLUS_OF_REPEATS or scattered < 3 * _chance_repeats(rows):
        return run
    order: Index = np.random.default_rng(0).permutation(len(distinct))[which].argsort()
    reason = (
        f"Only {len(distinct):,} of the {len(rows):,} draws are distinct, and the copies lie "
        "apart, as they do after resampling or a shuffle."
    )
    return replace(run.take(order.reshape(chains, length)), lost_order=reason)


def _some_columns(values: Array) -> Array:
    varying = np.flatnonzero(np.ptp(values, axis=(0, 1)))
    return values[..., varying[:: len(varying) // _MOST_COLUMNS + 1]]


def _chance_repeats(rows: Array) -> float:
    """Return about how many other draws rounding alone would make equal to one."""
    repeats = float(len(rows))
    for column in rows.T:
        step = max(np.diff(np.unique(column)).min(), precision(column).mean())
        repeats *= min(step / max(np.ptp(np.quantile(column, [0.2, 0.8])), step), 1)
    return repeats
