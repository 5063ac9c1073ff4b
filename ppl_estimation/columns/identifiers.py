"""Columns that name or number the rows, and so say nothing of new ones."""

import re

import numpy as np

from ..aliases import Index
from ..names import name_key

MOST_LEVELS = 1000
"""A column with more is no longer counted, so that memory does not grow with the rows."""

ROW_NUMBER = "looks like a row number or an ID"

_FEW = 10
"""So few different values can be levels, or fill a range by chance, however short the table."""

_PERSON = "participant|patient|person|respondent|student|subj|subject"
_ENTITY = (
    f"{_PERSON}|account|case|client|cust|customer|emp|employee|household|invoice|item|member|order"
    "|product|record|row|sample|serial|user"
)
_NUMBER = r"_?(no\.?|nr|num|number|code|key|#)"
_NAMED_AS_ID = re.compile(rf"(?i:(^|[\W_])(uu|gu|{_ENTITY})?id\d?$|^id[\W_])|[a-z]I[dD]$")
_NAMED_AS_PERSON = re.compile(rf"({_PERSON})({_NUMBER})?|[psu]id")
_NAMED_AS_COUNTER = re.compile(
    r"index|idx|row|row_?names?|level_0|unnamed:_\d+|key|serial|obs|#|no\.?|nr\.?"
    rf"|({_ENTITY}){_NUMBER}"
)
_NAMED_AS_MEASURE = re.compile(
    r"(.*_)?(t|time|year|quarter|month|week|day|hour|minute|second|period|date|age|dose|count|n|num"
    r"|height|weight|length|depth|distance|speed|temp|temperature)s?(_.*)?"
)
_NAMED_AS_VARIABLE = re.compile(r"[xyz]|n[A-Z][a-z]+")
"""Such as x or nMales. R calls its row numbers X."""

_YEARS = range(1500, 2101)


def why_not_levels(levels: int, rows: int, classes: int = 2) -> str | None:
    """Say why a column with so many levels in so many rows names them, and does not group them."""
    if levels > MOST_LEVELS:
        return f"over {MOST_LEVELS:,} different values"
    if levels > max(rows / 2, min(rows - 1, _FEW), classes):
        return f"{levels:,} different values in {rows:,} rows"
    return None


def is_named_as_id(name: str) -> bool:
    """Tell whether a column is called id, customer_id, RowID or the like."""
    return _NAMED_AS_ID.search(name) is not None


def names_rows(name: str, numbers: Index) -> bool:
    """Tell whether whole numbers are IDs or row numbers, by their column's name and their order."""
    key, distinct = name_key(name), len(np.unique(numbers))
    are_distinct = distinct == len(numbers)
    if is_named_as_id(name) or (are_distinct and _NAMED_AS_COUNTER.fullmatch(key)):
        return True
    # With fewer values, a column called patient or student may be a flag.
    if distinct > _FEW and _NAMED_AS_PERSON.fullmatch(key):
        return True
    if _NAMED_AS_MEASURE.fullmatch(key) or (numbers.min() in _YEARS and numbers.max() in _YEARS):
        return False
    if _NAMED_AS_VARIABLE.fullmatch(name):
        return False
    if len(numbers) <= 2 * _FEW and (np.diff(numbers) > 1).any() and rise_by_one(numbers):
        return False  # A few sorted measurements, with gaps, rise like this too.
    enough = _FEW if numbers.min() in (0, 1) else 2 * _FEW
    is_shuffled = are_distinct and distinct > enough and np.ptp(numbers) == distinct - 1
    return rise_by_one(numbers) or bool(is_shuffled)


def rise_by_one(numbers: Index) -> bool:
    """Tell whether numbers count up, but for the gaps that filtering leaves."""
    steps = np.diff(numbers)
    return len(numbers) >= 4 and bool(np.mean(steps > 0) > 0.95 and np.mean(steps == 1) > 0.5)
