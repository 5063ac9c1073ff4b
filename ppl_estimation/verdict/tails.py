"""A guard on "agree": no 5% tail may seem to lack much of its mass.

A sampler that cannot enter a funnel's neck also lingers at its mouth. That autocorrelation widens
the Monte Carlo error of the very test that should reject, so the lack may show and not be proved.
"""

import numpy as np
from scipy import special

from ..aliases import Array
from .ranks import column_blocks

TAIL = 0.05
_THIN = 0.6
"""A tail that seems to hold less than this of its mass may well lack half of it."""
_SUGGESTIVE = 0.15
"""Each side's level, over all scalars. Right draws worth over 1,000 are seldom so thin at all."""


def tails_held(draws: Array, sample: Array) -> Array:
    """Return how much (side, k) of each tail of a sample the draws hold, where 1 is right.

    Both have the axes (chain, draw, k).
    """
    held = []
    for columns in column_blocks(sample):
        given, right = draws[..., columns], sample[..., columns]
        low, high = np.quantile(right, [TAIL, 1 - TAIL], axis=(0, 1), method="nearest")
        shares = [[np.mean(x <= low, (0, 1)), np.mean(x >= high, (0, 1))] for x in (given, right)]
        held.append(np.divide(shares[0], shares[1]))
    return np.hstack(held)


def thin_tail(held: Array, effective: Array, shares: Array, labels: list[str]) -> list[str]:
    """Name the thinnest tail, if it is thinner than so many effective draws would often leave it.

    The count in a tail is taken as Poisson. ``shares`` are each scalar's share of the level.
    """
    expected = TAIL * effective
    p_values = special.gammaincc(held * expected + 0.5, expected)
    if not (is_thin := (held < _THIN) & (p_values < _SUGGESTIVE * shares)).any():
        return []
    side, at = np.unravel_index(np.where(is_thin, held, 1).argmin(), held.shape)
    return [
        f"The draws seem to hold only {held[side, at]:.0%} of the {('lower', 'upper')[side]} 5% "
        f"tail of {labels[at]}, but are too autocorrelated to prove it. A sampler that cannot "
        "enter a funnel's neck does that, however long it runs. If the model has a funnel, "
        "reparameterise it. If not, run longer chains."
    ]
