"""Proving from its graph that a log density is quadratic in some of its variables.

Probing a density at chosen points can miss a truncation far in a tail. Reading the graph cannot:
an operation that is not known to be polynomial gives an infinite degree.
"""

from collections.abc import Collection, Sequence
from math import inf

from pytensor import scalar
from pytensor.graph import Apply
from pytensor.graph.traversal import toposort
from pytensor.tensor import get_underlying_scalar_constant_value

from ...graph.nodes import Tensor, core_op

_ALL, _FIRST, _REST = slice(None), slice(1), slice(1, None)

# Operations go by name, since their modules differ between versions of PyTensor.
_LINEAR_IN = {
    **dict.fromkeys(["Add", "Sub", "Neg", "Identity", "MakeVector", "Join"], _ALL),
    **dict.fromkeys(["TrueDiv", "Sum", "CumOp", "Alloc", "Repeat", "ExtractDiag"], _FIRST),
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Split"], _FIRST),
    **dict.fromkeys(["Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"], _FIRST),
    **dict.fromkeys(["SpecifyShape", "ViewOp", "CheckAndRaise", "Assert"], _FIRST),
    **dict.fromkeys(["IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1"], slice(2)),
    **dict.fromkeys(["Switch", "Solve", "SolveTriangular", "CholeskySolve"], _REST),
}
# The options under which an operation is linear, and PyTensor's gradient of it is right.
_MODES: dict[str | None, dict[str, object]] = {
    "CumOp": {"mode": "add"},
    "AdvancedIncSubtensor": {"ignore_duplicates": False},
}
_PRODUCTS = {"Mul", "Dot", "BatchedDot", "StructuredDot", "Convolve1d"}


def degree(outputs: Sequence[Tensor], inputs: Collection[Tensor]) -> float:
    """Bound from above the degree of ``outputs`` as polynomials in ``inputs``."""
    degrees = dict.fromkeys(inputs, 1.0)
    for node in toposort(outputs):
        of_inputs = [degrees.get(each, 0.0) for each in node.inputs]
        if any(of_inputs):
            degrees.update(dict.fromkeys(node.outputs, _of_node(node, of_inputs)))
    return max(degrees.get(each, 0.0) for each in outputs)


def _of_node(node: Apply, degrees: list[float]) -> float:
    op = core_op(node)
    name = type(op).__name__ if type(op).__module__.startswith("pytensor.") else None
    if name in ("Shape", "Shape_i"):
        return 0.0
    # Whatever the operation, an integer result is rounded, and so is one of low precision.
    if any(getattr(each.type, "dtype", None) != "float64" for each in node.outputs):
        return inf
    if any(getattr(op, option, value) != value for option, value in _MODES.get(name, {}).items()):
        return inf
    if name in _LINEAR_IN:
        linear = range(len(degrees))[_LINEAR_IN[name]]
        return inf if any(d for i, d in enumerate(degrees) if i not in linear) else max(degrees)
    if name in _PRODUCTS:
        return sum(degrees)
    if name == "Second":
        return degrees[1]
    if name == "Sqr":
        return 2 * degrees[0]
    if name == "Pow":
        power = get_underlying_scalar_constant_value(node.inputs[1], raise_not_constant=False)
        return float(power) * degrees[0] if not hasattr(power, "owner") and power in (1, 2) else inf
    if isinstance(op, scalar.Cast):
        return degrees[0]
    return inf
