"""Findings in words, the same whichever basis they rest on."""

from collections.abc import Sequence

import numpy as np

from ..digits import number
from .record import Finding


def in_sd(error: float) -> str:
    """Give a size, in posterior sd, to two digits."""
    return number(error, error, digits=2)


def some_of(labels: Sequence[str], most: int = 3) -> str:
    """Name the first few of some scalars or variables."""
    shown = ", ".join(labels[:most])
    return f"{shown} and {len(labels) - most:,} more" if len(labels) > most else shown


def centre_finding(
    label: str, kind: str, sampled: float, right: float, unit: float, p_value: float
) -> Finding:
    """Report a mean or a median that is off. ``unit`` is the posterior sd."""
    gap = float(sampled - right)
    size = float(gap / unit)
    message = (
        f"The centre of {label} is {in_sd(abs(size))} posterior sd too "
        f"{'high' if size > 0 else 'low'}: {_versus(kind, sampled, right, min(abs(gap), unit))}."
    )
    return Finding((label,), "centre", size, float(p_value), message)


def spread_finding(label: str, kind: str, sampled: float, right: float, p_value: float) -> Finding:
    """Report an sd or a range that is off."""
    size, gap = float(sampled / right - 1), min(abs(sampled - right), sampled or right, right)
    message = f"The spread of {label} is {how_far(size)}: {_versus(kind, sampled, right, gap)}."
    return Finding((label,), "spread", size, float(p_value), message)


def correlation_finding(
    labels: tuple[str, str], sampled: float, right: float, p_value: float
) -> Finding:
    """Report a correlation that is off."""
    digits = 2 + int(-np.log10(1 - max(abs(sampled), abs(right))))
    message = (
        f"The correlation of {labels[0]} and {labels[1]} is {sampled:z.{digits}f} in the draws, "
        f"and should be {right:z.{digits}f}."
    )
    return Finding(labels, "correlation", float(sampled - right), float(p_value), message)


def seriousness(finding: Finding) -> float:
    """Say about how many sd a fault moves the end of a 95% interval. Tails come out last."""
    if finding.aspect == "spread":
        return 2 * abs(np.log1p(max(finding.size, -1 + 1e-15)))
    return abs(finding.size) - (finding.aspect == "tails")


def how_far(size: float) -> str:
    """Put the relative error of a spread in words."""
    if size <= -1:
        return "nil"
    factor = max(size + 1, 1 / (size + 1))
    amount = f"{abs(size):.0%}" if abs(size) > 0.095 else f"{abs(size):.1%}"
    amount = f"{number(factor, factor, 2)} times" if factor > 3 else amount
    return f"{amount} too {'large' if size > 0 else 'small'}"


def _versus(kind: str, sampled: float, right: float, gap: float) -> str:
    """Quote two figures, down to the second digit of ``gap``."""
    return f"the draws' {kind} is {number(sampled, gap, 2)}, and should be {number(right, gap, 2)}"
