"""ML, MAP and EM estimates, to stand beside the posterior mean."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...aliases import Array
from ...conjugate.likelihood import GaussianLikelihood
from ...conjugate.operations import noise_variances
from ...errors import InputError
from ...gaussian.maximum_likelihood import completed_stats
from .problem import Problem


@dataclass(frozen=True)
class PointEstimates:
    """Estimates by parameter, and the ML covariance and correlation of the complete rows."""

    by_kind: dict[str, dict[str, float]]
    """Under "ml", "map" and "em". A kind that does not exist for these data is empty."""
    ml: dict[str, Any]
    covariance: Array | None
    correlation: Array | None
    notes: tuple[str, ...]


def point_estimates(problem: Problem) -> PointEstimates:
    """Compute every estimate that these data allow."""
    ml = problem.likelihood.maximum_likelihood(problem.data)
    em, notes = _from_all_rows(problem)
    mode = {}
    with suppress(InputError):  # A Dirichlet may have none.
        mode = problem.posterior.mode()
    kinds = {"ml": ml, "map": mode, "em": em}
    by_kind = {kind: _by_label(problem, values) for kind, values in kinds.items()}
    complete, covariance, correlation = problem.group.stats.complete, None, None
    if isinstance(problem.likelihood, GaussianLikelihood):
        with suppress(InputError):  # There may be no complete row, or a constant column.
            covariance = complete.cov()
            correlation = complete.corr()
    return PointEstimates(by_kind, ml, covariance, correlation, tuple(notes))


def _by_label(problem: Problem, values: Mapping[str, Any]) -> dict[str, float]:
    """Split an estimate into its scalars, and add the root of each variance."""
    if not values:
        return {}
    found = {each.label: float(each.of(values)) for each in problem.posterior.variables.elements()}
    variances = noise_variances(problem.posterior).items()
    return found | {each.sd_label: found[label] ** 0.5 for label, each in variances}


def _from_all_rows(problem: Problem) -> tuple[dict[str, Any], list[str]]:
    """Estimate by EM, where the posterior had to leave incomplete rows out."""
    stats = problem.group.stats
    if not problem.group.every_pattern:
        return {}, ["Too many patterns of missing cells occur to use the incomplete rows at all."]
    if stats.n == stats.complete.n:
        return {}, []
    if stats.n == problem.data.n:
        return {}, [
            f"{stats.n - stats.complete.n:,.0f} row(s) have missing cells. With known noise the "
            "posterior uses the rest of their cells, and is exact if values are missing at random."
        ]
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            completed = completed_stats(stats)
    except InputError as error:
        return {}, [f"There is no EM estimate from the incomplete rows: {error}."]
    if caught:
        return {}, [f"There is no EM estimate from the incomplete rows: {caught[0].message}"]
    note = (
        f"The posterior leaves out incomplete rows, which is unbiased if values are missing "
        f"completely at random. The EM estimate uses all {stats.n:,.0f} rows that have a value, "
        "and needs only that values are missing at random."
    )
    likelihood = problem.likelihood
    return likelihood.maximum_likelihood(likelihood.from_stats(completed)), [note]
