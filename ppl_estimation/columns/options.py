"""What a user can say about the meaning of cells, when they do not settle it themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InputError

MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "Null", "#N/A", "<NA>")
"""What R, pandas, databases and spreadsheets write for a missing value."""


class BadCell(Exception):
    """The cell at ``index`` of a column cannot be read. ``remedy`` names the option that helps."""

    def __init__(self, index: int, fact: str, remedy: str) -> None:
        self.index, self.fact, self.remedy = index, fact, remedy


@dataclass(frozen=True)
class CellOptions:
    """Each field is a flag of the commands, where it is described."""

    decimal: str | None = None
    thousands: str | None = None
    missing: tuple[str, ...] = MISSING
    similar_labels: str | None = None
    date_order: str | None = None
    censored: str | None = None
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_among("--decimal", self.decimal, ".,")
        require_among("--thousands", self.thousands, ".,' ")
        require_among("--similar-labels", self.similar_labels, ("keep", "merge"))
        require_among("--date-order", self.date_order, ("dmy", "mdy", "ymd"))
        require_among("--censored", self.censored, ("limit", "half", "missing"))
        if self.decimal and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must differ")

    @property
    def names_missing(self) -> bool:
        """Whether the user has said what is missing."""
        return self.missing != MISSING

    @property
    def missing_numbers(self) -> tuple[str, ...]:
        """What is missing among numbers, where NA can be nothing else."""
        return ("", *MISSING, *self.missing)


def require_among(flag: str, value: str | None, allowed: Sequence[str]) -> None:
    """Refuse an option's value, if it is given and is not one of those allowed."""
    if value is not None and value not in tuple(allowed):
        raise InputError(f"{flag} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
