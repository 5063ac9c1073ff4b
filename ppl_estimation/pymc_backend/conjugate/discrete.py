"""The fast route for labels and counts: prior times likelihood, on logits or a logarithm.

As for the Gaussian families, the centre and scale are only a change of variables.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from ...aliases import Array
from ...conjugate.dirichlet_categorical import DirichletCategorical
from ...conjugate.frequencies import Frequencies
from ...conjugate.gamma_poisson import GammaPoisson, Totals


@dataclass(frozen=True)
class Proportions:
    """Each category's share of what those before it left is logistic(centre + scale · point)."""

    data: Array
    """The rows are the prior's alpha, the counts, the centres and the scales."""

    @classmethod
    def of(cls, prior: DirichletCategorical, summary: Frequencies) -> "Proportions":
        """Choose the coordinates from the size of each category."""
        sizes = prior.alpha + summary.counts
        own, rest = sizes[:-1], np.cumsum(sizes[::-1])[-2::-1]
        scale = np.sqrt(special.polygamma(1, own) + special.polygamma(1, rest))
        units = np.pad([np.log(own / rest), scale], ((0, 0), (0, 1)))
        return cls(np.vstack([prior.alpha, summary.counts, units]))

    @property
    def layout(self) -> tuple[str, int]:
        """All that the compiled graph depends on."""
        return "proportions", self.data.shape[1]

    def numbers(self) -> Array:
        """Return the data of the model."""
        return self.data

    def model(self) -> pm.Model:
        """Build the PyMC model."""
        size = self.data.shape[1]
        with pm.Model() as model:
            data: Any = pm.Data("numbers", self.data)
            logits = data[2, :-1] + data[3, :-1] * pm.Flat("standardised", shape=size - 1)
            taken, left = np.eye(size, size - 1), np.tri(size, size - 1, -1)
            log_p = -pt.dot(taken, pt.softplus(-logits)) - pt.dot(left, pt.softplus(logits))
            pm.Potential("prior", pt.sum((data[0] - 1) * log_p))
            pm.Potential("likelihood", pt.sum(data[1] * log_p))
            pm.Potential("jacobian", pt.sum(log_p))
        return model

    def to_natural(self, points: Array) -> tuple[Array]:
        """Map sampled vectors to the proportions."""
        logits = self.data[2, :-1] + self.data[3, :-1] * points
        ones = np.ones((*logits.shape[:-1], 1))
        left = np.cumprod(np.concatenate([ones, special.expit(-logits)], axis=-1), axis=-1)
        return (left * np.concatenate([special.expit(logits), ones], axis=-1),)


@dataclass(frozen=True)
class Rate:
    """rate = centre · exp(scale · point)."""

    data: Array
    """The prior's alpha and beta, the events, the rows, the centre and the scale."""
    layout = "rate"

    @classmethod
    def of(cls, prior: GammaPoisson, summary: Totals) -> "Rate":
        """Choose the coordinates from the number of events."""
        size = prior.alpha + summary.events
        units = size / (prior.beta + summary.n), np.sqrt(special.polygamma(1, size))
        return cls(np.array([prior.alpha, prior.beta, summary.events, summary.n, *units]))

    def numbers(self) -> Array:
        """Return the data of the model."""
        return self.data

    def model(self) -> pm.Model:
        """Build the PyMC model. Constants are left out, since they could drown the rest."""
        with pm.Model() as model:
            data: Any = pm.Data("numbers", self.data)
            alpha, beta, events, rows, centre, scale = (data[at] for at in range(len(self.data)))
            log_ratio = scale * pm.Flat("standardised", shape=1)[0]
            excess = centre * pt.expm1(log_ratio)
            pm.Potential("prior", (alpha - 1) * log_ratio - beta * excess)
            pm.Potential("likelihood", events * log_ratio - rows * excess)
            pm.Potential("jacobian", log_ratio)
        return model

    def to_natural(self, points: Array) -> tuple[Array]:
        """Map sampled vectors to the rate."""
        centre, scale = self.data[-2:]
        return (centre * np.exp(scale * points),)
