"""What the text of a cell means: a number, a label or nothing."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...aliases import Array
from ...names import INVISIBLE, quoted
from .options import ReadOptions

_SPACES = " \u00a0\u202f\u2009"
_ANY_NUMBER = re.compile(
    rf"[+\-−]?((\d+|\d{{1,3}}([.,'{_SPACES}]\d{{3}})+)([.,]\d*)?|[.,]\d+)(e[+\-−]?\d+)?"
    r"|[+-]?inf(inity)?",
    re.IGNORECASE,
)
_AMBIGUOUS = re.compile(r"[+\-−]?[1-9]\d{0,2}[.,]\d{3}")
_BELOW_THOUSAND = re.compile(r"[+\-−]?\d{1,3}")
_FRACTION = re.compile(r"[+\-−]?\d*([.,])\d+([eE][+\-−]?\d+)?")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_TRIAL = 1000


class BadCell(Exception):
    """The cell at ``index`` of a column holds no usable number. ``reason`` has the remedy."""

    def __init__(self, index: int, reason: str) -> None:
        self.index, self.reason = index, reason


def looks_numeric(text: str) -> bool:
    """Tell whether tidied text is a number in any notation, be it the file's or not."""
    return _ANY_NUMBER.fullmatch(text) is not None


def is_ambiguous(text: str) -> bool:
    """Tell whether the one mark in a number, as in 1,234, could be decimal or between thousands."""
    return _AMBIGUOUS.fullmatch(text) is not None


def is_boolean(text: str) -> bool:
    """Tell whether tidied text is true or false, as Python, R or a spreadsheet writes it."""
    return text.lower() in ("true", "false")


def holds_numbers(kind: pa.DataType) -> bool:
    """Tell whether a column of this type holds numbers as numbers, and not as text."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def holds_text(kind: pa.DataType) -> bool:
    """Tell whether a column of this type holds text, or nothing at all."""
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


@dataclass(frozen=True)
class Notation:
    """How one file writes numbers.

    ``decimal`` is None if the file leaves that open. Then either mark is read, and only an
    ambiguous number is refused. It ``is_assumed`` if it is a point only for want of evidence.
    """

    decimal: str | None
    thousands: str | None
    missing: tuple[str, ...]
    is_assumed: bool = False

    @classmethod
    def of(cls, cells: Iterable[str], options: ReadOptions, *, regional: bool) -> "Notation":
        """Take the decimal mark from the options, or else from cells that can be read one way.

        A ``regional`` file, such as one with semicolons, may well write a thousand as 1.000.
        """
        decimal = options.decimal or {",": ".", ".": ","}.get(options.thousands or "")
        if decimal is None:
            fractions = filter(None, map(_FRACTION.fullmatch, cells))
            marks = [match[1] for match in fractions if not is_ambiguous(match[0])]
            if marks or not regional:
                return cls(
                    max(".,", key=marks.count), options.thousands, options.missing, not marks
                )
        return cls(decimal, options.thousands, options.missing)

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

    def numbers(self, column: pa.Array) -> Array:
        """Convert to the nearest float64, with NaN where missing, or raise ``BadCell``."""
        stored = column.type.to_pandas_dtype() if pa.types.is_floating(column.type) else float
        if pa.types.is_decimal(column.type):  # Arrow's direct cast is not correctly rounded.
            column = column.cast(pa.string()).cast(pa.float64())
        if holds_numbers(column.type) or pa.types.is_boolean(column.type):
            column = column.cast(pa.float64(), safe=False)
        elif holds_text(column.type):
            column = self._parse(column.cast(pa.string()))
        else:
            raise BadCell(0, f"values of type {column.type} are not numbers")
        values = column.to_numpy(zero_copy_only=False)
        texts = (text.replace(self.decimal or ",", ".") for text in self.missing)
        with np.errstate(over="ignore"):  # A code is rounded as the column's values were.
            codes = np.array([float(text) for text in texts if _PLAIN.fullmatch(text)], stored)
        return np.where(np.isin(values, codes), np.nan, values) if len(codes) else values

    def _parse(self, texts: pa.Array) -> pa.Array:
        """Try the text as it is, then tidied, then cell by cell. Each way is slower."""
        if self.decimal == ".":
            with suppress(pa.ArrowInvalid):
                texts[:_TRIAL].cast(pa.float64())  # Failing on every cell would be slow.
                return texts.cast(pa.float64())
        texts = pc.utf8_trim(texts, "\t\r\n\u3000" + _SPACES + INVISIBLE)
        absent = pc.is_in(texts, pa.array(["", *self.missing]))
        texts = pc.if_else(absent, pa.scalar(None, pa.string()), texts)
        if any(map(is_boolean, texts.drop_null()[:1].to_pylist())):
            with suppress(pa.ArrowInvalid):
                return texts.cast(pa.bool_()).cast(pa.float64())
        if not self.thousands and self.decimal:
            with suppress(pa.ArrowInvalid):
                return (texts if self.decimal == "." else _swap_marks(texts)).cast(pa.float64())
        marks = _SPACES if self.thousands == " " else self.thousands or ""
        digits = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)" if marks else r"\d+"
        point = f"[{self.decimal or '.,'}]"
        digits = rf"({digits}({point}\d*)?|{point}\d+)"
        number = rf"(?i)^[+\-−]?({digits}(e[+\-−]?\d+)?|inf(inity)?|nan)$"
        good = pc.match_substring_regex(texts, number)
        if self.decimal is None:
            good = pc.and_not(good, pc.match_substring_regex(texts, f"^{_AMBIGUOUS.pattern}$"))
        if (index := pc.index(good, False).as_py()) >= 0:
            raise BadCell(index, self._fault(texts[index].as_py()))
        for old, new in (*((mark, "") for mark in marks), (",", "."), ("−", "-")):
            texts = pc.replace_substring(texts, old, new)
        return texts.cast(pa.float64())

    def _fault(self, text: str) -> str:
        if is_ambiguous(text):
            mark = text[-4]
            return f"{text!r} is ambiguous; pass --thousands '{mark}' or --decimal '{mark}'"
        if looks_numeric(text):
            return (
                f"{quoted(text)} is not written like the file's other numbers; "
                f"correct it, or {_marks_to_pass(text)}"
            )
        return (
            f"{quoted(text)} is not a number; correct it, name it with --missing, "
            "or leave the column out with --columns"
        )


def _marks_to_pass(text: str) -> str:
    if grouped := re.match(rf"[+\-−]?\d{{1,3}}([.,'{_SPACES}])\d{{3}}\b", text):
        return f"pass --thousands {' ' if grouped[1] in _SPACES else grouped[1]!r}"
    return "give the decimal mark with --decimal"


def _swap_marks(texts: pa.Array) -> pa.Array:
    """Exchange commas and points, so that Arrow reads the one and refuses the other."""
    validity, offsets, characters = texts.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    buffers = [validity, offsets, swapped]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
