"""What a user can say about a file when its contents do not settle it."""

import codecs
import csv
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ...columns.options import CellOptions, require_among
from ...errors import InputError


@dataclass(frozen=True)
class ReadOptions(CellOptions):
    """Where a table lies in its file, beside what its cells mean. Each field is a flag."""

    sheet: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int = 0
    header_rows: int | None = None
    last_row: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("--delimiter", self.delimiter, ",;\t|: ^~")
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding {self.encoding!r} is unknown; try cp1252, latin-1 or utf-16"
            ) from None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Take options as a user gives them, with None for a default and one value for a list."""
        if unknown := options.keys() - {field.name for field in fields(cls)}:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"missing", "categorical", "numeric"}:
            given[name] = tuple(map(str, np.atleast_1d(np.array(given[name], dtype=object))))
        if given.get("delimiter") in ("tab", r"\t"):
            given["delimiter"] = "\t"
        return cls(**given)

    def for_new_rows(self) -> Self:
        """Drop what is about one table alone. The fit itself says what kind each column is."""
        return replace(self, last_row=None, categorical=(), numeric=())


def split_names(text: str) -> list[str]:
    """Split names with commas between them, as a line of CSV."""
    return next(csv.reader([text], skipinitialspace=True), [])
