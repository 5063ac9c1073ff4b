"""The mean and variance of one column."""

from typing import Any, Self

import numpy as np
from scipy import special, stats

from ..aliases import Array, Distribution, Values
from ..gaussian.stats import GaussianStats, unchecked_stats
from ..targets.exact import normal_scores
from ..validation import as_finite, as_positive
from .family import Conjugate, NoiseVariance, as_non_negative, require_one_column
from .likelihood import GaussianLikelihood


class NormalInverseGamma(Conjugate):
    """The normal-inverse-gamma prior for the mean and variance of one Gaussian column.

    ``sigma2 ~ InvGamma(alpha, beta)`` and ``mu ~ N(mean, sigma2 / kappa)``, for rows
    ``x ~ N(mu, sigma2)``.

    Parameters
    ----------
    mean : float
        The centre of ``mu``.
    kappa : float
        The number of rows that the prior for ``mu`` is worth.
    alpha, beta : float
        The shape and the scale of ``sigma2``, as in ``scipy.stats.invgamma``.

    References
    ----------
    Gelman and others (2013). Bayesian Data Analysis, 3rd edition, sections 3.2 and 3.3.

    Examples
    --------
    >>> NormalInverseGamma(mean=0, kappa=1, alpha=2, beta=1).update([1.0, 2.0, 3.0])
    NormalInverseGamma(mean=1.5, kappa=4, alpha=3.5, beta=3.5)
    """

    mean: float
    kappa: float
    alpha: float
    beta: float
    _fields = ("mean", "kappa", "alpha", "beta")
    _likelihood = GaussianLikelihood
    _description = "a Gaussian mean and sd"

    def __init__(self, mean: float, kappa: float, alpha: float, beta: float) -> None:
        self._set(
            mean=float(as_finite(mean, "mean", ())),
            kappa=as_positive(kappa, "kappa"),
            alpha=as_positive(alpha, "alpha"),
            beta=as_positive(beta, "beta"),
        )

    @classmethod
    def noninformative(cls, *, dim: int = 1) -> Self:
        """Return the prior ∝ 1 / sigma2. It is proper after two different values."""
        require_one_column(dim, cls)
        return cls._restore(mean=0, kappa=0, alpha=-0.5, beta=0)._with(log_evidence=None)

    @property
    def dim(self) -> int:
        return 1

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mu": (), "sigma2": ()}

    def predictive(self) -> Distribution:
        """Return the distribution of a new row, a frozen ``scipy.stats.t``."""
        self._require_proper()
        return self._student(1 + 1 / self.kappa)

    def _student(self, variance_factor: float) -> Distribution:
        return stats.t(2 * self.alpha, self.mean, np.sqrt(variance_factor * self.beta / self.alpha))

    def _shortfall(self) -> str | None:
        if self.alpha <= 0 or not self.kappa:
            return self._too_few_rows(2)
        column = f"column {self.columns[0]!r}" if self.columns else "the column"
        return None if self.beta else f"{column} is constant, and its prior is noninformative"

    def _flat(self) -> Self:
        return self.noninformative()

    def _powered(self, power: float) -> Self:
        alpha = power * (self.alpha + 1.5) - 1.5
        return self._with(kappa=power * self.kappa, alpha=alpha, beta=power * self.beta)

    def _condition(self, summary: GaussianStats) -> Self:
        # The prior counts as kappa earlier rows, so the update is a merge of statistics.
        earlier = unchecked_stats(self.kappa, np.array([self.mean]), np.zeros((1, 1)))
        merged = earlier + summary
        return self._with(
            mean=merged.mean.item(),
            kappa=float(merged.n),
            alpha=self.alpha + summary.n / 2,
            beta=self.beta + merged.scatter.item() / 2,
        )

    def _log_normaliser(self) -> float:
        return special.gammaln(self.alpha) - self.alpha * np.log(self.beta) - np.log(self.kappa) / 2

    def _log_marginal(self, summary: GaussianStats, posterior: Self) -> float:
        ratio = posterior._log_normaliser() - self._log_normaliser()
        return float(ratio - summary.n / 2 * np.log(2 * np.pi))

    def _marginal(self, name: str) -> Distribution:
        if name == "mu":
            return self._student(1 / self.kappa)
        return stats.invgamma(self.alpha, scale=self.beta)

    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        sigma2 = self.beta / rng.gamma(self.alpha, size=size)
        return {"mu": rng.normal(self.mean, np.sqrt(sigma2 / self.kappa)), "sigma2": sigma2}

    def _log_density(self, values: Values) -> Array:
        of_mu = stats.norm.logpdf(values["mu"], self.mean, np.sqrt(values["sigma2"] / self.kappa))
        return self._marginal("sigma2").logpdf(values["sigma2"]) + of_mu

    def _scores(self, values: Values) -> Values:
        return {
            "mu": (values["mu"] - self.mean) / np.sqrt(values["sigma2"] / self.kappa),
            "sigma2": normal_scores(self._marginal("sigma2"), values["sigma2"]),
        }

    def _noise_variances(self) -> dict[str, NoiseVariance]:
        return {"sigma2": NoiseVariance("sigma", self.alpha, self.beta)}

    def _mode(self) -> dict[str, Any]:
        return {"mu": self.mean, "sigma2": self.beta / (self.alpha + 1.5)}

    @classmethod
    def _restore(cls, **state: Any) -> Self:
        return cls(state["mean"], 1, 1, 1)._with(
            kappa=as_non_negative(state["kappa"], "kappa"),
            alpha=float(as_finite(state["alpha"], "alpha", ())),
            beta=as_non_negative(state["beta"], "beta"),
        )
