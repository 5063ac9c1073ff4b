"""Where the data of a text file or a sheet begin and end: its header, and any rows of totals."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ...columns.numbers import looks_numeric
from ...columns.quantities import is_quantity
from ...errors import InputError
from ...names import listed, quoted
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
        count = _count_header_rows(rows, source, {*options.missing_numbers})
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
        is_number = looks_numeric if row is top else is_quantity
        return [cell for cell in values(row) if not is_number(cell)]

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
    lead = takewhile(lambda item: not any(map(is_quantity, values(item[1]))), rest[:_TITLE_ROWS])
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


FOOTER_ROWS = 50
"""How far from the end of a table its summary rows are looked for."""

_TOTAL = r"(sub-?)?totals?|totale|totaal|sum|summe|gesamt|insgesamt"
_STATISTIC = (
    r"mean|average|avg|median|variance|stdev|st(d|andard)?\.? ?(dev(iation)?|err(or)?)|std"
    r"|minimum|maximum|mittelwert|durchschnitt|standardabweichung|moyenne|promedio"
)
_SHORT = r"s\.?[de]\.?|sem|var|cv|iqr|min|max|range|count|n|all|overall|(25|50|75)%"
_SUMMARY = re.compile(
    rf"((grand|overall|column) )?((?P<total>{_TOTAL})|{_STATISTIC}|(?P<short>{_SHORT}))"
    r"\.? ?(\(.*\)|± ?\w+)?:?",
    re.IGNORECASE,
)


class Suspect(NamedTuple):
    """A row, and the cell that names it as a summary."""

    row: int
    text: str

    @property
    def is_plain(self) -> bool:
        """Whether it says so plainly. SD may be South Dakota, and Max a child."""
        return not _part(self.text, "short")


def categories(rows: Iterable[Row]) -> set[str]:
    """Return the names of summaries that recur, as a grade of "average" does."""
    counts = Counter(cell for row in rows for cell in filter(_SUMMARY.fullmatch, {*row}))
    return {text for text, count in counts.items() if count > 1}


def suspects(rows: Mapping[int, Row], ignored: Collection[str]) -> list[Suspect]:
    """List the rows that a cell names as a summary, unless that cell is ``ignored``."""
    named = (
        [Suspect(number, cell) for cell in _names(row) if cell not in ignored]
        for number, row in rows.items()
    )
    return [max(cells, key=lambda each: each.is_plain) for cells in named if cells]


def _names(row: Row) -> Row:
    """Find the names of summaries. A quartile, such as 50%, is one only at the start of a row."""
    return [
        cell
        for at, cell in enumerate(row)
        if _SUMMARY.fullmatch(cell) and not (at and cell.endswith("%"))
    ]


def footer(rows: Mapping[int, Row], ignored: Collection[str]) -> list[Suspect]:
    """List the summaries below the data, which end at their last number or at two summaries."""
    found = suspects(rows, ignored)
    named = {each.row for each in found}
    data = [n for n, row in rows.items() if n not in named and any(map(looks_numeric, row))]
    pairs = [each.row - 1 for each in found if each.is_plain and each.row + 1 in named]
    end = min([max(data, default=0), *pairs])
    return [each for each in found if each.row > end]


def doubtful(rows: Mapping[int, Row], recurring: Collection[str]) -> Suspect | None:
    """Return the first row that may be a summary: a total anywhere, or a short name at the end."""
    ignored = {text for text in recurring if not _part(text, "total")}
    plain = [each for each in suspects(rows, ignored) if each.is_plain]
    return min([*plain, *footer(rows, ignored)], default=None)


def _part(text: str, group: str) -> bool:
    return bool((match := _SUMMARY.fullmatch(text)) and match[group])
