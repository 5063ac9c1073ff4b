"""Posterior intervals for the class means, under an average of priors."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ..aliases import Array
from .priors import Weighted

_HALVINGS = 50


def central_intervals(weighted: Sequence[Weighted], level: float) -> Array:
    """Return the lower and upper ends (2, k, d), as quantiles of a mixture of t distributions."""
    weights = np.array([weight for weight, _ in weighted])
    centres, scales, df = np.stack([each.mean_marginals() for _, each in weighted], 1)[:, :, None]
    tails = np.array([1 - level, 1 + level])[:, None, None] / 2
    # A mixture's quantile lies among those of its parts.
    own = stats.t.ppf(tails, df, centres, scales)
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(_HALVINGS if len(weights) > 1 else 0):
        middle = (low + high) / 2
        is_low = np.tensordot(weights, stats.t.cdf(middle, df, centres, scales), 1) < tails
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
