"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ...errors import InputError
from .cells import Notation, is_ambiguous, listed, quoted, tidy
from .grid import HEAD_ROWS, Grid, as_block
from .options import ReadOptions
from .source import CHUNK_CELLS


class Sheet(Grid):
    """Held whole, since the format allows a million rows at most."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                title, cells = _choose(book, name, options.sheet)
                others = [other for other in book.sheet_names if other != title]
        except CalamineError as error:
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
        width = len(cells[-1])
        step = max(CHUNK_CELLS // width, 1)
        self._cells = [
            as_block([list(map(self._text, row)) for row in cells[start : start + step]], width)
            for start in range(self._above, len(cells), step)
        ]

    def _text(self, cell: Any) -> str:
        """Write a cell as the sheet's own text would be, losing no digit of a number."""
        if not isinstance(cell, float):
            return str(cell)
        text, mark = repr(cell).removesuffix(".0"), self.notation.decimal
        return text.replace(".", mark) if mark else text + "0" * is_ambiguous(text)

    def _blocks(self) -> Iterator[list[pa.Array]]:
        return iter(self._cells)


def _choose(book: CalamineWorkbook, name: str, wanted: str | None) -> tuple[str, list[list[Any]]]:
    """Return the title and cells of the wanted sheet, or of the first visible one with any."""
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
        if cells := book.get_sheet_by_name(title).to_python(skip_empty_area=False):
            return title, cells
    raise InputError(f"{name} is empty" if wanted is None else f"sheet {wanted!r} is empty")
