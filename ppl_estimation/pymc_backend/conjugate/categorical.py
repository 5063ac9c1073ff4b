"""The Dirichlet-categorical family in PyMC."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from ...aliases import Array
from ...conjugate.dirichlet_categorical import DirichletCategorical
from ...conjugate.frequencies import Frequencies
from ...conjugate.operations import likelihood_of
from .family import rows_dim


def declare(prior: DirichletCategorical, x: Any, summary: Frequencies) -> None:
    """Add the prior, and each row as the position of its category, to the model that is open."""
    observed = likelihood_of(prior).from_data(x).outcomes[:, 0]
    p = pm.Dirichlet("p", prior.alpha, dims="category")
    pm.Categorical("x", p, observed=observed, dims=rows_dim(len(observed)))


@dataclass(frozen=True)
class StickBreaking:
    """Each category takes the share logistic(centre + scale · point) of what is left."""

    data: Array
    """The rows are the prior's alpha, the counts, the centres and the scales."""

    @classmethod
    def of(cls, prior: DirichletCategorical, summary: Frequencies) -> "StickBreaking":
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
