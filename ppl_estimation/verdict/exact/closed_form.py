"""A claimed closed form against the truth, with no sampling error to hide a slip."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from ...aliases import Array, Values
from ...digits import number
from ...targets.exact import ExactPosterior, variables_of
from ..record import Finding

TOLERANCE = 1e-5
"""A smaller difference, in posterior sd or in log density, is put down to arithmetic."""

_SCORES = np.arange(-5, 6) / 2
"""The quantiles that are compared, as normal scores. The middle one is the median."""
_LOWER, _MEDIAN, _UPPER = 3, 5, 7
_ROUNDING = 1e-14
"""The relative error of a computed value, with room for a sum of many terms."""
_MOST_DRAWS, _MOST_CELLS = 400_000, 8_000_000


class Quantiles(NamedTuple):
    """A variable's true quantiles at fixed scores, (quantile, ...), and their error in sd."""

    values: Array
    error: Array


class DensityProbe(NamedTuple):
    """Values of a closed form's variables, and the model's unnormalised log density at each."""

    values: Values
    log_density: Array


def density_findings(claimed: ExactPosterior, probe: DensityProbe) -> list[Finding]:
    """Test that the two densities differ by one constant factor, which is the evidence."""
    names, rng = tuple(claimed.variables), np.random.default_rng(0)
    nudged = {
        name: values * (1 + _ROUNDING * rng.choice([-1, 1], np.shape(values)))
        for name, values in probe.values.items()
    }
    with np.errstate(all="ignore"):
        closed, model = claimed.log_density(probe.values), probe.log_density
        rounding = np.abs(claimed.log_density(nudged) - closed) + 10 * _ROUNDING * np.abs(model)
    in_closed, in_model = closed > -np.inf, model > -np.inf
    if (differs := in_closed != in_model).any():
        at = differs.argmax()
        first, second = ("closed form", "model") if in_closed[at] else ("model", "closed form")
        point = ", ".join(
            f"{element.label} = {element.of(probe.values)[at]:.6g}"
            for element in variables_of(claimed).elements()[:6]
        )
        message = f"The {first} allows values that the {second} rules out, such as {point}."
        return [Finding(names, "support", float(differs.mean()), 0.0, message)]
    usable = np.isfinite(closed) & np.isfinite(model)
    closed, ratio = closed[usable], closed[usable] - model[usable]
    gap = np.abs(ratio - np.median(ratio))
    noise = np.nan_to_num(rounding[usable], posinf=0).max()
    if (gap <= TOLERANCE * (1 + np.abs(closed - np.median(closed))) + noise).all():
        return []
    size = float(np.expm1(min(np.ptp(ratio), 700)))
    amount = _percent(size) if size < 10 else f"a factor of {size + 1:.2g}"
    message = (
        f"The closed form's density of {' and '.join(names)} is not proportional to the model's: "
        f"their ratio should be constant, and varies by {amount} across the closed form's range."
    )
    return [Finding(names, "density", size, 0.0, message)]


def quantiles_of_variable(exact: ExactPosterior, name: str, error: float) -> Quantiles:
    """Read the quantiles off a marginal of the exact posterior."""
    marginal = exact.marginal(name)
    values = np.array([marginal.ppf(chance) for chance in special.ndtr(_SCORES)])
    return Quantiles(values, np.full(values.shape[1:], error))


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
    stated = quantiles_of_variable(claimed, name, 0).values
    true = truth.values.reshape(stated.shape)
    with np.errstate(all="ignore"):
        spread = (true[_UPPER] - true[_LOWER]) / 2
        allowed = tolerance + truth.error.reshape(spread.shape)
        allowed = allowed + _ROUNDING * np.abs(true[_MEDIAN]) / spread
        scores = special.ndtri(claimed.marginal(name).cdf(true))
        # A numerical error is magnified in probability at an edge, and in value in a long tail.
        gaps = np.fmin(np.abs(scores.T - _SCORES).T, np.abs(stated - true) / spread)
    for element in variables_of(claimed).elements(name):
        gap, limit, ours, theirs = (element.of({name: e}) for e in (gaps, allowed, stated, true))
        if gap.max() > limit:
            yield _describe(element.label, ours, theirs, int(gap.argmax()))


def _describe(label: str, stated: Array, true: Array, worst: int) -> Finding:
    """Name the plainest difference between two sets of quantiles."""
    widths = [(each[_UPPER] - each[_LOWER]) / 2 for each in (stated, true)]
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
        f"{lead} a spread that is {_percent(abs(stretch))} too "
        f"{'large' if stretch > 0 else 'small'}: half its central 68% interval is "
        f"{_against(*widths)}."
    )
    return Finding((label,), "spread", float(stretch), 0.0, message)


def _against(stated: float, true: float) -> str:
    gap = abs(stated - true)
    return f"{number(stated, gap)}, and the model's is {number(true, gap)}"


def _percent(share: float) -> str:
    return f"{number(100 * share, 100 * share, 2)}%"


def quantiles_of_derived(exact: ExactPosterior, name: str, error: float) -> Quantiles:
    """Find the quantiles of a quantity that the exact posterior offers only in its draws.

    They are exact if it is monotone in one parameter, or linear in a Gaussian posterior.
    Otherwise they are those of independent draws, with a bound on their error.
    """
    cells = sum(array.size for array in exact.sample(1, seed=0).values())
    draws = exact.sample(max(min(_MOST_DRAWS, _MOST_CELLS // cells), 2 * cells), seed=0)
    elements, derived = variables_of(exact).elements(), draws[name].reshape(len(draws[name]), -1)
    chances = special.ndtr(_SCORES)
    values = np.quantile(derived, chances, axis=0)
    # Seven standard errors of the score of the outermost quantile.
    density = np.exp(-(_SCORES[0] ** 2) / 2) / np.sqrt(2 * np.pi)
    errors = np.full(derived.shape[1], error + 7 * np.sqrt(chances[0] / len(derived)) / density)

    head = {key: array[: 2 * len(elements) + 50] for key, array in draws.items()}
    scores = np.column_stack([np.ones(len(head[name])), *exact.scores(head).values()])
    centred = derived[: len(scores)] - derived[0]
    weights = np.linalg.lstsq(scores, centred)[0]
    sd = np.linalg.norm(weights[1:], axis=0)
    linear = np.abs(scores @ weights - centred).max(axis=0) <= TOLERANCE / 100 * sd
    values[:, linear] = (derived[0] + weights[0] + np.outer(_SCORES, sd))[:, linear]
    errors[linear] = error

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
                    errors[column] = error
    shape = draws[name].shape[1:]
    return Quantiles(values.reshape(-1, *shape), errors.reshape(shape))
