"""Likelihoods that broadcasting has given more terms than there are observations."""

import math
from collections.abc import Iterator

import pymc as pm
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor.math import Sum

from ...targets.model import Broadcast
from ...targets.variables import Shape
from ..graph.evaluator import evaluate
from ..graph.nodes import Tensor
from .variables import initial_point


def broadcast_likelihoods(model: pm.Model) -> list[Broadcast]:
    """Find each such observed variable or potential."""
    try:
        return [*_of_observed(model), *_of_potentials(model)]
    except (NotImplementedError, RuntimeError, TypeError, ValueError):
        return []  # What is wrong with such a model is said when its density is read.


def _shapes(model: pm.Model, graphs: list[Tensor]) -> list[Shape]:
    shapes = evaluate([each.shape for each in graphs], initial_point(model))
    return [tuple(each.tolist()) for each in shapes]


def _of_observed(model: pm.Model) -> Iterator[Broadcast]:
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
            yield Broadcast(variable.name, terms, data, math.prod(terms) // max(events, 1))


def _of_potentials(model: pm.Model) -> Iterator[Broadcast]:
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
            yield Broadcast(potential.name, shape, largest, shape[0])
