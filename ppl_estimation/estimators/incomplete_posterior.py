"""The posterior when cells are missing, which counts only what was observed.

Independent columns have an exact one: each learns from its own values. Otherwise the posterior is
not conjugate, and a normal-inverse-Wishart is matched to it. EM gives its centre, the observed
information the spread of the means, and the share of pairs of cells that are present the degrees of
freedom.
"""

from typing import NamedTuple

import numpy as np

from ..aliases import Array
from ..conjugate.inverse_wishart import InverseWishart
from ..gaussian.densities import Densities
from ..gaussian.incomplete import symmetric_roots
from ..gaussian.shapes import Shape
from ..gaussian.uneven import UnevenDensities
from .class_posterior import BlockPrior, ClassPosterior, MeanMarginals, Parameters, draw_block
from .training import Training

_FAINT = 0.05
"""The share of the pseudo-rows that keeps EM from collapsing under an improper prior."""


class Observed(NamedTuple):
    """What the present cells say, in a form that priors of the same ``kappa`` and mean can share.

    ``scatters`` (g, b, p, p) are those of ``gained`` (g, b) rows, of which only ``share`` (g, b)
    was seen. ``spreads`` (k, b, p, p) are the roots of the means' covariances, in the coordinates
    that make their class's covariance white.
    """

    means: Array
    spreads: Array
    scatters: Array
    gained: Array
    share: Array


def observe(training: Training, prior: BlockPrior, *, is_tuned: bool) -> Observed:
    """Update a prior with the patterns of missing cells.

    Cells are filled at the posterior mean, but not under a prior that ``is_tuned`` to classify
    well. That may flatten the slopes along which they are filled, and so bias the means.
    """
    shape, flat = training.shape, not prior.kappa
    data = training.patterns
    merged = data.with_rows(prior.kappa, np.tile(prior.mean, (data.k, 1)))
    if prior.psi.shape[-1] == 1:
        counts, means, squares = merged.moments
        gained = shape.tie((data.moments[0] - flat).clip(min=0))
        spreads, scatters = counts[..., None, None] ** -0.5, shape.tie(squares)[..., None, None]
        return Observed(means, spreads, scatters, gained, np.ones_like(gained))
    sizes = data.total(data.counts)
    gained = shape.tie((sizes - flat).clip(min=0))
    if is_tuned:
        fit = training.regularised
    else:
        psi, rows = prior.psi, _worth(prior)
        if not psi.any():
            psi, rows = _FAINT * training.pseudo_rows[0], _FAINT * training.pseudo_rows[1]
        fit = training.checked(merged.fill(psi, rows + gained, training.LOOSE))
    values, vectors = np.linalg.eigh(merged.mean_covariances(fit))
    spreads = (vectors * np.sqrt(values)[:, None]) @ vectors.mT
    share = shape.tie(sizes * data.observed_share()) / shape.tie(sizes)
    scatters = shape.tie(fit.scatters)
    return Observed(fit.means, *(each[:, None] for each in (spreads, scatters, gained, share)))


def _worth(prior: BlockPrior) -> float:
    """Count the rows that a prior adds to the divisor of the posterior mean, or at least one."""
    return max(prior.nu + (not prior.kappa) - prior.psi.shape[-1] - 1, 1.0)


class IncompleteRows(ClassPosterior):
    """Each covariance block is IW(``nu``, ``psi``), and each mean N(``means``, A cov Aᵀ)."""

    def __init__(self, prior: BlockPrior, observed: Observed, shape: Shape) -> None:
        self.shape, (self.means, spreads, scatters, gained, share) = shape, observed
        whole = prior.nu + (not prior.kappa) + gained
        lost = (1 - share) * np.minimum(gained, whole - prior.psi.shape[-1] + 1).clip(min=0)
        kept = 1 - lost / (_worth(prior) + gained)
        self.nu, self.psi = whole - lost, (prior.psi + scatters) * kept[..., None, None]
        roots, inverses = symmetric_roots(self.psi)
        self.spreads = roots @ spreads @ inverses

    @property
    def df(self) -> Array:
        """The degrees of freedom (g, b) of the t distributions."""
        return self.nu - self.psi.shape[-1] + 1

    @property
    def _of_means(self) -> Array:
        return self.spreads @ self.psi @ self.spreads.mT

    def mode(self) -> Parameters:
        classes = self.shape.tie(np.ones((len(self.means), 1)))
        power = self.nu + self.psi.shape[-1] + 1 + classes
        return Parameters(self.means, self.psi / power[..., None, None])

    def predictive(self) -> Densities:
        blocks = (self.psi + self._of_means) / self.df[..., None, None]
        df = np.broadcast_to(self.df, blocks.shape[:2]).copy()
        if blocks.shape[1] > 1:
            return UnevenDensities(self.means, blocks[..., 0, 0], df)
        return Densities(self.means, blocks[:, 0], df[:, 0])

    def mean_marginals(self) -> MeanMarginals:
        squares = np.einsum("kbii->kbi", self._of_means) / self.df[..., None]
        df = np.broadcast_to(self.df[..., None], squares.shape)
        return MeanMarginals(self.means, *(e.reshape(self.means.shape) for e in (squares**0.5, df)))

    def sample(self, size: int, rng: np.random.Generator, *, nuts: bool) -> Parameters:
        roots = np.empty((size, *self.psi.shape))
        for at in np.ndindex(self.nu.shape):
            wishart = InverseWishart(float(self.nu[at]), self.psi[at])
            roots[:, *at] = draw_block(wishart, size, rng, nuts=nuts)
        noise = self.spreads @ roots @ rng.standard_normal((size, *self.spreads.shape[:3], 1))
        return Parameters(self.means + noise.reshape(size, *self.means.shape), roots @ roots.mT)
