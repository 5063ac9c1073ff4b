"""What an exact posterior costs, counted in numbers computed.

Counts are the same on every machine, as times are not. A 2 GHz core computes about 150 million
such numbers in a second.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

import numpy as np

from ...aliases import Array, Values
from ...errors import NoExactPosterior
from ...progress import Progress

CHEAP = 4.5e8
"""The numbers that take about three seconds."""

_DRAWS = 4000
"""The draws that are scored against a posterior in a usual check."""
# By the number of scalars that are integrated: the points and the calls that a search and a grid
# usually take, and the numbers that go into the marginal of one Gaussian scalar.
_POINTS = {1: 4_000, 2: 45_000, 3: 1_000_000}
_CALLS = {1: 100, 2: 300, 3: 300}
_MARGINAL = {1: 1.5e6, 2: 1.5e7}
_EACH_POINT, _EACH_CALL = 100, 1e5
"""The bookkeeping beside the density itself."""
EACH_GRAPH = 6e7
"""Preparing the graphs of one more form of independent block takes as long as these numbers."""
_OVERRUN = 2
"""A posterior that is harder than its counts suggest is given up at this multiple of the limit."""


def of_quadrature(scalars: int, work: float) -> float:
    """Estimate the cost of integrating, and scoring draws, if a point takes ``work`` numbers."""
    return (_POINTS[scalars] + _DRAWS) * (work + _EACH_POINT) + _CALLS[scalars] * _EACH_CALL


def of_linear_algebra(size: int, work: float) -> float:
    """Estimate the same for one Gaussian. Matrix products are far quicker for each number."""
    return (size + 4) * work + size**3 / 50 + _DRAWS * size * (10 + size / 30)


def of_both(scalars: int, size: int, work: float) -> float:
    """Estimate the same for ``size`` Gaussian scalars, given a few that are integrated."""
    return of_quadrature(scalars, work / 2) + size * _MARGINAL[scalars]


class TooCostly(NoExactPosterior):
    """The posterior would cost more than its budget."""


class Budget:
    """A limit on the cost of one posterior. It also reports the progress of long work."""

    def __init__(self, limit: float = inf) -> None:
        self._limit, self._reserved, self._spent = limit, 0.0, 0.0
        self._progress: Progress | None = None

    def reserve(self, cost: float, task: str) -> None:
        """Set aside the cost of a task, or refuse now if it will not fit."""
        self._reserved += cost
        if self._reserved > self._limit:
            raise TooCostly(
                f"no cheap exact posterior: {task} would compute about {self._reserved:.1e} "
                f"numbers, and the limit is {self._limit:.1e}"
            )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count points within a block. What a finished posterior evaluates later is free."""
        self._progress = Progress("Integrating the posterior", "points")
        try:
            yield
        finally:
            self._progress = None

    def metered(self, density: Callable[[Values], Array], work: float) -> Callable[[Values], Array]:
        """Return a density that counts the points at which it is evaluated."""
        step = max(1, int(CHEAP / 3 / (work + _EACH_POINT)))

        def evaluate(values: Values) -> Array:
            count = len(next(iter(values.values())))
            if self._progress is None or not count:
                return density(values)
            self._spent += count * (work + _EACH_POINT) + _EACH_CALL
            if self._spent > _OVERRUN * self._limit:
                raise TooCostly("no cheap exact posterior: quadrature needs unusually many points")
            parts = []
            for start in range(0, count, step):
                parts.append(density({n: v[start : start + step] for n, v in values.items()}))
                self._progress.add(len(parts[-1]))
            return np.concatenate(parts)

        return evaluate
