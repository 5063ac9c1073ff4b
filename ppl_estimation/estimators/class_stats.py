"""All that the classifiers keep of labelled rows."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..gaussian.partitions import is_partitioned, reduce_partitions
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import unchecked_stats
from ..validation import reject_non_finite
from .inputs import as_input_error, check_rows, check_weights, fitted_columns, record_columns

FEW_ROWS = 2000
"""Up to this many rows are all kept, for the automatic prior to be weighed on."""

_LEAST_KEPT = 100
_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 1 << 21, 4096
_MOST_CELLS = 1 << 28
"""The scatter matrices of all classes may have this many entries, which is 2 GB."""

_MOST_PATTERN_CELLS = 1 << 24
"""EM holds several matrices for each pattern of missing cells, which then take about 1 GB."""


class Group(NamedTuple):
    """One class: the statistics of all its rows, and its first rows with their weights."""

    stats: PatternStats
    rows: Array
    weights: Array


@dataclass(frozen=True)
class ClassStats:
    """A ``Group`` for each label that has had a value. Merged, in order, with ``+``."""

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

    def __add__(self, other: "ClassStats") -> "ClassStats":
        groups, count = dict(self.groups), self.count + other.count
        for label, new in other.groups.items():
            old = groups.get(label)
            groups[label] = (
                new
                if old is None
                else Group(
                    old.stats + new.stats,
                    np.vstack([old.rows, new.rows]),
                    np.hstack([old.weights, new.weights]),
                )
            )
        _require_room(len(groups), self.dim)
        _require_few_patterns(sum(len(g.stats.parts) - 1 for g in groups.values()), self.dim)
        kept = _rows_to_keep(count, len(groups))
        return ClassStats(
            {
                label: Group(g.stats, g.rows[:kept].copy(), g.weights[:kept].copy())
                for label, g in groups.items()
            },
            self.dim,
            self.columns,
            np.promote_types(self.label_type, other.label_type),
            self.diagonal or other.diagonal,
            count,
            self.empty + other.empty,
        )


def _rows_to_keep(count: int, classes: int) -> int:
    """Bound the rows kept of each class. The more data there are, the less a prior matters.

    The bound never rises, so what is kept does not depend on how the data were divided.
    """
    if count <= FEW_ROWS:
        return FEW_ROWS
    return max(max(FEW_ROWS**2 // count, _LEAST_KEPT) // max(classes, 1), 2)


def _require_room(classes: int, dim: int) -> None:
    if classes * dim**2 > _MOST_CELLS:
        raise InputError(
            f"{classes:,} classes of {dim:,} columns are too many: classes × columns² may be at "
            f"most {_MOST_CELLS:,}; check that y holds classes, or use fewer columns"
        )


def _require_few_patterns(patterns: int, dim: int) -> None:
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


def summarise_classes(
    estimator: BaseEstimator,
    x: Any,
    y: Any,
    sample_weight: Any,
    *,
    reset: bool,
    diagonal: bool = False,
) -> ClassStats:
    """Check and summarise the arguments of ``fit``. Dask collections are done by partition."""
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not is_partitioned(x):
        rows = check_rows(estimator, x, reset=reset, scan=False)
        weights = check_weights(sample_weight, rows)
        return _summarise(rows, y, weights, fitted_columns(estimator), diagonal)
    summarise = partial(_summarise_partition, diagonal)
    stats = reduce_partitions(summarise, operator.add, x, y, sample_weight)
    record_columns(estimator, stats.dim, stats.columns, reset=reset)
    return stats


def _summarise_partition(diagonal: bool, x: Any, y: Any, sample_weight: Any) -> ClassStats:
    holder = BaseEstimator()
    rows = check_rows(holder, x, reset=True, scan=False)
    weights = check_weights(sample_weight, rows, all_zero_ok=True)
    return _summarise(rows, y, weights, fitted_columns(holder), diagonal)


def _summarise(
    rows: Array, y: Any, weights: Array | None, columns: Columns | None, diagonal: bool
) -> ClassStats:
    labels = check_labels(y, rows)
    total = ClassStats({}, rows.shape[1], columns, labels.dtype, diagonal)
    step = max(_CHUNK_CELLS // (total.dim + 4), _LEAST_CHUNK_ROWS)
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        codes, names = encode_labels(labels[at], start)
        _require_room(len(names), total.dim)
        chunk = _Chunk(rows[at], codes, None if weights is None else weights[at])
        try:
            total += chunk.summarised(names, total)
        except InputError:
            # A chunk can say only where it has an infinite cell, and not where the table does.
            if np.isinf(chunk.rows).any():
                reject_non_finite(rows, columns)
            raise
    return total


@dataclass
class _Chunk:
    """Some rows, with classes coded from 0."""

    rows: Array
    codes: Index
    weights: Array | None

    def summarised(self, names: Sequence[Any], before: ClassStats) -> ClassStats:
        """Return what these rows add to those before them."""
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(names))), kind="stable")
        ends = np.bincount(self.codes).cumsum()[:-1]
        weights = np.ones(len(order)) if self.weights is None else self.weights
        members = [index[weights[index] > 0] for index in np.split(order, ends)]
        found = before.diagonal and self._diagonal_stats(members, weights)
        parts = found or self._pattern_stats(order, ends, before.columns)
        count, empty = sum(map(len, members)), 0
        kept = _rows_to_keep(before.count + count, len(before.groups))
        groups = {}
        for name, stats, index in zip(names, parts, members, strict=True):
            if stats.complete.n < len(index) or self.weights is not None:
                empty += int(np.isnan(self.rows[index]).all(axis=1).sum())
            if stats.n:
                groups[name] = Group(stats, self.rows[index[:kept]], weights[index[:kept]])
        return replace(before, groups=groups, count=count, empty=empty)

    def _pattern_stats(
        self, order: Index, ends: Index, columns: Columns | None
    ) -> list[PatternStats]:
        # Reading in order and writing by class is twice as quick as the other way round.
        places, grouped = np.empty_like(order), np.empty(self.rows.shape)
        places[order] = np.arange(len(order))
        grouped[places] = self.rows
        parts, patterns = [], 0
        for rows, index in zip(np.split(grouped, ends), np.split(order, ends), strict=True):
            weights = None if self.weights is None else self.weights[index]
            parts.append(PatternStats.from_rows(rows, weights, columns))
            patterns += len(parts[-1].parts) - 1
            _require_few_patterns(patterns, rows.shape[1])
        return parts

    def _diagonal_stats(self, members: Sequence[Index], weights: Array) -> list[PatternStats]:
        """Skip the products of different columns. Gives nothing unless every cell is finite."""
        from ..gaussian.kernels import column_moments

        origins = self.rows[[index[0] if len(index) else 0 for index in members]]
        rows, weights = np.ascontiguousarray(self.rows), np.ascontiguousarray(weights)
        counts, means, squares = column_moments(rows, self.codes, weights, origins)
        if not np.isfinite(squares).all():
            return []
        stats = map(unchecked_stats, counts, means, map(np.diag, squares))
        return [PatternStats.of(each) for each in stats]


def check_labels(y: Any, rows: Array) -> NDArray[Any]:
    """Return one label for each row."""
    with as_input_error():
        labels = column_or_1d(y, warn=True)
    if len(labels) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but y has {len(labels)}")
    return labels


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
