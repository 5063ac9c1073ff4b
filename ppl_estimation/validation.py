"""Turning what users pass into checked float arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .aliases import Array, Columns
from .errors import InputError


def as_floats(value: Any, name: str) -> Array:
    """Convert to float64 without losing anything. Masked and missing cells become NaN."""
    if hasattr(value, "isna") and hasattr(value, "__dask_graph__"):
        raise InputError(
            f"{name} is a Dask collection, and this needs all of its rows in memory; "
            "call compute() on it, or on a sample of it"
        )
    try:
        if hasattr(value, "isna"):
            for column, series in value.items() if value.ndim == 2 else [(value.name, value)]:
                if series.dtype.kind not in "biuf" and not _all_numbers(series.dropna()):
                    raise InputError(f"column {column!r} of {name} is not numeric")
            return np.asarray(value.to_numpy(dtype=np.float64, na_value=np.nan))
        array = np.asanyarray(value)
        if array.dtype.kind not in "biufO":
            raise InputError(f"{name} must hold real numbers, not values of type {array.dtype}")
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from error


def _all_numbers(values: Iterable[Any]) -> bool:
    return all(hasattr(value, "__float__") and not np.iscomplexobj(value) for value in values)


def as_finite(value: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """Return a finite, read-only copy. One number may stand for any shape that holds one."""
    array = as_floats(value, name).copy()
    if shape is not None and array.shape != shape:
        if array.size != 1 or np.prod(shape) != 1:
            raise InputError(f"{name} must have shape {shape}, not {array.shape}")
        array = array.reshape(shape)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return frozen(array)


def as_vector(value: ArrayLike, name: str) -> Array:
    """Return a finite, read-only vector with at least one entry."""
    vector = np.atleast_1d(as_finite(value, name))
    if vector.ndim != 1 or not vector.size:
        raise InputError(f"{name} must be a vector, not an array of shape {vector.shape}")
    return vector


def as_positive(value: ArrayLike, name: str) -> float:
    """Return one finite number above zero."""
    number = float(as_finite(value, name, ()))
    if number <= 0:
        raise InputError(f"{name} must be positive, not {number:g}")
    return number


def as_level(alpha: ArrayLike) -> float:
    """Return the level of a test."""
    if (level := as_positive(alpha, "alpha")) >= 1:
        raise InputError(f"alpha must be between 0 and 1, not {level:g}")
    return level


def as_count(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_columns(names: Iterable[str] | None, dim: int) -> Columns | None:
    """Return ``dim`` distinct names, or None for unnamed columns."""
    if names is None:
        return None
    columns = (names,) if isinstance(names, str) else tuple(names)
    if len(columns) != dim or not all(isinstance(name, str) for name in columns):
        raise InputError(f"columns must be {dim} strings, not {columns!r}")
    name, count = Counter(columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"column {name!r} appears {count} times")
    return tuple(map(str, columns))


def as_rows(x: Any, name: str = "x") -> tuple[Array, Columns | None]:
    """Return a (rows, columns) array, and the column names if all are strings.

    A vector is one column. The values are not scanned: see :func:`reject_non_finite`.
    """
    rows = as_floats(x, name)
    if rows.ndim > 2:
        raise InputError(f"{name} must be a table of rows, not an array of shape {rows.shape}")
    if rows.ndim < 2:
        rows = rows.reshape(-1, 1)
    if not rows.shape[1]:
        raise InputError(f"{name} has no columns")
    names = list(x.columns) if hasattr(x, "columns") else [getattr(x, "name", None)]
    named = len(names) == rows.shape[1] and all(isinstance(column, str) for column in names)
    return rows, as_columns(map(str, names) if named else None, rows.shape[1])


def column_name(columns: Sequence[str] | None, index: int) -> str:
    """Refer to a column in a message, by name if it has one."""
    return f"column {columns[index]!r}" if columns else f"column {index}"


def reject_non_finite(rows: Array, columns: Columns | None) -> NoReturn:
    """Raise the error that explains why statistics of ``rows`` were not finite."""
    for is_bad, kind, remedy in (
        (np.isinf, "infinite", ""),
        (np.isnan, "missing (NaN)", "; drop those rows, or use maximum_likelihood, which has EM"),
    ):
        row, column = np.nonzero(is_bad(rows))
        if row.size:
            raise InputError(
                f"{column_name(columns, column[0])} has {np.sum(column == column[0])} {kind} "
                f"value(s), the first at row index {row[0]}{remedy}"
            )
    largest = int(np.abs(rows).max(axis=0).argmax())
    raise InputError(f"{column_name(columns, largest)} is too large to square; rescale it")


def frozen(array: ArrayLike) -> Array:
    """Mark an array that the caller owns as read-only."""
    result = np.asarray(array, dtype=np.float64)
    result.flags.writeable = False
    return result
