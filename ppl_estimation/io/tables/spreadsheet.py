"""Writing CSV that a spreadsheet opens without running any of it."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...files import Content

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
