"""How much the chains' draws are worth, given their autocorrelation."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from ..aliases import Array

POWER = 0.9
"""An error counts as detectable if it would be found with this probability."""

_TIMES_PER_BATCH, _SHORTEST_BATCH = 5, 20


def autocorrelation_time(series: Array) -> Array:
    """Count the draws that are worth one independent draw, for each series (chain, draw, k)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = array_stats.ess(series, chain_axis=0, draw_axis=1, method="mean")
    return np.nan_to_num(series.shape[0] * series.shape[1] / ess, nan=1.0)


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

    def p_value(self, t: Array) -> Array:
        """Return the two-sided p-value of an error that is ``t`` standard errors."""
        return 2 * stats.t.sf(np.abs(t), self.count - 1)

    def critical(self, p_value: float) -> float:
        """Invert ``p_value``."""
        return float(stats.t.isf(p_value / 2, self.count - 1))
