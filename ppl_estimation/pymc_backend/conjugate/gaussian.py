"""Generative PyMC models of the Gaussian families, with one observation for each row."""

from functools import singledispatch
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy import linalg

from ...conjugate.family import Conjugate
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_inverse_gamma import NormalInverseGamma
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...conjugate.normal_mean import NormalMean
from ...conjugate.operations import aligned_rows
from ...conjugate.regression import ConjugateRegression, pseudo_rows
from ...conjugate.regression_data import design_of
from ...gaussian.linalg import triangularise
from ...gaussian.patterns import split_by_pattern
from .family import rows_dim
from .standardised import Standardised, standardise


def declare(prior: Conjugate, x: Any, summary: Any) -> None:
    """Add the prior and the rows to the model that is open."""
    _declare(prior, x, standardise(prior, summary))


class AffineTransform(Transform):
    """Sample a location in units taken from the data: location = centre + scale @ value.

    It changes no distribution. Without it, NUTS fails on data far from zero or from unit scale.
    """

    name = "standardised"

    def __init__(self, units: Standardised, vector: bool) -> None:
        inverse_root = linalg.solve_triangular(units.coefficient_root, np.eye(units.layout.p))
        scale = np.kron(inverse_root, units.noise_root)
        self.ndim_supp = int(vector)
        self.centre = units.centre.ravel() if vector else units.centre.item()
        self.scale = scale if vector else scale.item()
        self.inverse = np.linalg.inv(scale) if vector else 1 / scale.item()
        self.log_det = np.log(np.diagonal(scale)).sum()

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.dot(value - self.centre, np.transpose(self.inverse))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.centre + pt.dot(value, np.transpose(self.scale))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value[..., 0] if self.ndim_supp else value) + self.log_det


def _flat_location(name: str, units: Standardised, dims: str | None = None) -> Any:
    free = pm.Flat(f"{name}_standardised", dims=dims)
    return pm.Deterministic(name, AffineTransform(units, bool(dims)).backward(free), dims=dims)


def _variance(prior: NormalInverseGamma | ConjugateRegression, units: Standardised) -> Any:
    if prior.is_proper:
        return pm.InverseGamma("sigma2", alpha=prior.alpha, beta=prior.beta)
    log_ratio = pm.Flat("sigma2_standardised")  # Flat in the logarithm is 1 / sigma2.
    return pm.Deterministic("sigma2", units.noise_root.item() ** 2 * pt.exp(log_ratio))


@singledispatch
def _declare(prior: Conjugate, x: Any, units: Standardised) -> None:
    """Add a family's variables to the model that is open."""
    raise NotImplementedError(type(prior).__name__)


@_declare.register
def _normal_mean(prior: NormalMean, x: Any, units: Standardised) -> None:
    if prior.is_proper:
        mu = pm.Normal("mu", prior.mean, prior.sd, transform=AffineTransform(units, vector=False))
    else:
        mu = _flat_location("mu", units)
    rows = aligned_rows(prior, x)[0][:, 0]
    pm.Normal("x", mu, prior.noise_sd, observed=rows, dims=rows_dim(len(rows)))


@_declare.register
def _mv_normal_mean(prior: MvNormalMean, x: Any, units: Standardised) -> None:
    if prior.is_proper:
        chol, transform = np.linalg.cholesky(prior.cov), AffineTransform(units, vector=True)
        mu = pm.MvNormal("mu", prior.mean, chol=chol, dims="column", transform=transform)
    else:
        mu = _flat_location("mu", units, "column")
    rows, model = aligned_rows(prior, x)[0], pm.modelcontext(None)
    for pattern, index in split_by_pattern(rows):
        if not pattern:
            continue
        suffix = "" if len(pattern) == prior.dim else "".join(f"_{at}" for at in pattern)
        model.add_coord(f"row{suffix}", index)
        if suffix:
            model.add_coord(f"column{suffix}", [model.coords["column"][at] for at in pattern])
        pm.MvNormal(
            f"x{suffix}",
            mu[list(pattern)],
            chol=np.linalg.cholesky(prior.noise_cov[np.ix_(pattern, pattern)]),
            observed=rows[index[:, None], pattern],
            dims=(f"row{suffix}", f"column{suffix}"),
        )


