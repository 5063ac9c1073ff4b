"""One file, sheet or data frame, seen as chunks of Arrow columns."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .cells import Notation

CHUNK_CELLS = 1 << 20
"""Cells read at a time. Memory follows this, and not the length of the file."""


class Chunk(NamedTuple):
    """Some rows of some columns, with the number that the user knows each row by."""

    columns: list[pa.Array]
    rows: range | NDArray[np.int64]


class Source(ABC):
    """Holds no open file, so that it can be read twice, or sent to a worker.

    Attributes
    ----------
    name : str
        What messages call it.
    columns : tuple of str
    unnamed : frozenset of str
        The columns whose names were made up, because the header has none for them.
    notes : tuple of str
        What the reader assumed.
    hint : str
        Ends a message about columns that were not found.
    """

    name: str
    columns: tuple[str, ...]
    notation: Notation
    unnamed: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    hint: str = ""

    @abstractmethod
    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        """Yield the columns at these positions, for every row in order. No chunk is empty."""

    def locate(self, row: int) -> str:
        """Name a row in a message."""
        return f"{self.name}, row {row}"
