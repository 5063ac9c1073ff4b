"""Each family as its docstring defines it, written with SciPy's densities alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import ppl_estimation as pe

MEAN = np.array([0.5, -1.0, 2.0])
SPREAD = np.array([[4.0, 3.0, -1.0], [3.0, 9.0, 0.5], [-1.0, 0.5, 2.0]])
NOISE = np.array([[1.0, -0.4, 0.2], [-0.4, 2.0, 0.6], [0.2, 0.6, 0.5]])


@dataclass(frozen=True)
class Family:
    prior: object
    flat: object
    log_prior: Callable
    log_flat: Callable
    log_likelihood: Callable
    """Of each row, given the variables by name."""
    width: int
    """The number of columns in a row. A regression's last is y."""

    def rows(self, n=12, seed=0):
        return np.random.default_rng(seed).normal(1.0, 1.5, (n, self.width))

    def data(self, rows):
        if isinstance(self.prior, pe.ConjugateRegression):
            table = getattr(rows, "iloc", rows)
            return table[:, :-1], table[:, -1]
        return rows

    def log_predictive(self, posterior, row):
        if isinstance(self.prior, pe.ConjugateRegression):
            return posterior.predictive(row[:-1]).logpdf(row[-1])
        return posterior.predictive().logpdf(row).item()


@dataclass(frozen=True)
class OfLabels(Family):
    def rows(self, n=12, seed=0):
        return np.random.default_rng(seed).choice(3, (n, 1), p=[0.2, 0.5, 0.3])

    def log_predictive(self, posterior, row):
        return posterior.predictive().logpmf(np.arange(3) == row).item()


@dataclass(frozen=True)
class OfCounts(Family):
    def rows(self, n=12, seed=0):
        return np.random.default_rng(seed).poisson(3, (n, 1))

    def log_predictive(self, posterior, row):
        return posterior.predictive().logpmf(row).item()


def normal(x, mean, cov):
    return stats.multivariate_normal.logpdf(x, mean, cov)


GAUSSIAN = {
    "NormalMean": Family(
        pe.NormalMean(mean=0.5, sd=2, noise_sd=1.5),
        pe.NormalMean.noninformative(noise_sd=1.5),
        lambda mu: stats.norm.logpdf(mu, 0.5, 2),
        lambda mu: 0,
        lambda rows, mu: stats.norm.logpdf(rows, mu, 1.5),
        width=1,
    ),
    "MvNormalMean": Family(
        pe.MvNormalMean(mean=MEAN, cov=SPREAD, noise_cov=NOISE),
        pe.MvNormalMean.noninformative(noise_cov=NOISE),
        lambda mu: normal(mu, MEAN, SPREAD),
        lambda mu: 0,
        lambda rows, mu: normal(rows, mu, NOISE),
        width=3,
    ),
    "NormalInverseGamma": Family(
        pe.NormalInverseGamma(mean=0.5, kappa=0.7, alpha=2.5, beta=3),
        pe.NormalInverseGamma.noninformative(),
        lambda mu, sigma2: (
            stats.invgamma.logpdf(sigma2, 2.5, scale=3) + normal(mu, 0.5, sigma2 / 0.7)
        ),
        lambda mu, sigma2: -np.log(sigma2),
        lambda rows, mu, sigma2: stats.norm.logpdf(rows, mu, np.sqrt(sigma2)),
        width=1,
    ),
    "NormalInverseWishart": Family(
        pe.NormalInverseWishart(mean=MEAN, kappa=0.7, nu=4.5, psi=SPREAD),
        pe.NormalInverseWishart.noninformative(dim=3),
        lambda mu, cov: stats.invwishart.logpdf(cov, 4.5, SPREAD) + normal(mu, MEAN, cov / 0.7),
        lambda mu, cov: -2 * np.linalg.slogdet(cov)[1],
        lambda rows, mu, cov: normal(rows, mu, cov),
        width=3,
    ),
    "ConjugateRegression": Family(
        pe.ConjugateRegression(mean=MEAN, precision=SPREAD, alpha=2.5, beta=3),
        pe.ConjugateRegression.noninformative(dim=3),
        lambda coef, sigma2: (
            stats.invgamma.logpdf(sigma2, 2.5, scale=3)
            + normal(coef, MEAN, sigma2 * np.linalg.inv(SPREAD))
        ),
        lambda coef, sigma2: -np.log(sigma2),
        lambda rows, coef, sigma2: stats.norm.logpdf(
            rows[:, -1], rows[:, :-1] @ coef, np.sqrt(sigma2)
        ),
        width=4,
    ),
}
FAMILIES = GAUSSIAN | {
    "DirichletCategorical": OfLabels(
        pe.DirichletCategorical(alpha=[1.5, 2, 4]),
        pe.DirichletCategorical.noninformative(range(3)),
        lambda p: stats.dirichlet.logpdf(p, [1.5, 2, 4]),
        lambda p: -np.log(p).sum() / 2,
        lambda rows, p: np.log(p[rows]),
        width=1,
    ),
    "GammaPoisson": OfCounts(
        pe.GammaPoisson(alpha=2, beta=0.5),
        pe.GammaPoisson.noninformative(),
        lambda rate: stats.gamma.logpdf(rate, 2, scale=2),
        lambda rate: -np.log(rate) / 2,
        lambda rows, rate: stats.poisson.logpmf(rows, rate),
        width=1,
    ),
}
