"""How much a prior matters, by power-scaling. A conjugate family needs no draws for that.

References
----------
Kallioinen, Paananen, Bürkner and Vehtari (2024). Detecting and diagnosing prior and likelihood
sensitivity with power-scaling. Statistics and Computing 34, 57.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import integrate, special

from ...aliases import Array, Distribution
from ...conjugate.operations import altered, noninformative_like, power_scaled
from ...criticism.curves import POINTS, Curve, grid_of
from ...criticism.prior_influence import resting_on
from .problem import Problem

_STEP = 1.01
"""The power at which the derivative is taken, as in Kallioinen and others."""
_LEVELS = special.ndtr(np.linspace(-3.6, 3.6, 73))  # As far as 4,000 draws would reach.
_MOST_DRAWN = 4
"""Two rows of two panels."""


@dataclass(frozen=True)
class Sensitivity:
    """One scalar's sensitivity to the prior and to the likelihood.

    ``medians`` and ``densities`` are under "half", "given" and "double", the powers of the prior,
    and "data_alone". One that is improper is left out. ``densities`` also has "prior".
    """

    name: str
    prior: float
    likelihood: float
    medians: dict[str, float]
    densities: dict[str, Curve] = field(repr=False)

    @property
    def rests_on(self) -> str:
        """What the posterior rests on: "data", "prior" or "both"."""
        return resting_on(self.prior, self.likelihood)

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``sensitivity`` in ``result.json``."""
        names = ("name", "prior", "likelihood", "rests_on")
        medians = {key: self.medians.get(key) for key in ("data_alone", "half", "given", "double")}
        return {name: getattr(self, name) for name in names} | {"medians": medians}


def sensitivities(problem: Problem, drawn: bool) -> tuple[Sensitivity, ...]:
    """Power-scale a prior that was given. Covariance matrices are left out."""
    prior, posterior = problem.prior, problem.posterior
    if not prior.is_proper or prior == altered(noninformative_like(prior), columns=prior.columns):
        return ()

    def scaled(of_prior: float, of_likelihood: float = 1) -> Any:
        return power_scaled(prior, problem.data, of_prior, of_likelihood)

    steps = (1 / _STEP, _STEP)
    nudged = [scaled(step) for step in steps], [scaled(1, step) for step in steps]
    data_alone = noninformative_like(prior).update(problem.data)
    versions = {
        "data_alone": data_alone,
        "half": scaled(0.5),
        "given": posterior,
        "double": scaled(2),
    }
    found = []
    for index, name in enumerate(each for each in posterior.variables if each != "cov"):
        marginals = {key: each.marginal(name) for key, each in versions.items() if each.is_proper}
        ndim = len(posterior.variables[name])
        grid = marginals["given"].ppf(_LEVELS.reshape(-1, *[1] * ndim))
        measures = [
            np.mean(
                [
                    _distance(marginals["given"], e.marginal(name), grid)
                    for e in pair
                    if e.is_proper
                ],
                axis=0,
            )
            / np.log2(_STEP)
            for pair in nudged
        ]
        medians = {key: each.median() for key, each in marginals.items()}
        curves = _densities(marginals, prior.marginal(name)) if drawn and not index else {}
        for at, element in enumerate(posterior.variables.elements(name)):

            def pick(values: Array, element: Any = element) -> Any:
                return element.of({element.variable: values})

            found.append(
                Sensitivity(
                    element.label,
                    float(pick(measures[0])),
                    float(pick(measures[1])),
                    {key: float(pick(each)) for key, each in medians.items()},
                    {k: Curve(*map(pick, c)) for k, c in curves.items() if at < _MOST_DRAWN},
                )
            )
    return tuple(found)


def _distance(first: Distribution, second: Distribution, grid: Array) -> Array:
    """Return the cumulative Jensen-Shannon distance, from whichever end gives the larger."""
    below = np.array([first.cdf(grid), second.cdf(grid)])
    distances = []
    for pair in (below, 1 - below):
        gap = special.rel_entr(pair, pair.mean(axis=0)).sum(axis=0) / np.log(2)
        area, bound = (integrate.trapezoid(y, grid, axis=0) for y in (gap, pair.sum(axis=0)))
        distances.append(np.sqrt(np.maximum(area, 0) / np.maximum(bound, 1e-300)))
    return np.maximum(*distances)


def _densities(marginals: dict[str, Distribution], prior: Distribution) -> dict[str, Curve]:
    """Give each posterior its own range, and the prior a range that spans them all."""
    grids = {key: grid_of(each) for key, each in marginals.items()}
    low, high = np.min([*grids.values()], axis=(0, 1)), np.max([*grids.values()], axis=(0, 1))
    reach = np.clip(prior.interval(0.8), 2 * low - high, 2 * high - low)
    grids["prior"] = np.linspace(np.minimum(low, reach[0]), np.maximum(high, reach[1]), POINTS)
    densities = {key: each.pdf(grids[key]) for key, each in (marginals | {"prior": prior}).items()}
    return {k: Curve(grids[k], np.where(np.isfinite(y), y, np.nan)) for k, y in densities.items()}
