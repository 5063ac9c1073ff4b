"""All that the classifiers keep of labelled rows."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..gaussian.partitions import is_partitioned
from ..gaussian.patterns import PatternStats
from ..names import find_levels
from .inputs import as_input_error
from .levels import Known, LevelCounts

FEW_ROWS = 2000
"""Up to this many rows are all kept, for the automatic prior to be weighed on."""

_LEAST_KEPT = 100
"""About this many rows in all are kept of the longest table. A judgement of speed against noise."""

_MOST_CELLS = 1 << 28
"""The scatter matrices of all classes may have this many entries, which is 2 GB."""

_MOST_PATTERN_CELLS = 1 << 24
"""EM holds several matrices for each pattern of missing cells, which then take about 1 GB."""


class Group(NamedTuple):
    """One class: the statistics of all its rows, and its first rows with their weights."""

    stats: PatternStats
    rows: Array
    weights: Array
    texts: NDArray[np.object_] | None = None
    """The levels of the first rows, if there are categorical columns."""
    levels_only: float = 0.0
    """The weight of the rows that have levels but no numbers."""

    @property
    def n(self) -> float:
        """The weight of the rows with any value."""
        return self.stats.n + self.levels_only

    def joined(self, later: "Group") -> "Group":
        """Add the rows that follow."""
        texts = [each.texts for each in (self, later) if each.texts is not None]
        return Group(
            self.stats + later.stats,
            np.vstack([self.rows, later.rows]),
            np.hstack([self.weights, later.weights]),
            np.vstack(texts) if texts else None,
            self.levels_only + later.levels_only,
        )

    def trimmed(self, size: int, counted: Sequence[bool]) -> "Group":
        """Keep ``size`` rows, and only the levels of the columns that are still counted."""
        texts = None if self.texts is None else np.where(counted, self.texts[:size], np.array(None))
        rows, weights = self.rows[:size].copy(), self.weights[:size].copy()
        return Group(self.stats, rows, weights, texts, self.levels_only)


@dataclass(frozen=True)
class ClassStats:
    """A ``Group`` for each label that has had a value. Merged, in order, with ``+``.

    ``dim`` and ``columns`` are of the numeric columns, and ``levels`` of the others.
    """

    groups: Mapping[Any, Group]
    dim: int
    columns: Columns | None
    label_type: np.dtype[Any]
    diagonal: bool
    """Whether only the diagonals of the scatters can be relied on."""
    count: int = 0
    """The number of rows, whatever their weight."""
    empty: int = 0
    """How many of them had no values."""
    levels: tuple[LevelCounts, ...] = ()

    @property
    def positions(self) -> list[int]:
        """Where X has its categorical columns."""
        return [column.position for column in self.levels]

    @cached_property
    def known(self) -> Known:
        """The levels of each categorical column, by its position."""
        return {column.position: sorted(column.levels) for column in self.levels}

    @property
    def numeric(self) -> Index:
        """Where X has its numeric columns."""
        return np.delete(np.arange(self.dim + len(self.levels)), self.positions)

    @property
    def names(self) -> Columns | None:
        """The names of all the columns of X, if it has any."""
        names = list(self.columns or ())
        for column in self.levels:
            if column.name is None:
                return None
            names.insert(column.position, column.name)
        return tuple(names) or None

    def __add__(self, other: "ClassStats") -> "ClassStats":
        if self.positions != other.positions:
            raise InputError(
                "the parts of X differ in which columns are categorical; give those the type "
                "'category' or 'string'"
            )
        groups, count = dict(self.groups), self.count + other.count
        for label, new in other.groups.items():
            groups[label] = groups[label].joined(new) if label in groups else new
        require_room(len(groups), self.dim)
        require_few_patterns(sum(len(g.stats.parts) - 1 for g in groups.values()), self.dim)
        levels = tuple(map(operator.add, self.levels, other.levels))
        kept, counted = (
            self.rows_to_keep(count, len(groups)),
            [c.counts is not None for c in levels],
        )
        return ClassStats(
            {label: group.trimmed(kept, counted) for label, group in groups.items()},
            self.dim,
            self.columns,
            np.promote_types(self.label_type, other.label_type),
            self.diagonal or other.diagonal,
            count,
            self.empty + other.empty,
            levels,
        )

    def rows_to_keep(self, count: int, classes: int) -> int:
        """Bound the rows kept of each class. Unlike a prior, a discount matters at any size."""
        return rows_for_prior(min(count, FEW_ROWS + 1) if self.levels else count, classes)


def rows_for_prior(count: int, classes: int) -> int:
    """Bound the rows of each class that weigh a prior. The more data, the less a prior matters.

    The bound never rises, so what is kept does not depend on how the data were divided.
    """
    if count <= FEW_ROWS:
        return FEW_ROWS
    return max(max(FEW_ROWS**2 // count, _LEAST_KEPT) // max(classes, 1), 2)


def require_room(classes: int, dim: int) -> None:
    """Refuse scatter matrices that would not fit in memory."""
    if classes * dim**2 > _MOST_CELLS:
        raise InputError(
            f"{classes:,} classes of {dim:,} columns are too many: classes × columns² may be at "
            f"most {_MOST_CELLS:,}; check that y holds classes, or use fewer columns"
        )


def require_few_patterns(patterns: int, dim: int) -> None:
    """Refuse more patterns of missing cells than EM can hold."""
    if patterns > (most := _MOST_PATTERN_CELLS // (dim**2 + 100)):
        raise InputError(
            f"the classes have over {most:,} patterns of missing cells, the limit for {dim:,} "
            "columns; drop the columns or rows that miss most, or impute"
        )


def sort_labels(labels: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """Return distinct labels in order, as ``classes_`` holds them."""
    try:
        return np.array(sorted(set(labels)), dtype=dtype)
    except TypeError as error:
        raise InputError(f"the labels must all be text, or all numbers: {error}") from error


def check_labels(y: Any, rows: Array) -> NDArray[Any]:
    """Return one label for each row."""
    with as_input_error():
        labels = column_or_1d(y, warn=True)
    if len(labels) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but y has {len(labels)}")
    return labels


def spelt_as(classes: NDArray[Any], y: Any) -> Any:
    """Write numbers or flags as the classes that a command read from a file as text."""
    if is_partitioned(y) or not all(isinstance(label, str) for label in classes):
        return y
    if (labels := np.asarray(y)).dtype.kind not in "biuf":
        return y
    values, codes = np.unique(labels, return_inverse=True)
    found = find_levels(classes.tolist(), values.tolist())
    return classes[found[codes]] if (found >= 0).all() else y


def encode_labels(labels: NDArray[Any], start: int = 0) -> tuple[Index, list[Any]]:
    """Give the labels codes by first appearance, and refuse any that are not classes."""
    codes, names = pd.factorize(labels)
    if codes.min() < 0:
        raise InputError(f"y has a missing label (NaN) at row index {start + codes.argmin()}")
    with as_input_error(), np.errstate(invalid="ignore"):
        distinct = np.repeat(sort_labels(names.tolist()), 3)
        kind = type_of_target(distinct, input_name="y", raise_unknown=True)
    if kind not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: y is {kind}, but must hold classes")
    return codes, names.tolist()
