"""Likelihoods that broadcasting has given more terms than there are observations."""

import math
from collections.abc import Iterator

import pymc as pm
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor.math import Sum

from ..targets.variables import Shape
from .batching import Tensor
from .functions import INTERPRETED, initial_point, pointwise

ADVICE = "Look for a column (n, 1) that is broadcast against a vector (n,)."


def broadcast_likelihoods(model: pm.Model) -> list[str]:
    """Warn of each such observed variable or potential, with both shapes."""
    try:
        found = [*_of_observed(model), *_of_potentials(model)]
    except (NotImplementedError, RuntimeError, TypeError, ValueError):
        return []  # What is wrong with such a model is said when its density is read.
    return [
        f"The likelihood of {name} is broadcast to the shape {terms}, but its data have the shape "
        f"{data}, so each observation is counted {times:,} times. {ADVICE} The verdict is on the "
        "model as it is written."
        for name, terms, data, times in found
    ]


def _shapes(model: pm.Model, graphs: list[Tensor]) -> list[Shape]:
    shapes = pointwise(model.value_vars, [each.shape for each in graphs], INTERPRETED)
    return [tuple(each[0].astype(int).tolist()) for each in shapes(initial_point(model))]


def _of_observed(model: pm.Model) -> Iterator[tuple[str, Shape, Shape, int]]:
    if not (observed := model.observed_RVs):
        return
    values = [model.rvs_to_values[each] for each in observed]
    shapes = _shapes(model, [*model.logp(observed, sum=False), *values])
    for variable, terms, data in zip(observed, shapes, shapes[len(observed) :], strict=False):
        op = variable.owner.op
        events = math.prod(data[: len(data) - (getattr(op, "ndim_supp", 0) or 0)])
        if math.prod(terms) > max(events, 1) and not (
            isinstance(op, CustomDistRV) and terms == data
        ):
            yield variable.name, terms, data, math.prod(terms) // max(events, 1)


def _of_potentials(model: pm.Model) -> Iterator[tuple[str, Shape, Shape, int]]:
    """Catch the plain case, n × n terms from n values, since a potential declares no data."""
    for potential in model.potentials:
        (terms,) = model.replace_rvs_by_values([potential])
        while terms.owner and isinstance(terms.owner.op, Sum):
            terms = terms.owner.inputs[0]
        if terms.ndim != 2:
            continue
        roots = [each for each in ancestors([terms]) if not each.owner and hasattr(each, "ndim")]
        shape, *data = _shapes(model, [terms, *(e for e in roots if e not in model.value_vars)])
        largest = max(data, key=lambda each: (math.prod(each), len(each)), default=())
        if shape[0] == shape[1] == math.prod(largest) > 2:
            yield potential.name, shape, largest, shape[0]
