"""The mean of one column, with known noise."""

from typing import Any, Self

import numpy as np
from scipy import stats

from ..aliases import Array, Distribution, Values
from ..gaussian.stats import GaussianStats
from ..validation import as_finite, as_positive
from .family import Conjugate, require_one_column
from .likelihood import GaussianLikelihood


class _KnownSd(GaussianLikelihood):
    @property
    def known_cov(self) -> Array:
        return np.array([[self.prior.noise_sd**2]])


class NormalMean(Conjugate):
    """The normal prior for the mean of one Gaussian column whose noise is known.

    ``mu ~ N(mean, sd²)``, for rows ``x ~ N(mu, noise_sd²)``.

    Parameters
    ----------
    mean, sd : float
        The centre and the standard deviation of ``mu``.
    noise_sd : float
        The standard deviation of a row about ``mu``.

    References
    ----------
    Gelman and others (2013). Bayesian Data Analysis, 3rd edition, section 2.5.

    Examples
    --------
    >>> NormalMean(mean=0, sd=1, noise_sd=1).update([1.0, 2.0, 3.0])
    NormalMean(mean=1.5, sd=0.5, noise_sd=1)
    """

    mean: float
    sd: float
    noise_sd: float
    _fields = ("mean", "sd", "noise_sd")
    _likelihood = _KnownSd
    _description = "a Gaussian mean with known noise"

    def __init__(self, mean: float, sd: float, noise_sd: float) -> None:
        self._set(
            mean=float(as_finite(mean, "mean", ())),
            sd=as_positive(sd, "sd"),
            noise_sd=as_positive(noise_sd, "noise_sd"),
        )

    @classmethod
    def noninformative(cls, noise_sd: float, *, dim: int = 1) -> Self:
        """Return the flat prior on ``mu``. It is proper after one row."""
        require_one_column(dim, cls)
        return cls(0, 1, noise_sd)._with(sd=np.inf, log_evidence=None)

    @property
    def dim(self) -> int:
        return 1

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mu": ()}

    def predictive(self) -> Distribution:
        """Return the distribution of a new row, a frozen ``scipy.stats.norm``."""
        self._require_proper()
        return stats.norm(self.mean, np.hypot(self.sd, self.noise_sd))

    def _shortfall(self) -> str | None:
        return self._too_few_rows(1) if np.isinf(self.sd) else None

    def _flat(self) -> Self:
        return self.noninformative(self.noise_sd)

    def _powered(self, power: float) -> Self:
        return self._with(sd=self.sd / power**0.5)

    def _condition(self, summary: GaussianStats) -> Self:
        prior_rows = (self.noise_sd / self.sd) ** 2
        rows = prior_rows + summary.n
        mean = self.mean * (prior_rows / rows) + summary.mean.item() * (summary.n / rows)
        return self._with(mean=mean, sd=self.noise_sd / rows**0.5)

    def _log_marginal(self, summary: GaussianStats, posterior: Self) -> float:
        n, noise = summary.n, self.noise_sd
        of_mean = stats.norm(self.mean, np.hypot(self.sd, noise / n**0.5))
        of_residuals = (
            (n - 1) * np.log(2 * np.pi * noise**2) + np.log(n) + summary.scatter.item() / noise**2
        )
        return float(of_mean.logpdf(summary.mean.item()) - of_residuals / 2)

    def _marginal(self, name: str) -> Distribution:
        return stats.norm(self.mean, self.sd)

    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        return {"mu": rng.normal(self.mean, self.sd, size)}

    def _log_density(self, values: Values) -> Array:
        return stats.norm.logpdf(values["mu"], self.mean, self.sd)

    def _scores(self, values: Values) -> Values:
        return {"mu": (values["mu"] - self.mean) / self.sd}

    def _mode(self) -> dict[str, Any]:
        return {"mu": self.mean}

    @classmethod
    def _restore(cls, **state: Any) -> Self:
        flat = state["sd"] is None
        return cls.noninformative(state["noise_sd"]) if flat else cls(**state)
