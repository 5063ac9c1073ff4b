"""Rows that summarise a table, such as its totals, and are no part of its data."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from .cells import looks_numeric
from .header import Row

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
        [Suspect(number, cell) for cell in row if _SUMMARY.fullmatch(cell) and cell not in ignored]
        for number, row in rows.items()
    )
    return [max(cells, key=lambda each: each.is_plain) for cells in named if cells]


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
