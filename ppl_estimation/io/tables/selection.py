"""The chosen columns of a table, as batches of numbers and labels."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...aliases import Array, Columns, Index
from ...errors import InputError
from .cells import BadCell, quoted
from .labels import Labels
from .options import ReadOptions
from .source import Chunk, Source, explained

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
    """A source, and where it has the chosen columns and then the label."""

    source: Source
    positions: list[int]


@dataclass(frozen=True)
class Selection:
    """Numeric columns and perhaps a label. ``notes`` say what was used, left out or assumed."""

    name: str
    columns: Columns
    label: str | None
    notes: tuple[str, ...]
    parts: tuple[Part, ...]
    options: ReadOptions

    def batches(self) -> Generator[Batch, None, None]:
        """Read every row, in file order. Each call starts again from the top."""
        labels, rows = self.new_labels(), 0
        for part in self.parts:
            for values, codes in self.read(part, labels):
                rows += len(values)
                names = np.array([*labels.names, None], dtype=object)
                yield Batch(values, None if codes is None else names[codes])
        self.require_rows(rows)

    def new_labels(self) -> Labels:
        """Return an empty register for the labels."""
        return Labels(self.label or "", self.options)

    def require_rows(self, rows: int) -> None:
        """Refuse a table that turned out to be empty."""
        if not rows:
            raise InputError(f"{self.name} has no rows of data")

    def read(self, part: Part, labels: Labels) -> Generator[Coded, None, None]:
        """Yield one part's values, and the codes of its labels.

        Parsing, converting and the caller's work on successive chunks overlap.
        """
        source, positions = part
        with (
            explained(source.name),
            _ahead(source.chunks(positions)) as chunks,
            _ahead((self._values(source, chunk), chunk.columns[-1]) for chunk in chunks) as batches,
        ):
            for values, last in batches:
                yield values, None if self.label is None else labels.encode(last)

    def _values(self, source: Source, chunk: Chunk) -> Array:
        values = np.empty((len(chunk.rows), len(self.columns)), order="F")
        for name, column, target in zip(self.columns, chunk.columns, values.T, strict=False):
            try:
                target[:] = source.notation.numbers(column)
                _require_finite(target)
            except BadCell as cell:
                where = source.locate(chunk.rows[cell.index])
                raise InputError(f"{where}, column {quoted(name)}: {cell.reason}") from None
        return values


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
        raise BadCell(index, f"the value {values[index]} is {fault}; correct or empty the cell")
