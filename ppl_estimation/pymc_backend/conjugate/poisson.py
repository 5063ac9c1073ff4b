"""The gamma-Poisson family in PyMC."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from ...aliases import Array
from ...conjugate.frequencies import values_of
from ...conjugate.gamma_poisson import CountTotals, GammaPoisson
from .family import rows_dim


def declare(prior: GammaPoisson, x: Any, summary: CountTotals) -> None:
    """Add the prior and the counts to the model that is open."""
    x = values_of(x)[0]
    if prior.is_proper:
        rate = pm.Gamma("rate", alpha=prior.alpha, beta=prior.beta)
    else:
        typical = (summary.events + 0.5) / summary.n
        log_ratio = pm.Flat("rate_standardised")
        pm.Potential("rate_prior", log_ratio / 2)  # 1 / √rate, times the Jacobian.
        rate = pm.Deterministic("rate", typical * pt.exp(log_ratio))
    pm.Poisson("x", rate, observed=x.to_numpy(dtype=np.int64), dims=rows_dim(len(x)))


@dataclass(frozen=True)
class LogRate:
    """rate = centre · exp(scale · point)."""

    data: Array
    """The prior's alpha and beta, the events, the rows, the centre and the scale."""
    layout = "rate"

    @classmethod
    def of(cls, prior: GammaPoisson, summary: CountTotals) -> "LogRate":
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
