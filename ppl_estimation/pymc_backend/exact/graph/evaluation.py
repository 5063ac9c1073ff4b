"""Evaluating PyTensor graphs at many points at once, with NumPy.

Compiling to C or numba takes seconds and gains little on whole batches, so nothing is compiled.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar
from pytensor.compile import Mode, SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Constant, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.db import RewriteDatabaseQuery
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from ....aliases import Array
from .kernels import use_kernels

Tensor = Any
"""A symbolic PyTensor variable."""

BATCH_SIZE = 2**20
"""The numbers that one pass through a graph may hold: few enough to stay near the processor."""

_UNWANTED = ["fusion", "inplace", "cxx_only", "BlasOpt", "local_uint_constant_indices"]
_UNWANTED += ["slogdet_specialization"]  # In PyTensor 2 it fails on a stack of matrices.
_LAST_STEP = (in2out(use_kernels), 200)
REWRITTEN = Mode("py", RewriteDatabaseQuery(["fast_run"], exclude=_UNWANTED)).register(_LAST_STEP)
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
            inner = inner_graph(op)
            results = rebuild(inner.outputs, dict(zip(inner.inputs, inputs, strict=True)))
        elif isinstance(op, CheckParameterValue):
            # The coordinates that we give a zero-sum variable cannot break its constraint.
            valid = [] if "zerosum" in op.msg else [pt.as_tensor(each) for each in inputs[1:]]
            results = [reduce(lambda term, ok: pt.switch(ok, term, -np.inf), valid, inputs[0])]
        elif isinstance(op, CAReduce) and not inputs[0].ndim:
            # PyMC sums some scalars along an axis, which NumPy does not allow.
            results = [inputs[0].astype(node.outputs[0].dtype)]
        elif isinstance(op, Elemwise) and node.outputs[0].dtype in ("float16", "float32"):
            inputs = [pt.cast(each, "float64") for each in inputs]
            results = (
                inputs if isinstance(op.scalar_op, scalar.Cast) else op.make_node(*inputs).outputs
            )
        else:
            results = node.clone_with_new_inputs(inputs, strict=False).outputs
        new.update(zip(node.outputs, results, strict=True))
    return [lookup(output) for output in outputs]


def entry(graph: Tensor, position: tuple[int, ...]) -> Tensor:
    """Return one entry of a graph, sparing the others what is done element by element."""

    @cache
    def of(variable: Tensor) -> Tensor:
        node = variable.owner
        if node and isinstance(node.op, Elemwise):
            return node.op.make_node(*map(of, node.inputs)).outputs[variable.index]
        axes = zip(position, variable.type.broadcastable, strict=True)
        return variable[tuple(0 if is_broadcast else at for at, is_broadcast in axes)]

    return of(graph)


def inner_graph(op: Any) -> Any:
    """Return the graph inside an operation, in a form that can be walked and copied."""
    return op.fgraph.unfreeze() if hasattr(op.fgraph, "unfreeze") else op.fgraph


def scalar_op(node: Any) -> Any:
    """Return what a node does to each element, or None if it does not act element by element."""
    return getattr(node.op, "scalar_op", None)


def core_op(node: Any) -> Any:
    """Return what a node does to each element, or to each member of a batch."""
    if isinstance(node.op, Elemwise):
        return node.op.scalar_op
    return node.op.core_op if isinstance(node.op, Blockwise) else node.op


def name_of(node: Any) -> str:
    """Name a node's operation. Modules differ between versions of PyTensor, but names do not."""
    return type(core_op(node)).__name__


def _function(inputs: Sequence[Tensor], outputs: Sequence[Tensor], mode: Mode) -> Any:
    with np.errstate(all="ignore"):
        return pytensor.function(list(inputs), list(outputs), mode=mode, on_unused_input="ignore")


def evaluate(constants: Sequence[Tensor]) -> list[Array]:
    """Return the values of expressions that have no inputs."""
    return list(_function([], constants, REWRITTEN)()) if constants else []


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


def stepwise(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[..., dict[Any, Any]]:
    """Return a function from one point to the value of every step on the way to the outputs."""
    every = list(ancestors(outputs))
    constants = {each: each.data for each in every if isinstance(each, Constant)}
    steps = [each for each in every if each not in constants]
    function = _function(inputs, steps, _VERBATIM)

    def call(*arrays: Array) -> dict[Any, Any]:
        with np.errstate(all="ignore"):
            return constants | dict(zip(steps, function(*arrays), strict=True))

    return call


def vectorise(
    inputs: Mapping[Tensor, tuple[int | None, ...]], outputs: Sequence[Tensor]
) -> Callable[..., list[Array]]:
    """Return a function of arrays that have leading batch axes.

    ``inputs`` gives each input's batch shape, with 1 for an axis along which it is broadcast.
    An output lacks the batch axes if it depends on no input.
    """
    batched = {each: pt.tensor(shape=(*batch, *each.type.shape)) for each, batch in inputs.items()}
    function = _function(list(batched.values()), vectorize_graph(outputs, batched), REWRITTEN)
    in_full = cache(lambda: vectorise({e: (None,) * len(b) for e, b in inputs.items()}, outputs))

    def call(*arrays: Array) -> list[Array]:
        try:
            with np.errstate(all="ignore"):
                return function(*arrays)
        except (AssertionError, ValueError):
            # After some operations PyTensor forgets that an axis of length 1 may be broadcast.
            if not any(1 in batch for batch in inputs.values()):
                raise
        axes = list(zip(arrays, map(len, inputs.values()), strict=True))
        lead = np.broadcast_shapes(*(array.shape[:n] for array, n in axes))
        return in_full()(*(np.broadcast_to(a, lead + a.shape[n:]) if n else a for a, n in axes))

    return call


def batches(count: int, work: int) -> list[slice]:
    """Split points, each of which needs ``work`` numbers, into batches of a good size."""
    step = max(1, BATCH_SIZE // work)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
