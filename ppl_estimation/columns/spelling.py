"""How a column of numbers is written: its unit, its marks, and any brackets or bounds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..names import quoted
from .numbers import OTHER_MARK, Notation, is_ambiguous, shown_marks
from .options import CellOptions
from .quantities import Affixes, is_currency
from .types import ColumnType

_WITH_POINTS = ("$", "US$", "£", "¥", "₹", "USD", "GBP")
"""Currencies in whose amounts a comma before three digits is between thousands."""


def number_type(
    name: str,
    digits: Sequence[str],
    around: Mapping[str, Affixes],
    notation: Notation,
    options: CellOptions,
    is_declared: bool,
    fitted: ColumnType | None,
) -> ColumnType:
    """Find the type from the digits of the first cells, and what stands ``around`` them.

    ``notation`` is the file's. The unit of a column that was ``fitted`` before is kept.
    """
    units = Counter(own.unit for own in around.values() if own.unit)
    unit = max(units, key=units.__getitem__, default="")
    if fitted and (fitted.unit or not is_declared):
        unit = fitted.unit
    elif not is_declared and 2 * units[unit] < len(around) and not is_currency(unit):
        unit = ""
    money = unit if is_currency(unit) and unit in units else None
    decimal, thousands = _marks(digits, money, notation, fitted)
    if decimal is None and unit and not money:
        decimal = notation.decimal
    # Where a column has both minus signs and brackets, the brackets mean something else.
    has_minus = any(own.has_minus for own in around.values())
    has_brackets = any(own.is_bracketed for own in around.values()) and not has_minus
    found = ColumnType(
        "number",
        unit,
        decimal,
        thousands,
        example=next((text for text, own in around.items() if own.unit == unit), ""),
        has_brackets=has_brackets or is_declared or is_currency(unit),
    )
    return replace(found, remarks=tuple(_remarks(name, found, around, notation, options)))


def _marks(
    digits: Sequence[str], money: str | None, notation: Notation, fitted: ColumnType | None
) -> tuple[str | None, str | None]:
    """Take the decimal and thousands marks from the column, else its file, else an earlier fit."""
    decimal, thousands = shown_marks(digits)
    if money:
        has_commas = any("," in text for text in digits) or not any(map(is_ambiguous, digits))
        if decimal is None and money in _WITH_POINTS and has_commas:
            decimal = "."
        thousands = thousands or OTHER_MARK.get(decimal or "")
    if decimal or thousands:
        return decimal, thousands
    if notation.is_settled and not money:
        return notation.decimal, None
    return (fitted.decimal, fitted.thousands) if fitted else (None, None)


def _remarks(
    name: str,
    found: ColumnType,
    around: Mapping[str, Affixes],
    notation: Notation,
    options: CellOptions,
) -> list[str]:
    facts = []
    if found.unit and found.example:
        facts.append(f"is read as numbers in {quoted(found.unit)}, as in {quoted(found.example)}")
    elif found.thousands and not options.thousands:
        facts.append(f"is read with {found.thousands!r} between thousands")
    if found.decimal == "," and notation.decimal != "," and not options.decimal:
        facts.append("is read with a decimal comma")
    bracketed = [text for text, own in around.items() if own.is_bracketed]
    if bracketed and found.has_brackets:
        facts.append(f"has brackets, as in {quoted(bracketed[0])}, which are read as a minus sign")
    remarks = [f"Column {quoted(name)} {fact}." for fact in facts]
    if options.censored and (bounded := [text for text, own in around.items() if own.bound]):
        remarks.append(
            f"Warning: column {quoted(name)} has censored values such as {quoted(bounded[0])}, "
            f"read by --censored {options.censored}; no estimate allows for the censoring."
        )
    return remarks
