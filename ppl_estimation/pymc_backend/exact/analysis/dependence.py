"""Proving from a graph which scalars meet in the entries of some expressions.

Each entry of each step is labelled with one scalar on which it depends, and the scalars that meet
in an entry are linked. An operation that is not known to keep entries apart links all that it sees.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from scipy.sparse import coo_array, csgraph

from ....aliases import Index
from ...graph.nodes import Tensor, name_of

NONE = -1
"""The label of an entry that depends on no scalar."""

# The operations that only move entries about, and the arguments whose entries those are.
_MOVES = {
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Alloc"], slice(1)),
    **dict.fromkeys(["Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"], slice(1)),
    **dict.fromkeys(["SpecifyShape", "ViewOp", "Repeat", "ExtractDiag", "Split"], slice(1)),
    **dict.fromkeys(["IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1"], slice(2)),
    **dict.fromkeys(["MakeVector", "Join"], slice(None)),
}
_ALONG_AXES = {"Softmax", "LogSoftmax", "CumOp"}
_LARGEST_PRODUCT = 2e7
"""The most terms of a matrix product that are traced one by one: 160 MB of labels."""


class Dependence:
    """The labels of a graph's entries.

    Parameters
    ----------
    scalars : {input: a label for each entry}
    steps : {variable: its value at some point}
        They give the shapes, and the values of what depends on no scalar.
    """

    def __init__(
        self, outputs: Sequence[Tensor], scalars: Mapping[Tensor, Index], steps: Mapping[Any, Any]
    ) -> None:
        self.labels, self._steps = dict(scalars), steps
        self._count = 1 + max(each.max() for each in scalars.values())
        self._links = [np.empty((2, 0), dtype=int)]
        for node in toposort(outputs):
            if name_of(node) not in ("Shape", "Shape_i") and any(
                each in self.labels for each in node.inputs
            ):
                for output, labels in zip(node.outputs, self._of_node(node), strict=True):
                    self.labels[output] = np.broadcast_to(labels, np.shape(steps.get(output, 0)))

    def blocks(self) -> Index:
        """Give the same number to scalars that are linked, directly or not."""
        links = np.hstack(self._links)
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (self._count, self._count))
        return csgraph.connected_components(graph, directed=False)[1]

    def merge(self, labels: Index, axis: Any = None, keepdims: bool = False) -> Index:
        """Link the scalars along some axes, and return one of them in their place."""
        chosen = labels.max(axis, keepdims=True, initial=NONE)
        differ = (labels != NONE) & (labels != chosen)
        self._links.append(
            np.stack([labels[differ], np.broadcast_to(chosen, labels.shape)[differ]])
        )
        return chosen if keepdims else chosen.squeeze(axis)

    def _together(self, labels: Sequence[Index]) -> Index:
        return self.merge(np.stack(np.broadcast_arrays(*labels)), axis=0)

    def _of(self, variable: Tensor) -> Index:
        return self.labels.get(variable, np.full((1,) * getattr(variable, "ndim", 0), NONE))

    def _of_node(self, node: Apply) -> list[Index]:
        op, name = node.op, name_of(node)
        if isinstance(op, Elemwise):
            labels = self._elementwise(name, node.inputs)
        elif isinstance(op, CAReduce) or type(op).__name__ in _ALONG_AXES:
            keepdims = node.outputs[0].ndim == node.inputs[0].ndim
            labels = self.merge(self._of(node.inputs[0]), op.axis, keepdims)
        elif name == "Dot" and (product := self._product(*node.inputs)) is not None:
            labels = product
        elif isinstance(op, Blockwise):
            batch = op.batch_ndim(node)
            cores = [self.merge(self._of(e), tuple(range(batch, e.ndim))) for e in node.inputs]
            labels = self._together(cores)
            return [np.expand_dims(labels, tuple(range(batch, e.ndim))) for e in node.outputs]
        elif name in _MOVES and (moved := self._moved(node, _MOVES[name])) is not None:
            return moved
        else:
            labels = self._together([self.merge(self._of(each)) for each in node.inputs])
        return [labels] * len(node.outputs)

    def _elementwise(self, name: str, inputs: Sequence[Tensor]) -> Index:
        labels = [self._of(each) for each in inputs]
        if name == "Second":
            return labels[1]
        if name == "Switch" and inputs[0] not in self.labels:
            return np.where(self._steps[inputs[0]], labels[1], labels[2])
        for factor in inputs if name == "Mul" else ():
            if factor not in self.labels:
                labels = [np.where(self._steps[factor] == 0, NONE, each) for each in labels]
        return self._together(labels)

    def _product(self, left: Tensor, right: Tensor) -> Index | None:
        """Follow a matrix product, in which a constant's zeros keep scalars apart."""
        a, b = self._steps[left], self._steps[right]
        if min(a.ndim, b.ndim) < 2 or a.size * b.size / max(1, a.shape[-1]) > _LARGEST_PRODUCT:
            return None
        factors = [(left, (..., None)), (right, (..., None, slice(None), slice(None)))]
        labels = [self._of(each)[axes] for each, axes in factors]
        for each, axes in factors:
            if each not in self.labels:
                labels = [np.where(self._steps[each][axes] == 0, NONE, one) for one in labels]
        return self.merge(self._together(labels), axis=-2)

    def _moved(self, node: Apply, moved: slice) -> list[Index] | None:
        """Apply an operation to the labels themselves, unless it could alter them."""
        arguments = [self._steps[each] for each in node.inputs]
        places = range(len(arguments))[moved]
        if name_of(node) == "Join" and node.inputs[0].ndim == 0:
            places = places[1:]
        is_picked = any(e in self.labels for i, e in enumerate(node.inputs) if i not in places)
        holds_labels = node.outputs[0].dtype == "float64" or name_of(node) == "DimShuffle"
        if is_picked or not holds_labels or not getattr(node.op, "set_instead_of_inc", True):
            return None
        for i in places:
            arguments[i] = np.full(np.shape(arguments[i]), 1.0) + self._of(node.inputs[i])
        results: list[list[Any]] = [[None] for _ in node.outputs]
        node.op.perform(node, arguments, results)
        return [np.asarray(result).astype(int) - 1 for (result,) in results]
