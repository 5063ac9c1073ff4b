"""Categorical columns: telling them from numbers, naming their levels, and counting those."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..names import find_levels, level_text
from ..validation import as_floats
from .inputs import check_rows, fitted_columns, match_columns

MOST_LEVELS = 1000
"""A column with more is no longer counted, so that memory does not grow with the rows."""

_FEW_LEVELS = 10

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

    With None, those are found from the types of the columns.
    """
    frame = _as_frame(x, bool(known)) if known or known is None else None
    if frame is not None and known is None:
        known = {at: () for at, dtype in enumerate(frame.dtypes) if _holds_levels(frame, at, dtype)}
    if frame is None or not known:
        rows = check_rows(estimator, x, reset=reset, scan=False)
        return Cells(rows, fitted_columns(estimator), ())
    match_columns(estimator, frame, reset=reset)
    if not len(frame):
        raise InputError(f"X has shape {frame.shape}, but needs a row and a column")
    names = fitted_columns(estimator)
    others = [at for at in range(frame.shape[1]) if at not in known]
    return Cells(
        as_floats(frame.iloc[:, others], "X"),
        tuple(names[at] if names else str(at) for at in others),
        [
            Texts(at, names[at] if names else None, *_encode(frame.iloc[:, at], levels))
            for at, levels in known.items()
        ],
    )


@contextmanager
def advice_on_late_text() -> Iterator[None]:
    """Explain text in a column that earlier rows made numeric, as they do by leaving it empty."""
    try:
        yield
    except InputError as error:
        if not str(error).endswith("is not numeric"):
            raise
        raise InputError(
            f"{error}, but was numeric or empty in the first batch; if it holds levels, give it "
            "the type 'category' or 'string' from the start"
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
    # An array has one type for all its columns, so text there may stand for numbers.
    for at in frame.columns if array.dtype.kind in "OU" else ():
        if not any(isinstance(value, bool | np.bool_) for value in frame[at]):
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


def _encode(column: pd.Series, known: Sequence[str]) -> tuple[Index, list[str]]:
    """Code the cells. A number or a flag has no spelling, and takes that of a ``known`` level."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"column {column.name!r} of X does not hold levels: {error}") from error
    values = values.tolist()
    texts = [level_text(value) or None for value in values]
    unspelt = [at for at, value in enumerate(values) if known and not isinstance(value, str)]
    for at, found in zip(unspelt, find_levels(known, [texts[at] for at in unspelt]), strict=True):
        if found >= 0:
            texts[at] = known[found]
    merged, levels = pd.factorize(np.array([*texts, None], dtype=object))
    return merged[codes], levels.tolist()


def why_not_levels(levels: int, rows: int, classes: int) -> str | None:
    """Say why a column with so many levels in so many rows names them, and does not group them."""
    if levels > MOST_LEVELS:
        return f"over {MOST_LEVELS:,} different values"
    if levels > max(rows / 2, min(rows - 1, _FEW_LEVELS), classes):
        return f"{levels:,} different values in {rows:,} rows"
    return None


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
