"""What a user can say about a file when its contents do not settle it."""

import codecs
from dataclasses import dataclass

from ...errors import InputError

_MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "Null", "#N/A", "<NA>")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each field is a flag of the commands, where it is described."""

    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip_rows: int = 0
    header_rows: int | None = None
    last_row: int | None = None
    missing: tuple[str, ...] = _MISSING
    similar_labels: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown; try cp1252, latin-1 or utf-16"
            ) from None
        for flag, value, allowed in (
            ("--delimiter", self.delimiter, tuple(",;\t|: ^~")),
            ("--decimal", self.decimal, tuple(".,")),
            ("--thousands", self.thousands, tuple(".,' ")),
            ("--similar-labels", self.similar_labels, ("keep", "merge")),
        ):
            if value is not None and value not in allowed:
                choices = ", ".join(map(repr, allowed))
                raise InputError(f"{flag} must be one of {choices}, not {value!r}")
        if self.decimal and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must differ")
