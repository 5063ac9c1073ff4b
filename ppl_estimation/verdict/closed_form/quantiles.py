"""A closed form's marginals against the true quantiles."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special, stats

from ...aliases import Array
from ...digits import number
from ...targets.exact import ExactPosterior, variables_of
from ..moments import Reference
from ..record import Finding

TOLERANCE = 1e-5
"""A smaller difference, in posterior sd or in log density, is put down to arithmetic."""

_SCORES = np.arange(-5, 6) / 2
"""The quantiles that are compared, as normal scores. The middle one is the median."""
CHANCES = special.ndtr(_SCORES)
_LOWER, _MEDIAN, _UPPER = 3, 5, 7
"""Where the scores −1, 0 and 1 are among them."""
_MARGIN = 7
"""In standard errors: so many that chance plays no part."""
ROUNDING = 1e-14
"""The relative error of a computed value, with room for a sum of many terms."""
_MOST_DRAWS, _MOST_CELLS = 400_000, 8_000_000
"""The draws know a median to 0.002 sd, and their values take at most 64 MB."""


class Quantiles(NamedTuple):
    """A variable's true quantiles at fixed scores, (quantile, ...), and their error in sd."""

    values: Array
    error: Array

    @property
    def precision(self) -> float:
        """The largest error of a median."""
        return float(self.error[_MEDIAN].max())


def quantiles_of_variable(exact: ExactPosterior, name: str, error: float) -> Quantiles:
    """Read the quantiles off a marginal of the exact posterior."""
    marginal = exact.marginal(name)
    values = np.array([marginal.ppf(chance) for chance in CHANCES])
    worth = getattr(marginal, "count", np.inf)
    return Quantiles(values, error + _MARGIN * _sampling_error(values, 1 / np.sqrt(worth)))


def quantiles_of_sample(reference: Reference, shape: tuple[int, ...], margin: float) -> Quantiles:
    """Take them from a run, with so many times the error to which that run was checked."""
    values = np.quantile(reference.values, CHANCES, (0, 1), method="inverted_cdf")
    moments = reference.moments
    of_mean = np.maximum(moments.centre_error, np.sqrt(2) * moments.spread_error)
    of_mean = np.where(reference.heavy_tailed, moments.centre_error, of_mean)
    values = values.reshape(-1, *shape)
    return Quantiles(values, margin * _sampling_error(values, of_mean.reshape(shape)))


def _sampling_error(values: Array, of_mean: Array) -> Array:
    """Return the standard error of each quantile's score, from that of a mean in sd."""
    factors = np.sqrt(CHANCES * (1 - CHANCES)) / stats.norm.pdf(_SCORES)
    return np.multiply.outer(factors, np.broadcast_to(of_mean, values.shape[1:]))


def marginal_findings(
    claimed: ExactPosterior, truths: Mapping[str, Quantiles], tolerance: float
) -> list[Finding]:
    """Compare every scalar's quantiles, and list the faults, largest first."""
    findings = [
        finding
        for name, truth in truths.items()
        for finding in _of_variable(claimed, name, truth, tolerance)
    ]
    return sorted(findings, key=lambda finding: -abs(finding.size))


def _of_variable(
    claimed: ExactPosterior, name: str, truth: Quantiles, tolerance: float
) -> Iterator[Finding]:
    (stated, own_error), marginal = quantiles_of_variable(claimed, name, 0), claimed.marginal(name)
    true = truth.values.reshape(stated.shape)
    with np.errstate(all="ignore"):
        spread = (true[_UPPER] - true[_LOWER]) / 2
        allowed = tolerance + own_error + truth.error.reshape(stated.shape)
        allowed = allowed + np.nan_to_num(ROUNDING * np.abs(true[_MEDIAN]) / spread, posinf=0)
        # A whole number is the quantile for every chance within its step.
        below, up_to = (
            (special.ndtri(marginal.cdf(at)).T - _SCORES).T
            for at in (np.nextafter(true, -np.inf), true)
        )
        gaps = np.maximum(below, -up_to)
        if not np.all(true == true.round()):
            # A numerical error is magnified in probability at an edge, and in value in a long tail.
            gaps = np.fmin(gaps, np.abs(stated - true) / spread)
    for element in variables_of(claimed).elements(name):
        excess, ours, theirs = (element.of({name: e}) for e in (gaps - allowed, stated, true))
        if excess.max() > 0:
            yield _describe(element.label, ours, theirs, int(excess.argmax()))


