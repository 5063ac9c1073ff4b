"""The mean and covariance of several columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from ..aliases import Array, Distribution, Values
from ..errors import InputError
from ..gaussian.linalg import as_covariance, first_dependent_column, is_positive_definite, log_det
from ..gaussian.stats import GaussianStats, unchecked_stats
from ..validation import as_count, as_finite, as_positive, as_vector, column_name
from .distributions import MultivariateT
from .family import Conjugate, NoiseVariance, as_non_negative
from .inverse_wishart import InverseWishart
from .likelihood import GaussianLikelihood


class NormalInverseWishart(Conjugate):
    """The normal-inverse-Wishart prior for the means and covariance of Gaussian columns.

    ``cov ~ InvWishart(nu, psi)`` and ``mu ~ N(mean, cov / kappa)``, for rows ``x ~ N(mu, cov)``.

    Parameters
    ----------
    mean : array of shape (d,)
        The centre of ``mu``.
    kappa : float
        The number of rows that the prior for ``mu`` is worth.
    nu : float
        The degrees of freedom of ``cov``: any real number above d − 1.
    psi : array of shape (d, d)
        The scale of ``cov``, as in ``scipy.stats.invwishart(df=nu, scale=psi)``.

    References
    ----------
    Gelman and others (2013). Bayesian Data Analysis, 3rd edition, section 3.6.

    Examples
    --------
    >>> rows = [[0.0, 2.0], [1.0, 0.0], [2.0, 2.0], [1.0, 4.0]]
    >>> NormalInverseWishart.noninformative(dim=2).update(rows)
    NormalInverseWishart(
        mean=[1, 2],
        kappa=4,
        nu=3,
        psi=[[2, 0],
             [0, 8]],
    )
    """

    mean: Array
    kappa: float
    nu: float
    psi: Array
    _fields = ("mean", "kappa", "nu", "psi")
    _likelihood = GaussianLikelihood
    _description = "Gaussian means and their covariance"

    def __init__(self, mean: ArrayLike, kappa: float, nu: float, psi: ArrayLike) -> None:
        mean = as_vector(mean, "mean")
        self._set(
            mean=mean,
            kappa=as_positive(kappa, "kappa"),
            nu=float(as_finite(nu, "nu", ())),
            psi=as_covariance(psi, "psi", len(mean)),
        )
        if self.nu <= self.dim - 1:
            raise InputError(f"nu must be above {self.dim - 1} for {self.dim} column(s), not {nu}")

    @classmethod
    def noninformative(cls, dim: int) -> Self:
        """Return the prior ∝ det(cov)^(−(d + 1)/2). It is proper after d + 1 rows of full rank."""
        zeros = np.zeros((as_count(dim, "dim"),) * 2)
        return cls._restore(mean=zeros[0], kappa=0, nu=-1, psi=zeros)._with(log_evidence=None)

    @property
    def dim(self) -> int:
        return len(self.mean)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"mu": (self.dim,), "cov": (self.dim, self.dim)}

    def predictive(self) -> Distribution:
        """Return the distribution of a new row, a frozen ``scipy.stats.multivariate_t``."""
        self._require_proper()
        df = self._of_cov.df
        return MultivariateT(self.mean, self.psi * (1 + 1 / self.kappa) / df, df)

    @property
    def _of_cov(self) -> InverseWishart:
        return InverseWishart(self.nu, self.psi)

    def _shortfall(self) -> str | None:
        if self.nu <= self.dim - 1 or not self.kappa:
            return self._too_few_rows(self.dim + 1)
        if is_positive_definite(self.psi):
            return None
        index = first_dependent_column(self.psi)
        fault = "a linear function of those before it" if self.psi[index, index] else "constant"
        return (
            f"{column_name(self.columns, index)} is {fault}, so the covariance is not positive "
            "definite; leave it out, or give a proper prior on the data's scale"
        )

    def _flat(self) -> Self:
        return self.noninformative(self.dim)

    def _powered(self, power: float) -> Self:
        nu = power * self.nu + (power - 1) * (self.dim + 2)
        return self._with(kappa=power * self.kappa, nu=nu, psi=power * self.psi)

    def _condition(self, summary: GaussianStats) -> Self:
        # The prior counts as kappa earlier rows, so the update is a merge of statistics.
        merged = unchecked_stats(self.kappa, self.mean, np.zeros_like(self.psi)) + summary
        return self._with(
            mean=merged.mean,
            kappa=float(merged.n),
            nu=self.nu + summary.n,
            psi=self.psi + merged.scatter,
        )

    def _log_normaliser(self) -> float:
        gamma = special.multigammaln(self.nu / 2, self.dim)
        return gamma - (self.nu * log_det(self.psi) + self.dim * np.log(self.kappa)) / 2

    def _log_marginal(self, summary: GaussianStats, posterior: Self) -> float:
        ratio = posterior._log_normaliser() - self._log_normaliser()
        return float(ratio - summary.n * self.dim / 2 * np.log(np.pi))

    def _marginal(self, name: str) -> Distribution:
        if name == "cov":
            return self._of_cov.entries()
        df = self._of_cov.df
        return stats.t(df, self.mean, np.sqrt(np.diagonal(self.psi) / (self.kappa * df)))

    def _marginal_scores(self, name: str, values: Array) -> Array:
        if name == "cov":
            return self._of_cov.entry_scores(values)
        return super()._marginal_scores(name, values)

    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        root = self._of_cov.sample_roots(size, rng)
        noise = rng.standard_normal((size, self.dim, 1)) / np.sqrt(self.kappa)
        return {"mu": self.mean + (root @ noise)[..., 0], "cov": root @ root.mT}

    def _mu_scores(self, mu: Array, inverse_root: Array) -> Array:
        return np.sqrt(self.kappa) * (inverse_root @ (mu - self.mean)[..., None])[..., 0]

    def _log_density(self, values: Values) -> Array:
        inverse_root = self._of_cov.inverse_roots(values["cov"])
        stretch = np.sqrt(self.kappa) * np.diagonal(inverse_root, axis1=-2, axis2=-1)
        of_mu = stats.norm.logpdf(self._mu_scores(values["mu"], inverse_root)) + np.log(stretch)
        return self._of_cov.log_density(inverse_root) + of_mu.sum(axis=-1)

    def _scores(self, values: Values) -> Values:
        inverse_root = self._of_cov.inverse_roots(values["cov"])
        return {
            "mu": self._mu_scores(values["mu"], inverse_root),
            "cov": self._of_cov.scores(inverse_root),
        }

    def _noise_variances(self) -> dict[str, NoiseVariance]:
        diagonal = [e for e in self.variables.elements("cov") if len(set(e.position)) == 1]
        names, scales = self.columns or range(self.dim), np.diagonal(self.psi) / 2
        return {
            element.label: NoiseVariance(f"sigma[{name}]", self._of_cov.df / 2, scale)
            for element, name, scale in zip(diagonal, names, scales, strict=True)
        }

    def _mode(self) -> dict[str, Any]:
        return {"mu": self.mean, "cov": self.psi / (self.nu + self.dim + 2)}

    @classmethod
    def _restore(cls, **state: Any) -> Self:
        dim = len(as_vector(state["mean"], "mean"))
        return cls(state["mean"], 1, dim, np.eye(dim))._with(
            kappa=as_non_negative(state["kappa"], "kappa"),
            nu=float(as_finite(state["nu"], "nu", ())),
            psi=as_covariance(state["psi"], "psi", dim, singular_ok=True),
        )
