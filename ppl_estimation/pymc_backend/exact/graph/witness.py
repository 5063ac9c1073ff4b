"""The log density as PyMC's samplers see it, by a route that shares nothing with a snapshot."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.graph import graph_replace

from ....aliases import Array, Values
from ...functions import pointwise, unconstrained
from .evaluation import REWRITTEN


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
    function = pointwise(list(stand_ins.values()), [density], REWRITTEN)
    return lambda draws: function(draws)[0]


def precision_of(model: Any) -> float:
    """Return the relative rounding error of a model's own arithmetic."""
    return float(max(np.finfo(rv.dtype).eps for rv in model.free_RVs))
