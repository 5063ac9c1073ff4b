"""Deterministics that are stored with the draws, against the values that their parents give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Values
from ..targets.model import Model
from ..verdict.alignment import aligned
from ..verdict.draws import Draws, as_arrays, flattened
from ..verdict.record import Finding
from ..verdict.rounding import Precision, precision
from ..verdict.wording import in_sd

_MOST_CELLS, _FEWEST_DRAWS = 2_000_000, 50
"""A deterministic with a value for each row is compared at some draws only, to bound the time."""
_NEGLIGIBLE = 0.01
"""In posterior sd: far below what a verdict resolves, and far above another library's rounding."""
_JITTERS = 4
"""Trials of how the parents' rounding moves a deterministic. Thrice the largest move bounds it."""
_MOST_FLIPPED = 0.02
"""Rounded parents may cross a step, such as that of x > 0, in a small share of the draws."""


@dataclass(frozen=True)
class StoredDeterministics:
    """Those whose values are wrong, and those whose shape is not the model's."""

    findings: tuple[Finding, ...] = ()
    misshapen: tuple[str, ...] = ()


def check_stored(model: Model, draws: Draws, tolerance: float | None) -> StoredDeterministics:
    """Recompute each stored deterministic. With a tolerance, only a larger error counts."""
    names = [name for name in model.deterministics if name in draws.posterior]
    if not names or not model.variables.keys() <= draws.posterior.keys():
        return StoredDeterministics()
    parents = as_arrays(draws, model.variables)
    runs = next(iter(parents.values())).shape[:2]
    stored = dict(_stored(model, draws, names, runs))
    misshapen = tuple(name for name in names if name not in stored)
    if not (cells := sum(each[0].size for each in stored.values())):
        return StoredDeterministics(misshapen=misshapen)
    count = min(max(_MOST_CELLS // cells, _FEWEST_DRAWS), math.prod(runs))
    rows = np.linspace(0, math.prod(runs) - 1, count).astype(int)
    values = {name: each[rows] for name, each in flattened(parents).items()}
    findings = []
    with np.errstate(all="ignore"):
        right = model.derive(list(stored), values)
        others = [model.derive(list(stored), each) for each in _within_rounding(values)]
        for name, given in stored.items():
            labels = [each.label for each in model.deterministics.only(name).elements()]
            tables = [
                model.deterministics.only(name).stack({name: each}).astype(float)
                for each in (given[rows], right[name], *(each[name] for each in others))
            ]
            findings += _compare(labels, tables[0], tables[1], tables[2:], tolerance)
    return StoredDeterministics(tuple(findings), misshapen)


def _stored(
    model: Model, draws: Draws, names: list[str], runs: tuple[int, ...]
) -> Iterator[tuple[str, Array]]:
    """Yield those that have the model's shape, with the chains end to end."""
    for name in names:
        given, shape = draws.posterior[name], model.deterministics[name]
        sizes = [size for dim, size in given.sizes.items() if dim not in ("chain", "draw")]
        is_whole = given.size == math.prod((*runs, *shape)) and len(sizes) == given.ndim - 2
        if is_whole and given.dtype.kind in "biuf":
            values = aligned(given, name, model.deterministics.axes(name)).values
            if values.shape[2:] == shape or math.prod(shape) <= 1:
                yield name, values.reshape(math.prod(runs), *shape)


def _within_rounding(values: Values) -> Iterator[Values]:
    """Yield other values that would have been saved as these, unless all digits were kept."""
    precisions = {n: Precision.of(e) for n, e in values.items() if (e != e.round()).any()}
    steps = {n: each.steps(values[n]) for n, each in precisions.items() if not each.is_full}
    rng = np.random.default_rng(0)
    for _ in range(_JITTERS if steps else 0):
        moves = {name: step * rng.choice([-0.5, 0.5], step.shape) for name, step in steps.items()}
        yield {name: each + moves.get(name, 0) for name, each in values.items()}


def _compare(
    labels: list[str], given: Array, right: Array, jittered: list[Array], tolerance: float | None
) -> list[Finding]:
    """Report the worst scalar of tables (draw, scalar), if any is off by more than rounding."""
    is_finite = np.isfinite(given) & np.isfinite(right)
    allowed = 0.75 * precision(given) + 1e-12 * np.abs(right)
    if jittered:
        allowed += 3 * np.nan_to_num(np.abs(np.array(jittered) - right)).max(axis=0)
    # Where either is not finite, both are given a typical value, which compares as equal.
    typical = np.sum(right, axis=0, where=is_finite) / is_finite.sum(axis=0).clip(min=1)
    given, right = (np.where(is_finite, each, typical) for each in (given, right))
    sd = right.std(axis=0)
    shares = (np.abs(given - right) > allowed + _NEGLIGIBLE * sd).mean(axis=0)
    is_off = shares > (_MOST_FLIPPED if jittered else 0)
    varies = sd > 1e-12 * np.abs(typical)
    unit = np.where(varies, sd, np.abs(typical).clip(min=1e-300))
    shifts = (given - right).mean(axis=0) / unit
    if tolerance:
        is_off &= np.maximum(np.abs(shifts), np.abs(given.std(axis=0) - sd) / unit) > tolerance
    if not is_off.any():
        return []
    at = int(np.where(is_off, np.abs(shifts), -1).argmax())
    message = (
        f"The stored values of {labels[at]} are not what the model computes from the same draws"
    )
    is_shifted = varies[at] and abs(shifts[at]) > 10 * _NEGLIGIBLE
    if is_shifted:
        way = "high" if shifts[at] > 0 else "low"
        message += f": their mean is {in_sd(abs(shifts[at]))} posterior sd too {way}"
    message += ". Compute it again from the draws of the free variables."
    if is_shifted:
        return [Finding((labels[at],), "centre", float(shifts[at]), 0.0, message)]
    return [Finding((labels[at],), "dependence", float(shares[at]), 0.0, message)]
