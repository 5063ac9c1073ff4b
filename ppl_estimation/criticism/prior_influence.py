"""How much the priors of any model matter: by power-scaling, and by prior-to-posterior contraction.

References
----------
Kallioinen, Paananen, Bürkner and Vehtari (2024). Detecting and diagnosing prior and likelihood
sensitivity with power-scaling. Statistics and Computing 34, 57.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from ..aliases import Array, Values
from ..errors import InputError

THRESHOLD = 0.05
"""From this sensitivity on, a prior or a likelihood matters. ArviZ has the same scale."""
_POWERS = (1 / 1.01, 1.01)
"""The step of the finite difference in Kallioinen and others."""
_MOST_TRACED = 50
"""Tracing a scalar to its prior takes a pass for each prior. A report lists far fewer."""

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
"""The median, and the ends of the central 50% and 90% intervals."""
_SAME_WIDTH, _SAME_PLACE = 0.85, 0.1
"""Both lie about three Monte Carlo errors from no change, with 400 effective draws."""


def resting_on(prior: float, likelihood: float) -> str:
    """Tell from a scalar's two sensitivities what its posterior rests on."""
    if prior < THRESHOLD:
        return "data"
    return "prior" if likelihood < THRESHOLD else "both"


@dataclass(frozen=True)
class PowerSensitivity:
    """One scalar's sensitivities. ``through`` names the prior that matters most, if any does."""

    name: str
    prior: float
    likelihood: float
    through: str | None

    @property
    def rests_on(self) -> str:
        return resting_on(self.prior, self.likelihood)

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``sensitivity`` in ``result.json``."""
        names = ("name", "prior", "likelihood", "rests_on", "through")
        return {name: getattr(self, name) for name in names}


def power_sensitivities(
    scalars: Values, log_priors: Values, log_likelihood: Array
) -> list[PowerSensitivity]:
    """Power-scale all the priors together, and the likelihood. The most sensitive come first."""
    priors = {name: each for name, each in log_priors.items() if np.ptp(each) != 0}
    if not priors:
        raise InputError("every prior is flat, so raising it to a power changes nothing")
    both = _weights(np.sum([*priors.values()], axis=0)), _weights(log_likelihood)
    measured = [
        (name, _sensitivity(draws, both[0]), _sensitivity(draws, both[1]))
        for name, draws in scalars.items()
        if np.ptp(draws)
    ]
    measured.sort(key=lambda each: -each[1])
    singly = {name: _weights(each) for name, each in priors.items()}
    found = []
    for at, (name, prior, likelihood) in enumerate(measured):
        traced = singly if prior >= THRESHOLD and at < _MOST_TRACED else {}
        sizes = {key: _sensitivity(scalars[name], weights) for key, weights in traced.items()}
        through = max(sizes, key=sizes.__getitem__, default=None)
        found.append(PowerSensitivity(name, prior, likelihood, through))
    return found


def _weights(log_density: Array) -> list[Array]:
    """Weigh the draws for a slightly lower power of a density, and a slightly higher one."""
    if not np.isfinite(log_density).all():
        raise InputError("the log density is not finite at some of the draws")
    weights = [special.softmax((power - 1) * log_density) for power in _POWERS]
    if max(each @ each for each in weights) > 2 / len(log_density):
        raise InputError("the log density varies too much among the draws to reweight them")
    return weights


def _sensitivity(draws: Array, weights: list[Array]) -> float:
    lower, upper = (each[None] for each in weights)
    return float(array_stats.power_scale_sense(draws[None], lower, upper, *_POWERS))


@dataclass(frozen=True)
class Narrowing:
    """One scalar's quantiles at ``LEVELS``, before and after the data.

    ``kept`` and ``shift`` are the posterior's width and the move of its median, as shares of the
    prior's width. A width is that of the central 90%, which exists whatever the tails.
    """

    name: str
    prior: Array
    posterior: Array
    kept: float
    shift: float

    @property
    def is_left_alone(self) -> bool:
        return _SAME_WIDTH < self.kept < 1 / _SAME_WIDTH and abs(self.shift) < _SAME_PLACE

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``narrowing`` in ``result.json``."""
        ends = {
            key: dict(zip(("lower", "median", "upper"), each[::2].tolist(), strict=True))
            for key, each in (("prior", self.prior), ("posterior", self.posterior))
        }
        figures = {"width_kept": self.kept, "shift": self.shift, "left_alone": self.is_left_alone}
        return {"name": self.name, **ends, **figures}


def narrowings(prior: Values, posterior: Values) -> list[Narrowing]:
    """Compare draws of each scalar, by its label. A prior of no finite width is passed over."""
    found = []
    for name in (each for each in posterior if each in prior and not np.isnan(prior[each]).any()):
        pair = prior[name], posterior[name]
        before, after = (np.quantile(each, LEVELS, method="inverted_cdf") for each in pair)
        widths, move = [each[-1] - each[0] for each in (before, after)], after[2] - before[2]
        if all((each == each.round()).all() for each in pair) and widths[0] < 20:
            # The quantiles of a few whole numbers jump. This is the same width for a Gaussian.
            widths, move = [3.29 * each.std() for each in pair], pair[1].mean() - pair[0].mean()
        if 0 < widths[0] < np.inf:
            kept, shift = float(widths[1] / widths[0]), float(move / widths[0])
            found.append(Narrowing(name, before, after, kept, shift))
    return found
