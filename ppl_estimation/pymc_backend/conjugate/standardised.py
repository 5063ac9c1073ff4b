"""The fast model of the Gaussian families: prior times likelihood, in a few unit-free numbers.

Each is a regression Y = AB + noise, with p × d coefficients B and noise covariance Σ.
Its prior and its likelihood each have the form

    det(Σ)^(−power/2) · exp(−‖(Y − AB) Σ^(−1/2)‖² / 2)

for a handful of pseudo-rows [A Y], however many rows the data have. NUTS moves in coordinates
(Z, T), with T lower triangular, where

    Σ = C T⁻ᵀ T⁻¹ Cᵀ    and    B = centre + R⁻¹ Z T⁻¹ Cᵀ.

The constants centre, R and C bring the coordinates to unit scale, and both factors become
quadratic in [Z; T], with no solve. They are only a change of variables, with its Jacobian: a
poor choice could slow the sampler, but cannot move the distribution. No update formula is used.
"""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import linalg

from ...aliases import Array
from ...conjugate.family import Conjugate
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_inverse_gamma import NormalInverseGamma
from ...conjugate.normal_inverse_wishart import NormalInverseWishart
from ...conjugate.normal_mean import NormalMean
from ...conjugate.regression import ConjugateRegression, pseudo_rows
from ...conjugate.regression_data import RegressionData
from ...gaussian.linalg import root_rows, triangularise
from ...gaussian.patterns import PatternStats
from ...gaussian.stats import GaussianStats


class PseudoRows(NamedTuple):
    """A prior or a likelihood, as pseudo-rows [A Y] and a power."""

    rows: Array
    power: float


class Factors(NamedTuple):
    """A model whose coefficients are measured from ``origin``, of shape (p, d)."""

    prior: PseudoRows
    likelihood: PseudoRows
    origin: Array
    known_noise: bool = False
    """If so, the rows are already divided by the noise, d is 1 and Σ is 1."""


class GraphShape(NamedTuple):
    """All that the compiled graph depends on."""

    p: int
    d: int
    known_noise: bool

    def masks(self) -> tuple[Array, Array]:
        """Mark the entries of [Z; T] that are free, and those on the diagonal of T."""
        free = np.vstack([np.ones((self.p, self.d)), np.tri(self.d) * (not self.known_noise)])
        return free, np.vstack([np.zeros((self.p, self.d)), np.eye(self.d)])


@singledispatch
def factors(prior: Conjugate, summary: Any) -> Factors:
    """Write a prior, and the likelihood of the summarised data, as pseudo-rows."""
    raise NotImplementedError(type(prior).__name__)


@factors.register
def _normal_mean(prior: NormalMean, summary: GaussianStats) -> Factors:
    origin = summary.mean.item()
    of_prior = np.array([[1, prior.mean - origin]]) / prior.sd
    of_data = np.array([[np.sqrt(summary.n) / prior.noise_sd, 0]])
    return Factors(PseudoRows(of_prior, 0), PseudoRows(of_data, 0), np.array([[origin]]), True)


@factors.register
def _mv_normal_mean(prior: MvNormalMean, summary: PatternStats) -> Factors:
    columns = [summary.column(index) for index in range(prior.dim)]
    origin = np.where([each.n for each in columns], [c.mean.item() for c in columns], prior.mean)

    def whitened(at: Any, centre: Array, cov: Array) -> Array:
        rows = np.column_stack([np.eye(prior.dim)[at], centre - origin[at]])
        return np.linalg.solve(np.linalg.cholesky(cov[np.ix_(at, at)]), rows)

    known = np.flatnonzero(np.isfinite(np.diagonal(prior.cov)))
    of_data = [
        np.sqrt(part.n) * whitened(list(pattern), part.mean, prior.noise_cov)
        for pattern, part in summary.parts.items()
    ]
    of_prior = whitened(known, prior.mean[known], prior.cov)
    return Factors(
        PseudoRows(of_prior, 0), PseudoRows(np.vstack(of_data), 0), origin[:, None], True
    )


def _mean_and_covariance(
    mean: Any, kappa: float, nu: float, psi: Array, summary: GaussianStats
) -> Factors:
    def rows(weight: float, centre: Array, scatter: Array) -> Array:
        of_mean = np.sqrt(weight) * np.append(1, centre - summary.mean)
        return np.vstack([of_mean, np.column_stack([np.zeros(len(scatter)), root_rows(scatter)])])

    return Factors(
        PseudoRows(rows(kappa, mean, psi), nu + summary.dim + 2),
        PseudoRows(rows(summary.n, summary.mean, summary.scatter), summary.n),
        summary.mean[None],
    )


@factors.register
def _normal_inverse_gamma(prior: NormalInverseGamma, summary: GaussianStats) -> Factors:
    psi = np.array([[2 * prior.beta]])
    return _mean_and_covariance(prior.mean, prior.kappa, 2 * prior.alpha, psi, summary)


