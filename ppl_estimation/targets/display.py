"""A posterior's summary as text and as HTML, with the digits that each sd earns."""

from html import escape
from typing import TYPE_CHECKING

from ..digits import number

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = ["", "mean", "sd", "2.5%", "97.5%"]
_MOST_ROWS = 30


def as_text(title: str, summary: "pd.DataFrame") -> str:
    """Lay a summary out in columns."""
    rows = [_HEADINGS, *_cells(summary)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows]
    return "\n".join([title + _left_out(summary), *lines])


def as_html(title: str, summary: "pd.DataFrame") -> str:
    """Lay a summary out as a table. Names stay text."""
    head = "".join(f"<th>{heading}</th>" for heading in _HEADINGS)
    body = "".join(
        f'<tr><th style="text-align:left">{escape(name)}</th>'
        + "".join(f"<td>{cell}</td>" for cell in rest)
        + "</tr>"
        for name, *rest in _cells(summary)
    )
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(title)}</b>{_left_out(summary)}</p>"
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _cells(summary: "pd.DataFrame") -> list[list[str]]:
    return [
        [str(name), *(number(value, (upper - lower) / 4) for value in (mean, sd, lower, upper))]
        for name, mean, sd, lower, upper in summary.head(_MOST_ROWS).itertuples()
    ]


def _left_out(summary: "pd.DataFrame") -> str:
    if len(summary) <= _MOST_ROWS:
        return ""
    return f" (the first {_MOST_ROWS} of {len(summary):,}; summary() has all)"
