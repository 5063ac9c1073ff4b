"""Evaluating a graph at thousands of points, in whichever way is quicker for that graph."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar.loop import ScalarLoop
from pytensor.scan.op import Scan

from ..aliases import Array
from .exact.graph.evaluation import Tensor, rebuild, scalar_op, vectorise

__all__ = ["Batched", "Tensor"]

_BATCH_WORK = 6_000_000
"""The numbers that one pass through a graph computes: few enough to stay near the processor."""
_CALL_COST, _LOOP_COST = 6000, 200
"""In arithmetic operations: one call of a compiled function, and one step of a loop in it."""
_SHORT_ROW, _WORTH_COMPILING = 8, 25_000
"""NumPy is several times slower on short rows, such as a mixture has for each observation."""
_OUT_OF_RANGE = (ArithmeticError, AssertionError, IndexError, ValueError, np.linalg.LinAlgError)


class Batched:
    """A function of arrays whose first axis lists points. Where it raises, it gives NaN.

    NumPy takes whole batches at about the speed of compiled code, with no wait for a compiler. A
    graph that has a loop or many short rows, or that cannot be vectorised, is compiled and called
    point by point.

    Attributes
    ----------
    cost : int
        About how many arithmetic operations one point takes.
    """

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        # Operations with inner graphs would be applied to one point at a time.
        self._inputs, self._outputs = list(inputs), (outputs := rebuild(outputs, {}))
        data = [each.data for each in ancestors(outputs) if isinstance(each, Constant)]
        longest = max((max(np.shape(each), default=1) for each in data), default=1)
        varying, has_loop, self.cost, in_short_rows = set(inputs), False, 0, 0
        for node in toposort(outputs):
            if varying.intersection(node.inputs) and "Shape" not in type(node.op).__name__:
                varying.update(node.outputs)
                has_loop |= isinstance(node.op, Scan) or isinstance(scalar_op(node), ScalarLoop)
                shape: tuple[int | None, ...] = getattr(node.outputs[0].type, "shape", ())
                self.cost += (size := _size(shape, longest))
                in_short_rows += size * (len(shape) > 1 and 1 < (shape[-1] or 0) <= _SHORT_ROW)
        self.is_compiled = has_loop or in_short_rows > _WORTH_COMPILING
        self.cost += has_loop * (_CALL_COST + _LOOP_COST * longest)
        self._shapes: list[tuple[int, ...]] | None = None

    @cached_property
    def _function(self) -> Callable[..., list[Array]]:
        if not self.is_compiled:
            # Some operations make a function of their own, for which C would be compiled.
            without_c = pytensor.config.change_flags(cxx="")
            with suppress(NotImplementedError, TypeError, ValueError):
                batches = dict.fromkeys(self._inputs, (None,))
                return without_c(without_c(vectorise)(batches, self._outputs))
        with pytensor.config.change_flags(numba__fastmath=False):
            function = pm.compile(
                self._inputs, self._outputs, mode="NUMBA", on_unused_input="ignore"
            )
        function.trust_input = True

        def by_points(*arrays: Array) -> list[Array]:
            arrays = tuple(np.ascontiguousarray(each) for each in arrays)
            rows = [function(*[each[at, ...] for each in arrays]) for at in range(len(arrays[0]))]
            return [np.array(each) for each in zip(*rows, strict=True)]

        return by_points

    def __call__(self, *arrays: Array) -> list[Array]:
        count, step = len(arrays[0]), max(_BATCH_WORK // max(self.cost, 1), 1)
        pieces: list[tuple[slice, list[Array]]] = []
        waiting = [slice(at, min(at + step, count)) for at in range(0, count, step)]
        failure: Exception | None = None
        while waiting:
            rows = waiting.pop()
            try:
                with np.errstate(all="ignore"):
                    pieces.append((rows, self._function(*(each[rows] for each in arrays))))
            except _OUT_OF_RANGE as error:
                failure, middle = error, (rows.start + rows.stop) // 2
                if middle > rows.start:
                    waiting += [slice(rows.start, middle), slice(middle, rows.stop)]
        if pieces and self._shapes is None:
            pairs = zip(pieces[0][1], self._outputs, strict=True)
            self._shapes = [part.shape[part.ndim - each.ndim :] for part, each in pairs]
        if self._shapes is None and failure:
            raise failure
        shapes = self._shapes or [tuple(n or 0 for n in each.type.shape) for each in self._outputs]
        results = [np.full((count, *shape), np.nan) for shape in shapes]
        for rows, parts in pieces:
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return results


def _size(shape: Sequence[int | None], longest: int) -> int:
    """Guess that one axis of unknown length is as long as the data, and that any other is short."""
    unknown = list(shape).count(None)
    return math.prod(n for n in shape if n) * (longest * 3 ** (unknown - 1) if unknown else 1)