def _describe(label: str, stated: Array, true: Array, worst: int) -> Finding:
    """Name the plainest difference between two sets of quantiles."""
    widths = [(each[_UPPER] - each[_LOWER]) / 2 or 0.5 for each in (stated, true)]
    shifts, stretch = (stated - true) / widths[1], widths[0] / widths[1] - 1
    shift, lead = shifts[_MEDIAN], f"The closed form gives {label}"
    if max(abs(shift), abs(stretch)) < abs(shifts[worst]) / 10:
        message = (
            f"{lead} the wrong tails: its {special.ndtr(_SCORES[worst]):.1%} point is "
            f"{_against(stated[worst], true[worst])}."
        )
        return Finding((label,), "tails", float(shifts[worst]), 0.0, message)
    if abs(shift) > abs(stretch):
        message = (
            f"{lead} a centre that is {number(abs(shift), abs(shift), 2)} posterior sd too "
            f"{'high' if shift > 0 else 'low'}: its median is "
            f"{_against(stated[_MEDIAN], true[_MEDIAN])}."
        )
        return Finding((label,), "centre", float(shift), 0.0, message)
    message = (
        f"{lead} a spread that is {percent(abs(stretch))} too "
        f"{'large' if stretch > 0 else 'small'}: half its central 68% interval is "
        f"{_against(*widths)}."
    )
    return Finding((label,), "spread", float(stretch), 0.0, message)


def _against(stated: float, true: float) -> str:
    gap = abs(stated - true)
    return f"{number(stated, gap)}, and the model's is {number(true, gap)}"


def percent(share: float) -> str:
    """Give a share to two digits."""
    return f"{number(100 * share, 100 * share, 2)}%"


def quantiles_of_derived(exact: ExactPosterior, name: str, error: float) -> Quantiles:
    """Find the quantiles of a quantity that the exact posterior offers only in its draws.

    They are exact if it is monotone in one parameter, or linear in a Gaussian posterior.
    Otherwise they are those of independent draws, with a bound on their error.
    """
    cells = sum(array.size for array in exact.sample(1, seed=0).values())
    draws = exact.sample(max(min(_MOST_DRAWS, _MOST_CELLS // cells), 2 * cells), seed=0)
    elements, derived = variables_of(exact).elements(), draws[name].reshape(len(draws[name]), -1)
    values = np.quantile(derived, CHANCES, axis=0)
    errors = error + _MARGIN * _sampling_error(values, 1 / np.sqrt(len(derived)))

    head = {key: array[: 2 * len(elements) + 50] for key, array in draws.items()}
    scores = np.column_stack([np.ones(len(head[name])), *exact.scores(head).values()])
    centred = derived[: len(scores)] - derived[0]
    weights = np.linalg.lstsq(scores, centred)[0]
    sd = np.linalg.norm(weights[1:], axis=0)
    linear = np.abs(scores @ weights - centred).max(axis=0) <= TOLERANCE / 100 * sd
    values[:, linear] = (derived[0] + weights[0] + np.outer(_SCORES, sd))[:, linear]
    errors[:, linear] = error

    orders = {np.argsort(element.of(head)).tobytes(): element for element in elements}
    for column in np.flatnonzero(~linear):
        for sign in (1, -1):
            if element := orders.get(np.argsort(sign * centred[:, column]).tobytes()):
                source, first = np.unique(element.of(draws), return_index=True)
                if (sign * np.diff(derived[first, column]) >= 0).all():
                    known = quantiles_of_variable(exact, element.variable, error).values
                    at = element.of({element.variable: known})[::sign]
                    values[:, column] = interpolate.pchip_interpolate(
                        source, derived[first, column], at
                    )
                    errors[:, column] = error
    shape = draws[name].shape[1:]
    return Quantiles(values.reshape(-1, *shape), errors.reshape(-1, *shape))
