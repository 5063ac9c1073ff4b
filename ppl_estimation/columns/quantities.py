"""Numbers with something around their digits: 12.5%, $2,454.00, (3.10), 5 kg and <4.0."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..aliases import Index
from .numbers import SPACES, looks_numeric

_DIGITS = (
    rf"(?P<digits>(?:[0-9](?:[0-9.,'{SPACES}]*[0-9])?\.?|[.,][0-9]+)(?:[eE][+\-−]?[0-9]+)?"
    r"|^[+-]?(?i:inf(?:inity)?)$)"
)
"""Read alike by Python and by Arrow's RE2."""

_CURRENCY = (
    r"[A-Z]{0,3}[$£¥¢฿\u20a0-\u20bf]|(?:Rs\.?|kr\.?|Fr\.) "
    r"|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|KRW|SGD|HKD"
)
_SYMBOL = (
    r"[%‰°]|°[CF]|[kmμn]?g|[kcmμn]?m[23]?|[mμd]?[lL]|[mμn]?s|sec|min|hrs?|h|d|yrs?|lbs?|oz|ft|in|mi"
    r"|[kMGT]i?B|KB|[kMG]?Hz|[kM]?Wh?|[km]?V|mA|[kh]?Pa|mmHg|kcal|mph|bpm|ppm|ppb|dB|bps?|k|K|M|bn"
)
"""Symbols that are units wherever they follow a number."""

_KNOWN = re.compile(rf"{_CURRENCY}|(?:{_SYMBOL})(?:/\w+)*")
_AROUND = re.compile(
    rf"(?P<bound>[<>]=?|[≤≥])? ?(?P<outer>[(+\-−–]?) ?(?P<before>{_CURRENCY})? ?"
    r"(?P<inner>[(+\-−–]?) ?0(?P<plus>\+?)(?P<early> ?\))?"
    r"(?P<gap> ?)(?P<after>(?:/?[^\W\d_]|[%‰°$£¥¢฿\u20a0-\u20bf])[^\s()]*(?: [^\W\d_]+\.?)?)?"
    r"(?P<late> ?\))?"
)


class Affixes(NamedTuple):
    """What stands around the digits of a number.

    Attributes
    ----------
    unit : str
        As it is compared: with no plural, and a word in lower case. Empty if there is none.
    is_known : bool
        False for a unit that is only some word, which a label could have too.
    touches : bool
        Whether such a word follows the digits with no space, as in 1A, 2nd and 12pts.
    bound : {"<", ">", ""}
        The side on which a censored value lies.
    """

    unit: str
    is_known: bool
    touches: bool
    bound: str
    has_minus: bool
    is_bracketed: bool


def is_currency(unit: str) -> bool:
    """Tell whether a unit is money."""
    return re.fullmatch(_CURRENCY, unit) is not None or unit in ("Rs", "kr", "Fr")


@lru_cache(maxsize=4096)
def affixes(shape: str) -> Affixes | None:
    """Read a cell whose digits are replaced by 0, or return None if it is no number."""
    if not (found := _AROUND.fullmatch(" ".join(unicodedata.normalize("NFKC", shape).split()))):
        return None
    signs, after = found["outer"] + found["inner"], (found["after"] or "").rstrip(".")
    closings = bool(found["early"]) + bool(found["late"])
    is_known = not after or _KNOWN.fullmatch(after) is not None
    if len(signs) > 1 or signs.count("(") != closings:
        return None
    touches = not (is_known or found["gap"] or after.startswith("/"))
    if touches and not after.isalpha():
        return None
    if not is_known or after in ("lbs", "hrs", "yrs"):
        after = after.casefold().removesuffix("s") or after
    unit = " ".join(filter(None, [(found["before"] or "").strip(". "), after]))
    bound = {"≤": "<", "≥": ">", "+": ">"}.get(mark := (found["bound"] or found["plus"])[:1], mark)
    return Affixes(unit, is_known, touches, bound, signs in ("-", "−", "–"), signs == "(")


def split(text: str) -> tuple[str, Affixes] | None:
    """Return the digits of a cell and what stands around them, or None if it is no number."""
    if not (found := re.search(_DIGITS, text)) or not looks_numeric(found[0]):
        return None
    around = affixes(f"{text[: found.start()]}0{text[found.end() :]}")
    return around and (found[0], around)


def is_quantity(text: str) -> bool:
    """Tell whether a cell is surely a number, with or without a unit or a bound."""
    return (parts := split(text)) is not None and parts[1].is_known


def split_all(texts: pa.Array) -> tuple[pa.Array, list[Affixes | None], Index]:
    """Do as ``split`` for a column: give its digits, its distinct affixes, and each cell's.

    A missing cell has the index -1.
    """
    shapes = pc.replace_substring_regex(texts, _DIGITS, "0", max_replacements=1).dictionary_encode()
    digits = pc.struct_field(pc.extract_regex(texts, _DIGITS), "digits")
    index = shapes.indices.fill_null(-1).to_numpy().astype(np.intp)
    return digits, list(map(affixes, shapes.dictionary.to_pylist())), index
