"""Taking a log density apart into summands, and computing only those of one block."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from ....aliases import Array, Index
from ...graph.nodes import Tensor, name_of

_MOVES = {"DimShuffle", "Reshape", "SpecifyShape", "Alloc", "ViewOp"}
_MOVES |= {"Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"}


class Summand(NamedTuple):
    """An expression whose entries add to a log density, each times a constant weight.

    An entry of a condition adds 0 if it holds, and otherwise −∞.
    """

    leaf: Tensor
    weights: Array
    is_condition: bool


class Trace:
    """Where the entries of a graph come from. ``steps`` holds each step's value at some point."""

    def __init__(self, total: Tensor, inputs: Sequence[Tensor], steps: Mapping[Any, Any]) -> None:
        self.steps, self.varying = steps, set(inputs)
        for node in toposort([total]):
            if name_of(node) not in ("Shape", "Shape_i") and self.varying.intersection(node.inputs):
                self.varying.update(node.outputs)

    def is_move(self, node: Apply) -> bool:
        """Tell whether a node only copies entries of its first argument to fixed places."""
        return type(node.op).__name__ in _MOVES and self.varying.isdisjoint(node.inputs[1:])

    def origins(self, node: Apply, argument: int) -> Index:
        """Return the flat place in an argument of each entry of an elementwise step or a move."""
        shape = np.shape(self.steps[node.inputs[argument]])
        places = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        if isinstance(node.op, Elemwise):
            return np.broadcast_to(places, np.shape(self.steps[node.outputs[0]])).ravel()
        results: list[list[Any]] = [[None]]
        node.op.perform(node, [places, *(self.steps[each] for each in node.inputs[1:])], results)
        return np.ravel(results[0][0])

    def summands(
        self, term: Tensor, weights: Array | None = None, is_condition: bool = False
    ) -> Iterator[Summand]:
        """Yield the expressions in a term that cannot be taken apart. Weights are flat."""
        weights = np.ones(np.size(self.steps[term])) if weights is None else weights
        node = term.owner if term in self.varying else None
        passed = node and self._passed_on(node, weights, is_condition)
        if not (node and passed):
            yield Summand(term, weights, is_condition)
            return
        for index, theirs in passed.items():
            argument = node.inputs[index]
            if isinstance(node.op, Elemwise) or self.is_move(node):
                places, size = self.origins(node, index), np.size(self.steps[argument])
                theirs = np.bincount(places, np.where(weights == 0, 0, theirs), size)
            if theirs.any():
                is_test = is_condition or (name_of(node) == "Switch" and index == 0)
                yield from self.summands(argument, theirs, is_test)

    def _passed_on(self, node: Apply, weights: Array, is_condition: bool) -> dict[int, Array]:
        """Return the weights that a step gives its arguments, or none if it is not a sum."""
        is_elementwise = isinstance(node.op, Elemwise)
        name, every = name_of(node) if is_elementwise else type(node.op).__name__, node.inputs
        if node.outputs[0].dtype != ("bool" if is_condition else "float64"):
            return {}
        if self.is_move(node) or name in ("TensorFromScalar", "ScalarFromTensor", "Identity"):
            return {0: weights}
        if name == ("All" if is_condition else "Sum"):
            shape = np.shape(self.steps[every[0]])
            kept = np.empty(shape, dtype=bool).any(node.op.axis, keepdims=True).shape
            return {0: np.broadcast_to(weights.reshape(kept), shape).ravel()}
        if name == "MakeVector":
            return dict(enumerate(weights[:, None]))
        if not is_elementwise:
            return {}
        if name == ("AND" if is_condition else "Add"):
            return dict.fromkeys(range(len(every)), weights)
        return {} if is_condition else self._scaled(node, weights)

    def _scaled(self, node: Apply, weights: Array) -> dict[int, Array]:
        """Do the same for an elementwise step that is linear in what varies."""
        name = name_of(node)
        varying = [i for i, each in enumerate(node.inputs) if each in self.varying]
        fixed = {
            i: np.ravel(self.steps[each])[self.origins(node, i)]
            for i, each in enumerate(node.inputs)
            if i not in varying
        }
        if name in ("Sub", "Neg"):
            return {0: weights, 1: -weights} if name == "Sub" else {0: -weights}
        if name == "Switch" and 0 in fixed:
            return {1: np.where(fixed[0], weights, 0), 2: np.where(fixed[0], 0, weights)}
        if name == "Switch" and 2 in fixed and np.isneginf(fixed[2]).all() and (weights >= 0).all():
            return {0: weights, 1: weights}
        if name == "Mul" and len(varying) == 1:
            return {varying[0]: reduce(np.multiply, fixed.values(), weights)}
        return {0: weights / fixed[1]} if name == "TrueDiv" and varying == [0] else {}


class BlockSelection:
    """A choice among members, by the value of ``selector``. A table has a row for each member."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self.selector = trace, pt.dscalar("the block")
        self._taken: dict[tuple[Tensor, bytes], Tensor] = {}

    def row(self, table: Any) -> Tensor:
        """Return the chosen member's row of a table."""
        if (table == table[0]).all():
            return pt.constant(table[0], dtype=table.dtype)
        return pt.constant(table, dtype=table.dtype)[self.selector.astype("int64")]

    def total(self, summand: Summand, places: Sequence[Index]) -> Tensor:
        """Return what a summand adds at the chosen member's places, which may be none."""
        table = np.full((len(places), max(map(len, places))), np.concatenate(places)[0])
        weights = np.zeros(table.shape)
        for row, own in enumerate(places):
            if own.size:
                table[row] = np.pad(own, (0, table.shape[1] - own.size), mode="edge")
                weights[row, : own.size] = summand.weights[own]
        values = self._take(summand.leaf, table)
        values = pt.switch(values, 0.0, -np.inf) if summand.is_condition else values
        values = values if weights.all() else pt.switch(self.row(weights != 0), values, 0.0)
        return (self.row(weights) * values).sum()

    def _take(self, variable: Tensor, table: Index) -> Tensor:
        """Return the entries at some flat places, as one entry if they are all at one place."""
        table = table[:, :1] if (table == table[:, :1]).all() else table
        if (key := (variable, table.tobytes())) not in self._taken:
            self._taken[key] = self._gather(variable, table)
        return self._taken[key]

    def _gather(self, variable: Tensor, table: Index) -> Tensor:
        trace, node = self._trace, variable.owner
        values = np.ravel(trace.steps[variable])
        if variable not in trace.varying:
            return self.row(values[table])
        if table.shape[1] == values.size and (table == np.arange(values.size)).all():
            return pt.specify_shape(pt.as_tensor(variable).ravel(), values.shape)
        if node and isinstance(node.op, Elemwise):
            taken = [
                self._take(e, trace.origins(node, i)[table]) for i, e in enumerate(node.inputs)
            ]
            return node.op.make_node(*taken).outputs[variable.index]
        if node and trace.is_move(node):
            return self._take(node.inputs[0], trace.origins(node, 0)[table])
        return pt.specify_shape(pt.as_tensor(variable).ravel()[self.row(table)], table.shape[1:])
