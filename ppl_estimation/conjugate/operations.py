"""What the rest of the package may ask of a family, beyond what users can."""

from typing import Any, TypeVar

from ..aliases import Array, Columns
from .family import Conjugate

Family = TypeVar("Family", bound=Conjugate)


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
