"""Telling a true edge of the support from a place where floating point gives out.

A probability such as Φ(9) rounds to 1, and exp(−800) to 0. The log density then drops to −∞ from
one point to the next, just as at an edge, although the model has probability beyond.
"""

from typing import Any

import numpy as np
from pytensor.graph import Apply
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from ....aliases import Mask, Values
from ...graph.nodes import name_of
from .snapshot import Snapshot

_EXACT = {"Switch", "Clip", "Maximum", "Minimum", "ScalarMaximum", "ScalarMinimum", "Second"}
_EXACT |= {"Abs", "Neg", "Sign", "Cast", "Identity", "Log", "Log1p", "Mod", "IntDiv"}
_EXACT |= {"Floor", "Ceil", "Trunc", "RoundHalfToEven", "RoundHalfAwayFromZero"}
_PRODUCTS = {"Mul", "TrueDiv", "Reciprocal", "Sqr", "Prod"}
_LIMITS = (0, 1, 2, np.inf)
"""The sizes at which functions such as the logistic, erf, erfc and exp come to rest."""


def saturates(model: Snapshot, inside: Values, outside: Values) -> bool:
    """Tell whether some step of the density reaches its limit between any of some pairs of points.

    Variables that are not given are held at zero.
    """
    nodes = [each for each in toposort([model.total]) if _can_saturate(each)]
    for row in range(len(next(iter(inside.values())))):
        before, after = (
            model.steps({name: each[row] for name, each in side.items()})
            for side in (inside, outside)
        )
        if any((_at_limit(node, after) & ~_at_limit(node, before)).any() for node in nodes):
            return True
    return False


def _can_saturate(node: Apply) -> bool:
    is_smooth = isinstance(node.op, Elemwise) or name_of(node) in ("Softmax", "Prod")
    return is_smooth and name_of(node) not in _EXACT and node.outputs[0].dtype.startswith("float")


def _at_limit(node: Apply, values: dict[Any, Any]) -> Mask:
    """Tell which entries of a result are at a limit, although no argument is."""
    name, result = name_of(node), values[node.outputs[0]]
    arguments = [values[each] for each in node.inputs]
    if name in ("Add", "Sub"):
        reached = np.any([np.abs(result) == np.abs(each) for each in arguments], axis=0)
    else:
        reached = np.isin(np.abs(result), (0, np.inf) if name in _PRODUCTS else _LIMITS)
    for each in arguments:
        is_plain = np.isfinite(each) & (each != 0)
        reached = reached & (is_plain.all() if name == "Prod" else is_plain)
    return reached
