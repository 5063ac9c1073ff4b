"""Digits: decimal and thousands marks, and the conversion of a column to the nearest floats."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..aliases import Array
from ..names import INVISIBLE, quoted
from .options import BadCell, CellOptions

SPACES = " \u00a0\u202f\u2009"
PLAIN = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)$"
"""A number as a program writes it."""

_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"
_GROUPED = re.compile(rf"(?:\d{{1,3}}([.,'{SPACES}])\d{{3}}(?:\1\d{{3}})*|{_LAKHS})([.,]\d*)?")
_ANY_NUMBER = re.compile(
    rf"[+\-−]?((\d+|\d{{1,3}}([.,'{SPACES}]\d{{3}})+|{_LAKHS})([.,]\d*)?|[.,]\d+)(e[+\-−]?\d+)?"
    r"|[+-]?inf(inity)?",
    re.IGNORECASE,
)
_AMBIGUOUS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_BELOW_THOUSAND = re.compile(r"[+\-−]?\d{1,3}")
_FRACTION = re.compile(r"[+\-−]?\d*([.,])\d+([eE][+\-−]?\d+)?")
_TRIAL_CELLS = 1000
"""A cast that fails is slow for each cell, so it is first tried on a few."""

OTHER_MARK = {".": ",", ",": "."}


def looks_numeric(text: str) -> bool:
    """Tell whether tidied text is a number in any notation, be it the file's or not."""
    return _ANY_NUMBER.fullmatch(text) is not None


def is_ambiguous(text: str) -> bool:
    """Tell whether the one mark in a number, as in 1,234, could be decimal or between thousands."""
    return _AMBIGUOUS.fullmatch(text) is not None


def holds_numbers(kind: pa.DataType) -> bool:
    """Tell whether a column of this type holds numbers as numbers, and not as text."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def holds_text(kind: pa.DataType) -> bool:
    """Tell whether a column of this type holds text, or nothing at all."""
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def trimmed(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Return cells as text with no space around it, and with null where they are missing."""
    texts = pc.utf8_trim(cells.cast(pa.string()), "\t\r\n\u3000" + SPACES + INVISIBLE)
    absent = pc.is_in(texts, pa.array(["", *missing]))
    return pc.if_else(absent, pa.scalar(None, pa.string()), texts)


def flags_as_digits(texts: pa.Array) -> pa.Array:
    """Write true as 1 and false as 0, and leave other cells as they are."""
    truth = pc.index_in(pc.ascii_lower(texts), pa.array(["false", "true"]))
    return pc.coalesce(truth.cast(pa.string()), texts)


def shown_marks(numbers: Iterable[str]) -> tuple[str | None, str | None]:
    """Return the decimal and thousands marks that some numbers leave in no doubt, or None."""
    decimals, thousands = set(), set()
    for text in numbers:
        if is_ambiguous(text):
            continue
        if fraction := _FRACTION.fullmatch(text):
            decimals.add(fraction[1])
        elif grouped := _GROUPED.fullmatch(text.lstrip("+-−")):
            mark = grouped[1] or ","
            thousands.add(" " if mark in SPACES else mark)
            decimals.update(OTHER_MARK.get(mark) or (grouped[3] or "")[:1])
    if len(decimals) > 1 or len(thousands) > 1:
        return None, None
    return min(decimals, default=None), min(thousands, default=None)


