"""Dates as days since 1970-01-01, and times of day and durations as hours."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..aliases import Array

ORDERS = ("dmy", "mdy", "ymd")

_CLOCK = r"(?P<clock>,?[T ]\d\d?:\d\d.*)?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ISO = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_CLOCK}|(?:1[89]|20)\d\d-(?:0[1-9]|1[0-2])")
_NAMED = re.compile(
    rf"(?:(?:[a-z]{{3,9}},? )?(?:{_DAY}[ -]?{_MONTH}|{_MONTH}(?: {_DAY})?),?[ -]?\d{{4}}"
    rf"|\d{{4}}[ -]{_MONTH}(?:[ -]\d\d?)?){_CLOCK}",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(?:\.0)?")
_LEAST_COMPACT = 3
"""Of numbers near 20 million, 4% look like dates, and so three all do once in 20,000 times."""
_SEASON = re.compile(r"(\d{4})[-/](\d\d)")
_MONTH_AND_YEAR = re.compile(r"(0?[1-9]|1[0-2])/((?:19|20)\d\d)")
_SHORT_YEAR = re.compile(rf"(\d\d?[ -]{_MONTH}[ -])(\d\d)", re.IGNORECASE)
_ORDERED = re.compile(
    rf"(?!\d\.\d\d?\.\d\d$)(\d\d?)(?P<mark>[-/.])(\d\d?)(?P=mark)(\d{{4}}|\d\d){_CLOCK}"
)
"""Three numbers that need an order. With points, 1.2.10 is a version."""

_TIME = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)?",
    re.IGNORECASE,
)
_PIVOT = 69
"""As in POSIX, the two-digit years from this one on are of the twentieth century."""


def looks_like_date(text: str) -> bool:
    """Tell whether tidied text has the form of a date."""
    return any(
        form.fullmatch(text) for form in (_ISO, _ORDERED, _NAMED, _MONTH_AND_YEAR, _SHORT_YEAR)
    )


def are_compact(texts: Sequence[str]) -> bool:
    """Tell whether whole numbers are dates in ISO 8601's basic format, as in 20240105."""
    return all(map(_COMPACT.fullmatch, texts)) and len(set(texts)) >= _LEAST_COMPACT


def are_seasons(texts: Sequence[str]) -> bool:
    """Tell whether each text spans two years, as 2008-09 does, and so is no month."""
    found = map(_SEASON.fullmatch, texts)
    return all(each and (int(each[1]) + 1) % 100 == int(each[2]) for each in found)


def without_month(text: str) -> str:
    """Put a number for the month in a text such as Apr-22 or 22-Apr."""
    return re.sub(rf"(?i)^{_MONTH}(?=\W)|(?<=\d\W){_MONTH}$", "1/1", text)


def needs_order(text: str) -> bool:
    """Tell whether a date's day and month are told apart only by their places."""
    return _ORDERED.fullmatch(text) is not None


def possible_orders(texts: Sequence[str]) -> list[str]:
    """List the orders under which most of the dates that need one are in the calendar."""
    ordered = list(filter(needs_order, texts))
    valid = {order: np.isfinite(as_days(ordered, order)).sum() for order in ORDERS}
    return [order for order in ORDERS if 0 < valid[order] == max(valid.values())]


def as_days(texts: Sequence[str], order: str | None) -> Array:
    """Convert dates, with NaN for what is none. One with a time zone is taken at UTC."""
    spelt = pd.Series([_unambiguous(text, order) for text in texts], dtype=object)
    days = _days(spelt, "ISO8601")
    rest = np.isnan(days) & spelt.notna().to_numpy()
    # pandas reads these one by one, and would make 13 a day where it stands for a month.
    rest[rest] = [not re.match(r"\d{4}\D(1[3-9]|[2-9]\d)\D", text) for text in spelt[rest]]
    days[rest] = _days(spelt[rest], "mixed")
    return days


def _days(texts: pd.Series, form: str) -> Array:
    moments = pd.to_datetime(texts, errors="coerce", utc=True, format=form).dt.tz_localize(None)
    return (moments.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _unambiguous(text: str, order: str | None) -> str | None:
    """Write a date so that pandas has nothing to guess."""
    if _ISO.fullmatch(text) or _NAMED.fullmatch(text):
        return text
    if compact := _COMPACT.fullmatch(text):
        return compact[1]
    if month := _MONTH_AND_YEAR.fullmatch(text):
        return f"{month[2]}-{month[1]:0>2}"
    if short := _SHORT_YEAR.fullmatch(text):
        return short[1] + _full_year(short[2])
    if not order or not (found := _ORDERED.fullmatch(text)):
        return None
    part = dict(zip(order, found.group(1, 3, 4), strict=True))
    if len(part["y"]) == 1 or len(part["d"]) > 2:
        return None
    clock = (found["clock"] or "").lstrip(",")
    return f"{_full_year(part['y'])}-{part['m']:0>2}-{part['d']:0>2}{clock}"


def _full_year(year: str) -> str:
    if len(year) == 4:
        return year
    return f"19{year}" if int(year) >= _PIVOT else f"20{year}"


def looks_like_time(text: str) -> bool:
    """Tell whether tidied text has the form of a time of day or a duration."""
    return _TIME.fullmatch(text) is not None


def is_plain_time(text: str) -> bool:
    """Tell whether a time is surely in hours. 1:20 may be minutes and seconds, or a ratio."""
    found = _TIME.fullmatch(text)
    return bool(found and (found["s"] or found["half"] or found["days"]))


def as_hours(texts: Sequence[str]) -> Array:
    """Convert times of day and durations, with NaN for what is neither."""
    return np.array([_hours(found) if (found := _TIME.fullmatch(t)) else np.nan for t in texts])


def _hours(time: re.Match[str]) -> float:
    hours = int(time["h"])
    if time["half"]:
        hours = hours % 12 + 12 * (time["half"].lower() == "pm")
    return 24 * int(time["days"] or 0) + hours + int(time["m"]) / 60 + float(time["s"] or 0) / 3600
