"""Graphs that compute only some entries of a log density: those of one block among several."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

from ....aliases import Index
from ...graph.nodes import Tensor
from .summands import Summand, Trace


class Selection:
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
