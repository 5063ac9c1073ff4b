"""CSV and its relatives. Arrow parses them; the dialect is judged from the first rows."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...columns.numbers import Notation, looks_numeric
from ...errors import InputError
from ...names import quoted, tidy
from .grid import HEAD_ROWS, Grid, as_block
from .margins import Row, usual_width
from .options import ReadOptions
from .source import Chunk

BLOCK_BYTES = 1 << 21
"""Text that is parsed at a time, which also bounds a row. Larger blocks cost memory."""

_HEAD_CHARACTERS = 1 << 20
"""The most text from which the dialect is judged, so that wide files open quickly."""

_NOTATION_ROWS = 200
"""Rows searched for a decimal mark. One that shows only later is still read, or refused."""

_SPACED_NUMBERS = re.compile(r"{0}( {0})+".format(r"[+-]?(\d+(\.\d*)?([eE][+-]?\d+)?|nan|inf)"))
_SPACED_QUOTE = r'^ +"(.*)" *$'


class Delimited(Grid):
    """A text file, perhaps compressed."""

    hint = "; if that looks wrong, pass --delimiter, --skip-rows or --encoding"

    def __init__(self, path: Path, name: str, options: ReadOptions, compression: str) -> None:
        self._path, self._compression = path, compression
        self.name, self._options = name, options
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
        with self._lines() as lines:
            head: list[Row] = [[] for _ in islice(csv.reader(lines), options.skip_rows)]
            text = lines.readlines(_HEAD_CHARACTERS)[:HEAD_ROWS] or [""]
            ended = not lines.read(1) and len(text) < HEAD_ROWS
            if "\0" in text[0]:  # No name holds a NUL, and Arrow would skip rows beyond one.
                raise UnicodeError
            if declared := re.fullmatch(r'"?sep=([,;\t|])"?[,;\s]*', text[0], re.IGNORECASE):
                text[0] = "\n"
            self._delimiter = options.delimiter or (declared[1] if declared else _sniff(text))
            if self._delimiter == " ":
                text[0] = text[0].removeprefix("# ")  # As NumPy writes a header.
            head = [*head, *_split(text, self._delimiter)][: options.last_row]
        cells = chain.from_iterable(head[: options.skip_rows + _NOTATION_ROWS])
        self.notation = Notation.of(cells, options, regional=self._delimiter == ";")
        super().__init__(name, head, options)
        self._spaced_quotes = any(f'{self._delimiter} "' in line for line in text)
        body = [row for row in head[self._above :] if any(row)]
        self.doubts = {
            column: doubt
            for column, i in zip(self.columns, self._fields, strict=True)
            if (doubt := self.notation.doubt([row[i] for row in body if i < len(row)]))
        }
        self._well_formed = False
        self._empty = ended and not body
        self._width = max(usual_width(body) if body else 0, self._fields[-1] + 1)

    def _open(self) -> pa.NativeFile:
        stream = pa.input_stream(self._path, compression=self._compression)
        return pa.transcoding_input_stream(stream, self._options.encoding, "utf-8")

    @contextmanager
    def _lines(self) -> Iterator[io.TextIOWrapper]:
        try:
            with io.TextIOWrapper(self._open(), "utf-8-sig") as lines:
                yield lines
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not text in the encoding {self._options.encoding}; "
                "pass --encoding, such as cp1252 (Windows) or utf-16"
            ) from error
        except csv.Error as error:
            raise InputError(f"{self.name} is not a table: {error}") from error

    def _blocks(self) -> Iterator[list[pa.Array]]:
        start, last = self._above + 1, self._options.last_row
        if self._empty:
            return
        odd: deque[tuple[int, str]] = deque()
        for block in chain(self._parsed(odd), [as_block([], self._width)]):
            if not self._well_formed and any(map(_has_line_break, block)):
                self._require_well_formed()
            block = self._restored(block, start, odd)
            if self._spaced_quotes:  # Arrow sees a quote only at the very start of a field.
                block = [pc.replace_substring_regex(c, _SPACED_QUOTE, r"\1") for c in block]
            if last is not None:
                block = [column[: max(last + 1 - start, 0)] for column in block]
            start += len(block[0])
            yield block
            if last is not None and start > last:
                return

    def _parsed(self, odd: deque[tuple[int, str]]) -> Iterator[list[pa.Array]]:
        """Yield the rows of the usual width, and put the number and text of others in ``odd``."""

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            odd.append((row.number, row.text))
            return "skip"

        names = [str(field) for field in range(self._width)]
        read = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK_BYTES,
            skip_rows_after_names=self._above,
            column_names=names,
        )
        parse = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            with pyarrow.csv.open_csv(self._open(), read, parse, convert) as reader:
                for batch in reader:
                    yield batch.columns
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._require_well_formed()
            raise InputError(f"{self.name} has a row of over 2 MB, or is not a table") from error

    def _restored(
        self, block: list[pa.Array], start: int, odd: deque[tuple[int, str]]
    ) -> list[pa.Array]:
        """Put back the rows that differ only by trailing separators, and refuse ragged ones."""
        last, count = self._options.last_row, len(block[0])
        places: list[int] = []
        rows: list[Row] = []
        while odd and odd[0][0] <= start + count + len(rows):
            number, text = odd.popleft()
            if not self._well_formed and ("\n" in text or "\r" in text):
                self._require_well_formed()
            row = next(csv.reader([text], delimiter=self._delimiter), [])
            fits = len(row) > self._fields[-1] and not "".join(row[self._width :]).strip()
            if not fits and tidy("".join(row)) and (last is None or number <= last):
                # A note may follow the totals, and then the table ends above those.
                above = np.delete(np.arange(start, number), [i + at for i, at in enumerate(places)])
                self._require_no_summary([Chunk([cells[: len(above)] for cells in block], above)])
                raise InputError(
                    f"{self.locate(number)} is ragged: {quoted(text)} has {len(row)} field(s), "
                    f"not {self._fields[-1] + 1}; correct it, or pass --last-row {number - 1} "
                    "if the table ends above it"
                )
            places.append(number - start - len(rows))
            rows.append(row)
        if not rows:
            return block
        order = np.insert(np.arange(count), places, count + np.arange(len(rows)))
        pairs = zip(block, as_block(rows, self._width), strict=True)
        return [pa.concat_arrays(pair).take(order) for pair in pairs]

    def _require_well_formed(self) -> None:
        """Read with Python's slower parser, which locates faults and notices a stray quote."""
        last, number = self._options.last_row, self._above
        with self._lines() as lines:
            next(islice(csv.reader(lines, delimiter=self._delimiter), number, number), None)
            try:
                for _ in csv.reader(lines, delimiter=self._delimiter, strict=True):
                    number += 1
            except csv.Error as error:
                if last is None or number < last:
                    raise InputError(
                        f"{self.locate(number + 1)} has a quote that is not closed where its "
                        "field ends; correct it"
                    ) from error
        self._well_formed = True


