"""Numbers and lists as text."""

from collections.abc import Sequence

from ..digits import MISSING, number

__all__ = ["MISSING", "count", "first_few", "number"]


def count(n: float, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, such as "1 row" or "1,000 rows"."""
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """Join some items with commas, and mark where more were left out."""
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])
