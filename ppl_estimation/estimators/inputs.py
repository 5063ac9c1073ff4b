"""scikit-learn's input checks, with this package's errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ..aliases import Array, Columns, Seed
from ..errors import InputError
from ..validation import as_floats, reject_non_finite

RandomState = Seed | np.random.RandomState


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
    if not reset:
        check_is_fitted(estimator)
    if hasattr(x, "isna") and x.ndim == 2:
        match_columns(estimator, x, reset=reset)
        rows = as_floats(x, "X")
        if not rows.size:
            raise InputError(f"X has shape {rows.shape}, but needs a row and a column")
    else:
        with as_input_error():
            x = as_floats(x, "X") if np.ma.isMaskedArray(x) else x
            rows = validate_data(
                estimator, x, reset=reset, dtype=np.float64, ensure_all_finite=False
            )
    if scan and np.isinf([np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)]).any():
        reject_non_finite(rows, fitted_columns(estimator))
    return rows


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
