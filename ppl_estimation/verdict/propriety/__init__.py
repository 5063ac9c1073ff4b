"""Whether a log density can be integrated at all."""

from .search import propriety_verdict

__all__ = ["propriety_verdict"]
