"""How much the chains' draws are worth, given their autocorrelation."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, stats

from ..aliases import Array

POWER = 0.9
"""An error counts as detectable if it would be found with this probability."""

_TIMES_PER_BATCH = 5
"""Means of batches that span so many autocorrelation times have a correlation of about 0.05."""
_SHORTEST_BATCH = 20
"""The draws that it takes for the mean of a skewed series to be near Gaussian."""
_INDISTINCT = 2.5
"""Two estimates of one error differ by more of their own standard errors once in thirteen times."""


def autocorrelation_time(series: Array) -> Array:
    """Count the draws that are worth one independent draw, for each series (chain, draw, k).

    This is Stan's estimate from split chains, by Geyer's initial monotone sequence. ArviZ gives
    the same, but loops over series and lags in Python, which thousands of scalars cannot afford.

    References
    ----------
    Geyer (1992). Practical Markov chain Monte Carlo. Statistical Science 7, 473–483.
    """
    length = series.shape[1] // 2
    if length < 4:
        return np.ones(series.shape[2:])
    by_series = np.moveaxis(series, (0, 1), (-2, -1))
    halves = np.concatenate(
        [by_series[..., :length], by_series[..., -length:]], axis=-2, dtype=float
    )
    means = halves.mean(axis=-1, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(halves - means, padded)
    power = np.mean(spectrum.real**2 + spectrum.imag**2, axis=-2)
    covariance = fft.irfft(power, padded)[..., : length - length % 2] / length
    total = covariance[..., :1] + means.var(axis=-2, ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = 1 - (covariance[..., :1] * length / (length - 1) - covariance) / total
    correlation[..., 0] = 1
    pairs = np.minimum.accumulate(correlation[..., ::2] + correlation[..., 1::2], axis=-1)
    first_dropped = np.minimum(np.sum(pairs > 0, axis=-1, keepdims=True), pairs.shape[-1] - 1)
    last = np.take_along_axis(correlation, 2 * first_dropped, axis=-1)[..., 0]
    time = 2 * pairs.clip(0).sum(axis=-1) - 1 + last.clip(0)
    time = np.maximum(time, 1 / np.log10(series.shape[0] * series.shape[1]))
    return np.where(np.isfinite(time) & (np.ptp(halves, axis=(-2, -1)) > 0), time, 1.0)


@dataclass(frozen=True)
class Batches:
    """A division of every chain into stretches long enough for their means to be independent.

    The spread of a statistic's batch means gives its Monte Carlo error under its own
    autocorrelation, and their number gives the degrees of freedom of a t reference. Chains that
    mix slowly leave few batches, and so cannot reject much.

    References
    ----------
    Flegal and Jones (2010). Batch means and spectral variance estimators in Markov chain Monte
    Carlo. Annals of Statistics 38, 1034–1070.
    """

    chains: int
    per_chain: int
    length: int
    inflation: float
    """Makes up for the correlation that remains between neighbouring batches."""

    @classmethod
    def plan(cls, chains: int, draws: int, slowest_time: float) -> "Batches":
        """Choose batches that span several autocorrelation times of the slowest series."""
        wanted = max(_TIMES_PER_BATCH * slowest_time, min(_SHORTEST_BATCH, draws / 25))
        per_chain = max(int(draws / max(wanted, 1)), 2 if chains == 1 else 1)
        length = draws // per_chain
        lost = max(slowest_time - 1 / slowest_time, 0) / (2 * length)
        return cls(chains, per_chain, length, 1 / (1 - min(lost, 0.5)))

    @property
    def count(self) -> int:
        """The number of batches over all chains."""
        return self.chains * self.per_chain

    @property
    def draws(self) -> int:
        """The number of draws in them."""
        return self.count * self.length

    def split(self, series: Array) -> Array:
        """Reshape (chain, draw, k) to (batch, draw, k), without the first few draws left over."""
        # Each series is kept together in memory, which makes its sums several times quicker.
        kept = np.moveaxis(series[:, -self.per_chain * self.length :], -1, 0)
        return np.moveaxis(np.ascontiguousarray(kept).reshape(-1, self.count, self.length), 0, -1)

    def variance_of_mean(self, variance_of_batch_means: Array) -> Array:
        """Turn the variance among batch means into the variance of their average."""
        return self.inflation * variance_of_batch_means / self.count

    def steadied(self, errors: Array) -> Array:
        """Cap estimated errors at the mean of those that chance cannot tell from the largest.

        The largest of many like estimates overstates them all.
        """
        is_near = errors >= errors.max() * np.exp(-_INDISTINCT / np.sqrt(2 * (self.count - 1)))
        return np.minimum(errors, errors[is_near].mean()) if is_near.any() else errors

    def p_value(self, t: Array) -> Array:
        """Return the two-sided p-value of an error that is ``t`` standard errors."""
        return 2 * stats.t.sf(np.abs(t), self.count - 1)

    def critical(self, p_value: float) -> float:
        """Invert ``p_value``."""
        return float(stats.t.isf(p_value / 2, self.count - 1))
