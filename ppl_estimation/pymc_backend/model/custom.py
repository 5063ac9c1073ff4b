"""What each ``CustomDist`` simulates, beside its own log density, which it may contradict."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from scipy import linalg

from ...aliases import Array
from ...targets.model import CustomDraws
from ..graph.evaluator import INTERPRETED, Evaluator, evaluate
from ..graph.nodes import Tensor, entry, is_float, rebuild, scalar_op, without_c
from .structure import is_custom
from .variables import initial_point

_SIMULATIONS, _FEWEST, _MOST_CELLS = 4000, 400, 40_000_000
"""As many draws as a usual check judges, the fewest that it can, and what 320 MB holds."""
_MOST_JOINT = 30
"""The most scalars that are tested together: a judgement on the time that a check may take."""
_SINGLE_PRECISION = 1e-5
"""A constraint holds if it is off by no more than a hundred roundings of float32."""

_LogDensity = Callable[[Array], Array]


def custom_draws(model: pm.Model, seed: int | None) -> Iterator[CustomDraws]:
    """Simulate each custom distribution at two settings of the other variables."""
    rng = np.random.default_rng(seed or 0)
    for variable in model.basic_RVs:
        if is_custom(variable):
            # One that lacks a generator or a density cannot contradict itself.
            with suppress(
                ArithmeticError, NotImplementedError, RuntimeError, TypeError, ValueError
            ):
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


@without_c()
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
    if not np.isfinite(simulated).all():
        return None
    values, logp = _smallest_part(alone, simulated, rng)
    if values[0].size > _MOST_JOINT:
        return None
    if not (free := _free_coordinates(values, lambda x: logp(x.astype(float))[0])):
        return None
    values = _without_atoms(free[0])
    return CustomDraws(variable.name, values, free[1]) if len(values) >= _FEWEST else None


def _smallest_part(
    alone: Tensor, simulated: Array, rng: np.random.Generator
) -> tuple[Array, Evaluator]:
    """Return simulated values and their log density: of one entry, if that is independent."""
    shape = simulated.shape[1:]
    whole = pt.tensor(dtype="float64", shape=shape)
    (terms,) = rebuild([_unweighted(pm.logp(alone, whole, warn_rvs=False), whole)], {})
    # Cells that have a fixed sum are not independent, though each may have a term of its own.
    sums = simulated.sum(axis=-1)
    if terms.ndim and not (terms.ndim == len(shape) and np.allclose(sums, sums[0], atol=1e-12)):
        at = tuple(int(rng.integers(size)) for size in shape[: terms.ndim])
        part = pt.tensor(dtype="float64", shape=shape[terms.ndim :])
        term = entry(terms, at)
        logp = Evaluator([part], rebuild([term], {whole: pt.broadcast_to(part, shape)}))
        values = np.moveaxis(np.moveaxis(simulated, 0, -1)[at], -1, 0)
        if np.allclose(logp(values[:5])[0], Evaluator([whole], [term])(simulated[:5])[0]):
            return values, logp
    return simulated, Evaluator([whole], [terms.sum()])


def _unweighted(logp: Tensor, value: Tensor) -> Tensor:
    """Take the weights off one of PyMC's own log densities. They are not meant for a generator."""
    if not (logp.owner and isinstance(scalar_op(logp.owner), scalar.Mul)):
        return logp
    factors = [each for each in logp.owner.inputs if value in ancestors([each])]
    weights = [each for each in logp.owner.inputs if each not in factors]
    is_pymcs = any(
        e.owner and isinstance(e.owner.op, CheckParameterValue) for e in ancestors(factors)
    )
    if len(factors) == 1 and is_pymcs and all((each >= 0).all() for each in evaluate(weights)):
        return factors[0]
    return logp


def _free_coordinates(values: Array, logp: _LogDensity) -> tuple[Array, _LogDensity] | None:
    """Leave out the scalars that the others fix, as the last of a simplex is fixed.

    A linear constraint has a constant Jacobian, so the density stays as it is. Values on a curved
    surface, such as a sphere, cannot be tested.
    """
    flat = values.reshape(len(values), -1)
    is_integer, kept = (flat == flat.round()).all(), _independent_columns(flat)
    free = flat[:, kept]
    if not len(kept):
        return None
    if not is_integer:
        centred = free - np.median(free, axis=0)
        if len(_independent_columns(np.hstack([centred, centred**2]))) < 2 * len(kept):
            return None
    if len(kept) == flat.shape[1]:
        return values, logp
    slopes = np.linalg.lstsq(free - free[0], flat - flat[0])[0]

    def of_free(x: Array) -> Array:
        whole = flat[0] + (x - free[0]) @ slopes
        whole[:, kept] = x
        return logp((whole.round() if is_integer else whole).reshape(len(x), *values.shape[1:]))

    # A share that is lost in the rounding of the others cannot be recovered from them.
    return (free, of_free) if np.allclose(of_free(free), logp(values), atol=1e-3) else None


def _independent_columns(table: Array) -> np.ndarray:
    """Choose columns of which the rest are affine functions, by QR with pivoting."""
    # Rows are scaled too, so that one draw from a heavy tail does not hide the others.
    centred = table[1:] - table[0]
    scales = np.abs(centred).mean(axis=0)
    centred = centred / np.where(scales > 0, scales, 1)
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1)
    triangle, order = linalg.qr(centred, mode="r", pivoting=True)
    pivots = np.abs(np.diagonal(triangle))
    return np.sort(order[pivots > _SINGLE_PRECISION * pivots[0]])


def _without_atoms(values: Array) -> Array:
    """Drop the values that recur among continuous ones, since no density describes those."""
    if (values == values.round()).all():
        return values
    distinct, counts = np.unique(values, return_counts=True)
    return values[~np.isin(values, distinct[counts > 2]).reshape(len(values), -1).any(axis=1)]
