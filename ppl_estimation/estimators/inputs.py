"""What an estimator is given: scikit-learn's checks with our errors, and Dask's partitions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ..aliases import Array, Columns, Seed
from ..columns.frames import (
    holds_compact_dates,
    is_text,
    judge_series,
    needs_reading,
    new_numbers,
    series_numbers,
    warn_of,
    without_missing_codes,
)
from ..columns.options import CellOptions
from ..columns.reading import Reading
from ..columns.types import ColumnType
from ..errors import InputError
from ..gaussian.partitions import is_partitioned, map_partitions
from ..saving import Provenance
from ..validation import as_floats, reject_non_finite

RandomState = Seed | np.random.RandomState
_Method = TypeVar("_Method", bound=Callable[..., Any])
Estimator = TypeVar("Estimator", bound=BaseEstimator)


@contextmanager
def as_input_error() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as ``InputError``, in one line."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from error


def check_rows(estimator: BaseEstimator, x: Any, *, reset: bool, scan: bool = True) -> Array:
    """Return float64 rows, in which NaN marks a missing cell.

    With ``reset`` the estimator records the number and names of the columns. Without, it must be
    fitted, and they must match. A caller that finds infinite cells by itself turns ``scan`` off.
    """
    if reset:
        vars(estimator).pop("_provenance", None)
    else:
        check_is_fitted(estimator)
    if hasattr(x, "isna") and x.ndim == 2:
        match_columns(estimator, x, reset=reset)
        if isinstance(x, pd.DataFrame):
            if reset:
                x = first_numbers(estimator, x, text_types(x, fitted_columns(estimator)))
            else:
                x = later_numbers(estimator, x, range(x.shape[1]))
        rows = as_floats(x, "X")
        if not rows.size:
            raise InputError(f"X has shape {rows.shape}, but needs a row and a column")
    else:
        with as_input_error():
            x = as_floats(x, "X") if np.ma.isMaskedArray(x) else x
            rows = validate_data(
                estimator, x, reset=reset, dtype=np.float64, ensure_all_finite=False
            )
        if hasattr(estimator, "_provenance") and estimator._provenance.reading:
            rows = without_missing_codes(rows, reading_of(estimator).document())
    if scan and np.isinf([np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)]).any():
        reject_non_finite(rows, fitted_columns(estimator))
    return rows


def reading_of(estimator: BaseEstimator) -> Reading:
    """Return how the rows that an estimator was fitted to were read."""
    reading = Reading.restored(getattr(estimator, "_provenance", Provenance()).reading)
    # The options of a record without types were for the commands alone.
    return Reading() if reading.types is None else reading


def column_names(frame: pd.DataFrame, names: Columns | None) -> Columns:
    """Call columns by their names, or else by their positions."""
    return names or tuple(map(str, range(frame.shape[1])))


def text_types(
    frame: pd.DataFrame, names: Columns | None, *, is_typed: bool = True
) -> dict[int, ColumnType]:
    """Judge the columns of text, dates and durations, by the rule of the commands."""
    names = column_names(frame, names)
    return {
        at: judge_series(names[at], frame.iloc[:, at], is_typed=is_typed)
        for at, dtype in enumerate(frame.dtypes)
        if holds_text_or_dates(frame, at, dtype)
    }


def holds_text_or_dates(frame: pd.DataFrame, at: int, dtype: Any) -> bool:
    """Tell whether the rule has anything to decide about a column."""
    if dtype.kind in "iu":
        return holds_compact_dates(frame.iloc[:, at])
    if dtype.kind not in "OU":
        return dtype.kind in "Mm"
    series = frame.iloc[:, at]
    return is_text(series) or pd.api.types.infer_dtype(series) in ("date", "datetime", "time")


def first_numbers(
    estimator: BaseEstimator, frame: pd.DataFrame, types: dict[int, ColumnType]
) -> pd.DataFrame:
    """Convert the columns that are numbers in disguise, say so, and have the estimator remember."""
    names = column_names(frame, fitted_columns(estimator))
    numeric = {at: own for at, own in types.items() if _is_for_numbers(own)}
    frame = frame.copy(deep=False) if numeric else frame
    for at, own in numeric.items():
        frame.isetitem(at, series_numbers(names[at], frame.iloc[:, at], own, CellOptions()))
        warn_of(own.remarks)
    if numeric:
        with_reading(estimator, Reading(types={names[at]: own for at, own in numeric.items()}))
    return frame


def _is_for_numbers(own: ColumnType) -> bool:
    """Tell what is converted, or refused in the attempt. IDs are left for the estimator to name."""
    return own.kind in ("number", "date", "time") or (
        own.kind == "other" and not own.has_many_levels
    )


def with_reading(estimator: Estimator, reading: Reading) -> Estimator:
    """Return the estimator, which from now on reads data frames in this way."""
    estimator._provenance = Provenance(reading.document())
    return estimator


def later_numbers(
    estimator: BaseEstimator, frame: pd.DataFrame, positions: Sequence[int]
) -> pd.DataFrame:
    """Convert the columns at these positions as those of the first rows were converted."""
    reading, kinds = reading_of(estimator), [dtype.kind for dtype in frame.dtypes]
    if not (reading.types or reading.options.names_missing):
        positions = [at for at in positions if kinds[at] in "OU"]
    names = column_names(frame, fitted_columns(estimator))
    positions = [at for at in positions if needs_reading(names[at], frame.iloc[:, at], reading)]
    frame = frame.copy(deep=False) if positions else frame
    for at in positions:
        frame.isetitem(at, new_numbers(names[at], frame.iloc[:, at], reading))
    return frame


def check_weights(
    sample_weight: ArrayLike | None, rows: Array, *, all_zero_ok: bool = False
) -> Array | None:
    """Return a weight for each row, or None if none were given.

    ``all_zero_ok`` is for one partition of the data, which unlike the whole may have no weight.
    """
    if sample_weight is None:
        return None
    if all_zero_ok and not np.any(sample_weight):
        return np.zeros(len(rows))
    with as_input_error():
        weights = _check_sample_weight(sample_weight, rows, dtype=np.float64)
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must not be negative, nor all zero")
    return weights


def fitted_columns(estimator: BaseEstimator) -> Columns | None:
    """Return the names of the columns that the estimator was fitted on, if they had any."""
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def as_generator(random_state: RandomState) -> np.random.Generator:
    """Accept what scikit-learn and NumPy accept as a seed."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state must be a seed, a generator or None, not {random_state!r}"
        ) from error


