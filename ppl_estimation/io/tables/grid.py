"""What text files and sheets share: a header to find, and blank rows and columns to pass over."""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...aliases import Mask
from ...errors import InputError
from ...names import quoted, tidy
from . import margins
from .margins import Row, find_header, require_distinct
from .options import ReadOptions
from .source import UNNAMED, Chunk, Source

HEAD_ROWS = 1000
"""The layout and the notation are judged from this many rows, and then held to in every row."""


class Grid(Source):
    """A source whose cells are all text, and whose rows are numbered as a spreadsheet does.

    A subclass sets ``notation`` before it calls this constructor with its first rows.
    """

    def __init__(self, name: str, head: Sequence[Row], options: ReadOptions) -> None:
        self.name, self._options = name, options
        header = find_header(head, name, options)
        self._above = header.rows
        body = head[header.rows :]
        self._fields = [
            i for i, text in enumerate(header.names) if text or any(any(r[i : i + 1]) for r in body)
        ]
        self.columns = tuple(header.names[i] or f"x{i + 1}" for i in self._fields)
        require_distinct(self.columns, name)
        self._categories = margins.categories(body)
        if suspect := margins.doubtful(dict(enumerate(body, header.rows + 1)), self._categories):
            self.notes += (
                f"Warning: {self.locate(suspect.row)} is read as data, though "
                f"{quoted(suspect.text)} may name a summary; if so, delete the row, or end the "
                "table above it with --last-row.",
            )
        if self.notation.decimal == "," and not (options.decimal or options.thousands):
            self.notes += ("Commas in numbers are read as decimal marks.",)
        if any(header.names):
            self.indices = dict.fromkeys({*self.columns} - {*header.names}, UNNAMED)
        else:
            self.notes += (f"{name} is read as having no header; its columns are x1, x2, ...",)

    @abstractmethod
    def _blocks(self) -> Iterator[list[pa.Array]]:
        """Yield every field of every row below the header, blank rows too, up to --last-row."""

    def locate(self, row: int) -> str:
        below = f" (row {row - self._above} of the data)" if self._above else ""
        return super().locate(row) + below

    def chunks(self, positions: Sequence[int]) -> Generator[Chunk, None, None]:
        start = written = self._above + 1
        tail: list[Chunk] = []
        for block in self._blocks():
            rows = np.arange(start, start + len(block[0]))
            start += len(rows)
            self._require_nothing_outside(block, rows)
            block = [block[i] for i in self._fields]
            blank = _blank_rows(block)
            if blank.all():
                continue
            if len(block) == 1:
                # With one column, a blank row among the values is how an empty cell is written.
                end = rows[~blank][-1] + 1
                gap = pa.nulls(rows[0] - written, pa.string())
                block = [pa.concat_arrays([gap, block[0][: end - rows[0]]])]
                rows, written = np.arange(written, end), end
            elif blank.any():
                block, rows = [column.filter(~blank) for column in block], rows[~blank]
            tail = [*tail[-1:], Chunk(block, rows)]
            yield Chunk([block[i] for i in positions], rows)
        self._require_no_summary(tail)

    def _require_nothing_outside(self, block: list[pa.Array], rows: NDArray[np.int64]) -> None:
        for field in sorted(set(range(len(block))) - set(self._fields)):
            for index in np.flatnonzero(~_blank_rows([block[field]]))[:1]:
                raise InputError(
                    f"{self.locate(rows[index])}: {quoted(block[field][index].as_py())} is in "
                    f"field {field + 1}, which has no name in the header; quote a cell that holds "
                    "the delimiter, or name every field, row names too"
                )

    def _require_no_summary(self, tail: list[Chunk]) -> None:
        """Refuse a table whose last chunks end in a row of totals, means or the like."""
        if self._options.last_row is not None:
            return
        rows: dict[int, Row] = {}
        for columns, numbers in tail:
            ends = (column[-margins.FOOTER_ROWS :].fill_null("").to_pylist() for column in columns)
            for number, *cells in zip(numbers[-margins.FOOTER_ROWS :], *ends, strict=True):
                rows[number] = list(map(tidy, cells))
        found = margins.footer(rows, self._categories)
        found = [each for each in found if not _recurs(each.text, tail)]
        if plain := [each for each in found if each.is_plain]:
            raise InputError(
                f"{self.locate(plain[0].row)}: {quoted(plain[0].text)} looks like a row of totals "
                f"or statistics; pass --last-row {found[0].row - 1} to end the table above them, "
                f"or --last-row {max(rows)} to keep every row"
            )


def _recurs(text: str, chunks: list[Chunk]) -> bool:
    columns = map(pa.chunked_array, zip(*(chunk.columns for chunk in chunks), strict=True))
    return any(pc.sum(pc.equal(column, text), min_count=0).as_py() > 1 for column in columns)


def _blank_rows(block: list[pa.Array]) -> Mask:
    blank = np.ones(len(block[0]), dtype=bool)
    for column in block:
        empty = pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))
        blank &= empty.fill_null(True).to_numpy(zero_copy_only=False)
        if not blank.any():
            break
    return blank


def as_block(rows: Sequence[Row], width: int) -> list[pa.Array]:
    """Turn rows of text into ``width`` columns, cutting or padding each row."""
    return [
        pa.array([row[i] if i < len(row) else "" for row in rows], pa.string())
        for i in range(width)
    ]
