"""Categorical columns: telling them from numbers, naming their levels, and counting those."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..aliases import Array, Columns, Index
from ..columns.frames import is_text, warn_of
from ..columns.identifiers import MOST_LEVELS, ROW_NUMBER, names_rows, why_not_levels
from ..columns.kinds import JUDGED_VALUES
from ..columns.reading import Reading
from ..errors import BadRow, EstimationWarning, InputError
from ..names import find_levels, level_text, quoted, similar_pair
from ..validation import as_floats
from .inputs import (
    check_rows,
    column_names,
    first_numbers,
    fitted_columns,
    holds_text_or_dates,
    later_numbers,
    match_columns,
    reading_of,
    text_types,
    with_reading,
)

Known = Mapping[int, Sequence[str]]
"""The levels so far of each categorical column, by its position."""


class Texts(NamedTuple):
    """One categorical column of X. ``codes`` index ``levels``, and are -1 where it is missing."""

    position: int
    name: str | None
    codes: Index
    levels: Sequence[str]

    def cells(self, index: Index) -> NDArray[np.object_]:
        """Return some rows' levels, or None."""
        return np.array([*self.levels, None], dtype=object)[self.codes[index]]


class Cells(NamedTuple):
    """X, as its numeric columns with their names, and its categorical ones."""

    numbers: Array
    columns: Columns | None
    texts: Sequence[Texts]


def read_cells(estimator: BaseEstimator, x: Any, known: Known | None, *, reset: bool) -> Cells:
    """Check X as ``check_rows`` does, but for the ``known`` categorical columns.

    With None, those are found by the rule of the commands.
    """
    is_first = known is None
    has_text = is_first or known or (reading_of(estimator).types)
    frame = _as_frame(x, bool(known)) if has_text else None
    if frame is not None and is_first:
        _warn_of_ids(frame)
    if frame is None or not (known or _has_text(frame)):
        rows = check_rows(estimator, x, reset=reset, scan=False)
        return Cells(rows, fitted_columns(estimator), ())
    match_columns(estimator, frame, reset=reset)
    if not len(frame):
        raise InputError(f"X has shape {frame.shape}, but needs a row and a column")
    names = fitted_columns(estimator)
    if known is None:
        frame, known = _first_batch(estimator, frame, is_typed=hasattr(x, "columns"))
    others = [at for at in range(frame.shape[1]) if at not in known]
    if not is_first:
        frame = later_numbers(estimator, frame, others)
    reading = reading_of(estimator)
    texts = [
        Texts(at, names[at] if names else None, *_encode(frame.iloc[:, at], levels, reading))
        for at, levels in known.items()
    ]
    for own in texts if is_first else ():
        if not why_not_levels(len(own.levels), len(frame)):
            where = f"column {frame.columns[own.position]!r} of X"
            require_one_spelling(own.levels, frame.dtypes.iloc[own.position], where)
    columns = tuple(column_names(frame, names)[at] for at in others)
    return Cells(as_floats(frame.iloc[:, others], "X"), columns if names or known else None, texts)


def _has_text(frame: pd.DataFrame) -> bool:
    """Tell whether any column holds levels, or numbers in disguise."""
    return any(
        _holds_levels(frame, at, dtype) or holds_text_or_dates(frame, at, dtype)
        for at, dtype in enumerate(frame.dtypes)
    )


def _first_batch(
    estimator: BaseEstimator, frame: pd.DataFrame, *, is_typed: bool
) -> tuple[pd.DataFrame, Known]:
    """Convert the numbers in disguise, and find the categorical columns."""
    types = text_types(frame, fitted_columns(estimator), is_typed=is_typed)
    with_reading(estimator, Reading(types={}))
    frame = first_numbers(estimator, frame, types)
    for own in types.values():
        if own.kind == "category" and not own.has_many_levels:
            warn_of([remark for remark in own.remarks if remark.startswith("Warning")])
    return frame, {
        at: () for at, dtype in enumerate(frame.dtypes) if _holds_levels(frame, at, dtype)
    }


def _warn_of_ids(frame: pd.DataFrame) -> None:
    """Warn of whole numbers that a command would leave out. Here the caller has chosen them."""
    for at, (name, dtype) in enumerate(zip(frame.columns, frame.dtypes, strict=True)):
        if dtype.kind in "iu" and isinstance(name, str):
            numbers = frame.iloc[:JUDGED_VALUES, at].dropna().to_numpy(np.int64)
            if len(numbers) and names_rows(name, numbers):
                message = f"column {quoted(name)} {ROW_NUMBER}; if it is one, drop it from X"
                warnings.warn(message, EstimationWarning, stacklevel=2)


def require_one_spelling(labels: Iterable[Any], dtype: Any, where: str) -> None:
    """Refuse labels such as male and Male, as the commands do, unless they are declared levels."""
    pair = similar_pair(label for label in labels if isinstance(label, str))
    if pair and not isinstance(dtype, pd.CategoricalDtype):
        raise InputError(
            f"{where} has the labels {quoted(pair[0])} and {quoted(pair[1])}, which differ only "
            "in case or form; give them one spelling, or keep them apart with astype('category')"
        )


