"""ML, MAP and EM estimates, to stand beside the posterior mean."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...aliases import Array
from ...conjugate.operations import noninformative_like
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
    notes: list[str]


def point_estimates(problem: Problem) -> PointEstimates:
    """Compute every estimate that these data allow."""
    ml = _maximum_likelihood(problem, problem.data)
    em, notes = _from_all_rows(problem)
    mode = {}
    with suppress(InputError):  # A Dirichlet may have none.
        mode = problem.posterior.mode()
    by_kind = {
        kind: {
            element.label: float(element.of(values))
            for element in problem.posterior.variables.elements()
            if element.variable in values
        }
        for kind, values in (("ml", ml), ("map", mode), ("em", em))
    }
    complete, covariance, correlation = problem.group.stats.complete, None, None
    if not problem.is_discrete:
        with suppress(InputError):  # There may be no complete row, or a constant column.
            covariance = complete.cov()
            correlation = complete.corr()
    return PointEstimates(by_kind, ml, covariance, correlation, notes)


def _maximum_likelihood(problem: Problem, data: Any) -> dict[str, Any]:
    if "p" in problem.prior.variables:
        return {"p": data.counts / data.n}
    if "rate" in problem.prior.variables:
        return {"rate": data.events / data.n}
    if problem.known_noise is None and not problem.is_regression:
        shapes = problem.prior.variables
        moments = zip(shapes.items(), (data.mean, data.cov()), strict=True)
        return {name: moment.reshape(shape) for (name, shape), moment in moments}
    # Under a flat prior, a location's mode is its ML estimate.
    flat = noninformative_like(problem.prior).update(data)
    if not flat.is_proper:
        return {}
    return flat.mode() | (
        {"sigma2": 2 * vars(flat)["beta"] / data.n} if problem.is_regression else {}
    )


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
    return _maximum_likelihood(problem, problem.for_family(completed)), [note]
