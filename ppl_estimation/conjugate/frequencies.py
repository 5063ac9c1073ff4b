"""All that a family of labels or counts needs from its data: how often each value occurs."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..aliases import Array, Columns
from ..errors import InputError
from ..gaussian.partitions import is_partitioned, reduce_partitions
from ..gaussian.stats import GaussianStats, column_order
from ..validation import as_finite


@dataclass(frozen=True)
class Frequencies:
    """The distinct values of one column, and the number of rows that have each."""

    values: tuple[Hashable, ...]
    counts: Array
    columns: Columns | None = None

    @property
    def n(self) -> float:
        """The number of rows."""
        return float(self.counts.sum())

    def __add__(self, other: "Frequencies") -> "Frequencies":
        totals = dict(zip(self.values, self.counts, strict=True))
        for value, count in zip(other.values, other.counts, strict=True):
            totals[value] = totals.get(value, 0) + count
        return Frequencies(tuple(totals), np.array(list(totals.values())), self.columns)


def as_frequencies(data: Any, columns: Columns | None) -> Frequencies:
    """Count one column's values, or take ``{value: rows}``. A name must be that in ``columns``."""
    if isinstance(data, GaussianStats):
        raise InputError("this family needs the values themselves, or {value: number of rows}")
    if isinstance(data, Mapping):
        counts = as_finite(list(data.values()), "the numbers of rows", (len(data),))
        if (counts < 0).any():
            raise InputError("the numbers of rows must not be negative")
        data = Frequencies(tuple(map(plain, data)), counts)
    elif is_partitioned(data):
        data = reduce_partitions(_counted, Frequencies.__add__, data)
    elif not isinstance(data, Frequencies):
        data = _counted(data)
    if not data.n:
        raise InputError("the data have no rows")
    column_order(data.columns, 1, columns, 1)
    return data


def values_of(data: Any) -> tuple[Any, Columns | None]:
    """Return one column as a pandas series with no missing value, and its name if it has one."""
    import pandas as pd

    if not isinstance(data, pd.Series | pd.DataFrame):
        array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        if array.ndim > 2:
            raise InputError(f"the data must be one column, not an array of shape {array.shape}")
        data = pd.DataFrame(np.atleast_1d(array))
    if data.ndim == 2:
        column_order(None, data.shape[1], None, 1)
        data = data.iloc[:, 0]
    if (missing := np.flatnonzero(data.isna())).size:
        raise InputError(
            f"the data have {missing.size} missing value(s), the first at row index {missing[0]}; "
            "drop those rows"
        )
    return data, (str(data.name),) if isinstance(data.name, str) else None


def missing_code(value: Hashable) -> InputError:
    """Refuse a value that a saved fit takes for missing, as NaN is refused."""
    return InputError(f"the data have {value!r}, which this fit reads as missing; drop those rows")


def plain(value: Any) -> Any:
    """Turn a NumPy scalar into Python's own."""
    return value.item() if isinstance(value, np.generic) else value


def _counted(data: Any) -> Frequencies:
    series, columns = values_of(data)
    try:
        codes, values = series.factorize()
    except TypeError as error:
        raise InputError(f"the data must be one column of single values: {error}") from error
    return Frequencies(tuple(map(plain, values)), np.bincount(codes).astype(float), columns)
