"""The joint posterior of all classes' parameters, under one conjugate prior."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..conjugate.family import Conjugate
from ..conjugate.inverse_wishart import InverseWishart
from ..conjugate.mv_normal_mean import MvNormalMean
from ..conjugate.normal_inverse_wishart import NormalInverseWishart
from ..conjugate.operations import altered, restored, why_improper
from ..errors import EstimationWarning, InputError
from ..gaussian.densities import Densities
from ..gaussian.patterns import PatternStats
from ..gaussian.shapes import Shape, get_shape
from ..gaussian.stats import GaussianStats, take_columns, unchecked_stats
from .training import Training

_CHAINS, _LEAST_DRAWS, _THINNING = 4, 250, 2
"""Stan's default number of chains, run to at least 1,000 draws in all and twice those wanted."""


class Parameters(NamedTuple):
    """Means (k, d) and covariance blocks (g, b, p, p). Draws have one more axis in front."""

    means: Array
    blocks: Array


class MeanMarginals(NamedTuple):
    """The t distribution of each mean (k, d). ``df`` may be infinite."""

    centres: Array
    scales: Array
    df: Array


class ClassPosterior(ABC):
    """What the MAP, Bayes and Gibbs rules each need from a posterior."""

    shape: Shape

    @abstractmethod
    def mode(self) -> Parameters:
        """Return the joint mode of the means and covariances."""

    @abstractmethod
    def predictive(self) -> Densities:
        """Return the density of a new row in each class."""

    @abstractmethod
    def mean_marginals(self) -> MeanMarginals:
        """Return the posterior of each class's mean in each column."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator, *, nuts: bool) -> Parameters:
        """Draw parameter sets, exactly or by NUTS on the prior and likelihood."""


class NoNumbers(ClassPosterior):
    """The Gaussian part of a table that has only categories."""

    def __init__(self, classes: int) -> None:
        self.shape, self.means = get_shape("full"), np.empty((classes, 0))

    def mode(self) -> Parameters:
        return Parameters(self.means, np.empty((len(self.means), 1, 0, 0)))

    def predictive(self) -> Densities:
        return self.shape.densities(*self.mode())

    def mean_marginals(self) -> MeanMarginals:
        return MeanMarginals(self.means, self.means, self.means)

    def sample(self, size: int, rng: np.random.Generator, *, nuts: bool) -> Parameters:
        return Parameters(*(np.empty((size, *each.shape)) for each in self.mode()))


class KnownCovariance(ClassPosterior):
    """Each class updates the same prior for its mean. Missing cells are handled exactly."""

    def __init__(self, prior: MvNormalMean, training: Training) -> None:
        self.shape, self.prior = get_shape("shared"), prior
        self.data = [group.stats for group in training.groups]
        self.posteriors = [prior.update(stats) for stats in self.data]
        for label, posterior in zip(training.labels, self.posteriors, strict=True):
            if not posterior.is_proper:
                raise InputError(f"in class {label!r}, {why_improper(posterior)}")

    def mode(self) -> Parameters:
        means = np.array([posterior.mean for posterior in self.posteriors])
        return Parameters(means, self.prior.noise_cov[None, None])

    def predictive(self) -> Densities:
        covs = np.array([posterior.cov + posterior.noise_cov for posterior in self.posteriors])
        return Densities(self.mode().means, covs)

    def mean_marginals(self) -> MeanMarginals:
        sds = np.sqrt([posterior.cov.diagonal() for posterior in self.posteriors])
        return MeanMarginals(self.mode().means, sds, np.full(sds.shape, np.inf))

    def sample(self, size: int, rng: np.random.Generator, *, nuts: bool) -> Parameters:
        draws = [
            _by_nuts(self.prior, stats, size, rng) if nuts else posterior.sample(size, rng)
            for stats, posterior in zip(self.data, self.posteriors, strict=True)
        ]
        blocks = self.mode().blocks
        means = np.stack([draw["mu"] for draw in draws], axis=1)
        return Parameters(means, np.broadcast_to(blocks, (size, *blocks.shape)))


class BlockPrior(NamedTuple):
    """A normal-inverse-Wishart prior for each block: ``mean`` (d,) and ``psi`` (b, p, p).

    With ``kappa`` 0 the means are flat, and each covariance is IW(``nu`` + 1, ``psi``).
    """

    mean: Array
    kappa: float
    nu: float
    psi: Array


class UnknownCovariance(ClassPosterior):
    """Each covariance block is IW(``nu``, ``psi``), and each mean N(``means``, cov / ``kappa``)."""

    def __init__(self, prior: BlockPrior, groups: Sequence[GaussianStats], shape: Shape) -> None:
        self.shape, self.prior, self.groups = shape, prior, groups
        # As in the family's own update, the prior counts as kappa earlier rows.
        earlier = unchecked_stats(prior.kappa, prior.mean, np.zeros_like(groups[0].scatter))
        merged = [earlier + unchecked_stats(g.n, g.mean, g.scatter) for g in groups]
        self.means = np.array([stats.mean for stats in merged])
        self.kappa = np.array([stats.n for stats in merged], dtype=float)
        flat = not prior.kappa
        self.gained = shape.tie(np.array([max(group.n - flat, 0.0) for group in groups]))
        self.scatters = shape.tie(np.array([shape.split(stats.scatter) for stats in merged]))
        self.nu, self.psi = prior.nu + flat + self.gained, prior.psi + self.scatters

    @property
    def df(self) -> Array:
        """The degrees of freedom (g,) of the predictive t distributions."""
        return self.nu - self.psi.shape[-1] + 1

    def mode(self) -> Parameters:
        classes = self.shape.tie(np.ones_like(self.kappa))
        power = self.nu + self.psi.shape[-1] + 1 + classes
        return Parameters(self.means, self.psi / power[:, None, None, None])

    def predictive(self) -> Densities:
        factors = (1 + 1 / self.kappa) / self.df
        blocks = self.psi * factors[:, None, None, None]
        return self.shape.densities(self.means, blocks, np.broadcast_to(self.df, factors.shape))

    def mean_marginals(self) -> MeanMarginals:
        squares = np.einsum("gbii->gbi", self.psi).reshape(len(self.psi), -1)
        scales = np.sqrt(squares / (self.kappa * self.df)[:, None])
        return MeanMarginals(self.means, scales, np.broadcast_to(self.df[:, None], scales.shape))

    def sample(self, size: int, rng: np.random.Generator, *, nuts: bool) -> Parameters:
        (k, dim), (g, b, p, _) = self.means.shape, self.psi.shape
        roots, sampled = np.empty((size, g, b, p, p)), np.empty((size, g, b, p))
        for i, j in np.ndindex(g, b):
            if nuts:
                draws = _by_nuts(*self._problem(i, j), size, rng)
                roots[:, i, j], sampled[:, i, j] = np.linalg.cholesky(draws["cov"]), draws["mu"]
            else:
                wishart = InverseWishart(float(self.nu[i]), self.psi[i, j])
                roots[:, i, j] = wishart.sample_roots(size, rng)
        if nuts and g == k:
            means = sampled.reshape(size, k, dim)
        else:
            noise = (roots @ rng.standard_normal((size, k, b, p, 1))).reshape(size, k, dim)
            means = self.means + noise / np.sqrt(self.kappa)[:, None]
        return Parameters(means, roots @ roots.mT)

    def _problem(self, i: int, j: int) -> tuple[NormalInverseWishart, GaussianStats]:
        """Give the prior and data whose posterior is that of block j of covariance i.

        For a shared covariance the means are integrated out, which leaves one set of residuals.
        """
        mean, kappa, nu, psi = self.prior
        at = list(range(j * psi.shape[-1], (j + 1) * psi.shape[-1]))
        data = take_columns(self.groups[i], at)
        if len(self.psi) < len(self.groups):
            data = unchecked_stats(self.gained[i] + 1, data.mean, self.scatters[i, j])
            kappa, nu = 0.0, nu - bool(kappa)
        prior = restored(NormalInverseWishart, mean=mean[at], kappa=kappa, nu=nu, psi=psi[j])
        return altered(prior, log_evidence=None), data


def draw_block(
    wishart: InverseWishart, size: int, rng: np.random.Generator, *, nuts: bool
) -> Array:
    """Draw Cholesky factors. NUTS gets the complete rows that would give this posterior."""
    if not nuts:
        return wishart.sample_roots(size, rng)
    dim = len(wishart.psi)
    data = unchecked_stats(wishart.nu + 1, np.zeros(dim), wishart.psi)
    draws = _by_nuts(NormalInverseWishart.noninformative(dim), data, size, rng)
    return np.linalg.cholesky(draws["cov"])


def _by_nuts(
    prior: Conjugate, data: GaussianStats | PatternStats, size: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Run NUTS for longer than is needed, and pick ``size`` of its draws in a random order."""
    from ..pymc_backend.conjugate.sampling import sample_arrays

    draws = max(_LEAST_DRAWS, -(-size * _THINNING // _CHAINS))
    chains, statistics = sample_arrays(prior, data, draws=draws, chains=_CHAINS, seed=rng)
    if diverged := int(statistics["diverging"].sum()):
        message = f"{diverged} of NUTS's draws diverged; sampler='exact' has no such fault"
        warnings.warn(message, EstimationWarning, stacklevel=2)
    chosen = rng.choice(_CHAINS * draws, size, replace=False)
    return {name: values[np.divmod(chosen, draws)] for name, values in chains.items()}