@_declare.register
def _normal_inverse_gamma(prior: NormalInverseGamma, x: Any, units: Standardised) -> None:
    sigma2 = _variance(prior, units)
    if prior.is_proper:
        sd = pt.sqrt(sigma2 / prior.kappa)
        mu = pm.Normal("mu", prior.mean, sd, transform=AffineTransform(units, vector=False))
    else:
        mu = _flat_location("mu", units)
    rows = aligned_rows(prior, x)[0][:, 0]
    pm.Normal("x", mu, pt.sqrt(sigma2), observed=rows, dims=rows_dim(len(rows)))


@_declare.register
def _normal_inverse_wishart(prior: NormalInverseWishart, x: Any, units: Standardised) -> None:
    chol = _covariance_root(prior, units)
    pm.Deterministic("cov", chol @ chol.T, dims=("column", "column_bis"))
    if prior.is_proper:
        of_mu, transform = chol / np.sqrt(prior.kappa), AffineTransform(units, vector=True)
        mu = pm.MvNormal("mu", prior.mean, chol=of_mu, dims="column", transform=transform)
    else:
        mu = _flat_location("mu", units, "column")
    rows = aligned_rows(prior, x)[0]
    pm.MvNormal("x", mu, chol=chol, observed=rows, dims=(rows_dim(len(rows)), "column"))


def _covariance_root(prior: NormalInverseWishart, units: Standardised) -> Any:
    """Declare an inverse Wishart by its Bartlett factor B, and return the Cholesky factor C B⁻¹.

    PyMC has no inverse Wishart, and its Wishart rounds the degrees of freedom.
    """
    dim, model = prior.dim, pm.modelcontext(None)
    below = np.tril_indices(dim, -1)
    if dim > 1:
        model.add_coord("pair", range(len(below[0])))
    if prior.is_proper:
        scale: Any = np.linalg.cholesky(prior.psi)
        df = prior.nu - dim + 1 + np.arange(dim)
        diagonal = pt.sqrt(pm.ChiSquared("bartlett_squares", df, dims="column"))
        lower = pm.Normal("bartlett_lower", dims="pair") if dim > 1 else None
    else:
        # The same density in the limit nu = 0, psi = 0, where any scale gives the same prior.
        scale = units.noise_root
        logs = pm.Flat("bartlett_logs", dims="column")
        pm.Potential("cov_prior", pt.dot(logs, np.arange(dim) - dim + 1.0))
        diagonal = pt.exp(logs)
        lower = pm.Flat("bartlett_lower", dims="pair") if dim > 1 else None
    bartlett = pt.diag(diagonal)
    if lower is not None:
        bartlett = pt.set_subtensor(bartlett[below], lower)
    return scale @ pt.linalg.solve_triangular(bartlett, np.eye(dim), lower=True)


@_declare.register
def _regression(prior: ConjugateRegression, x: Any, units: Standardised) -> None:
    sigma2 = _variance(prior, units)
    if prior.is_proper:
        # The Cholesky factor of precision⁻¹, without forming either matrix.
        inverse_root = linalg.solve_triangular(pseudo_rows(prior)[:-1, :-1], np.eye(prior.dim))
        chol, transform = triangularise(inverse_root.T).T, AffineTransform(units, vector=True)
        coef = pm.MvNormal(
            "coef", prior.mean, chol=pt.sqrt(sigma2) * chol, dims="predictor", transform=transform
        )
    else:
        coef = _flat_location("coef", units, "predictor")
    design, y, _ = design_of(prior, x)
    design = pm.Data("X", design, dims=(rows_dim(len(y)), "predictor"))
    pm.Normal("y", design @ coef, pt.sqrt(sigma2), observed=y, dims="row")
