"""All that the classifiers keep of labelled rows."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from ..errors import InputError
from ..gaussian.arrays import Array, Columns, reject_non_finite
from ..gaussian.partitions import is_partitioned, reduce_partitions
from ..gaussian.patterns import PatternStats
from .inputs import as_input_error, check_rows, check_weights, fitted_columns, record_columns

FEW_ROWS = 2000
"""Up to this many rows are all kept, for the automatic prior to be weighed on."""

_LEAST_KEPT = 100
_CHUNK_ROWS = 1 << 15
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
    estimator: BaseEstimator, x: Any, y: Any, sample_weight: Any, *, reset: bool
) -> ClassStats:
    """Check and summarise the arguments of ``fit``. Dask collections are done by partition."""
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not is_partitioned(x):
        return _summarise(estimator, x, y, sample_weight, reset=reset)
    stats = reduce_partitions(_summarise_partition, operator.add, x, y, sample_weight)
    record_columns(estimator, stats.dim, stats.columns, reset=reset)
    return stats


def _summarise_partition(x: Any, y: Any, weights: Any) -> ClassStats:
    return _summarise(BaseEstimator(), x, y, weights, reset=True, whole=False)


def _summarise(
    estimator: BaseEstimator, x: Any, y: Any, sample_weight: Any, *, reset: bool, whole: bool = True
) -> ClassStats:
    rows = check_rows(estimator, x, reset=reset, scan=False)
    weights = check_weights(sample_weight, rows, all_zero_ok=not whole)
    labels = check_labels(y, rows)
    total = ClassStats({}, rows.shape[1], fitted_columns(estimator), labels.dtype)
    for start in range(0, len(rows), _CHUNK_ROWS):
        total += _summarise_chunk(total, rows, labels, weights, start)
    return total


def _summarise_chunk(
    before: ClassStats, rows: Array, labels: NDArray[Any], weights: Array | None, start: int
) -> ClassStats:
    codes, names = encode_labels(labels[start : start + _CHUNK_ROWS], start)
    _require_room(len(names), before.dim)
    order = start + np.argsort(codes.astype(np.uint16), kind="stable")
    groups, count, empty = {}, 0, 0
    for name, index in zip(names, np.split(order, np.cumsum(np.bincount(codes))[:-1]), strict=True):
        if weights is not None:
            index = index[weights[index] > 0]
        own, own_weights = rows[index], None if weights is None else weights[index]
        try:
            stats = PatternStats.from_rows(own, own_weights, before.columns)
        except InputError:
            reject_non_finite(rows if np.isinf(own).any() else np.nan_to_num(own), before.columns)
        count += len(own)
        if weights is not None or stats.n < len(own):
            empty += int(np.isnan(own).all(axis=1).sum())
        if stats.n:
            kept = _rows_to_keep(before.count + len(own), len(before.groups))
            own_weights = np.ones(len(own)) if own_weights is None else own_weights
            groups[name] = Group(stats, own[:kept].copy(), own_weights[:kept])
    return ClassStats(groups, before.dim, before.columns, labels.dtype, count, empty)


def check_labels(y: Any, rows: Array) -> NDArray[Any]:
    """Return one label for each row."""
    with as_input_error():
        labels = column_or_1d(y, warn=True)
    if len(labels) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but y has {len(labels)}")
    return labels


def encode_labels(labels: NDArray[Any], start: int = 0) -> tuple[NDArray[np.intp], list[Any]]:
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
