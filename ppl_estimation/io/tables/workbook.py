"""One sheet of an Excel or OpenDocument workbook."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ...errors import InputError
from .cells import Notation, is_ambiguous, listed, quoted, tidy
from .grid import HEAD_ROWS, Grid, as_block
from .layout import Layout, layout_of
from .options import ReadOptions
from .source import CHUNK_CELLS

_DAMAGE = CalamineError, BadZipFile, zlib.error, ParseError, KeyError, NotImplementedError


class Sheet(Grid):
    """Held whole, since the format allows a million rows at most."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheet, cells = _choose(book, name, options.sheet)
                title, layout = sheet.name, layout_of(path, sheet)
                others = [other for other in book.sheet_names if other != title]
        except _DAMAGE as error:
            raise InputError(f"{name} is not a workbook that can be read: {error}") from error
        if others and options.sheet is None:
            self.hint = f"; sheet {quoted(title)} was read, so pass --sheet for {listed(others)}"
            self.notes = (f"Read sheet {quoted(title)} of {name}, and not {listed(others)}.",)
        cells = [[]] * options.skip_rows + cells[options.skip_rows : options.last_row]
        typed = [*map(tidy, {cell for row in cells for cell in row if isinstance(cell, str)})]
        self.notation = Notation.of(typed, options, regional=any(map(is_ambiguous, typed)))
        head = [
            [tidy(self._text(c)) for c in row] for row in cells[: options.skip_rows + HEAD_ROWS]
        ]
        super().__init__(name, head, options)
        self._apply(layout, cells)
        width = len(cells[-1])
        step = max(CHUNK_CELLS // width, 1)
        self._cells = [
            as_block([list(map(self._text, row)) for row in cells[start : start + step]], width)
            for start in range(self._above, len(cells), step)
        ]

    def _apply(self, layout: Layout, cells: list[list[Any]]) -> None:
        """Give each row of a merged cell its value, and say so, and that hidden rows are read."""
        names, filled = dict(zip(self._fields, self.columns, strict=True)), {}
        for rows, field in layout.merged:
            if rows.start >= self._above and field in names:
                for row in cells[rows.start + 1 : rows.stop]:
                    row[field], filled[field] = cells[rows.start][field], names[field]
        if filled:
            self.notes += (
                f"A merged cell gives its value to each of its rows, in {listed(filled.values())}.",
            )
        hidden = [
            index + 1
            for rows in layout.hidden
            for index in range(max(rows.start, self._above), min(rows.stop, len(cells)))
            if any(cell != "" for cell in cells[index])
        ]
        if hidden:
            self.notes += (
                f"{self.name} has {len(hidden):,} hidden row(s), from row {hidden[0]}. They are "
                "read like the rest; delete them to leave them out.",
            )

    def _text(self, cell: Any) -> str:
        """Write a cell as the sheet's own text would be, losing no digit of a number."""
        if not isinstance(cell, float):
            return str(cell)
        text, mark = repr(cell).removesuffix(".0"), self.notation.decimal
        return text.replace(".", mark) if mark else text + "0" * is_ambiguous(text)

    def _blocks(self) -> Iterator[list[pa.Array]]:
        return iter(self._cells)


def _choose(
    book: CalamineWorkbook, name: str, wanted: str | None
) -> tuple[CalamineSheet, list[list[Any]]]:
    """Return the wanted sheet, or the first visible one with any cells, and those cells."""
    titles = book.sheet_names
    if wanted is None:
        visible = SheetVisibleEnum.Visible
        matches = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
    else:
        matches = [title for title in titles if tidy(title).casefold() == tidy(wanted).casefold()]
        matches = matches or [title for i, title in enumerate(titles, 1) if str(i) == wanted]
        if not matches:
            raise InputError(f"{name} has no sheet {wanted!r}; --sheet can be {listed(titles)}")
    for title in matches:
        sheet = book.get_sheet_by_name(title)
        if cells := sheet.to_python(skip_empty_area=False):
            return sheet, cells
    raise InputError(f"{name} is empty" if wanted is None else f"sheet {wanted!r} is empty")
