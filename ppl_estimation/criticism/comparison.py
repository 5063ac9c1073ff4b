"""Exact against sampled, for every scalar of a posterior."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import special, stats

from ..aliases import Array, Distribution
from ..targets.exact import INTERVAL, ExactPosterior, variables_of
from ..targets.variables import Element
from .curves import POINTS, Curve, density_of, window

if TYPE_CHECKING:
    from ..verdict.draws import Draws

_DRAWN_BY_DEFAULT = 16


class Summary(NamedTuple):
    """A mean, an sd and a 95% equal-tailed interval. A moment that does not exist is None."""

    mean: float | None
    sd: float | None
    lower: float
    upper: float

    @property
    def scale(self) -> float:
        """The sd of a Gaussian with the same interval, which always exists."""
        return (self.upper - self.lower) / 3.92


@dataclass(frozen=True)
class Parameter:
    """One scalar. The fields after ``exact`` are None where nothing was sampled or drawn."""

    name: str
    exact: Summary
    sampled: Summary | None = None
    mcse: Summary | None = None
    ess: float | None = None
    r_hat: float | None = None
    draws: Array | None = field(default=None, repr=False)
    exact_density: Curve | None = field(default=None, repr=False)
    sampled_density: Curve | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``parameters`` in ``result.json``."""
        return {
            "name": self.name,
            "exact": self.exact._asdict(),
            "sampled": self.sampled and self.sampled._asdict(),
            "mcse": self.mcse and self.mcse._asdict(),
            "ess": self.ess,
            "r_hat": self.r_hat,
        }


def compare(
    posterior: ExactPosterior,
    draws: "Draws | None" = None,
    drawn: Collection[str] | None = None,
) -> list[Parameter]:
    """Summarise each scalar exactly, and from draws if there are any.

    Densities are computed for the labels in ``drawn``, or else for the first sixteen.
    """
    if drawn is None:
        drawn = [
            element.label for element in variables_of(posterior).elements()[:_DRAWN_BY_DEFAULT]
        ]
    arrays = None
    if draws is not None:
        from ..verdict.draws import as_arrays

        arrays = as_arrays(draws, variables_of(posterior))
    parameters = []
    for name, shape in posterior.variables.items():
        marginal, elements = posterior.marginal(name), variables_of(posterior).elements(name)
        lower, upper = marginal.ppf(np.reshape(INTERVAL, (2,) + (1,) * len(shape)))
        table = np.array(
            [np.broadcast_to(each, shape) for each in (marginal.mean(), marginal.std())]
        )
        table = np.concatenate([table, [lower, upper]])
        curves = _exact_densities(marginal, lower, upper, [e for e in elements if e.label in drawn])
        for element in elements:
            mean, sd, low, high = element.of({name: table}).tolist()
            exact = Summary(_if_finite(mean), _if_finite(sd), low, high)
            curve = curves.get(element.label)
            sampled = {} if arrays is None else of_draws(element.of(arrays), exact, bool(curve))
            parameters.append(Parameter(element.label, exact, exact_density=curve, **sampled))
    return parameters


def _if_finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _exact_densities(
    marginal: Distribution, lower: Array, upper: Array, elements: list[Element]
) -> dict[str, Curve]:
    if not elements:
        return {}
    low, high = window(lower, upper)
    lowest, highest = marginal.support()
    grid = np.linspace(np.maximum(low, lowest), np.minimum(high, highest), POINTS)
    density = np.asarray(marginal.pdf(grid))
    density = np.where(np.isfinite(density), density, np.nan)
    return {
        element.label: Curve(*(element.of({element.variable: axis}) for axis in (grid, density)))
        for element in elements
    }


def of_draws(draws: Array, exact: Summary, with_density: bool) -> dict[str, Any]:
    """Summarise draws (chain, draw). A moment that the posterior lacks is left out here too."""
    from arviz_stats.base import array_stats

    from ..verdict.convergence import r_hat
    from ..verdict.mcse import autocorrelation_time

    centre = np.median(draws)
    centred = draws - centre
    mean, sd = centre + centred.mean(), float(centred.std(ddof=1 if draws.size > 1 else 0))
    lower, upper = np.quantile(draws, INTERVAL).tolist()
    has_mean, has_sd = exact.mean is not None, exact.sd is not None
    fields = {
        "sampled": Summary(mean if has_mean else None, sd if has_sd else None, lower, upper),
        "draws": draws,
        "sampled_density": density_of(draws) if with_density else None,
    }
    if not sd or draws.shape[1] < 8:
        return fields
    # ArviZ takes tiny draws for constant ones, so it is given them in units of their own sd.
    unit = (centred - centred.mean()) / sd
    ess, ess_of_squares = draws.size / autocorrelation_time(np.stack([unit, unit**2], axis=-1))
    ends = [
        sd * float(array_stats.mcse(unit, chain_axis=0, draw_axis=1, method="quantile", prob=prob))
        for prob in INTERVAL
    ]
    of_mean = sd / np.sqrt(ess) if has_sd else None
    of_sd = sd * np.std(unit**2) / (2 * np.sqrt(ess_of_squares)) if has_sd else None
    return fields | {
        "mcse": Summary(of_mean, of_sd, *ends),
        "ess": float(ess),
        "r_hat": r_hat(unit[..., None]).item(),
    }


def root_of(variance: Parameter, name: str, shape: float, scale: float) -> Parameter:
    """Return the posterior of the sd, where its variance is InvGamma(shape, scale)."""
    mean = sd = curve = None
    if shape > 0.5:
        mean = float(np.sqrt(scale) / special.poch(shape - 0.5, 0.5))
    if mean is not None and shape > 1:
        # For many rows the difference would cancel, and its series is exact to rounding.
        spare = shape - 1
        share = 1 - mean**2 * spare / scale if spare < 1e5 else (1 - 1 / 8 / spare) / (4 * spare)
        sd = float(np.sqrt(scale / spare * share))
    exact = Summary(mean, sd, variance.exact.lower**0.5, variance.exact.upper**0.5)
    if variance.exact_density:
        low, high = window(exact.lower, exact.upper)
        x = np.linspace(max(float(low), exact.lower / 10), high, POINTS)
        curve = Curve(x, 2 * x * stats.invgamma.pdf(x**2, shape, scale=scale))
    sampled = {} if variance.draws is None else of_draws(variance.draws**0.5, exact, bool(curve))
    return Parameter(name, exact, exact_density=curve, **sampled)
