"""Writing CSV that repeats a table's own cells, and in which a spreadsheet runs nothing."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ...aliases import Array
from ...files import Content
from .selection import Selection
from .source import Chunk, explained
from .table import Table


class RowsWithCells(NamedTuple):
    """Some rows: the chosen columns' numbers, any labels, and every cell as the file has it."""

    values: Array
    labels: list[str | None] | None
    cells: list[tuple[Any, ...]]


def with_own_cells(table: Table, selection: Selection) -> Iterator[RowsWithCells]:
    """Read every row of a table, of which ``selection`` was made."""
    labels, count = selection.new_labels(), 0
    for (source, chosen), (_, every) in zip(selection.parts, table.parts(), strict=True):
        with explained(source.name), closing(source.chunks(every)) as chunks:
            for chunk in chunks:
                picked = Chunk([chunk.columns[every.index(at)] for at in chosen], chunk.rows)
                for piece, values in selection.converted(source, picked):
                    names, size = None, len(values)
                    if selection.by:
                        codes = labels.encode(*piece.columns[-len(selection.by) :])
                        names = [labels.names[code] if code >= 0 else None for code in codes]
                    columns = (column[:size].to_pylist() for column in chunk.columns)
                    yield RowsWithCells(values, names, list(zip(*columns, strict=True)))
                    chunk, count = chunk.cut(size, None), count + size
    selection.require_rows(count)


def joined_header(own: Sequence[str], added: Sequence[str]) -> list[str]:
    """Put new names after a table's own, and rename any of its own that they would repeat."""
    header: list[str] = []
    for name in own:
        spelt = name
        while spelt in added or (spelt != name and spelt in (*own, *header)):
            spelt += "_given"
        header.append(spelt)
    return [*header, *added]


_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def csv_content(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> Content:
    """Return a writer of UTF-8 CSV, which takes ``rows`` one at a time when it is called.

    Numbers keep every digit, and None and NaN are empty cells. Text that a spreadsheet would take
    for a formula gets the apostrophe that marks it as text.
    """

    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(_cell, header))
            writer.writerows(map(_cell, row) for row in rows)

    return write


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
    return value if value == value else None
