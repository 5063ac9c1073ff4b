"""SciPy's multivariate distributions, made to accept columns in very different units.

SciPy judges a matrix singular by its raw eigenvalues, so it refuses millimetres beside tonnes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..aliases import Array, Distribution, Seed
from ..gaussian.linalg import standardise


def multivariate_normal(mean: Array, cov: Array) -> Distribution:
    """Return a frozen ``scipy.stats.multivariate_normal``."""
    return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))


_FrozenT: Any = type(stats.multivariate_t())


class MultivariateT(_FrozenT):
    """A frozen ``scipy.stats.multivariate_t`` that computes on whitened coordinates."""

    def __init__(self, loc: Array, shape: Array, df: float) -> None:
        self._root = np.linalg.cholesky(shape)
        self._white = stats.multivariate_t(np.zeros(len(loc)), df=df)
        self._log_scale = np.log(np.diagonal(self._root)).sum()
        self.__dict__.update(vars(self._white), loc=loc, shape=shape)

    def _centred(self, x: ArrayLike) -> Array:
        return self._dist._process_quantiles(x, self.dim) - self.loc

    def logpdf(self, x: ArrayLike) -> Array:
        white = stats.Covariance.from_cholesky(self._root).whiten(self._centred(x))
        return self._white.logpdf(white) - self._log_scale

    def cdf(self, x: ArrayLike, *, lower_limit: ArrayLike | None = None, **options: Any) -> Array:
        correlation, scale = standardise(self.shape)
        lower = None if lower_limit is None else self._centred(lower_limit) / scale
        standard = stats.multivariate_t(shape=correlation, df=self.df)
        return standard.cdf(self._centred(x) / scale, lower_limit=lower, **options)

    def rvs(
        self, size: int | tuple[int, ...] = 1, random_state: Seed | np.random.RandomState = None
    ) -> Array:
        white = self._white.rvs(size, random_state)
        return (self.loc + white.reshape(-1, self.dim) @ self._root.T).reshape(white.shape)

    def entropy(self) -> float:
        return self._white.entropy() + self._log_scale
