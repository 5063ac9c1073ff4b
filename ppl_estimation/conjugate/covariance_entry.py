"""The marginal distribution of one entry of an inverse Wishart matrix.

SciPy has none. For a scale matrix with unit diagonal and correlation r, an entry is the product
of two independent variables: the variance V ~ InvGamma(df/2, 1/2), and the slope
S ~ r + t(df + 1)·√((1 − r²)/(df + 1)). On the diagonal, r = 1 and so S = 1.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

from ..aliases import Array

_BLOCK = 4096
"""Integrals taken at once: enough to spread the cost of a call, with a few MB in each array."""


@lru_cache(maxsize=64)
def _nodes(df: float) -> tuple[Array, Array, Array]:
    """Return weights, 1/V and the standard t at points evenly spaced in normal score."""
    half = np.arange(0, 8.3, 0.05 if df < 12 else 0.25)
    tail = special.ndtr(-half)
    precision = np.concatenate([stats.chi2.ppf(tail[:0:-1], df), stats.chi2.isf(tail, df)])
    student = stats.t.isf(tail, df + 1)
    weights = stats.norm.pdf(np.concatenate([half[:0:-1], half]))
    return weights / weights.sum(), precision, np.concatenate([-student[:0:-1], student])


def _variance(kind: str, x: Array, df: float, r: Array) -> Array:
    return getattr(stats.invgamma, kind)(x[:, 0], df / 2, scale=0.5)


def _over_variance(kind: str, x: Array, df: float, r: Array) -> Array:
    weights, precision, _ = _nodes(df)
    width = np.sqrt((1 - r**2) / (df + 1))
    standard = (x * precision - r) / width
    if kind == "pdf":
        return (stats.t.pdf(standard, df + 1) * precision / width) @ weights
    return special.stdtr(df + 1, standard if kind == "cdf" else -standard) @ weights


def _over_slope(kind: str, x: Array, df: float, r: Array) -> Array:
    weights, _, student = _nodes(df)
    slope = r + np.sqrt((1 - r**2) / (df + 1)) * student
    if kind == "pdf":
        return (stats.invgamma.pdf(x / slope, df / 2, scale=0.5) / np.abs(slope)) @ weights
    with np.errstate(divide="ignore"):
        argument = 0.5 / np.maximum(x / slope, 0)
    below, above = special.gammaincc(df / 2, argument), special.gammainc(df / 2, argument)
    return np.where((slope > 0) == (kind == "cdf"), below, above) @ weights


def _integrate(kind: str, x: Array, df: Array, r: Array) -> Array:
    """Evaluate cdf, sf or pdf by averaging over whichever factor varies less."""
    shape = np.broadcast_shapes(np.shape(x), np.shape(df), np.shape(r))
    # A symmetric matrix asks for every value twice.
    rows = np.column_stack([each.ravel() for each in np.broadcast_arrays(x, df, r)])
    rows, repeats = np.unique(rows, axis=0, return_inverse=True)
    x, df, r = rows.T
    slope_varies_less = (1 - r**2) / (df + 1) < 0.2 * r**2 / df
    methods = np.where(r == 1, 0, np.where(slope_varies_less, 1, 2))
    result = np.empty(len(rows))
    for each_df in np.unique(df):
        for index, method in enumerate((_variance, _over_slope, _over_variance)):
            chosen = np.flatnonzero((df == each_df) & (methods == index))
            for start in range(0, len(chosen), _BLOCK):
                at = chosen[start : start + _BLOCK]
                result[at] = method(kind, x[at, None], each_df, r[at, None])
    return result[repeats].reshape(shape)


class _CovarianceEntry(stats.rv_continuous):
    _cdf = staticmethod(partial(_integrate, "cdf"))
    _sf = staticmethod(partial(_integrate, "sf"))
    _pdf = staticmethod(partial(_integrate, "pdf"))

    def _argcheck(self, df: Array, r: Array) -> Any:
        return (df > 0) & (np.abs(r) <= 1)

    def _get_support(self, df: Array, r: Array) -> tuple[Array, Array]:
        return np.where(r == 1, 0.0, -np.inf), np.full(np.shape(r), np.inf)

    def _stats(self, df: Array, r: Array) -> tuple[Array, Array, None, None]:
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = np.where(df > 2, r / (df - 2), np.nan)
            variance = (df * r**2 + df - 2) / ((df - 1) * (df - 2) ** 2 * (df - 4))
        return mean, np.where(df > 4, variance, np.inf), None, None

    def _ppf(self, q: Array, df: Array, r: Array) -> Array:
        # The search runs on an axis that is logarithmic in the tails, however heavy they are.
        def value(u: Array, df: Array, r: Array) -> Array:
            return (r + np.sinh(u) / np.sqrt(df)) / df

        def excess(u: Array, q: Array, df: Array, r: Array) -> Array:
            return self._cdf(value(u, df, r), df, r) - q

        bracket = elementwise.bracket_root(excess, -2.0, 2.0, args=(q, df, r)).bracket
        root = elementwise.find_root(excess, bracket, args=(q, df, r), tolerances={"xatol": 1e-11})
        return value(root.x, df, r)

    def _rvs(self, df: Array, r: Array, size: Any = None, random_state: Any = None) -> Array:
        slope = r + np.sqrt((1 - r**2) / (df + 1)) * random_state.standard_t(df + 1, size)
        return slope / random_state.chisquare(df, size)


covariance_entry = _CovarianceEntry(name="covariance_entry", shapes="df, r")
