"""From the arguments of ``fit`` to the statistics of each class, a chunk of rows at a time."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ..aliases import Array, Columns, Index
from ..columns.frames import without_missing_codes
from ..columns.identifiers import why_not_levels
from ..columns.kinds import JUDGED_VALUES
from ..columns.reading import Reading
from ..errors import InputError
from ..gaussian.partitions import is_partitioned, reduce_partitions
from ..gaussian.patterns import PatternStats
from ..gaussian.stats import stats_by_group, unchecked_stats
from ..validation import reject_non_finite
from .class_stats import (
    ClassStats,
    Group,
    check_labels,
    encode_labels,
    require_few_patterns,
    require_room,
)
from .inputs import check_weights, reading_of, record_columns, with_reading
from .levels import Cells, Known, LevelCounts, Texts, read_cells, require_one_spelling

_CHUNK_CELLS, _LEAST_CHUNK_ROWS = 1 << 21, 4096
"""Rows are summarised 16 MB at a time to bound memory, but never so few that calls dominate."""

_NUMERIC: Known = {}

_LARGE_CELLS = 1 << 20
"""A table with fewer does not repay the loading of compiled code."""


def summarise_classes(
    estimator: BaseEstimator,
    x: Any,
    y: Any,
    sample_weight: Any,
    *,
    reset: bool,
    diagonal: bool = False,
    known: Known | None = _NUMERIC,
) -> ClassStats:
    """Check and summarise the arguments of ``fit``. Dask collections are done by partition.

    The ``known`` columns are categorical. With None, their types say which are.
    """
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not is_partitioned(x):
        cells = read_cells(estimator, x, known, reset=reset)
        stats = _summarise(cells, y, check_weights(sample_weight, cells.numbers), diagonal)
    else:
        stats = _summarise_partitions(estimator, x, y, sample_weight, reset, diagonal, known)
    earlier = [] if reset else np.asarray(getattr(estimator, "classes_", ())).tolist()
    if new := [label for label in stats.groups if label not in earlier]:
        require_one_spelling([*earlier, *new], getattr(y, "dtype", None), "y")
    return stats


def _summarise_partitions(
    estimator: BaseEstimator,
    x: Any,
    y: Any,
    sample_weight: Any,
    reset: bool,
    diagonal: bool,
    known: Known | None,
) -> ClassStats:
    if reset and any(dtype.kind in "OUMm" for dtype in getattr(x, "dtypes", ())):
        # The first rows settle what each column is, for every partition.
        cells = read_cells(estimator, _first_rows(x), known, reset=True)
        known = {own.position: () for own in cells.texts}
    elif reset:
        vars(estimator).pop("_provenance", None)
    summarise = partial(_summarise_partition, diagonal, known, reading_of(estimator))
    stats = reduce_partitions(summarise, operator.add, x, y, sample_weight)
    names = list(getattr(x, "columns", [None]))
    columns = tuple(names) if all(isinstance(name, str) for name in names) else None
    record_columns(estimator, stats.dim + len(stats.levels), columns, reset=reset)
    for own in stats.levels if reset and columns else ():
        if not why_not_levels(len(own.levels), own.rows):
            where = f"column {own.name!r} of X"
            require_one_spelling(sorted(own.levels), x.dtypes.iloc[own.position], where)
    return stats


def _first_rows(x: Any) -> Any:
    """Fetch the top of a Dask data frame's first partition that has any rows."""
    for partition in x.partitions:
        if len(rows := partition.map_partitions(lambda own: own.head(JUDGED_VALUES)).compute()):
            break
    return rows


def _summarise_partition(
    diagonal: bool, known: Known | None, reading: Reading, x: Any, y: Any, sample_weight: Any
) -> ClassStats:
    cells = read_cells(with_reading(BaseEstimator(), reading), x, known, reset=True)
    cells = cells._replace(numbers=without_missing_codes(cells.numbers, reading.document()))
    weights = check_weights(sample_weight, cells.numbers, all_zero_ok=True)
    return _summarise(cells, y, weights, diagonal)


def _summarise(cells: Cells, y: Any, weights: Array | None, diagonal: bool) -> ClassStats:
    rows, columns, texts = cells
    labels, levels = check_labels(y, rows), tuple(LevelCounts(*own[:2], {}) for own in texts)
    total = ClassStats({}, rows.shape[1], columns, labels.dtype, diagonal, levels=levels)
    step = max(_CHUNK_CELLS // (total.dim + 4), _LEAST_CHUNK_ROWS)
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        codes, names = encode_labels(labels[at], start)
        require_room(len(names), total.dim)
        own = [each._replace(codes=each.codes[at]) for each in texts]
        chunk = _Chunk(rows[at], own, codes, None if weights is None else weights[at])
        try:
            total += chunk.summarised(names, total, is_large=rows.size >= _LARGE_CELLS)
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
    texts: Sequence[Texts]
    codes: Index
    weights: Array | None

    def summarised(self, names: Sequence[Any], before: ClassStats, *, is_large: bool) -> ClassStats:
        """Return what these rows add to those before them."""
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(names))), kind="stable")
        ends = np.bincount(self.codes).cumsum()[:-1]
        weights = np.ones(len(order)) if self.weights is None else self.weights
        members = np.split(order, ends)
        if self.weights is not None:
            members = [index[weights[index] > 0] for index in members]
        found = before.diagonal and before.dim and self._diagonal_stats(members, weights)
        if not found and is_large and self.weights is None:
            whole = stats_by_group(self.rows, self.codes, members, before.columns)
            found = list(map(PatternStats.of, whole))
        parts = found or self._pattern_stats(order, ends, before.columns)
        count, empty = sum(map(len, members)), 0
        kept = before.rows_to_keep(before.count + count, len(before.groups))
        has_level = np.any([each.codes >= 0 for each in self.texts], axis=0)
        groups = {}
        for name, stats, index in zip(names, parts, members, strict=True):
            levels_only, first = 0.0, index[:kept]
            if stats.complete.n < len(index) or self.weights is not None:
                blank = index[np.isnan(self.rows[index]).all(axis=1)]
                named = blank[has_level[blank]] if self.texts else blank[:0]
                levels_only, empty = float(weights[named].sum()), empty + len(blank) - len(named)
            if stats.n or levels_only:
                cells = [each.cells(first) for each in self.texts]
                texts = np.column_stack(cells) if cells else None
                groups[name] = Group(stats, self.rows[first], weights[first], texts, levels_only)
        levels = tuple(LevelCounts.of(each, self.codes, names, weights) for each in self.texts)
        return replace(before, groups=groups, count=count, empty=empty, levels=levels)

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
            require_few_patterns(patterns, rows.shape[1])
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
