"""What the rest of the package may ask of a family, beyond what users can."""

from typing import Any, TypeVar

import numpy as np

from ..aliases import Array, Columns
from ..digits import number
from .family import Conjugate, NoiseVariance
from .likelihood import Likelihood

Family = TypeVar("Family", bound=Conjugate)

_CONFLICT_LEVEL = 0.01
"""The chance of a false warning of conflict. It is the default level of a verdict."""


def likelihood_of(prior: Conjugate) -> Likelihood:
    """Return the distribution of a row under a prior's family."""
    return prior._likelihood(prior)


def likelihood_type(family: type[Conjugate]) -> type[Likelihood]:
    """Return the kind of likelihood that a family has."""
    return family._likelihood


def description(prior: Conjugate) -> str:
    """Say in a few words what a family estimates."""
    return prior._description


def with_moments(family: type[Family], mean: Any, sd: Any) -> Family:
    """Return the member of a family whose location has this mean and sd."""
    return family._from_moments(mean, sd)


def noise_variances(posterior: Conjugate) -> dict[str, NoiseVariance]:
    """List by label the variances that reports give as sds."""
    return posterior._noise_variances()


def altered(prior: Family, **attributes: Any) -> Family:
    """Copy a prior with some attributes changed, unchecked."""
    return prior._with(**attributes)


def restored(family: type[Family], **state: Any) -> Family:
    """Build a member of a family from its saved parameters, which may be improper."""
    return family._restore(**state)


def noninformative_like(prior: Family) -> Family:
    """Return the noninformative prior for the same likelihood."""
    return prior._flat()


def why_improper(prior: Conjugate) -> str | None:
    """Say what a prior lacks, or return None if it is proper."""
    return prior._shortfall()


def aligned_rows(prior: Conjugate, data: Any, name: str = "x") -> tuple[Array, Columns | None]:
    """Return the rows and their names, with the columns in the prior's order."""
    return prior._rows(data, name)


def sufficient_statistics(prior: Conjugate, data: Any) -> Any:
    """Reduce data to what the family needs, and refuse them if the posterior would be improper."""
    summary = prior._summarise(data)
    prior.update(summary)._require_proper()
    return summary


def log_marginal(prior: Conjugate, data: Any) -> float | None:
    """Return the log density of these data alone, or None under an improper prior."""
    return prior._with(log_evidence=0.0).update(data).log_evidence if prior.is_proper else None


def document(prior: Conjugate) -> dict[str, Any]:
    """Return a prior as it is saved."""
    return prior._document()


def power_scaled(prior: Family, data: Any, of_prior: float, of_likelihood: float) -> Family:
    """Return the posterior, perhaps improper, with the prior and the likelihood each to a power."""
    weighed = prior._powered(of_prior / of_likelihood)._condition(prior._summarise(data))
    return weighed._powered(of_likelihood)._with(columns=prior.columns or data.columns)


def find_conflict(prior: Conjugate, data: Any) -> str | None:
    """Describe the first parameter that the prior and the data alone put too far apart.

    That is so if an interval for the difference leaves out zero, at a level of 1% shared by the
    parameters. The interval adds the two sides' margins in quadrature, which for a Gaussian mean
    with known noise is exactly the prior predictive test.
    """
    if not prior._can_conflict():
        return None
    data_alone = prior._flat().update(prior._summarise(data))
    if not data_alone.is_proper:
        return None
    tail = _CONFLICT_LEVEL / 2 / len(prior.variables.elements())
    for name, shape in prior.variables.items():
        levels = np.reshape([tail, 0.025, 0.5, 0.975, 1 - tail], (5,) + (1,) * len(shape))
        by_prior = {name: prior.marginal(name).ppf(levels)}
        by_data = {name: data_alone.marginal(name).ppf(levels)}
        for element in data_alone.variables.elements(name):
            stated, found = element.of(by_prior), element.of(by_data)
            low, high = (stated, found) if stated[2] < found[2] else (found, stated)
            if high[2] - low[2] > np.hypot(low[-1] - low[2], high[2] - high[0]):
                advice = " Check the prior's units." if prior._likelihood.has_units else ""
                return (
                    f"The prior conflicts with the data: it puts {element.label} between "
                    f"{_span(*stated[1::2])}, and the data alone put it between "
                    f"{_span(*found[1::2])} (95% intervals).{advice}"
                )
    return None


def _span(lower: float, upper: float) -> str:
    return " and ".join(number(end, upper - lower) for end in (lower, upper))
