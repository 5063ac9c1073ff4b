"""Taking a log density apart, as far as it is a sum or a test that several conditions hold."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise

from .evaluation import Tensor, name_of

_LINEAR = {"Sum", "TrueDiv", "DimShuffle", "Subtensor", "SpecifyShape", "Alloc"}
_CONJUNCTIONS = {"All", "AND", "MakeVector", "DimShuffle", "TensorFromScalar", "ScalarFromTensor"}


class Summands:
    """The parts of a log density. ``steps`` holds the value of each step at some point."""

    def __init__(self, total: Tensor, inputs: Sequence[Tensor], steps: Mapping[Any, Any]) -> None:
        self._total, self._steps, self._varying = total, steps, set(inputs)
        for node in toposort([total]):
            if name_of(node) not in ("Shape", "Shape_i") and self._varying.intersection(
                node.inputs
            ):
                self._varying.update(node.outputs)

    def leaves(self) -> list[Tensor]:
        """List the expressions that cannot be taken apart."""
        found: list[Tensor] = []

        def note(leaf: Tensor) -> Any:
            found.append(leaf)
            return np.array(True)

        self.share(self._total, note)
        return found

    def share(self, term: Tensor, is_selected: Callable[[Tensor], Any]) -> Tensor:
        """Return what the selected entries of the leaves add to a term."""
        node = term.owner
        is_open = node and term in self._varying and not isinstance(node.op, Blockwise)
        name = name_of(node) if is_open else None
        inputs = list(node.inputs) if name else []
        varying = [i for i, each in enumerate(inputs) if each in self._varying]
        if name in ("Add", "Sub", "Neg", "Identity"):
            summed = list(range(len(inputs)))
        elif name == "Switch" and 0 not in varying:
            summed = [1, 2]
        elif name == "Switch" and 2 not in varying and np.isneginf(self._steps[inputs[2]]).all():
            inputs[0], summed = self._holds(inputs[0], is_selected), [1]
        elif (name == "Mul" and len(varying) == 1) or (name in _LINEAR and varying == [0]):
            summed = varying
        else:
            return pt.switch(is_selected(term), term, np.zeros((), term.dtype))
        for i in summed:
            inputs[i] = self.share(inputs[i], is_selected)
        return node.op.make_node(*inputs).outputs[0]

    def _holds(self, condition: Tensor, is_selected: Callable[[Tensor], Any]) -> Tensor:
        """Return a condition on the selected entries alone."""
        if condition not in self._varying:
            return condition
        node = condition.owner
        if node and name_of(node) in _CONJUNCTIONS and condition.dtype == "bool":
            inputs = [self._holds(each, is_selected) for each in node.inputs]
            return node.op.make_node(*inputs).outputs[0]
        return pt.switch(is_selected(condition), condition, np.ones((), condition.dtype))
