"""Numbers as text."""

from ..digits import MISSING, number

__all__ = ["MISSING", "count", "number"]


def count(n: float, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, such as "1 row" or "1,000 rows"."""
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"
