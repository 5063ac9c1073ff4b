"""A generative PyMC mixture whose components share a conjugate prior."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...conjugate.mixture import ComponentPrior, checked_rows
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_inverse_gamma import NormalInverseGamma
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...conjugate.normal_mean import NormalMean
from ...conjugate.operations import sufficient_statistics
from ...gaussian.densities import whiten
from ...validation import as_count, as_positive
from .family import dimensions
from .gaussian import AffineTransform
from .standardised import standardise


def build_mixture_model(
    prior: ComponentPrior,
    x: Any,
    n_components: int,
    *,
    points: Any = None,
    concentration: float = 1.0,
) -> pm.Model:
    """Return a ``pm.Model`` of a Gaussian mixture, with the assignments summed out.

    Its variables are ``weights`` and those of the prior's family, each with the leading dimension
    ``component``, and the rows are observed as ``x``. In every draw the components ascend in the
    first column of ``mu``, so chains that switch labels still agree. Where components overlap in
    that column, pass the draws through :func:`relabel_mixture`. The free variables, such as
    ``mu_unordered``, are exchangeable, and their summaries mean nothing.

    Parameters
    ----------
    prior : NormalMean, MvNormalMean, NormalInverseGamma or NormalInverseWishart
        The proper prior of each component.
    x : array or data frame
        Complete rows.
    n_components : int
        At least 2.
    points : array or data frame, optional
        Rows at which each draw's mixture density is recorded, as ``density``. Its posterior mean
        is the predictive density, which :func:`exact_mixture_density` gives exactly.
    concentration : float
        Of the symmetric Dirichlet prior on the weights.
    """
    k = as_count(n_components, "n_components", least=2)
    alpha = as_positive(concentration, "concentration")
    rows, at, columns = checked_rows(prior, x, points)
    is_vector = bool(prior.variables["mu"])
    cells = slice(None) if is_vector else 0
    units = standardise(prior, sufficient_statistics(prior, rows))
    dims, labels = dimensions(prior, columns)
    coords = {"component": range(k), "row": range(len(rows)), **labels}

    with pm.Model(coords=coords) as model:
        weights = pm.Dirichlet("weights_unordered", np.full(k, alpha), dims="component")
        variables, components = _declare_components(prior, AffineTransform(units, is_vector))
        row_dims = ("row", "column") if is_vector else "row"
        pm.Mixture("x", weights, components(), observed=rows[:, cells], dims=row_dims)
        order = pt.argsort(variables["mu"][:, 0] if is_vector else variables["mu"])
        for name, value in {"weights": weights, **variables}.items():
            pm.Deterministic(name, value[order], dims=("component", *dims.get(name, ())))
        if at is not None:
            model.add_coord("point", range(len(at)))
            of_each = pt.exp(pm.logp(components(), at[:, None, cells]))
            pm.Deterministic("density", of_each @ weights, dims="point")
    return model


def _declare_components(
    prior: ComponentPrior, transform: Any
) -> tuple[dict[str, Any], Callable[[], Any]]:
    """Add the components' parameters, and return them with a maker of their distribution."""
    name = "mu_unordered"
    scalar = {"dims": "component", "transform": transform}
    vector = {"dims": ("component", "column"), "transform": transform}
    match prior:
        case NormalMean():
            mu = pm.Normal(name, prior.mean, prior.sd, **scalar)
            return {"mu": mu}, lambda: pm.Normal.dist(mu, prior.noise_sd)
        case NormalInverseGamma():
            sigma2 = pm.InverseGamma("sigma2_unordered", prior.alpha, prior.beta, dims="component")
            mu = pm.Normal(name, prior.mean, pt.sqrt(sigma2 / prior.kappa), **scalar)
            return {"mu": mu, "sigma2": sigma2}, lambda: pm.Normal.dist(mu, pt.sqrt(sigma2))
        case MvNormalMean():
            mu = pm.MvNormal(name, prior.mean, chol=np.linalg.cholesky(prior.cov), **vector)
            chol = np.linalg.cholesky(prior.noise_cov)
            return {"mu": mu}, lambda: pm.MvNormal.dist(mu, chol=chol)
        case NormalInverseWishart():
            white = _whiteners(prior)
            of_mu = white * np.sqrt(prior.kappa)
            mu = pm.CustomDist(name, prior.mean, of_mu, **_WHITENED_NORMAL, **vector)
            roots = pt.linalg.inv(white)
            cov = pt.sum(roots[:, :, None] * roots[:, None], axis=-1)
            return {"mu": mu, "cov": cov}, lambda: pm.CustomDist.dist(mu, white, **_WHITENED_NORMAL)


def _whiteners(prior: NormalInverseWishart) -> Any:
    """Declare each inverse Wishart by its Bartlett factor B, and return B chol(psi)⁻¹."""
    dim, identity = prior.dim, np.eye(prior.dim)
    df = prior.nu - dim + 1 + np.arange(dim)
    squares = pm.ChiSquared("bartlett_squares", df, dims=("component", "column"))
    bartlett = pt.sqrt(squares)[..., None] * identity
    if dim > 1:
        below = np.tril_indices(dim, -1)
        pm.modelcontext(None).add_coord("pair", range(len(below[0])))
        lower = pm.Normal("bartlett_lower", dims=("component", "pair"))
        bartlett = pt.set_subtensor(bartlett[:, *below], lower)
    return pt.sum(bartlett[..., None] * whiten(prior.psi)[0], axis=-2)


def _whitened_logp(value: Any, mean: Any, white: Any) -> Any:
    scores = pt.sum(white * (value - mean)[..., None, :], axis=-1)
    diagonal = pt.sum(white * pt.eye(white.shape[-1]), axis=-1)
    return pt.sum(pt.log(diagonal) - scores**2 / 2 - np.log(2 * np.pi) / 2, axis=-1)


def _whitened_dist(mean: Any, white: Any, size: Any) -> Any:
    return pm.MvNormal.dist(mean, tau=white.mT @ white, size=size)


_WHITENED_NORMAL = {
    "dist": _whitened_dist,
    "logp": _whitened_logp,
    "support_point": lambda rv, size, mean, white: pt.zeros_like(rv) + mean,
    "signature": "(d),(d,d)->(d)",
}
