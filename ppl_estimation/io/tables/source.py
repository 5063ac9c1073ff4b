"""One file, sheet or data frame, seen as chunks of Arrow columns."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...columns.numbers import Notation
from ...errors import InputError

CHUNK_CELLS = 1 << 20
"""Cells read at a time. Memory follows this, and not the length of the file."""

UNNAMED = "no name, like a row index"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read into one line that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException, UnicodeDecodeError) as error:
        code = getattr(error, "errno", None)
        reason = os.strerror(code) if code else " ".join(str(error).split())
        raise InputError(f"cannot read {name}: {reason}") from error


class Chunk(NamedTuple):
    """Some rows of some columns, with the number that the user knows each row by."""

    columns: list[pa.Array]
    rows: range | NDArray[np.int64]

    def cut(self, start: int, stop: int | None) -> "Chunk":
        """Keep a span of the rows."""
        return Chunk([column[start:stop] for column in self.columns], self.rows[start:stop])


class Source(ABC):
    """Holds no open file, so that it can be read twice, or sent to a worker.

    Attributes
    ----------
    name : str
        What messages call it.
    columns : tuple of str
    indices : {column: reason}
        The columns that seem to name the rows, and not to measure them.
    categories : {column: labels}
        The columns that are declared categorical, with their order where the source gives it.
    texts : collection of str
        The columns that are typed as text, where they could have been typed as numbers.
    doubts : {column: sentence}
        What to warn of, if a column is used.
    notes : tuple of str
        What the reader assumed.
    hint : str
        Ends a message about columns that were not found.
    """

    name: str
    columns: tuple[str, ...]
    notation: Notation
    indices: Mapping[str, str] = {}
    categories: Mapping[str, Sequence[str]] = {}
    texts: Collection[str] = ()
    doubts: Mapping[str, str] = {}
    notes: tuple[str, ...] = ()
    hint: str = ""

    @abstractmethod
    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        """Yield the columns at these positions, for every row in order. No chunk is empty."""

    def locate(self, row: int) -> str:
        """Name a row in a message."""
        return f"{self.name}, row {row}"
