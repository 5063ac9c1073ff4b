"""Finding the column names in the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from ...errors import InputError
from .cells import listed, looks_numeric, quoted
from .options import ReadOptions

Row = list[str]

_TITLE_ROWS = 50
"""How far down a header is looked for, to tell the user what to skip."""


@dataclass(frozen=True)
class Header:
    """The name above each field ("" if none), and the number of rows before the data."""

    names: Row
    rows: int


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of fields, and of equally common ones the first."""
    return Counter(map(len, rows)).most_common(1)[0][0]


def require_distinct(names: Sequence[str], source: str) -> None:
    """Refuse a table in which a name could mean two columns."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{source} has duplicate column names: {listed(repeated)}; rename them, "
            "or pass --skip-rows if that row is not the header"
        )


def find_header(head: Sequence[Row], source: str, options: ReadOptions) -> Header:
    """Take the first row with any text as the header, unless there is reason to doubt it.

    ``head`` holds the tidied cells of the first rows, with skipped rows left empty.
    """
    rows = {number: row for number, row in enumerate(head, 1) if any(row)}
    if not rows:
        raise InputError(f"{source} is empty" + (" below --skip-rows" if options.skip_rows else ""))
    first = min(rows)
    count = options.header_rows
    if count is None:
        count = _count_header_rows(rows, source, {"", *options.missing})
    return Header(rows[first] if count else [""] * len(rows[first]), first - 1 + count)


def _count_header_rows(rows: dict[int, Row], source: str, missing: set[str]) -> int:
    """Tell a header (1) from data (0) by what it has above the numeric columns, or refuse."""
    (first, top), *rest = rows.items()
    width = usual_width([row for _, row in rest] or [top])
    body = [row for _, row in rest if len(row) == width][-100:]
    numeric = [i for i in range(width) if _mostly_numbers([row[i] for row in body], missing)]

    def values(row: Row) -> Row:
        return [row[i] for i in numeric if i < len(row) and row[i] not in missing]

    def words(row: Row) -> Row:
        return [cell for cell in values(row) if not looks_numeric(cell)]

    if all(looks_numeric(cell) or cell in missing for cell in top) and len(top) == width:
        # Whole numbers may be names: years, or the 0 that pandas writes above a lone column.
        fraction = re.compile(r"[.,]\d").search
        counts = width == 1 and top != ["0"] and not (body and all(fraction(r[0]) for r in body))
        if counts or any(map(fraction, top)):
            return 0
    else:
        number, rival = max(rest[:_TITLE_ROWS], key=lambda it: len(words(it[1])), default=(0, []))
        if len(words(rival)) > max(len(words(top)), len(numeric) / 2):
            raise InputError(
                f"{source}: row {first} looks like a title or the top of a two-row header, and "
                f"row {number} like the column names; pass --skip-rows {number - 1}, "
                f"or --header-rows 1 if the names are in row {first}"
            )
    lead = takewhile(lambda item: words(item[1]) == values(item[1]), rest[:_TITLE_ROWS])
    if wordy := [(number, row) for number, row in lead if words(row)]:
        number, row = wordy[-1]
        word = words(row)[0]
        name = "".join(top[row.index(word) :][:1])
        raise InputError(
            f"{source}, row {number}: {quoted(word)} under {quoted(name)} is not a number; pass "
            f"--skip-rows {number - 1} if that row is the header, or --header-rows "
            f"{number - first + 1} if it ends a header of several rows, or correct the cell"
        )
    if numeric and not values(top):
        raise InputError(
            f"{source}: row {first} names none of the numeric columns; pass --skip-rows {first} "
            "if it is a title, or else --header-rows 0 (data) or --header-rows 1 (names)"
        )
    if numeric and not words(top):
        raise InputError(
            f"{source}: row {first} has numbers where a header has names; "
            "pass --header-rows 0 if it is data, or --header-rows 1 if it is the header"
        )
    return 1


def _mostly_numbers(cells: Row, missing: set[str]) -> bool:
    values = [cell for cell in cells if cell not in missing]
    return bool(values) and 2 * sum(map(looks_numeric, values)) >= len(values)
