"""A closed form's density against the model's, at points where an error would show."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...aliases import Array, Values
from ...targets.exact import ExactPosterior, variables_of
from ...targets.log_density import Density
from ..record import Finding
from .quantiles import ROUNDING, TOLERANCE, percent

_TYPICAL, _MOST_EXTREMES, _STRETCHED = 120, 100, 12
"""Points of each kind: several for each of the 40 parameters that a correction may fit."""
_BACKGROUNDS, _ALONG = 6, 32
"""Settings of the other variables, and points along a slice. Dependence shows with two of each."""


class Evaluations(NamedTuple):
    """Values of a closed form's variables, and the model's unnormalised log density at each."""

    values: Values
    log_density: Array


def choose_points(claimed: ExactPosterior, pool: Values) -> dict[str, Array]:
    """Take typical points, each scalar's extremes, points beyond those, and one past each edge."""
    elements = variables_of(claimed).elements()[:_MOST_EXTREMES]
    edges = {name: claimed.marginal(name).support() for name in claimed.variables}
    inside, beyond = np.ones(len(elements[0].of(pool)), dtype=bool), []
    for element in elements:
        name, column = element.variable, element.of(pool)
        is_integer = (column == column.round()).all()
        step = 1 if is_integer else 1e-3 * np.subtract(*np.quantile(column, [0.75, 0.25]))
        for edge, sign in zip(edges[name], (-1, 1), strict=True):
            edge = np.broadcast_to(edge, claimed.variables[name])[element.position]
            # On an edge, whether a density is zero is a matter of convention.
            inside &= is_integer | ~np.isclose(column, edge, rtol=1e-9, atol=1e-100)
            if np.isfinite(edge):
                beyond.append((element, edge + sign * step))
    rows = np.flatnonzero(inside)
    extremes = [
        rows[choose(each.of(pool)[rows])] for each in elements for choose in (np.argmin, np.argmax)
    ]
    chosen = [*rows[:1].repeat(len(beyond)), *rows[:_TYPICAL], *extremes]
    points = {name: values[chosen] for name, values in pool.items()}
    for row, (element, value) in enumerate(beyond):
        points[element.variable][(row, *element.position)] = value
    # An extreme, mirrored in a typical point, keeps a sum, a symmetry and whole numbers.
    far = extremes[:_STRETCHED]
    return {
        name: np.concatenate([points[name], 2 * each[far] - each[rows[len(rows) - len(far) :]]])
        for name, each in pool.items()
    }


def slices(
    claimed: ExactPosterior,
    name: str,
    parts: list[tuple[int, ...]],
    density: Density,
    pool: Values,
    backgrounds: Values,
) -> Iterator[tuple[tuple[int, ...], Evaluations]]:
    """Evaluate the density along those parts of a variable that are independent of all else.

    Along such a part the density has one shape, whatever the other values are, and that shape is
    the part's marginal. A part is the position of one entry, or () for the whole variable.
    """
    log_densities = density.of_values(backgrounds)
    usable = np.flatnonzero(log_densities > -np.inf)
    if len(usable) < 3:
        return
    rows = usable[np.linspace(0, len(usable) - 1, _BACKGROUNDS).astype(int)]
    shape = density.variables[name]
    along = choose_points(claimed, pool)[name].reshape(-1, *shape)
    for part in parts:
        at: tuple[Any, ...] = (slice(None), *part)
        values = along[at]
        if values.ndim == 1:
            values = np.unique(np.quantile(values, np.linspace(0, 1, _ALONG), method="nearest"))
        points = {key: each[rows].repeat(len(values), axis=0) for key, each in backgrounds.items()}
        points[name][at] = np.concatenate([values] * len(rows))
        table = density.of_values(points).reshape(len(rows), -1)
        is_inside = np.isfinite(table)
        if (is_inside != is_inside[0]).any() or is_inside[0].sum() < 2:
            continue
        inside = table[:, is_inside[0]]
        noise = 1e-9 + 100 * ROUNDING * np.abs(inside).max(axis=1)
        best = noise.argmin()
        if (np.ptp(inside - inside[best], axis=1) < noise).all() and np.sort(noise)[2] < TOLERANCE:
            yield part, Evaluations({name: values}, table[best])


def density_findings(
    log_density: Callable[[Values], Array], evaluated: Evaluations, labelled: Values
) -> list[Finding]:
    """Test that the two densities differ by one constant factor, which is the evidence.

    ``labelled`` holds the points' values by the names of their scalars.
    """
    names = tuple(labelled if len(labelled) == 1 else evaluated.values)
    rng, model = np.random.default_rng(0), evaluated.log_density
    nudged = {
        name: each * (1 + ROUNDING * rng.choice([-1, 1], each.shape) * (each != each.round()))
        for name, each in evaluated.values.items()
    }
    with np.errstate(all="ignore"):
        closed = log_density(evaluated.values)
        rounding = np.abs(log_density(nudged) - closed) + 10 * ROUNDING * np.abs(model)
        in_closed, in_model = closed > -np.inf, model > -np.inf
        # Far out, either may underflow.
        matters = (closed > np.nanmax(closed) - 600) | (model > np.nanmax(model) - 600)
    if (differs := (in_closed != in_model) & matters).any():
        at = differs.argmax()
        first, second = ("closed form", "model") if in_closed[at] else ("model", "closed form")
        point = ", ".join(f"{label} = {each[at]:.6g}" for label, each in [*labelled.items()][:6])
        message = f"The {first} allows values that the {second} rules out, such as {point}."
        return [Finding(names, "support", float(differs.mean()), 0.0, message)]
    usable = np.isfinite(closed) & np.isfinite(model)
    closed, ratio = closed[usable], closed[usable] - model[usable]
    gap = np.abs(ratio - np.median(ratio))
    noise = np.nan_to_num(rounding[usable], posinf=0)
    noise = np.maximum(noise, np.quantile(noise, 0.9))
    if (gap <= TOLERANCE * (1 + np.abs(closed - np.median(closed))) + noise).all():
        return []
    size = float(np.expm1(min(np.ptp(ratio), 700)))
    message = (
        f"The closed form's density of {' and '.join(names)} is not proportional to the model's"
    )
    if size < 1:
        message += f": their ratio should be constant, and varies by {percent(size)}"
    return [Finding(names, "density", size, 0.0, f"{message}.")]
