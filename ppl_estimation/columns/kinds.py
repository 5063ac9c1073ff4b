"""The rule that decides what a column is, from its first values. docs/data.md states it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..names import quoted
from . import dates
from .identifiers import ROW_NUMBER, names_rows, rise_by_one, why_not_levels
from .numbers import (
    PLAIN,
    Notation,
    holds_numbers,
    holds_text,
    looks_numeric,
    trimmed,
)
from .options import MISSING, CellOptions
from .quantities import Affixes, split
from .spelling import number_type
from .types import PADDED, ColumnType

JUDGED_VALUES = 1000
"""Enough to meet a spelling that one row in 200 has, 99 times in 100."""

# Judgements between taking a stray word for a level, and refusing a scale such as 0, 1, 2, 3+.
_FEW_LEVELS, _ROWS_PER_LEVEL, _LEAST_SHARE = 12, 5, 0.05

_FEW_SHAPES = 4
"""With their digits aside, numbers in one form look alike, but for a sign or a bound."""

_STARTS_AS_NUMBER = re.compile(r"\W{0,3}\d")
_RANGE_OR_CODE = re.compile(
    r"0( ?(-|–|to) ?0)+\D*|0(\.0)+|[(\[]-?0, ?-?0[)\]]|\+?[\d() -]{5,}|#0|0[A-PR-VX-Z]0"
)
"""Shapes of labels, with 0 for each number. With Q or W, one is a quarter or a week."""
_WHOLE = r"^[+-]?[0-9]{1,18}(\.0*)?$"
_FOR_MISSING = re.compile(r"(?i)[-–—?.*#_ ]+|n[./]?[ad]\.?|none|nil|null|missing|unknown|#.*")


class FirstValues(NamedTuple):
    """The first cells of a column that are not empty, and what its source declares of it.

    Attributes
    ----------
    is_text : bool
        Whether the source could have held numbers, and typed this column as text.
    is_categorical : bool
    why_unused : str or None
        The source's reason not to use it by default, as when it names the rows.
    """

    name: str
    cells: pa.Array
    notation: Notation = Notation(is_assumed=True)
    is_text: bool = False
    is_categorical: bool = False
    why_unused: str | None = None


def present(cells: pa.Array, options: CellOptions) -> pa.Array:
    """Return the first cells that may hold a value, to be judged."""
    # What the user calls missing stays, since it explains why a column of numbers is text.
    unnamed = () if options.names_missing else MISSING
    for part in cells[: 2 * JUDGED_VALUES], cells:
        if holds_text(cells.type):
            found = trimmed(part, unnamed).drop_null()
        else:
            found = part.filter(pc.invert(part.is_null(nan_is_null=True)))
        if len(found) >= JUDGED_VALUES:
            break
    return found[:JUDGED_VALUES]


def judge(
    first: FirstValues,
    options: CellOptions,
    declared: str | None = None,
    fitted: ColumnType | None = None,
) -> ColumnType:
    """Decide a column's type.

    Parameters
    ----------
    declared : {"number", "category", None}
        What the user says that it is.
    fitted : ColumnType, optional
        As an earlier fit read it, for numbers. New rows are held to that kind and unit.
    """
    name, kind = first.name, first.cells.type
    if fitted and declared == "category":
        raise InputError(
            f"the fit reads column {quoted(name)} as numbers; leave it out of --categorical, "
            "or fit afresh"
        )
    if not (
        holds_text(kind) or holds_numbers(kind) or pa.types.is_boolean(kind) or _is_dated(kind)
    ):
        return ColumnType("other", why_unused=f"not numbers: {quoted(str(kind))}")
    texts = trimmed(first.cells, options.missing).drop_null()
    values = trimmed(texts, options.missing_numbers).drop_null()
    if declared == "category" or (first.is_categorical and not declared and not fitted):
        found = _categories(texts.to_pylist(), declared=bool(declared))
    elif len(values):
        found = _by_values(first, values, options, declared == "number", fitted)
    else:
        found = fitted or ColumnType("empty", why_unused="empty")
    if declared == "number":
        found = replace(found, is_declared=True)
    if first.why_unused and not declared:
        return replace(found, why_unused=first.why_unused)
    return found


def _is_dated(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind)


def _by_values(
    first: FirstValues,
    values: pa.Array,
    options: CellOptions,
    is_declared: bool,
    fitted: ColumnType | None,
) -> ColumnType:
    """Tell flags, dates, times, codes, numbers and labels apart, in that order."""
    name, is_open = first.name, not is_declared and not fitted
    is_plain = pc.all(pc.match_substring_regex(values, PLAIN)).as_py()
    texts: list[str] = values.to_pylist()
    kind = fitted.kind if fitted else None
    if is_open and dates.are_seasons(texts):
        return _categories(texts)
    is_dated = not is_plain and _most(dates.looks_like_date, texts)
    if kind == "date" or (not kind and is_dated) or (is_open and dates.are_compact(texts)):
        return _dates(name, texts, options, fitted)
    if kind == "time" or (not kind and not is_plain and _most(dates.looks_like_time, texts)):
        return _times(name, texts, is_declared or bool(fitted))
    if not is_plain and _most(lambda text: text.lower() in ("true", "false"), texts, 1):
        return ColumnType("flag", example=texts[0])
    if is_open and holds_text(first.cells.type) and (why := _why_codes(first, values, options)):
        return _codes(name, texts, *why)
    digits, around, labels = (
        (texts if fitted else [], {}, None) if is_plain else _split(name, texts, is_open)
    )
    if labels and is_open:
        return labels
    found = number_type(name, digits, around, first.notation, options, is_declared, fitted)
    found = replace(found, is_plain=is_plain or all(map(looks_numeric, texts)))
    if is_plain and pc.all(pc.match_substring_regex(values, _WHOLE)).as_py():
        integers = [text.partition(".")[0] for text in texts]
        is_floating = pa.types.is_floating(first.cells.type) or integers != texts
        found = replace(found, is_whole=not is_floating)
        if is_open:
            found = _counted(name, found, integers)
    return found


def _most(test: Callable[[str], bool], texts: Sequence[str], share: float = 0.5) -> bool:
    counts = Counter(texts)
    return sum(count for text, count in counts.items() if test(text)) >= share * len(texts)


def _categories(
    texts: Sequence[str], example: str | None = None, remark: str = "", declared: bool = False
) -> ColumnType:
    if not texts:
        return ColumnType("category", is_declared=declared, why_unused="empty")
    example, why = example or texts[0], None
    if not declared and why_not_levels(len(set(texts)), len(texts)):
        why = f"IDs or free text, such as {quoted(example)}"
    remarks = (remark,) if remark else ()
    return ColumnType(
        "category",
        example=example,
        has_many_levels=bool(why),
        is_declared=declared,
        why_unused=why,
        remarks=remarks,
    )


def _why_codes(
    first: FirstValues, values: pa.Array, options: CellOptions
) -> tuple[str, str] | None:
    """Say why a column that reads as numbers holds codes, and give a cell that shows it."""
    padded = values.filter(pc.match_substring_regex(values, PADDED))
    if len(padded) and not pc.any(pc.match_substring_regex(values, r"^[+-]?\d*[.,]\d+$")).as_py():
        return "has leading zeros", padded[0].as_py()
    if not first.is_text or not pc.all(pc.match_substring_regex(values, PLAIN)).as_py():
        return None
    # A code for missing, or a mark that an option names, is reason enough for numbers to be text.
    words = [text for text in options.missing if not re.match(PLAIN, text)]
    has_code = options.names_missing and any(text in words for text in first.cells.to_pylist())
    mark = options.thousands == "." or options.decimal == "."
    if has_code or (mark and pc.any(pc.match_substring(values, ".")).as_py()):
        return None
    return "is typed as text", values[0].as_py()


def _codes(name: str, texts: Sequence[str], reason: str, example: str) -> ColumnType:
    remark = (
        f"{quoted(name)} {reason}, as in {quoted(example)}, so it is read as categories; name it "
        "in --numeric if it holds numbers."
    )
    found = _categories(texts, example)
    is_doubtful = found.why_unused or len(set(texts)) > _FEW_LEVELS or "." in "".join(texts)
    return replace(
        found, remarks=(f"Warning: column {remark}" if is_doubtful else f"Column {remark}",)
    )


def _split(
    name: str, texts: Sequence[str], is_open: bool
) -> tuple[list[str], dict[str, Affixes], ColumnType | None]:
    """Return the digits and affixes of the cells that are numbers, and any case for categories."""
    counts = Counter(texts)
    parts = {text: own for text in counts if (own := split(text))}
    units = Counter(parts[text][1].unit for text in texts if text in parts)
    unit = max(units, key=units.__getitem__, default="")
    # Some word after a number is a unit only if it is the usual one. If it touches the digits,
    # as in 3G, it must be the only one, on more values than a scale of labels has.
    parts = {text: own for text, own in parts.items() if own[1].is_known or own[1].unit == unit}
    if is_open and (len(counts) <= _FEW_LEVELS or len(units) > 1):
        parts = {text: own for text, own in parts.items() if not own[1].touches}
    digits, around = [own[0] for own in parts.values()], {t: own[1] for t, own in parts.items()}
    words = [text for text in counts if text not in parts]
    exact = [text for text, own in around.items() if not own.bound and own.unit == unit]
    odd = [text for text, own in around.items() if own.bound or own.unit not in (unit, "")] + words
    share = 1 - sum(counts[word] for word in words) / len(texts)
    # A few words may stand for missing or censored values, however many rows have them.
    is_numeric = share >= 0.9 or (
        len(words) <= _FEW_LEVELS and (share >= 0.5 or len(exact) > len(words))
    )
    is_legend = all(own.is_bracketed and not own.unit for own in around.values())
    is_decades = all(re.fullmatch(r"\d+0s", text) for text in around)
    is_named = len(exact) == 1 and bool(odd) and not around[exact[0]].is_known
    if not exact or not is_numeric or is_legend or is_decades or is_named:
        return digits, around, _labels(name, texts, (words or texts)[0])
    is_few = len(counts) <= min(_FEW_LEVELS, len(texts) / _ROWS_PER_LEVEL)
    recur = (counts[t] >= _LEAST_SHARE * len(texts) and not _FOR_MISSING.fullmatch(t) for t in odd)
    if odd and is_few and all(recur):
        remark = (
            f"Warning: column {quoted(name)} has {quoted(odd[0])} among a few numbers, so it is "
            "read as categories; if it holds numbers, name it in --numeric, with --missing or "
            "--censored for such cells."
        )
        return digits, around, _categories(texts, odd[0], remark)
    return digits, around, None


def _labels(name: str, texts: Sequence[str], example: str) -> ColumnType:
    """Take text for categories, unless it is many numbers in some form that cannot be read."""
    found, distinct = _categories(texts, example), set(texts)
    shapes = {re.sub(r"\d+([.,]\d+)?", "0", dates.without_month(text)) for text in distinct}
    if len(distinct) <= _FEW_LEVELS or len(shapes) > _FEW_SHAPES:
        return found
    if not _most(lambda text: bool(_STARTS_AS_NUMBER.match(dates.without_month(text))), texts):
        return found
    if any(map(_RANGE_OR_CODE.fullmatch, shapes)):
        return found
    remark = (
        f"Warning: column {quoted(name)} has values such as {quoted(example)}, which are neither "
        "plain numbers nor plain labels; rewrite them as numbers or ISO dates, or name the column "
        "in --categorical."
    )
    why = f"numbers in an unknown form, such as {quoted(example)}"
    return replace(found, kind="other", why_unused=why, remarks=(remark,))


def _counted(name: str, found: ColumnType, texts: Sequence[str]) -> ColumnType:
    """Tell whether whole numbers measure something, or number the rows."""
    numbers = np.array(list(map(int, texts)))
    found = replace(found, may_be_codes=len({*map(len, texts)}) == 1 and len(texts[0]) > 1)
    if names_rows(name, numbers):
        return replace(found, why_unused=ROW_NUMBER)
    if rise_by_one(numbers):
        remark = (
            f"Warning: column {quoted(name)} rises by one from row to row; if it only numbers the "
            "rows, leave it out."
        )
        return replace(found, remarks=(*found.remarks, remark))
    return found


def _dates(
    name: str, texts: Sequence[str], options: CellOptions, fitted: ColumnType | None
) -> ColumnType:
    order, how = options.date_order or (fitted.date_order if fitted else None), ""
    if any(map(dates.needs_order, texts)):
        possible = dates.possible_orders(list(set(texts)))
        if not possible and not fitted:
            return _categories(texts)
        if not options.date_order and order not in possible:
            order = possible[0] if len(possible) == 1 else None
        how = f" in the order {order}"
    remark = f"Column {quoted(name)} has dates{how}, which are read as days since 1970-01-01."
    why = f"dates, such as {quoted(texts[0])}"
    return ColumnType("date", date_order=order, example=texts[0], why_unused=why, remarks=(remark,))


def _times(name: str, texts: Sequence[str], is_declared: bool) -> ColumnType:
    example = next(filter(dates.is_plain_time, texts), texts[0])
    return ColumnType(
        "time",
        example=example,
        is_declared=is_declared,
        why_unused=f"times, such as {quoted(example)}",
        remarks=(f"Column {quoted(name)} has times, of which 1:30 or 1:30:00 is read as 1.5.",),
    )
