"""The chosen columns of a table, as batches of numbers and labels."""

from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array, Columns, Index
from ...columns.options import BadCell
from ...columns.reading import Reading
from ...columns.types import ColumnType
from ...errors import BadRow, InputError
from ...names import quoted
from .labels import JointLabels, Labels
from .options import ReadOptions
from .source import CHUNK_CELLS, Chunk, Source, explained

_T = TypeVar("_T")
Coded = tuple[Array, Index | None]
"""Rows, and the position of each one's label in a register, or -1."""

_LARGEST = 1e140
"""Beyond this, a sum of squares could overflow."""


class Batch(NamedTuple):
    """Rows of float64 with NaN for missing, and their labels as objects: str or None."""

    values: Array
    labels: NDArray[np.object_] | None


class Part(NamedTuple):
    """A source, and where it has the chosen columns and then the labels."""

    source: Source
    positions: list[int]


class Derivation(NamedTuple):
    """The columns that are read, and a function from their complete rows to other columns."""

    inputs: Columns
    function: Callable[[Array], Array]


@dataclass(frozen=True)
class Selection:
    """Numeric columns and perhaps labels. ``notes`` say what was used, left out or assumed.

    Attributes
    ----------
    by : tuple of str
        The columns whose labels together name a row's group.
    types : {column: type}
        Of the columns that are read as numbers.
    encoders : {column: function}
        What turns the cells of a column of labels into numbers.
    derivation : Derivation or None
        If given, ``columns`` are what it makes. A row that lacks any input lacks them all.
    groups : tuple of str
        The groups of an earlier fit, whose spelling a similar label takes.
    """

    name: str
    columns: Columns
    by: Columns
    notes: tuple[str, ...]
    parts: tuple[Part, ...]
    options: ReadOptions
    types: Mapping[str, ColumnType]
    encoders: Mapping[str, Callable[[Any], Array]] = field(default_factory=dict)
    derivation: Derivation | None = None
    groups: tuple[str, ...] = ()

    @property
    def reading(self) -> Reading:
        """What a fit to these columns must remember, to read new rows alike."""
        types = {name: own for name, own in self.types.items() if name not in self.encoders}
        numeric = tuple(name for name, own in types.items() if own.is_declared)
        return Reading(replace(self.options, numeric=numeric), types)

    @property
    def label(self) -> str | None:
        """What the labels are called, if there are any."""
        return ", ".join(self.by) or None

    def batches(self) -> Generator[Batch, None, None]:
        """Read every row, in file order. Each call starts again from the top."""
        labels, rows = self.new_labels(), 0
        for part in self.parts:
            for values, codes in self.read(part, labels):
                rows += len(values)
                names = np.array([*labels.names, None], dtype=object)
                yield Batch(values, None if codes is None else names[codes])
        self.require_rows(rows)

    def new_labels(self) -> Labels | JointLabels:
        """Return an empty register for the labels."""
        if len(self.by) > 1:
            return JointLabels(self.by, self.options, self.groups)
        return Labels(self.label or "", self.options, self.groups)

    def require_rows(self, rows: int) -> None:
        """Refuse a table that turned out to be empty."""
        if not rows:
            raise InputError(f"{self.name} has no rows of data")

    def read(self, part: Part, labels: Labels | JointLabels) -> Generator[Coded, None, None]:
        """Yield one part's values, and the codes of its labels.

        Parsing, converting and the caller's work on successive chunks overlap.
        """
        source, positions = part
        with (
            explained(source.name),
            _ahead(source.chunks(positions)) as chunks,
            _ahead(each for chunk in chunks for each in self.converted(source, chunk)) as batches,
        ):
            for chunk, values in batches:
                yield values, labels.encode(*chunk.columns[-len(self.by) :]) if self.by else None

    def converted(self, source: Source, chunk: Chunk) -> Iterator[tuple[Chunk, Array]]:
        """Yield a chunk with its numbers, in pieces if a derivation makes it much wider."""
        if self.derivation is None:
            yield chunk, self._values(source, chunk, self.columns)
            return
        step = max(2 * CHUNK_CELLS // len(self.columns), 1)
        for piece in (chunk.cut(at, at + step) for at in range(0, len(chunk.rows), step)):
            given = self._values(source, piece, self.derivation.inputs)
            kept = np.flatnonzero(~np.isnan(given).any(axis=1))
            is_whole = len(kept) == len(given)
            values = None if is_whole else np.full((len(given), len(self.columns)), np.nan)
            try:
                if values is None:
                    values = self.derivation.function(given)
                elif kept.size:
                    values[kept] = self.derivation.function(given[kept])
            except BadRow as row:
                where = source.locate(piece.rows[kept[row.index]])
                raise InputError(f"{where}: {row.reason}") from None
            for name, column in zip(self.columns, values.T, strict=True):
                with _located(source, piece, name):
                    _require_finite(column)
            yield piece, values

    def _values(self, source: Source, chunk: Chunk, names: Columns) -> Array:
        values = np.empty((len(chunk.rows), len(names)), order="F")
        for name, column, target in zip(names, chunk.columns, values.T, strict=False):
            with _located(source, chunk, name):
                if name in self.encoders:
                    target[:] = self.encoders[name](column)
                else:
                    target[:] = self.types[name].numbers(column, source.notation, self.options)
                _require_finite(target)
        return values


@contextmanager
def _located(source: Source, chunk: Chunk, name: str) -> Iterator[None]:
    try:
        yield
    except BadCell as cell:
        where = source.locate(chunk.rows[cell.index])
        raise InputError(f"{where}, column {quoted(name)}: {cell.fact}; {cell.remedy}") from None


@contextmanager
def _ahead(items: Generator[_T, None, None]) -> Iterator[Iterator[_T]]:
    """Give the same items, each made by another thread while the one before it is in use."""

    def take() -> Iterator[_T]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with closing(items), ThreadPoolExecutor(1) as thread:
        yield take()


def _require_finite(values: Array) -> None:
    if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
        index = int(np.argmax(np.abs(values) > _LARGEST))
        fault = "infinite" if np.isinf(values[index]) else "too large to square"
        raise BadCell(index, f"the value {values[index]} is {fault}", "correct or empty the cell")
