"""A column's type, and the conversion of its cells to numbers under that type."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..aliases import Array
from ..names import quoted
from . import dates
from .numbers import (
    Notation,
    flags_as_digits,
    holds_numbers,
    holds_text,
    not_a_number,
    stored_numbers,
    trimmed,
    without_codes,
)
from .options import BadCell, CellOptions
from .quantities import Affixes, is_currency, is_quantity, split_all

Kind = Literal["number", "flag", "date", "time", "category", "empty", "other"]

PADDED = "^0[0-9]+$"
"""A code such as 007."""


@dataclass(frozen=True)
class ColumnType:
    """What a column is, and how its cells are written. ``kinds.judge`` decides it.

    Attributes
    ----------
    unit : str
        What every number is written with, such as "%" or "kg". It is dropped, and not converted.
    decimal, thousands : str or None
        The marks, where the column shows them or a fit remembers them.
    date_order : str or None
    example : str
        A cell that shows why the column is of its kind.
    is_whole : bool
        Whether its first values are all written as integers.
    is_plain : bool
        Whether they are numbers with nothing around their digits.
    has_many_levels : bool
        Whether they are labels of which most rows have their own.
    has_brackets : bool
        Whether (5) is read as -5.
    is_declared : bool
        Whether the user named its kind.
    may_be_codes : bool
        Whether its first values are digits of one width, among which 007 may yet turn up.
    why_unused : str or None
        Why it is used only where it is named: it holds IDs, dates or nothing.
    remarks : tuple of str
        What to tell the user if it is used. A warning begins with "Warning: ".
    """

    kind: Kind = "number"
    unit: str = ""
    decimal: str | None = None
    thousands: str | None = None
    date_order: str | None = None
    example: str = ""
    is_whole: bool = False
    is_plain: bool = False
    has_many_levels: bool = False
    has_brackets: bool = False
    is_declared: bool = False
    may_be_codes: bool = False
    why_unused: str | None = None
    remarks: tuple[str, ...] = ()

    def numbers(self, cells: pa.Array, notation: Notation, options: CellOptions) -> Array:
        """Convert to the nearest float64, with NaN where missing, or raise ``BadCell``.

        ``notation`` is that of the file that the cells are from.
        """
        if self.kind in ("date", "time"):
            return self._moments(cells, options)
        if self.kind == "category":
            self._refuse_labels(trimmed(cells, options.missing_numbers))
        if self.kind == "other" and self.example:
            index = max(pc.index(trimmed(cells, ()), self.example).as_py(), 0)
            remedy = (
                "rewrite such cells as numbers or ISO dates, or name the column in --categorical"
            )
            raise BadCell(index, f"{quoted(self.example)} is in no form that can be read", remedy)
        notation = self._notation(notation, options)
        if holds_text(cells.type):
            values = self._parsed(cells.cast(pa.string()), notation, options)
        elif holds_numbers(cells.type) or pa.types.is_boolean(cells.type):
            if not self._takes_bare_numbers:
                self._quantities(trimmed(cells, options.missing_numbers), Notation(), options)
            values = stored_numbers(cells).to_numpy(zero_copy_only=False)
        else:
            raise BadCell(0, f"values of type {cells.type} are not numbers", "leave the column out")
        return without_codes(values, options.missing, notation, cells.type)

    @property
    def _takes_bare_numbers(self) -> bool:
        """5 beside $5 is money, but 0.5 beside 50% or 5 kg could be on either of two scales."""
        return not self.unit or self.is_declared or is_currency(self.unit)

    def _notation(self, of_file: Notation, options: CellOptions) -> Notation:
        """Put the options first, then what the column shows, and then what its file does."""
        if options.decimal or options.thousands:
            decimal = of_file.decimal if of_file.is_settled else self.decimal or of_file.decimal
            thousands = self.thousands if self.thousands != decimal else None
            return Notation(decimal, options.thousands or thousands)
        if self.thousands or self.unit or (self.is_declared and self.decimal):
            # Money is often text that was formatted elsewhere, so its file shows nothing of it.
            fallback = None if is_currency(self.unit) else of_file.decimal
            return Notation(self.decimal or fallback, self.thousands)
        return Notation(self.decimal) if self.decimal and not of_file.is_settled else of_file

    def _parsed(self, texts: pa.Array, notation: Notation, options: CellOptions) -> Array:
        """Try the text as it is, then trimmed, then cell by cell. Each way is slower."""
        if self.may_be_codes:
            _refuse_codes(texts)
        is_bare = self._takes_bare_numbers
        values = notation.cast(texts) if is_bare and notation.decimal == "." else None
        if values is None:
            texts = trimmed(texts, options.missing_numbers)
            if self.kind == "flag":
                texts = flags_as_digits(texts)
            if not self.unit:
                with suppress(BadCell):
                    values = notation.parse(texts)
        if values is None:
            return self._quantities(texts, notation, options)
        return values.to_numpy(zero_copy_only=False)

    def _quantities(self, texts: pa.Array, notation: Notation, options: CellOptions) -> Array:
        """Convert the digits, and apply what stands around them."""
        digits, shapes, index = split_all(texts)
        if None in shapes:
            at = int(np.argmax(index == shapes.index(None)))
            raise not_a_number(at, texts[at].as_py())
        values = notation.parse(digits).to_numpy(zero_copy_only=False)
        # Zero is the same in any unit, and a code for missing has none.
        unitless = (values == 0) | np.isnan(
            without_codes(
                abs(values), [m.lstrip("-") for m in options.missing], notation, pa.null()
            )
        )
        factors = np.ones(len(shapes) + 1)
        for code, around in enumerate(filter(None, shapes)):
            if fault := self._fault(around, options):
                excused = unitless & (not around.unit and not around.bound)
                for at in np.flatnonzero((index == code) & (around.is_bracketed | ~excused))[:1]:
                    text = texts[at].as_py()
                    if not around.is_known and not self.unit:
                        raise not_a_number(at, text)
                    raise BadCell(at, f"{quoted(text)} {fault[0]}", fault[1])
            factors[code] = _factor(around, options.censored)
        return values * factors[index]

    def _fault(self, around: Affixes, options: CellOptions) -> tuple[str, str] | None:
        """Say what is wrong with numbers that are written so, and what to do."""
        if around.unit and self.unit and around.unit != self.unit:
            remedy = "convert the column to one unit, or name it in --categorical"
            return f"is not in {quoted(self.unit)}, the column's unit", remedy
        to_numeric = "or name the column in --numeric to take the numbers as they are written"
        if around.unit and not self.unit and not (self.is_declared and around.is_known):
            return "has a unit, and the column's other values had none", f"correct it, {to_numeric}"
        if not around.unit and not self._takes_bare_numbers:
            fact = f"lacks the column's unit, {quoted(self.unit)}, so its scale is in doubt"
            return fact, f"add the unit, {to_numeric}"
        if around.is_bracketed and not self.has_brackets:
            return "is in brackets", "name the column in --numeric if they mean a negative number"
        if around.bound and not options.censored:
            return "is censored", (
                "pass --censored limit, half or missing to use its limit, half of an upper limit "
                "or no value, or name the column in --categorical"
            )
        return None

    def _refuse_labels(self, texts: pa.Array) -> None:
        """Refuse a column of categories where numbers are needed."""
        if texts.null_count == len(texts):
            return
        index = max(pc.index(texts, self.example).as_py(), pc.index(texts.is_valid(), True).as_py())
        text = texts[index].as_py()
        if self.is_declared:
            remedy = "leave it out of --categorical, or choose other columns with --columns"
        elif is_quantity(text):
            remedy = "name the column in --numeric if it holds numbers"
        else:
            remedy = "choose other columns with --columns"
        raise BadCell(index, f"{quoted(text)} is a category's label, and not a number", remedy)

    def _moments(self, cells: pa.Array, options: CellOptions) -> Array:
        """Convert dates to days, or times to hours."""
        if self.kind == "date" and (
            pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
        ):
            if pa.types.is_date(cells.type):
                cells = cells.cast(pa.timestamp("ms"))
            moments = cells.to_numpy(zero_copy_only=False)
            return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
        encoded = trimmed(cells, options.missing_numbers).dictionary_encode()
        texts, index = encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
        if self.kind == "date":
            values = dates.as_days(texts, self.date_order)
        elif self.is_declared or dates.is_plain_time(self.example):
            values = dates.as_hours(texts)
        else:
            values = np.full(len(texts), np.nan)
        for code in np.flatnonzero(np.isnan(values))[:1]:
            raise BadCell(int(np.argmax(index == code)), *self._moment_fault(texts[code]))
        return np.append(values, np.nan)[index]

    def _moment_fault(self, text: str) -> tuple[str, str]:
        as_labels = "or name the column in --categorical"
        if self.kind == "date" and dates.needs_order(text):
            fact = f"is no date in the order {self.date_order}"
            if self.date_order is None:
                fact = "is a date whose day and month could be either way round"
            return f"{quoted(text)} {fact}", f"pass --date-order dmy, mdy or ymd, {as_labels}"
        if self.kind == "time" and dates.looks_like_time(text):
            return (
                f"{quoted(text)} could be hours and minutes, minutes and seconds, or a label",
                f"name the column in --numeric to read 1:30 as 1.5, {as_labels}",
            )
        remedy = f"correct it, pass --missing {quoted(text)} if it means missing, {as_labels}"
        return f"{quoted(text)} is not a {self.kind}", remedy


def _factor(around: Affixes, censored: str | None) -> float:
    sign = -1.0 if around.has_minus or around.is_bracketed else 1.0
    if around.bound and censored == "missing":
        return np.nan
    return sign / 2 if around.bound == "<" and censored == "half" and sign > 0 else sign


def _refuse_codes(texts: pa.Array) -> None:
    """Refuse a code such as 007 that comes too late to have settled the column's kind."""
    if pc.any(pc.starts_with(texts, "0")).as_py():
        index = pc.index(pc.match_substring_regex(texts, PADDED), True).as_py()
        if index >= 0:
            fact = (
                f"{quoted(texts[index].as_py())} looks like a code, but earlier rows like numbers"
            )
            raise BadCell(index, fact, "name the column in --categorical or in --numeric")
