"""A table's own cells beside the chosen numbers, for output that repeats its input."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from ...aliases import Array
from .selection import Selection
from .source import Chunk, explained
from .table import Table


class Rows(NamedTuple):
    """Some rows: the chosen columns' numbers, any labels, and every cell as the file has it."""

    values: Array
    labels: list[str | None] | None
    cells: list[tuple[Any, ...]]


def with_own_cells(table: Table, selection: Selection) -> Iterator[Rows]:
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
                    yield Rows(values, names, list(zip(*columns, strict=True)))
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