@factors.register
def _normal_inverse_wishart(prior: NormalInverseWishart, summary: GaussianStats) -> Factors:
    return _mean_and_covariance(prior.mean, prior.kappa, prior.nu, prior.psi, summary)


@factors.register
def _regression(prior: ConjugateRegression, summary: RegressionData) -> Factors:
    return Factors(
        PseudoRows(pseudo_rows(prior), 2 * prior.alpha + 2 + prior.dim),
        PseudoRows(summary.root, summary.n),
        np.zeros((prior.dim, 1)),
    )


@dataclass(frozen=True)
class Standardised:
    """The numbers that the graph needs for one data set, and the way back to the user's units."""

    layout: GraphShape
    data: dict[str, Array]
    centre: Array
    coefficient_root: Array
    noise_root: Array

    @classmethod
    def of(cls, model: Factors) -> "Standardised":
        """Choose the coordinates by least squares on all the pseudo-rows."""
        p, d = model.origin.shape
        root = triangularise(model.likelihood.rows, model.prior.rows)
        size = 1.0 if model.known_noise else max(model.prior.power + model.likelihood.power - d, 1)
        noise_root = np.eye(1) if model.known_noise else root[p:, p:].T / np.sqrt(size)
        root[p:, p:] = noise_root.T

        # Right-multiplying by the inverse of root turns [A Y] into [AR⁻¹, (Y − A·centre)C⁻ᵀ].
        data = {}
        for name, factor in (("prior", model.prior), ("likelihood", model.likelihood)):
            rows = linalg.solve_triangular(root, factor.rows.T, trans="T").T
            rows[:, p:] *= -1
            data[f"{name}_gram"] = gram = rows.T @ rows
            if model.known_noise:
                gram[p:, p:] = 0  # A constant, which can be large enough to drown the rest.
            data[f"{name}_power"] = np.array(float(factor.power))
        steps = np.vstack([np.ones((p, d)), (1 - np.eye(d) * (1 - np.sqrt(0.5))) / np.sqrt(size)])
        layout = GraphShape(p, d, model.known_noise)
        data["steps"] = steps * layout.masks()[0]
        centre = model.origin + linalg.solve_triangular(root[:p, :p], root[:p, p:])
        return cls(layout, data, centre, root[:p, :p], noise_root)

    def numbers(self) -> Array:
        """Return the data as one vector, since nutpie compiles code for each ``pm.Data``."""
        return np.concatenate([value.ravel() for value in self.data.values()])

    def model(self) -> pm.Model:
        """Build the PyMC model. Everything but the layout enters as the data ``numbers``."""
        p, d, _ = self.layout
        free, diagonal = self.layout.masks()
        with pm.Model() as model:
            numbers, data, start = pm.Data("numbers", self.numbers()), {}, 0
            for name, value in self.data.items():
                data[name] = numbers[start : start + value.size].reshape(value.shape)
                start += value.size
            point = pm.Flat("standardised", shape=int(free.sum()))
            steps = data["steps"] * point[self._positions()]
            stacked = steps * (1 - diagonal) + pt.exp(steps * diagonal) * diagonal
            for name in ("prior", "likelihood"):
                quadratic = stacked * pt.dot(data[f"{name}_gram"], stacked)
                log_det = data[f"{name}_power"] * steps * diagonal
                pm.Potential(name, pt.sum(log_det - quadratic / 2))
            # Tᵢᵢ has the powers d − i from T Tᵀ, 1 from exp, −2(d + 1) from the inverse, −p from B.
            powers = (d - np.arange(d)) + 1 - 2 * (d + 1) - p
            pm.Potential("jacobian", pt.sum(steps * (diagonal * powers)))
        return model

    def _positions(self) -> Any:
        """Give each entry of [Z; T] its place in the sampled vector. Fixed ones have step 0."""
        free = self.layout.masks()[0]
        return np.cumsum(free).reshape(free.shape).astype(int) - 1

    def to_natural(self, points: Array) -> tuple[Array, Array]:
        """Map sampled vectors (..., size) to the coefficients B and the covariance Σ."""
        p, diagonal = self.layout.p, self.layout.masks()[1]
        steps = self.data["steps"] * points[..., self._positions()]
        stacked = np.where(diagonal > 0, np.exp(steps * diagonal), steps)
        triangle = stacked[..., p:, :]
        inverse = 1 / triangle if self.layout.d == 1 else np.linalg.inv(triangle)
        spread = inverse @ self.noise_root.T
        unwhiten = linalg.solve_triangular(self.coefficient_root, np.eye(p))
        return self.centre + unwhiten @ stacked[..., :p, :] @ spread, spread.mT @ spread


def standardise(prior: Conjugate, summary: Any) -> Standardised:
    """Write a Gaussian family and its data in coordinates of unit scale."""
    return Standardised.of(factors(prior, summary))
