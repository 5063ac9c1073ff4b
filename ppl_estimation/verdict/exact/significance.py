"""Batch-means tests that scores are independent standard normals. P-values are uncorrected."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ...aliases import Array
from ..mcse import Batches

CLIP = 8.0
"""Scores are clipped here, so that one wild draw cannot inflate an error bar and hide a fault."""

_BLOCK_CELLS = 1 << 18
"""Products of this many cells, or 2 MB, stay in the processor's cache."""


class Tail(NamedTuple):
    """A region of the exact posterior, by the probability below and above it."""

    below: float
    above: float
    name: str

    def holds(self, scores: Array) -> Array:
        """Mark the scores that lie in the region."""
        inside = (scores < special.ndtri(self.below)) | (scores > -special.ndtri(self.above))
        return inside.astype(float)

    @property
    def chance(self) -> float:
        """The probability of the region."""
        return self.below + self.above

    def chance_if(self, shift: float, stretch: float) -> float:
        """Return its probability for normal scores with this mean and sd."""
        lowest, highest = special.ndtri(self.below), -special.ndtri(self.above)
        return special.ndtr((lowest - shift) / stretch) + special.ndtr((shift - highest) / stretch)

    def excess(self, scores: Array) -> float:
        """Return the surplus of scores in the region, on a scale of equal noise for any region."""
        return np.arcsin(np.sqrt(self.holds(scores).mean())) - np.arcsin(np.sqrt(self.chance))


TAILS = (
    Tail(0.005, 0.005, "outside the exact 99% interval"),
    Tail(0.05, 0, "below the exact 5% point"),
    Tail(0, 0.05, "above the exact 95% point"),
    Tail(0.01, 0, "below the exact 1% point"),
    Tail(0, 0.01, "above the exact 99% point"),
)
"""The ends of the intervals that are usually quoted. The first is two-sided."""


@dataclass(frozen=True)
class MeanTest:
    """The mean of each of k series, which should be zero."""

    estimate: Array
    error: Array
    p_value: Array


def _time(series: Array, batches: Batches) -> Array:
    """Estimate each series' own autocorrelation time from its batch means."""
    variance = series.var(axis=(0, 1))
    of_mean = batches.variance_of_mean(series.mean(axis=1).var(axis=0, ddof=1))
    return np.divide(batches.draws * of_mean, variance, np.ones_like(variance), where=variance > 0)


def mean_is_zero(series: Array, null_variance: float | Array, batches: Batches) -> MeanTest:
    """Test series (batch, draw, k) whose variance is known if the draws are right.

    The larger of that variance and the observed one is used. Either alone gives too many false
    alarms on one side when the series is skewed.
    """
    variance = np.maximum(series.var(axis=(0, 1)), null_variance)
    error = np.sqrt(variance * np.maximum(_time(series, batches), 1e-3) / batches.draws)
    estimate = series.mean(axis=(0, 1))
    return MeanTest(estimate, error, batches.p_value(estimate / error))


def centre(scores: Array, batches: Batches) -> MeanTest:
    """Test that the scores average 0."""
    return mean_is_zero(scores, 1, batches)


def spread(scores: Array, batches: Batches) -> MeanTest:
    """Test that their squares average 1."""
    return mean_is_zero(scores**2 - 1, 2, batches)


def in_sd(in_square: Array) -> Array:
    """Turn an error of the mean square into one of the sd: e too small is 1 − (1 − e)² too low."""
    return np.where(in_square < 1, 1 - np.sqrt(np.abs(1 - in_square)), in_square)


def shape(scores: Array, batches: Batches) -> MeanTest:
    """Test how far out they lie by rank, which sees a wrong shape with the right variance."""
    return mean_is_zero(_absolute_score(scores), 1, batches)


def total_spread(scores: Array, batches: Batches) -> MeanTest:
    """Test the squared length of independent scores, which sees a small error common to all."""
    return mean_is_zero(
        np.mean(scores**2 - 1, axis=-1, keepdims=True), 2 / scores.shape[-1], batches
    )


def _absolute_score(scores: Array) -> Array:
    """Map each absolute normal score to a uniform with mean 0 and variance 1."""
    return (np.abs(special.ndtr(scores) - 0.5) - 0.25) * np.sqrt(48)


def tail_shares(
    scores: Array, times: Array, batches: Batches, shift: float, stretch: float
) -> Array:
    """Test the share of draws in each of ``TAILS``, as a binomial on the effective draws.

    A tail that is seldom visited understates its own autocorrelation time, so that is taken to be
    at least ``times``, the score's. The shares expected are those of N(shift, stretch²).
    Returns shape (tails, k).
    """
    p_values = []
    for tail in TAILS:
        inside, chance = tail.holds(scores), tail.chance_if(shift, stretch)
        size = batches.draws / np.maximum(_time(inside, batches), times)
        hits = inside.mean(axis=(0, 1)) * size
        at_most = special.betaincc(hits + 1, np.maximum(size - hits, 1e-9), chance)
        at_least = special.betainc(np.maximum(hits, 1e-9), size - hits + 1, chance)
        p_values.append(batches.p_value(special.ndtri(np.minimum(at_most, at_least).clip(max=0.5))))
    return np.array(p_values)


def extremes(scores: Array) -> Array:
    """Give the union bound on each score's farthest draw, which holds under any dependence."""
    return 2 * scores.shape[0] * scores.shape[1] * stats.norm.sf(np.abs(scores).max(axis=(0, 1)))


class PairTest(NamedTuple):
    """The pair of scores that is least like an independent pair, out of ``tests`` tried."""

    first: int
    second: int
    p_value: float
    tests: int


def correlation(scores: Array, batches: Batches) -> PairTest:
    """Test that no two scores are correlated."""
    return _worst_pair(scores, scores, batches)


def dependence(scores: Array, batches: Batches) -> PairTest:
    """Test that how far out one score lies depends on no other, as it does in a funnel."""
    absolute = _absolute_score(scores)
    pairs = [_worst_pair(absolute, other, batches) for other in (scores, absolute)]
    return min(pairs, key=lambda pair: pair.p_value)._replace(tests=sum(p.tests for p in pairs))


def _worst_pair(left: Array, right: Array, batches: Batches) -> PairTest:
    """Test the mean product of every pair, by one matrix product for each batch."""
    k = left.shape[-1]
    total, squares = np.zeros((k, k)), np.zeros((k, k))
    step = max(_BLOCK_CELLS // k**2, 1)
    for start in range(0, batches.count, step):
        products = left[start : start + step].mT @ right[start : start + step] / batches.length
        total += products.sum(axis=0)
        squares += np.einsum("bij,bij->ij", products, products)
    mean = total / batches.count
    variance = np.maximum(squares - total * mean, 1e-12) / (batches.count - 1)
    t = np.abs(mean) / np.sqrt(batches.variance_of_mean(variance))
    np.fill_diagonal(t, -1)
    first, second = np.unravel_index(t.argmax(), t.shape)
    tests = k * (k - 1) // (2 if left is right else 1)
    return PairTest(int(first), int(second), float(batches.p_value(t[first, second])), tests)
