"""A report as plain blocks, which are rendered as HTML or for the terminal.

Every string is text. Nothing in a block is read as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..verdict.record import Verdict, details


@dataclass(frozen=True)
class Callout:
    """A boxed statement. ``tone`` is a verdict's status, "warning" or "note"."""

    tone: str
    title: str
    text: str = ""
    items: Sequence[str] = ()

    @classmethod
    def of(cls, verdict: Verdict, subject: str | None = None) -> Self:
        """State a verdict, of a group or other subject if one is given."""
        title = verdict.status.capitalize() if subject is None else f"{subject}: {verdict.status}"
        return cls(verdict.status, title, verdict.summary, details(verdict))


@dataclass(frozen=True)
class TextTable:
    """Formatted cells. The first ``text_columns`` are aligned left, and the rest right."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


@dataclass(frozen=True)
class Figure:
    """A drawing, as made by ``figures.finish`` or ``tiles.finish``.

    Attributes
    ----------
    more : sequence of str
        The tiles after the first, which stand in rows of ``columns``. That is 0 for one drawing.
    keys : sequence of (svg, alt)
        The pieces of the tiles' legend.
    narrow : str or None
        A lone tile, drawn again for a narrow screen.
    """

    svg: str
    alt: str
    caption: str
    more: Sequence[str] = ()
    columns: int = 0
    keys: Sequence[tuple[str, str]] = ()
    narrow: str | None = None


@dataclass(frozen=True)
class Lead:
    """A paragraph that gives the answer, and is set to stand out."""

    text: str


@dataclass(frozen=True)
class Subheading:
    """A heading within a section, such as the name of a group."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text whose spacing matters."""

    text: str


Block = str | Callout | TextTable | Figure | Lead | Subheading | Code
"""A plain string is a paragraph."""


def take_care(warnings: Sequence[str]) -> list[Block]:
    """Box some warnings as sentences, if there are any."""
    items = [f"{each[0].upper()}{each[1:].removesuffix('.')}." for each in warnings]
    return [Callout("warning", "Take care", items=items)] if items else []


@dataclass(frozen=True)
class Section:
    """A heading, and what stands under it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report. The versions of the software are added at its foot."""

    title: str
    subtitle: str
    sections: Sequence[Section]


def count(n: float, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, such as "1 row" or "1,000 rows"."""
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """Join some items with commas, and mark where more were left out."""
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])
