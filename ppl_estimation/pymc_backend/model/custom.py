"""What each ``CustomDist`` simulates, beside its own log density, which it may contradict."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.graph.replace import clone_replace

from ...aliases import Array
from ...targets.model import CustomDraws
from ..graph.evaluator import INTERPRETED, Evaluator, evaluate
from ..graph.nodes import Tensor, entry, is_float, rebuild
from .variables import initial_point

_SIMULATIONS, _FEWEST, _MOST_CELLS = 4000, 400, 40_000_000
"""As many draws as a usual check judges, the fewest that it can, and what 320 MB holds."""
_MOST_JOINT = 30
"""The most scalars that are tested together: a judgement on the time that a check may take."""


def custom_draws(model: pm.Model, seed: int | None) -> Iterator[CustomDraws]:
    """Simulate each custom distribution at two settings of the other variables."""
    rng = np.random.default_rng(seed or 0)
    for variable in model.basic_RVs:
        if isinstance(variable.owner.op, CustomDistRV | CustomSymbolicDistRV):
            # One that lacks a generator or a density cannot contradict itself.
            with suppress(NotImplementedError, RuntimeError, TypeError, ValueError):
                for setting in _settings(model, rng):
                    if found := _simulated(variable, setting, rng):
                        yield found


def _settings(model: pm.Model, rng: np.random.Generator) -> Iterator[dict[Tensor, Array]]:
    """Give values to the variables, away from the 0 and the 1 at which many slips do not show."""
    start, graphs = initial_point(model), model.replace_rvs_by_values(model.basic_RVs)
    for sign in (1, -1):
        moved = {
            each: value + is_float(each) * sign * rng.uniform(0.4, 0.9, value.shape)
            for each, value in start.items()
        }
        yield dict(zip(model.basic_RVs, evaluate(graphs, moved), strict=True))


def _simulated(
    variable: Tensor, setting: dict[Tensor, Array], rng: np.random.Generator
) -> CustomDraws | None:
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
        return None
    values, logp = found
    return CustomDraws(variable.name, values, lambda x: logp(x.astype(float))[0])


def _testable(
    alone: Tensor, simulated: Array, rng: np.random.Generator
) -> tuple[Array, Evaluator] | None:
    """Return simulated values and their log density: of one entry, if that is independent."""
    shape = simulated.shape[1:]
    whole = pt.tensor(dtype="float64", shape=shape)
    (terms,) = rebuild([pm.logp(alone, whole, warn_rvs=False)], {})
    if terms.ndim:
        at = tuple(int(rng.integers(size)) for size in shape[: terms.ndim])
        part = pt.tensor(dtype="float64", shape=shape[terms.ndim :])
        term = entry(terms, at)
        logp = Evaluator([part], rebuild([term], {whole: pt.broadcast_to(part, shape)}))
        values = np.moveaxis(np.moveaxis(simulated, 0, -1)[at], -1, 0)
        if np.allclose(logp(values[:5])[0], Evaluator([whole], [term])(simulated[:5])[0]):
            return _without_atoms(values, logp)
    return _without_atoms(simulated, Evaluator([whole], [terms.sum()]))


def _without_atoms(values: Array, logp: Evaluator) -> tuple[Array, Evaluator] | None:
    """Drop the values that recur among continuous ones, since no density describes those."""
    if values[0].size > _MOST_JOINT:
        return None
    if (values != values.round()).any():
        distinct, counts = np.unique(values, return_counts=True)
        values = values[~np.isin(values, distinct[counts > 2]).reshape(len(values), -1).any(axis=1)]
    return (values, logp) if len(values) >= _FEWEST else None