@dataclass(frozen=True)
class Notation:
    """How a file or a column writes numbers.

    ``decimal`` is None if that is left open. Then either mark is read, and only an ambiguous
    number is refused. It ``is_assumed`` if it is a point only for want of evidence.
    """

    decimal: str | None = "."
    thousands: str | None = None
    is_assumed: bool = False

    @classmethod
    def of(cls, cells: Iterable[str], options: CellOptions, *, regional: bool) -> Self:
        """Take the decimal mark from the options, or else from cells that can be read one way.

        A ``regional`` file, such as one with semicolons, may well write a thousand as 1.000.
        """
        decimal = options.decimal or OTHER_MARK.get(options.thousands or "")
        if decimal is None:
            fractions = filter(None, map(_FRACTION.fullmatch, cells))
            marks = [match[1] for match in fractions if not is_ambiguous(match[0])]
            if marks or not regional:
                return cls(max(".,", key=marks.count), options.thousands, not marks)
        return cls(decimal, options.thousands)

    @property
    def is_settled(self) -> bool:
        """Whether the options or the cells have shown the decimal mark."""
        return self.decimal is not None and not self.is_assumed

    def doubt(self, cells: Sequence[str]) -> str | None:
        """Object to an assumed decimal point in a column that has 1.200 beside 950."""
        marked = next(filter(is_ambiguous, cells), None) if self.is_assumed else None
        whole = next(filter(_BELOW_THOUSAND.fullmatch, cells), None) if marked else None
        if whole is None or marked is None or "." not in marked:
            return None
        return (
            f"has {marked!r} beside {whole!r}, and its point is read as a decimal mark; "
            "pass --thousands '.' if it is not, or --decimal '.' if it is"
        )

    def cast(self, texts: pa.Array) -> pa.Array | None:
        """Convert by Arrow alone, which is fast, or return None if any cell needs more."""
        with suppress(pa.ArrowInvalid):
            if self.decimal == "." or (self.decimal == "," and not self.thousands):
                texts = texts if self.decimal == "." else _swap_marks(texts)
                texts[:_TRIAL_CELLS].cast(pa.float64())
                return texts.cast(pa.float64())
        return None

    def parse(self, texts: pa.Array) -> pa.Array:
        """Convert trimmed numbers, or raise ``BadCell`` for one that is in another notation."""
        if (values := self.cast(texts)) is not None:
            return values
        marks = SPACES if self.thousands == " " else self.thousands or ""
        digits = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)" if marks else r"\d+"
        if marks == ",":
            digits = f"({digits}|{_LAKHS})"
        point = f"[{self.decimal or '.,'}]"
        digits = rf"({digits}({point}\d*)?|{point}\d+)"
        number = rf"(?i)^[+\-−]?({digits}(e[+\-−]?\d+)?|inf(inity)?|nan)$"
        good = pc.match_substring_regex(texts, number)
        if self.decimal is None:
            good = pc.and_not(good, pc.match_substring_regex(texts, f"^{_AMBIGUOUS.pattern}$"))
        if (index := pc.index(good, False).as_py()) >= 0:
            raise self._fault(index, texts[index].as_py())
        for old, new in (*((mark, "") for mark in marks), (",", "."), ("−", "-")):
            texts = pc.replace_substring(texts, old, new)
        return texts.cast(pa.float64())

    def _fault(self, index: int, text: str) -> BadCell:
        if is_ambiguous(text):
            remedy = f"pass --thousands '{text[-4]}' or --decimal '{text[-4]}'"
            return BadCell(index, f"{text!r} is ambiguous", remedy)
        decimal, thousands = shown_marks([text])
        if not (decimal or thousands):
            return not_a_number(index, text)
        flag = f"--thousands {thousands!r}" if thousands else f"--decimal {decimal!r}"
        fact = f"{quoted(text)} does not have the marks of the other numbers"
        return BadCell(
            index,
            fact,
            f"correct it, pass {flag} for the whole file, or name the column in "
            "--numeric if it alone is written so",
        )


def not_a_number(index: int, text: str) -> BadCell:
    """Refuse a word among numbers."""
    return BadCell(
        index,
        f"{quoted(text)} is not a number",
        f"correct it, pass --missing {quoted(text)} if it means missing, name the column in "
        "--categorical if it holds labels, or leave it out with --columns",
    )


def stored_numbers(cells: pa.Array) -> pa.Array:
    """Convert a column that is typed as numbers or flags to the nearest float64."""
    if pa.types.is_decimal(cells.type):  # Arrow's direct cast is not correctly rounded.
        cells = cells.cast(pa.string())
    return cells.cast(pa.float64(), safe=False)


def without_codes(
    values: Array, missing: Sequence[str], notation: Notation, stored: pa.DataType
) -> Array:
    """Put NaN for codes such as -999, which are first rounded as the column's values were."""
    texts = (text.replace(notation.decimal or ",", ".") for text in missing)
    precision = stored.to_pandas_dtype() if pa.types.is_floating(stored) else float
    with np.errstate(over="ignore"):
        codes = np.array([float(text) for text in texts if re.match(PLAIN, text)], precision)
    return np.where(np.isin(values, codes), np.nan, values) if len(codes) else values


def _swap_marks(texts: pa.Array) -> pa.Array:
    """Exchange commas and points, so that Arrow reads the one and refuses the other."""
    validity, offsets, characters = texts.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    buffers = [validity, offsets, swapped]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