def record_columns(
    estimator: BaseEstimator, dim: int, columns: Columns | None, *, reset: bool
) -> None:
    """Do what ``check_rows`` does about columns, for data of which only statistics are at hand."""
    match_columns(estimator, pd.DataFrame(np.zeros((1, dim)), columns=columns), reset=reset)


def match_columns(estimator: BaseEstimator, frame: pd.DataFrame, *, reset: bool) -> None:
    """Record or check the columns. The message keeps its lines, which scikit-learn prescribes."""
    try:
        validate_data(estimator, frame, reset=reset, skip_check_array=True)
    except ValueError as error:
        raise InputError(str(error)) from error


def by_partition(method: _Method) -> _Method:
    """Let a method whose result for a row depends on that row alone take a Dask collection.

    A data frame gives a lazy Dask array, and an array gives a NumPy array. An estimator that
    ``_draws_at_prediction`` is not divided, since its copies would all draw the same numbers.
    """

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_partitioned(X) or getattr(self, "_draws_at_prediction", False):
            return method(self, X)
        if X.ndim != 2:
            raise InputError(f"X must be a table of rows, but has {X.ndim} dimension(s)")
        is_frame = hasattr(X, "columns")
        row = np.full((1, X.shape[1]), getattr(self, "_blank", 0.0))
        # One made-up row raises any fault of the estimator or the columns now, and not later.
        example = method(self, pd.DataFrame(row, columns=X.columns) if is_frame else row)
        # A copy, so that the result is of this fit even if it is computed after another.
        result = map_partitions(partial(method, deepcopy(self)), X, example)
        return result if is_frame else result.compute()

    return cast(_Method, dispatch)
