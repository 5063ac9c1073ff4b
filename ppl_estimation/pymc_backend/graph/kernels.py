"""Whole-array versions of the operations that PyTensor's Python back end applies one by one."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.tensor import subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise

from ...aliases import Array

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


# These go by name, since their modules differ between versions of PyTensor.
_STACKED: dict[str, Callable[..., Array]] = {
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
}


def _kernel(op: Any) -> Callable[..., Any] | None:
    if isinstance(op, Elemwise):
        return _UFUNCS.get(type(op.scalar_op))
    if isinstance(op, Blockwise):
        stacked = _STACKED.get(type(op.core_op).__name__)
        return partial(stacked, op.core_op) if stacked else None
    return None if op.set_instead_of_inc or op.ignore_duplicates else partial(_scatter_add, op)


@node_rewriter([Elemwise, Blockwise, subtensor.AdvancedIncSubtensor])
def use_kernels(_: Any, node: Apply) -> list[Any] | None:
    """Put one of these in a node's place."""
    function = _kernel(node.op)
    return function and Apply(_NumPy(function), node.inputs, [node.outputs[0].type()]).outputs
