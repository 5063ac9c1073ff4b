"""Evaluating PyTensor graphs at many points at once, with NumPy.

Compiling to C or numba takes seconds and gains little on whole batches, so nothing is compiled.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar
from pytensor.compile import Mode, SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Constant, Op, node_rewriter, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import subtensor
from pytensor.tensor.elemwise import Elemwise

from ...gaussian.arrays import Array

Tensor = Any
"""A symbolic PyTensor variable."""

BATCH_SIZE = 2**20
"""The numbers that one pass through a graph may hold: few enough to stay near the processor."""

# PyTensor's Python back end would apply these to one element at a time.
_UFUNCS: dict[type, Callable[..., Any]] = {
    scalar.Add: lambda *terms: reduce(np.add, terms),
    scalar.Mul: lambda *factors: reduce(np.multiply, factors),
    scalar.Cast: np.copy,
    scalar.Identity: np.copy,
    scalar.Clip: np.clip,
    scalar.Second: lambda like, value: np.broadcast_arrays(like, value)[1].copy(),
    scalar.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    scalar.Log1mexp: lambda x: np.where(x < -0.7, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
}


class _NumPy(Op):
    """A node that calls a NumPy function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = np.asarray(self.function(*inputs), dtype=node.outputs[0].dtype)


def _scatter_add(op: Op, target: Array, values: Array, *indices: Any) -> Array:
    """Do what ``np.add.at`` does, several times faster."""
    if hasattr(op, "idx_list"):
        indices = subtensor.unflatten_index_variables(indices, op.idx_list)
    places = np.arange(target.size).reshape(target.shape)[tuple(indices)]
    sums = np.bincount(places.ravel(), np.broadcast_to(values, places.shape).ravel(), target.size)
    return target + sums.reshape(target.shape)


@node_rewriter([Elemwise, subtensor.AdvancedIncSubtensor])
def _use_numpy(_: Any, node: Apply) -> list[Tensor] | None:
    op = node.op
    if isinstance(op, Elemwise):
        function = _UFUNCS.get(type(op.scalar_op))
    else:
        function = (
            None if op.set_instead_of_inc or op.ignore_duplicates else partial(_scatter_add, op)
        )
    return function and Apply(_NumPy(function), node.inputs, [node.outputs[0].type()]).outputs


_UNWANTED = ["fusion", "inplace", "cxx_only", "BlasOpt", "local_uint_constant_indices"]
_LAST_STEP = (in2out(_use_numpy), 200)
_REWRITTEN = Mode("py", RewriteDatabaseQuery(["fast_run"], exclude=_UNWANTED)).register(_LAST_STEP)
_VERBATIM = Mode("py", RewriteDatabaseQuery(["minimum_compile"])).register(_LAST_STEP)


def rebuild(outputs: Sequence[Tensor], replacements: Mapping[Tensor, Tensor]) -> list[Tensor]:
    """Copy a graph with its data frozen, its inner graphs inlined and its sums in float64.

    PyTensor stores a constant such as 5 in one byte, and would take its log in float32. An invalid
    parameter gives −∞ in the copy, as it does in PyMC's samplers, and not an exception.
    """
    new = dict(replacements)

    def lookup(variable: Tensor) -> Tensor:
        if variable not in new and isinstance(variable, SharedVariable | Constant):
            data = variable.data if isinstance(variable, Constant) else variable.get_value()
            data = copy.copy(data)
            is_dense = isinstance(variable.type, pt.TensorType)
            new[variable] = pt.constant(data) if is_dense else variable.type.make_constant(data)
        return new.get(variable, variable)

    for node in toposort(outputs, blockers=list(replacements)):
        op, inputs = node.op, [lookup(each) for each in node.inputs]
        if isinstance(op, OpFromGraph):
            results = rebuild(op.inner_outputs, dict(zip(op.inner_inputs, inputs, strict=True)))
        elif isinstance(op, CheckParameterValue):
            # The coordinates that we give a zero-sum variable cannot break its constraint.
            valid = [] if "zerosum" in op.msg else [pt.as_tensor(each) for each in inputs[1:]]
            results = [reduce(lambda term, ok: pt.switch(ok, term, -np.inf), valid, inputs[0])]
        elif isinstance(op, Elemwise) and node.outputs[0].dtype in ("float16", "float32"):
            inputs = [pt.cast(each, "float64") for each in inputs]
            results = (
                inputs if isinstance(op.scalar_op, scalar.Cast) else op.make_node(*inputs).outputs
            )
        else:
            results = node.clone_with_new_inputs(inputs, strict=False).outputs
        new.update(zip(node.outputs, results, strict=True))
    return [lookup(output) for output in outputs]


def _function(inputs: Sequence[Tensor], outputs: Sequence[Tensor], mode: Mode) -> Any:
    with np.errstate(all="ignore"):
        return pytensor.function(list(inputs), list(outputs), mode=mode, on_unused_input="ignore")


def evaluate(constants: Sequence[Tensor]) -> list[Array]:
    """Return the values of expressions that have no inputs."""
    return list(_function([], constants, _REWRITTEN)()) if constants else []


def measure(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> tuple[list[Any], int]:
    """Return each output's shape, and how many numbers are computed anew for each point."""
    varying = set(inputs)
    for node in toposort(outputs):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
    steps = [each for each in ancestors(outputs) if each in varying and hasattr(each, "shape")]
    function = _function(inputs, [each.shape for each in (*outputs, *steps)], _VERBATIM)
    with np.errstate(all="ignore"):
        shapes = [
            tuple(s.tolist()) for s in function(*(np.full(i.type.shape, 0.5) for i in inputs))
        ]
    return shapes[: len(outputs)], max(1, sum(int(np.prod(s)) for s in shapes[len(outputs) :]))


def vectorise(
    inputs: Mapping[Tensor, tuple[int | None, ...]], outputs: Sequence[Tensor]
) -> Callable[..., list[Array]]:
    """Return a function of arrays that have leading batch axes.

    ``inputs`` gives each input's batch shape, with 1 for an axis along which it is broadcast.
    An output lacks the batch axes if it depends on no input.
    """
    batched = {each: pt.tensor(shape=(*batch, *each.type.shape)) for each, batch in inputs.items()}
    function = _function(list(batched.values()), vectorize_graph(outputs, batched), _REWRITTEN)

    def call(*arrays: Array) -> list[Array]:
        with np.errstate(all="ignore"):
            return function(*arrays)

    return call


def batches(count: int, work: int) -> list[slice]:
    """Split points, each of which needs ``work`` numbers, into batches of a good size."""
    step = max(1, BATCH_SIZE // work)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
