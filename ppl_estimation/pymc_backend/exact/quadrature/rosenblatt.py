"""The map between points of a grid and independent normal scores (Rosenblatt's transform).

Each coordinate is scored against its distribution given the coordinates before it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ....aliases import Array, Index
from ...graph.evaluator import batches
from .grid import DEGREE, TO_COEFFICIENTS, TO_INTEGRAL, Grid
from .table import Tabulation, bisect


class Rosenblatt:
    """Scores and draws for the density on a grid."""

    def __init__(self, grid: Grid) -> None:
        self._axes, self._joints = grid.axes, [grid.values]
        for axis in grid.axes[:0:-1]:
            self._joints.insert(0, self._joints[0] @ axis.weights)
        self._first = Tabulation(grid.axes[0], self._joints[0])

    def scores(self, points: Array) -> Array:
        """Score points. One that is beyond the grid gets an infinite score."""
        scores = np.empty(points.shape)
        scores[:, 0] = self._first.score(points[:, 0])
        for index, axis in list(enumerate(self._axes))[1:]:
            for rows, before, integrals in self._conditionals(points[:, :index]):
                (panel, place), each = axis.locate(points[rows, index]), np.arange(len(rows))
                within = chebyshev.chebval(place, integrals[each, panel].T, tensor=False)
                scores[rows, index] = special.ndtri(np.clip(before[each, panel] + within, 0, 1))
        return scores

    def points(self, scores: Array) -> Array:
        """Invert :meth:`scores`."""
        points = np.empty(scores.shape)
        points[:, 0] = self._first.quantile(scores[:, 0])
        for index, axis in list(enumerate(self._axes))[1:]:
            panels, excess = np.empty(len(scores), dtype=int), special.ndtr(scores[:, index])
            series = np.empty((DEGREE + 2, len(scores)))
            for rows, before, integrals in self._conditionals(points[:, :index]):
                panel, each = (before <= excess[rows, None]).sum(axis=1) - 1, np.arange(len(rows))
                panels[rows], series[:, rows] = panel, integrals[each, panel].T
                excess[rows] -= before[each, panel]
            ones = np.ones(len(scores))
            cumulative: Any = partial(chebyshev.chebval, c=series, tensor=False)
            place = bisect(cumulative, excess, -ones, ones)
            points[:, index] = axis.edges[panels] + axis.halves[panels] * (place + 1)
        return points

    def _conditionals(self, given: Array) -> Iterator[tuple[Index, Array, Array]]:
        """Yield the distribution of the next coordinate, for rows that share a cell of the grid.

        It comes as the probability before each panel, and a Chebyshev series for that within it.
        """
        count = given.shape[1]
        joint, axis = self._joints[count], self._axes[count]
        located = [each.locate(t) for each, t in zip(self._axes, given.T, strict=False)]
        cells = np.ravel_multi_index([panel for panel, _ in located], joint.shape[:count])
        order = np.argsort(cells)
        for group in np.split(order, 1 + np.flatnonzero(np.diff(cells[order]))):
            for batch in batches(len(group), len(axis.nodes)):
                rows = group[batch]
                block, basis = [], np.ones((len(rows), 1))
                for earlier, (panel, place) in zip(self._axes, located, strict=False):
                    block.append(earlier.panels[panel[rows[0]]])
                    lagrange = chebyshev.chebvander(place[rows], DEGREE) @ TO_COEFFICIENTS.T
                    basis = (basis[:, :, None] * lagrange[:, None]).reshape(len(rows), -1)
                lines = basis @ joint[np.ix_(*block)].reshape(basis.shape[1], -1)
                lines = np.maximum(lines, 1e-290)
                integrals = lines[:, axis.panels] @ TO_INTEGRAL * axis.halves[:, None]
                integrals /= integrals.sum(axis=(1, 2), keepdims=True)
                masses = integrals.sum(axis=2)
                yield rows, np.cumsum(masses, axis=1) - masses, integrals
