"""Custom distributions whose generator and log density contradict each other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.graph.replace import clone_replace

from ..aliases import Array, Values
from ..targets.log_density import LogDensity
from ..verdict.record import Finding
from ..verdict.validation import validate
from .batching import Batched, Tensor
from .exact.graph.evaluation import entry, rebuild
from .functions import INTERPRETED, initial_point, pointwise

_SETTINGS, _SIMULATIONS, _MOST_CELLS = 2, 4000, 40_000_000
_MOST_JOINT = 30
"""The most scalars of a custom distribution that are tested together."""
_LEVEL = 1e-4
"""So low that these tests add next to nothing to a verdict's false alarms."""


def generator_faults(model: pm.Model, seed: int | None) -> list[Finding]:
    """Test the values that each ``CustomDist`` simulates against its own log density."""
    rng, findings = np.random.default_rng(seed or 0), []
    for variable in model.basic_RVs:
        if isinstance(variable.owner.op, CustomDistRV | CustomSymbolicDistRV):
            # One that lacks a generator or a density cannot contradict itself.
            with suppress(NotImplementedError, RuntimeError, TypeError, ValueError):
                tests = (_faults(model, variable, at, rng) for at in _settings(model, rng))
                findings += next(filter(None, tests), [])
    return findings


def _settings(model: pm.Model, rng: np.random.Generator) -> Iterator[dict[Tensor, Array]]:
    """Give values to the variables, away from the 0 and the 1 at which many slips do not show."""
    start = initial_point(model)
    values = pointwise(model.value_vars, model.replace_rvs_by_values(model.basic_RVs), INTERPRETED)
    for sign in (1, -1)[:_SETTINGS]:
        moved = {
            name: each + (each.dtype.kind == "f") * sign * rng.uniform(0.4, 0.9, each.shape)
            for name, each in start.items()
        }
        yield {rv: each[0] for rv, each in zip(model.basic_RVs, values(moved), strict=True)}


def _faults(
    model: pm.Model, variable: Tensor, setting: dict[Tensor, Array], rng: np.random.Generator
) -> list[Finding]:
    fixed = {
        other: other.type.filter_variable(pt.constant(value.astype(other.dtype)))
        for other, value in setting.items()
        if other is not variable
    }
    alone = clone_replace(variable, fixed)
    count = min(_SIMULATIONS, _MOST_CELLS // setting[variable].size) // 4 * 4
    simulated = pm.draw(alone, count, rng, mode=INTERPRETED).astype(float)
    found = _testable(alone, simulated, rng)
    if found is None:
        return []
    values, height = found
    lowest, highest = values.min(axis=0), values.max(axis=0)

    def within_range(point: Values) -> Array:
        """Many a custom density leaves out its bounds, which does no harm to a posterior."""
        x = point[variable.name].astype(float)
        inside = ((x >= lowest) & (x <= highest)).reshape(len(x), -1).all(axis=1)
        return np.where(inside, height(x)[0], -np.inf)

    draws = values[: len(values) // 4 * 4].reshape(4, -1, *values.shape[1:])
    verdict = validate({variable.name: draws}, LogDensity(within_range, vectorized=True), _LEVEL)
    lead = f"The values that {variable.name} simulates do not follow its own logp."
    return [
        replace(each, variables=(variable.name,), message=f"{lead} {each.message}")
        for each in verdict.findings[:1]
    ]


def _testable(
    alone: Tensor, simulated: Array, rng: np.random.Generator
) -> tuple[Array, Batched] | None:
    """Return simulated values and their log density: of one entry, if that is independent."""
    shape = simulated.shape[1:]
    whole = pt.tensor(dtype="float64", shape=shape)
    (terms,) = rebuild([pm.logp(alone, whole, warn_rvs=False)], {})
    if terms.ndim:
        at = tuple(int(rng.integers(size)) for size in shape[: terms.ndim])
        part = pt.tensor(dtype="float64", shape=shape[terms.ndim :])
        term = entry(terms, at)
        height = Batched([part], rebuild([term], {whole: pt.broadcast_to(part, shape)}))
        values = np.moveaxis(np.moveaxis(simulated, 0, -1)[at], -1, 0)
        if np.allclose(height(values[:5])[0], Batched([whole], [term])(simulated[:5])[0]):
            return _without_atoms(values, height)
    return _without_atoms(simulated, Batched([whole], [terms.sum()]))


def _without_atoms(values: Array, height: Batched) -> tuple[Array, Batched] | None:
    """Drop the values that recur among continuous ones, since no density describes those."""
    if values[0].size > _MOST_JOINT:
        return None
    if (values != values.round()).any():
        distinct, counts = np.unique(values, return_counts=True)
        values = values[~np.isin(values, distinct[counts > 2]).reshape(len(values), -1).any(axis=1)]
    return (values, height) if len(values) >= 400 else None
