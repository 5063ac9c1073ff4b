"""Statistics of rows with missing cells, kept apart by which cells they have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..aliases import Array, Columns, Index
from ..validation import reject_non_finite
from .stats import (
    GaussianStats,
    column_order,
    empty_stats,
    summarise_rows,
    take_columns,
    unchecked_stats,
)

Pattern = tuple[int, ...]
"""The positions of the columns that a row has."""


def split_by_pattern(rows: Array, least: int = 1) -> Iterator[tuple[Pattern, Index]]:
    """Yield each pattern of present cells, the empty one too, with the positions of its rows.

    Those of fewer than ``least`` rows are passed over.
    """
    present = ~np.isnan(rows)
    packed = np.packbits(present, axis=1)
    order = np.lexsort(packed.T)
    starts = np.flatnonzero((packed[order[1:]] != packed[order[:-1]]).any(axis=1)) + 1
    edges = np.concatenate([[0], starts, [len(rows)]])
    for at in np.flatnonzero(np.diff(edges) >= least).tolist():
        index = order[edges[at] : edges[at + 1]]
        yield tuple(present[index[0]].nonzero()[0].tolist()), index


@dataclass(frozen=True, eq=False)
class PatternStats:
    """``GaussianStats`` of the present cells for each pattern. Merged with ``+``.

    They are sufficient for a Gaussian whose values are missing at random. A row with no values
    says nothing, and is not counted.
    """

    dim: int
    parts: Mapping[Pattern, GaussianStats]
    columns: Columns | None = None

    @classmethod
    def from_rows(
        cls, rows: Array, weights: Array | None = None, columns: Columns | None = None
    ) -> "PatternStats":
        """Summarise rows in which NaN marks a missing cell."""
        if not rows.shape[1]:
            return cls(0, {}, columns)
        whole = summarise_rows(rows, weights, columns)
        if np.isfinite(whole.scatter).all():
            return cls.of(whole)
        parts = {}
        for pattern, index in split_by_pattern(rows):
            if pattern:
                part = summarise_rows(
                    rows[index[:, None], pattern], None if weights is None else weights[index]
                )
                if not np.isfinite(part.scatter).all():
                    reject_non_finite(np.where(np.isnan(rows), 0.0, rows), columns)
                if part.n:
                    parts[pattern] = part
        return cls(rows.shape[1], parts, columns)

    @classmethod
    def of(cls, stats: GaussianStats) -> "PatternStats":
        """Wrap the statistics of complete rows."""
        return cls(stats.dim, {tuple(range(stats.dim)): stats} if stats.n else {}, stats.columns)

    @property
    def n(self) -> float:
        """The number of rows with at least one value."""
        return sum(part.n for part in self.parts.values())

    @property
    def complete(self) -> GaussianStats:
        """The statistics of the rows with no missing cell."""
        part = self.parts.get(tuple(range(self.dim))) or empty_stats(self.dim)
        return unchecked_stats(part.n, part.mean, part.scatter, self.columns)

    def column(self, index: int) -> GaussianStats:
        """Return the statistics of every value that one column has."""
        total = empty_stats(1)
        for pattern, part in self.parts.items():
            if index in pattern:
                total += take_columns(part, [pattern.index(index)])
        return total

    def aligned(self, columns: Columns | None, dim: int) -> "PatternStats":
        """Put the columns in another order, matching by name if both sides have names."""
        order = column_order(self.columns, self.dim, columns, dim)
        if order == sorted(order):
            return self
        parts = {}
        for pattern, part in self.parts.items():
            moved = tuple(new for new, old in enumerate(order) if old in pattern)
            parts[moved] = take_columns(part, [pattern.index(order[new]) for new in moved])
        return PatternStats(dim, parts, columns)

    def __add__(self, other: "PatternStats") -> "PatternStats":
        parts = dict(self.parts)
        for pattern, part in other.aligned(self.columns, self.dim).parts.items():
            parts[pattern] = parts[pattern] + part if pattern in parts else part
        return PatternStats(self.dim, parts, self.columns)
