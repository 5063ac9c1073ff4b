"""The mean of several columns, with known noise covariance. Cells may be missing."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats

from ..aliases import Array, Distribution, Values
from ..errors import InputError
from ..gaussian.linalg import as_covariance, inverse, log_det
from ..gaussian.partitions import is_partitioned
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import GaussianStats
from ..validation import as_count, as_floats, as_vector, column_name
from .distributions import multivariate_normal
from .family import Conjugate
from .likelihood import GaussianLikelihood


class _KnownCovariance(GaussianLikelihood):
    uses_incomplete_rows = True

    @property
    def known_cov(self) -> Array:
        return self.prior.noise_cov


class MvNormalMean(Conjugate):
    """The multivariate normal prior for the means of Gaussian columns whose noise is known.

    ``mu ~ N(mean, cov)``, for rows ``x ~ N(mu, noise_cov)``.

    NaN marks a missing cell. The posterior uses every cell that is present, and is exact if
    values are missing at random.

    Parameters
    ----------
    mean : array of shape (d,)
    cov : array of shape (d, d)
        The covariance of ``mu``.
    noise_cov : array of shape (d, d)
        The covariance of a row about ``mu``.

    References
    ----------
    Gelman and others (2013). Bayesian Data Analysis, 3rd edition, section 3.5.

    Examples
    --------
    >>> prior = MvNormalMean.noninformative(noise_cov=np.eye(2))
    >>> prior.update([[1.0, 2.0], [np.nan, 3.0]]).mean
    array([1. , 2.5])
    """

    mean: Array
    cov: Array
    noise_cov: Array
    _fields = ("mean", "cov", "noise_cov")
    _likelihood = _KnownCovariance
    _description = "Gaussian means with known noise"

    def __init__(self, mean: ArrayLike, cov: ArrayLike, noise_cov: ArrayLike) -> None:
        mean = as_vector(mean, "mean")
        self._set(
            mean=mean,
            cov=as_covariance(cov, "cov", len(mean)),
            noise_cov=as_covariance(noise_cov, "noise_cov", len(mean)),
        )

    @classmethod
    def noninformative(cls, noise_cov: ArrayLike, *, dim: int | None = None) -> Self:
        """Return the flat prior on ``mu``. It is proper once every column has had a value."""
        dim = len(np.atleast_1d(as_floats(noise_cov, "noise_cov"))) if dim is None else dim
        dim = as_count(dim, "dim")
        proper = cls(np.zeros(dim), np.eye(dim), noise_cov)
        return proper._with(cov=np.diag(np.full(dim, np.inf)), log_evidence=None)

    @property
    def dim(self) -> int:
        return len(self.mean)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mu": (self.dim,)}

    def predictive(self) -> Distribution:
        """Return the distribution of a new row, a frozen ``scipy.stats.multivariate_normal``."""
        self._require_proper()
        return multivariate_normal(self.mean, self.cov + self.noise_cov)

    def _precision(self) -> Array:
        """Invert ``cov``. A column that is still flat has infinite variance, and no precision."""
        known = np.isfinite(np.diagonal(self.cov))
        precision = np.zeros_like(self.cov)
        if known.any():
            precision[np.ix_(known, known)] = inverse(self.cov[np.ix_(known, known)])
        return precision

    def _shortfall(self) -> str | None:
        flat = np.flatnonzero(np.isinf(np.diagonal(self.cov)))
        if not flat.size:
            return None
        if not self.n:
            return self._too_few_rows(1)
        return f"{column_name(self.columns, flat[0])} has no values, and its prior is flat"

    def _flat(self) -> Self:
        return self.noninformative(self.noise_cov)

    def _summarise(self, data: Any) -> PatternStats:
        if isinstance(data, GaussianStats) or is_partitioned(data):
            return PatternStats.of(super()._summarise(data))
        if isinstance(data, PatternStats):
            data = data.aligned(self.columns, self.dim)
        else:
            rows, columns = self._rows(data)
            data = PatternStats.from_rows(rows, columns=columns)
        if not data.n:
            raise InputError("the data have no values")
        return data

    def _parts(self, summary: PatternStats) -> Iterator[tuple[list[int], GaussianStats, Array]]:
        """Yield each pattern's columns, its statistics, and the noise precision of one row."""
        for pattern, part in summary.parts.items():
            yield list(pattern), part, inverse(self.noise_cov[np.ix_(pattern, pattern)])

    def _powered(self, power: float) -> Self:
        return self._with(cov=self.cov / power)

    def _condition(self, summary: PatternStats) -> Self:
        terms = [(list(range(self.dim)), self.mean, self._precision())]
        terms += [(at, part.mean, part.n * noise) for at, part, noise in self._parts(summary)]
        precision = np.zeros_like(self.cov)
        for at, _, weight in terms:
            precision[np.ix_(at, at)] += weight
        seen = np.diagonal(precision) > 0
        cov = np.diag(np.where(seen, 0.0, np.inf))
        cov[np.ix_(seen, seen)] = inverse(precision[np.ix_(seen, seen)])
        # One Newton step is exact. The later ones recover the digits that a large offset costs.
        mean = np.zeros(self.dim)
        for _ in range(3):
            gradient = np.zeros(self.dim)
            for at, centre, weight in terms:
                gradient[at] += weight @ (centre - mean[at])
            mean[seen] += cov[np.ix_(seen, seen)] @ gradient[seen]
        return self._with(mean=mean, cov=cov)

    def _log_marginal(self, summary: PatternStats, posterior: Self) -> float:
        shift = posterior.mean - self.mean
        deviance = log_det(self.cov) - log_det(posterior.cov) + shift @ self._precision() @ shift
        for at, part, noise in self._parts(summary):
            gap = part.mean - posterior.mean[at]
            per_row = len(at) * np.log(2 * np.pi) - log_det(noise) + gap @ noise @ gap
            deviance += part.n * per_row + np.sum(noise * part.scatter)
        return float(-deviance / 2)

    def _marginal(self, name: str) -> Distribution:
        return stats.norm(self.mean, np.sqrt(np.diagonal(self.cov)))

    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        noise = rng.standard_normal((size, self.dim))
        return {"mu": self.mean + noise @ np.linalg.cholesky(self.cov).T}

    def _log_density(self, values: Values) -> Array:
        scores = self._scores(values)["mu"]
        return stats.norm.logpdf(scores).sum(axis=-1) - log_det(self.cov) / 2

    def _scores(self, values: Values) -> Values:
        root = np.linalg.cholesky(self.cov)
        return {"mu": linalg.solve_triangular(root, (values["mu"] - self.mean).T, lower=True).T}

    def _mode(self) -> dict[str, Any]:
        return {"mu": self.mean}

    @classmethod
    def _restore(cls, **state: Any) -> Self:
        cov = as_floats(state["cov"], "cov").copy()
        flat = np.flatnonzero(np.isnan(np.diagonal(cov)))
        if np.count_nonzero(cov[flat]) > len(flat):
            raise InputError("cov must be finite")
        cov[flat, flat] = 1
        restored = cls(**(state | {"cov": cov}))
        cov[flat, flat] = np.inf
        return restored._with(cov=cov) if flat.size else restored
