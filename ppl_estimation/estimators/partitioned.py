"""Predicting and transforming Dask collections, a partition at a time."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from ..errors import InputError
from ..gaussian.partitions import is_partitioned, map_partitions

_Method = TypeVar("_Method", bound=Callable[..., Any])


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
