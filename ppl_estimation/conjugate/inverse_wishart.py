"""The inverse Wishart through its Bartlett factor, for any real degrees of freedom.

With psi = CCᵀ and cov = LLᵀ, the entries of B = L⁻¹C are independent: Bᵢᵢ² ~ χ²(nu − d + 1 + i),
and N(0, 1) below the diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy import interpolate, special, stats

from ..aliases import Array, Distribution
from ..gaussian.linalg import log_det, standardise
from ..targets.exact import normal_scores
from .covariance_entry import covariance_entry

_KNOTS = 64
"""Interpolated scores are then within about 0.01 of the integral, and far closer on average."""


@dataclass(frozen=True)
class InverseWishart:
    """``scipy.stats.invwishart(df=nu, scale=psi)``, with scores and the marginal of each entry."""

    nu: float
    psi: Array

    @property
    def df(self) -> float:
        """The degrees of freedom of one variance."""
        return self.nu - len(self.psi) + 1

    @property
    def _chi2(self) -> Distribution:
        return stats.chi2(self.df + np.arange(len(self.psi)))

    def sample_roots(self, size: int, rng: np.random.Generator) -> Array:
        """Draw the Cholesky factors L of ``size`` covariances."""
        dim = len(self.psi)
        bartlett = np.tril(rng.standard_normal((size, dim, dim)), -1)
        diagonal = np.arange(dim)
        bartlett[:, diagonal, diagonal] = np.sqrt(rng.chisquare(self.df + diagonal, (size, dim)))
        return np.linalg.cholesky(self.psi) @ np.linalg.inv(bartlett)

    def inverse_roots(self, cov: Array) -> Array:
        """Return L⁻¹ for each draw, and NaN for one that is not symmetric positive definite."""
        correlation, scale = standardise(cov)
        symmetric = np.abs(correlation - correlation.mT).max(axis=(-2, -1)) < 1e-5
        valid = (symmetric & (np.linalg.eigvalsh(correlation)[..., 0] > 1e-15))[..., None, None]
        root = np.linalg.cholesky(np.where(valid, correlation, np.eye(len(self.psi))))
        return np.where(valid, np.linalg.inv(root) / scale[..., None, :], np.nan)

    def log_density(self, inverse_root: Array) -> Array:
        """Return the log density of the covariances whose L⁻¹ are given."""
        dim = len(self.psi)
        half_log_det = -np.log(np.diagonal(inverse_root, axis1=-2, axis2=-1)).sum(axis=-1)
        trace = np.sum((inverse_root @ np.linalg.cholesky(self.psi)) ** 2, axis=(-2, -1))
        constant = self.nu / 2 * log_det(self.psi / 2) - special.multigammaln(self.nu / 2, dim)
        return constant - (self.nu + dim + 1) * half_log_det - trace / 2

    def scores(self, inverse_root: Array) -> Array:
        """Return independent scores in the upper triangle. Each rises with its own entry."""
        scores = -(inverse_root @ np.linalg.cholesky(self.psi)).mT
        diagonal = np.arange(len(self.psi))
        squares = scores[..., diagonal, diagonal] ** 2
        scores[..., diagonal, diagonal] = -normal_scores(self._chi2, squares)
        return scores

    def entries(self) -> Distribution:
        """Return the marginal of every entry, as one frozen distribution of shape (d, d)."""
        correlation, scale = standardise(self.psi)
        np.fill_diagonal(correlation, 1)
        return covariance_entry(self.df, correlation, scale=np.outer(scale, scale))

    def entry_scores(self, cov: Array) -> Array:
        """Score each entry of each draw against its marginal.

        Off the diagonal the distribution function is an integral, too slow to take for every
        draw. It is taken at a few points that span the draws, and interpolated.
        """
        correlation, scale = standardise(self.psi)
        standard = cov / np.outer(scale, scale)
        scores = np.empty_like(cov)
        diagonal = np.arange(len(scale))
        variance = stats.invgamma(self.df / 2, scale=0.5)
        scores[:, diagonal, diagonal] = normal_scores(variance, standard[:, diagonal, diagonal])
        for i, j in zip(*np.triu_indices(len(scale), 1), strict=True):
            entry = covariance_entry(self.df, correlation[i, j])
            scores[:, i, j] = scores[:, j, i] = _interpolated_scores(entry, standard[:, i, j])
        return scores


def _interpolated_scores(distribution: Distribution, values: Array) -> Array:
    ordered = np.unique(values)
    if len(ordered) <= _KNOTS:
        return normal_scores(distribution, values)
    # Knots at draws that are evenly spaced in normal score, on an axis that tames heavy tails.
    reach = -special.ndtri(0.5 / len(ordered))
    ranks = (special.ndtr(np.linspace(-reach, reach, _KNOTS)) * len(ordered)).astype(int)
    knots = ordered[ranks.clip(max=len(ordered) - 1)]
    origin, unit = np.median(knots), np.diff(np.quantile(ordered, [0.25, 0.75]))[0]
    axis, distinct = np.unique(np.arcsinh((knots - origin) / unit), return_index=True)
    at_knots = normal_scores(distribution, knots[distinct]).clip(-9, 9)
    return interpolate.PchipInterpolator(axis, at_knots)(np.arcsinh((values - origin) / unit))
