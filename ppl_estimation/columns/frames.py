"""The columns of a data frame, judged and converted as those of a file are."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..aliases import Array
from ..errors import BadRow, EstimationWarning
from ..names import matching_names, quoted
from .dates import are_compact
from .kinds import JUDGED_VALUES, FirstValues, judge, present
from .numbers import Notation, without_codes
from .options import BadCell, CellOptions
from .reading import Reading
from .types import ColumnType

_FLOATS = ("floating", "mixed-integer-float")
"""What pandas calls a column of Python's numbers, to which no marks of a notation apply."""


def as_arrow(series: pd.Series) -> pa.Array:
    """Keep numbers and flags as they are, and write all else as pandas shows it."""
    if series.dtype.kind == "m":  # Converted together, their form would depend on the chunk.
        series = series.astype(object)
    if series.dtype == object and pd.api.types.infer_dtype(series) in _FLOATS:
        series = series.astype("Float64")
    if series.dtype.kind not in "biuf":
        series = series.astype("string")
    return pa.table({"": series})[0].combine_chunks()


def is_text(series: pd.Series) -> bool:
    """Tell whether a column is typed as text, or holds nothing but Python's strings."""
    if series.dtype.kind not in "OU" or isinstance(series.dtype, pd.CategoricalDtype):
        return False
    return pd.api.types.infer_dtype(_head(series)) == "string"


def holds_compact_dates(series: pd.Series) -> bool:
    """Tell whether a column of integers holds dates such as 20240105."""
    is_possible = len(series) and len(str(series.iloc[0])) == len("20240105")
    return bool(is_possible) and are_compact(list(map(str, _head(series)[:JUDGED_VALUES])))


def _head(series: pd.Series) -> pd.Series:
    head = series.iloc[: 2 * JUDGED_VALUES].dropna()
    return head if len(head) >= JUDGED_VALUES else series.dropna().iloc[: 2 * JUDGED_VALUES]


def judge_series(
    name: str, series: pd.Series, reading: Reading | None = None, *, is_typed: bool = True
) -> ColumnType:
    """Decide a column's type. With a ``reading``, it is one that a fit read as numbers.

    The columns of an array are not typed, since it has one type for them all.
    """
    options = reading.options if reading else CellOptions()
    first = FirstValues(
        name,
        present(as_arrow(_head(series)), options),
        _notation(options),
        is_text=is_typed and is_text(series),
        is_categorical=isinstance(series.dtype, pd.CategoricalDtype),
    )
    if reading is None:
        return judge(first, options)
    declared = "number" if matching_names(name, options.numeric) else None
    return judge(first, options, declared, reading.type_of(name) or ColumnType())


def _notation(options: CellOptions) -> Notation:
    return Notation.of((), options, regional=False)


def series_numbers(name: str, series: pd.Series, own: ColumnType, options: CellOptions) -> Array:
    """Convert a column, or refuse a cell with a remedy that needs no flag of the commands."""
    try:
        return own.numbers(as_arrow(series), _notation(options), options)
    except BadCell as cell:
        remedy = "convert the column to numbers or dates, or give labels the type 'category'"
        if own.unit:
            remedy = f"write each value with its unit, {quoted(own.unit)}"
        raise BadRow(cell.index, f"in column {quoted(name)}, {cell.fact}; {remedy}") from None


def new_numbers(name: str, series: pd.Series, reading: Reading) -> Array:
    """Convert new rows of a column that a fit read as numbers, as the old ones were."""
    return series_numbers(name, series, judge_series(name, series, reading), reading.options)


def as_fitted(data: Any, record: Mapping[str, Any]) -> Any:
    """Convert those columns of a data frame or series that a fit's ``record`` has a type for."""
    if isinstance(data, pd.Series) and isinstance(data.name, str):
        return as_fitted(data.to_frame(), record).iloc[:, 0]
    if not isinstance(data, pd.DataFrame):
        return data
    reading, frame = Reading.restored(record), data.copy(deep=False)
    for at, (name, series) in enumerate(data.items()):
        if reading.type_of(str(name)) and needs_reading(str(name), series, reading):
            frame.isetitem(at, new_numbers(str(name), series, reading))
    return frame


def without_missing_codes(
    rows: Array, record: Mapping[str, Any], names: Sequence[str] | None = None
) -> Array:
    """Put NaN for a fit's codes, such as -999: in all columns, or those that it read by name."""
    if record.get("missing") is None:
        return rows
    reading = Reading.restored(record)
    is_read = True if names is None else [reading.type_of(name) is not None for name in names]
    uncoded = without_codes(rows, reading.options.missing, _notation(reading.options), pa.null())
    return np.where(is_read, uncoded, rows)


def needs_reading(name: str, series: pd.Series, reading: Reading) -> bool:
    """Tell whether a column's values are anything but the numbers that they are typed as."""
    own = reading.type_of(name) or ColumnType()
    if reading.options.names_missing or own.unit or own.kind != "number":
        return True
    return series.dtype.kind in "OU"


def warn_of(remarks: Sequence[str]) -> None:
    """Pass on what a report would have noted, up to the advice on the commands' flags."""
    for remark in remarks:
        fact = remark.removeprefix("Warning: ").partition(";")[0].removesuffix(".")
        warnings.warn(fact[0].lower() + fact[1:], EstimationWarning, stacklevel=3)