def _split(lines: list[str], delimiter: str) -> list[Row]:
    """Return each row's tidied cells, cut where Arrow will cut them."""
    rows = csv.reader(lines, delimiter=delimiter)
    return [[tidy(re.sub(_SPACED_QUOTE, r"\1", cell)) for cell in row] for row in rows]


def _sniff(lines: list[str]) -> str:
    """Choose the delimiter that leaves most cells as numbers and splits the header like the rest.

    Counting fields alone would take decimal commas for delimiters.
    """

    def merit(delimiter: str) -> float:
        rows = [row for row in _split(lines[:100], delimiter) if any(row)]
        cells = [cell for row in rows[1:] or rows for cell in row if cell]
        share = sum(map(looks_numeric, cells)) / max(len(cells), 1)
        if all(len(row) == 1 for row in rows):
            return 1.25 * share
        return share + 0.5 * (len(rows[0]) >= max(usual_width(rows) - 1, 2))

    # Spaces also part words and thousands, so they delimit only what is nothing but numbers.
    body = [line.strip() for line in lines[1:100] or lines if line.strip()]
    spaced = all(map(_SPACED_NUMBERS.fullmatch, body)) and not all(map(looks_numeric, body))
    return " " if spaced else max("\t;|,", key=merit)


def _has_line_break(column: pa.Array) -> bool:
    characters = column.buffers()[2].to_pybytes()
    return b"\n" in characters or b"\r" in characters
