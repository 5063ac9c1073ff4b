"""The log density as PyMC's samplers see it, by a route that shares nothing with a snapshot."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import graph_replace

from ....aliases import Array, Values
from ...graph.evaluator import REWRITTEN
from ...model.variables import unconstrained


def own_log_density(model: Any) -> Callable[[Values], Array]:
    """Return ``model.logp`` as a function of constrained values, by way of its transforms."""
    stand_ins = {rv: rv.type(name=rv.name) for rv in model.free_RVs}
    values = stand_ins | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    forward = replace_rvs_by_values(unconstrained(model), rvs_to_values=values)
    replacements = {
        value: value.type.filter_variable(each.astype(value.dtype))
        for value, each in zip(model.value_vars, forward, strict=True)
    }
    density = graph_replace(model.logp(jacobian=False), replacements, strict=False)
    inputs = list(stand_ins.values())
    function = pm.compile(inputs, density, mode=REWRITTEN, on_unused_input="ignore")

    @np.errstate(all="ignore")
    def point_by_point(draws: Values) -> Array:
        columns = [np.asarray(draws[each.name], dtype=each.dtype) for each in inputs]
        return np.array([function(*point) for point in zip(*columns, strict=True)], dtype=float)

    return point_by_point


def precision_of(model: Any) -> float:
    """Return the relative rounding error of a model's own arithmetic."""
    return float(max(np.finfo(rv.dtype).eps for rv in model.free_RVs))