@contextmanager
def advice_on_late_text() -> Iterator[None]:
    """Explain text in a column that earlier rows made numeric, as they do by leaving it empty."""
    try:
        yield
    except InputError as error:
        fact = str(error).partition(";")[0]
        if not fact.endswith("is not numeric") and not (
            isinstance(error, BadRow) and fact.endswith("is not a number")
        ):
            raise
        raise InputError(
            f"{fact}, but the column was numeric or empty in the first batch; if it holds levels, "
            "give it the type 'category' or 'string' from the start"
        ) from None


def _as_frame(x: Any, has_levels: bool) -> pd.DataFrame | None:
    """Return X as a data frame, unless it is not a table or can hold only numbers."""
    if hasattr(x, "schema") and hasattr(x, "to_pandas"):
        return x.to_pandas()
    if hasattr(x, "isna"):
        return x if isinstance(x, pd.DataFrame) else None
    if not isinstance(x, np.ndarray | list | tuple):
        return None
    try:
        array = np.asanyarray(x)
    except ValueError:
        return None
    if array.ndim != 2 or not (has_levels or array.dtype.kind in "bOU"):
        return None
    frame = pd.DataFrame(x if isinstance(x, np.ndarray) else np.array(x, dtype=object))
    # An array has one type for all its columns, so text there may stand for numbers. Text
    # with leading zeros is left for the rule to judge.
    for at in frame.columns if array.dtype.kind in "OU" else ():
        is_read_later = is_text(frame[at]) and frame[at].str.match(r"0\d").any()
        if not is_read_later and not any(isinstance(value, bool | np.bool_) for value in frame[at]):
            with suppress(TypeError, ValueError):
                frame[at] = frame[at].astype(float)
    return frame


def _holds_levels(frame: pd.DataFrame, at: int, dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype) or dtype.kind in "bU":
        return True
    if dtype.kind != "O":
        return False
    kinds = set(map(type, frame.iloc[:, at].dropna()))
    named = [issubclass(kind, str | bool | np.bool_) for kind in kinds]
    if any(named) and not all(named):
        raise InputError(
            f"column {frame.columns[at]!r} of X mixes text with other values; convert it with "
            "pd.to_numeric, or with astype('category')"
        )
    return any(named)


def _encode(column: pd.Series, known: Sequence[str], reading: Reading) -> tuple[Index, list[str]]:
    """Code the cells. One that means a ``known`` level takes that level's spelling."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"column {column.name!r} of X does not hold levels: {error}") from error
    values = values.tolist()
    texts = [level_text(value) or None for value in values]
    if reading.options.names_missing:
        texts = [None if text in reading.options.missing else text for text in texts]
    # Declared levels are as the user wants them, so only other text may be another spelling.
    similar = reading.matches_similar and not isinstance(column.dtype, pd.CategoricalDtype)
    unspelt = [
        at
        for at, value in enumerate(values)
        if known and texts[at] and (similar or not isinstance(value, str))
    ]
    places = find_levels(known, [texts[at] for at in unspelt], similar=similar)
    for at, found in zip(unspelt, places, strict=True):
        if found >= 0:
            texts[at] = known[found]
    merged, levels = pd.factorize(np.array([*texts, None], dtype=object))
    return merged[codes], levels.tolist()


@dataclass(frozen=True)
class LevelCounts:
    """The weight of each level of one column in each class. Merged with ``+``."""

    position: int
    name: str | None
    counts: Mapping[Any, Mapping[str, float]] | None
    """By label and then by level. None once there have been too many levels."""
    rows: int = 0
    """The number of rows with a value, whatever their weight."""

    @classmethod
    def of(
        cls, texts: Texts, classes: Index, labels: Sequence[Any], weights: Array
    ) -> "LevelCounts":
        """Count rows whose ``classes`` index ``labels``."""
        has = (texts.codes >= 0) & (weights > 0)
        codes, found = pd.factorize(texts.codes[has])
        if len(found) > MOST_LEVELS:
            return cls(texts.position, texts.name, None, len(codes))
        cells, pairs = pd.factorize(classes[has] * len(found) + codes)
        counts: dict[Any, dict[str, float]] = {}
        for pair, weight in zip(pairs, np.bincount(cells, weights[has]).tolist(), strict=True):
            label, code = divmod(pair, len(found))
            counts.setdefault(labels[label], {})[texts.levels[found[code]]] = weight
        return cls(texts.position, texts.name, counts, len(codes))

    @property
    def levels(self) -> set[str]:
        """The levels that have been seen in any class."""
        return set().union(*(self.counts or {}).values())

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        rows = self.rows + other.rows
        if None in (self.counts, other.counts) or len(self.levels | other.levels) > MOST_LEVELS:
            return replace(self, counts=None, rows=rows)
        counts = {label: Counter(own) for label, own in (self.counts or {}).items()}
        for label, own in (other.counts or {}).items():
            counts.setdefault(label, Counter()).update(own)
        return replace(self, counts=counts, rows=rows)
