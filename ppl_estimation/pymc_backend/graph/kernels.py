"""Whole-array versions of the operations that PyTensor's Python back end applies one by one."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.tensor import subtensor
from pytensor.tensor.basic import Join, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import Shape, Shape_i

from ...aliases import Array


def _switch(condition: Array, yes: Array, no: Array) -> Array:
    """Do what ``np.where`` does. Most switches are guards, which go one way everywhere."""
    if (is_yes := condition.all()) or not condition.any():
        shape = np.broadcast_shapes(condition.shape, yes.shape, no.shape)
        return np.broadcast_to(yes if is_yes else no, shape)
    return np.where(condition, yes, no)


_UFUNCS: dict[type, Callable[..., Any]] = {
    scalar.Add: lambda *terms: reduce(np.add, terms),
    scalar.Mul: lambda *factors: reduce(np.multiply, factors),
    scalar.Cast: np.copy,
    scalar.Identity: np.copy,
    scalar.Clip: np.clip,
    scalar.Second: lambda like, value: np.broadcast_arrays(like, value)[1].copy(),
    scalar.Switch: _switch,
    scalar.Sigmoid: lambda x: 1 / (1 + np.exp(-x)),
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


def _cholesky(op: Any, matrices: Array) -> Array:
    """Factorise a stack by columns. A matrix that is not positive definite gives NaN."""
    matrices = matrices if op.lower else matrices.mT
    roots = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j] - (roots[..., j:, :j] @ roots[..., j, :j, None])[..., 0]
        roots[..., j:, j] = column / np.sqrt(column[..., :1])
    roots[np.isnan(roots[..., -1, -1])] = np.nan
    return roots if op.lower else roots.mT


def _solve_triangular(op: Any, matrices: Array, right: Array) -> Array:
    """Solve a stack of triangular systems by substitution."""
    right = right[..., None] if op.b_ndim == 1 else right
    size = matrices.shape[-1]
    solution = np.empty(np.broadcast_shapes((*matrices.shape[:-1], 1), right.shape))
    for i in range(size) if op.lower else reversed(range(size)):
        done = slice(i) if op.lower else slice(i + 1, size)
        known = np.einsum("...j,...jk->...k", matrices[..., i, done], solution[..., done, :])
        pivot = 1.0 if op.unit_diagonal else matrices[..., i, i, None]
        solution[..., i, :] = (right[..., i, :] - known) / pivot
    return solution[..., 0] if op.b_ndim == 1 else solution


def _join(node: Apply, *arrays: Array) -> Array:
    """Concatenate stacks, of which some may be the same for every point."""
    op, core = node.op.core_op, len(node.op.outputs_sig[0])
    # The axis is an input before PyTensor 3.
    axis, parts = (op.axis, arrays) if hasattr(op, "axis") else (arrays[0].item(), arrays[1:])
    lead = np.broadcast_shapes(*(each.shape[:-core] for each in parts))
    spread = [np.broadcast_to(each, lead + each.shape[-core:]) for each in parts]
    return np.concatenate(spread, int(axis) % core - core)


# These go by name, since their modules differ between versions of PyTensor.
_STACKED: dict[str, Callable[..., Array]] = {
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
}


def _kernel(node: Apply) -> Callable[..., Any] | None:
    op = node.op
    if isinstance(op, Elemwise):
        return _UFUNCS.get(type(op.scalar_op))
    if isinstance(op, Blockwise):
        if isinstance(op.core_op, Join):
            return partial(_join, node)
        stacked = _STACKED.get(type(op.core_op).__name__)
        return partial(stacked, op.core_op) if stacked else None
    return None if op.set_instead_of_inc or op.ignore_duplicates else partial(_scatter_add, op)


@node_rewriter([Shape, Shape_i])
def fold_shapes(_: Any, node: Apply) -> list[Any] | None:
    """Write a known shape as a constant. Vectorised, it would seem to vary with the point."""
    shape = node.inputs[0].type.shape
    known = shape if isinstance(node.op, Shape) else shape[node.op.i]
    return None if None in np.ravel(known) else [pt.constant(np.array(known, "int64"))]


@node_rewriter([Split])
def split_by_slices(_: Any, node: Apply) -> list[Any]:
    """Write the gradient of a concatenation as slices, which can be vectorised."""
    whole, *axis, lengths = node.inputs  # The axis is an input before PyTensor 3.
    axis = pt.get_scalar_constant_value(axis[0]) if axis else node.op.axis
    before, ends = (slice(None),) * int(axis % whole.ndim), pt.cumsum(lengths)
    parts = [whole[*before, ends[at] - lengths[at] : ends[at]] for at in range(len(node.outputs))]
    return [old.type.filter_variable(new) for old, new in zip(node.outputs, parts, strict=True)]


@node_rewriter([pt.true_div])
def divide_once(_: Any, node: Apply) -> list[Any] | None:
    """Multiply an array by a scalar's reciprocal, as a compiler would if it might round freely."""
    array, divisor = node.inputs
    if all(array.type.broadcastable) or not all(divisor.type.broadcastable):
        return None
    product = array * pt.reciprocal(divisor.astype(node.outputs[0].dtype))
    return [product] if product.type == node.outputs[0].type else None


@node_rewriter([Elemwise, Blockwise, subtensor.AdvancedIncSubtensor])
def use_kernels(_: Any, node: Apply) -> list[Any] | None:
    """Put one of these in a node's place."""
    function = _kernel(node)
    return function and Apply(_NumPy(function), node.inputs, [node.outputs[0].type()]).outputs
