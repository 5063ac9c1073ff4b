"""Matching values to the levels of a categorical column, however a file happens to write them."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import numpy as np

from ..aliases import Index

_MOST_LISTED = 20


def find_levels(levels: Sequence[Hashable], values: Iterable[Hashable]) -> Index:
    """Return the position of each value among the levels, or -1.

    A value matches the level that is written like it. Failing that, it matches the only level
    that means the same number or truth value, as "1.0" does 1 and "true" does True.

    >>> find_levels(["1", "no"], [1.0, " no", "No"])
    array([ 0,  1, -1])
    """
    written = {_text(level): at for at, level in enumerate(levels)}
    meant: dict[Hashable, int] = {}
    for at, key in enumerate(map(_meaning, levels)):
        meant[key] = -1 if key in meant else at
    found = [written.get(_text(each), meant.get(_meaning(each), -1)) for each in values]
    return np.array(found, dtype=np.intp)


def unseen(value: Hashable, levels: Sequence[Hashable]) -> str:
    """Say that a value is none of the levels."""
    known = ", ".join(map(repr, levels[:_MOST_LISTED])) + ", ..." * (len(levels) > _MOST_LISTED)
    return f"the level {value!r} is not among those that the model knows: {known}"


def _text(value: Hashable) -> str:
    return unicodedata.normalize("NFC", str(value).strip())


def _meaning(value: Hashable) -> Hashable:
    text = _text(value)
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return {"false": 0, "true": 1}.get(text.lower(), text)
