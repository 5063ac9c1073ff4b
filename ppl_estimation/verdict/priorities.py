"""Which quantities are judged, and how the level is shared among them."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..aliases import Array, Mask
from ..targets.variables import Variables

MOST_DERIVED = 200
"""Scalars of deterministics that are judged unasked: what is quoted, but not a value per row."""
_NAMED_SHARE = 0.8
"""With the rest, the other scalars' least detectable error grows by only about a tenth."""


def chosen_deterministics(deterministics: Variables, var_names: Collection[str]) -> Variables:
    """Choose those that are named, and then the smallest of the others."""
    others = sorted(
        deterministics.keys() - set(var_names), key=lambda n: (math.prod(deterministics[n]), n)
    )
    totals = np.cumsum([math.prod(deterministics[name]) for name in others])
    chosen = {
        *var_names,
        *(n for n, total in zip(others, totals, strict=True) if total <= MOST_DERIVED),
    }
    return deterministics.only(*(name for name in deterministics if name in chosen))


class Priorities(NamedTuple):
    """The weights of a weighted Bonferroni correction, and the scalars that must be resolved."""

    shares: Array
    is_required: Mask

    @classmethod
    def of(cls, names: Sequence[str], var_names: Collection[str] = ()) -> "Priorities":
        """Weigh scalars, given the variable that each belongs to.

        Half is shared among the scalars and half among the variables, so that a hyperparameter
        is not drowned by its thousand group effects.
        """
        _, which, counts = np.unique(names, return_inverse=True, return_counts=True)
        shares = (1 / len(names) + 1 / (len(counts) * counts[which])) / 2
        is_named = np.isin(names, list(var_names))
        if not is_named.any():
            return cls(shares, ~is_named)
        named = is_named * shares / shares[is_named].sum()
        return cls(_NAMED_SHARE * named + (1 - _NAMED_SHARE) * shares, is_named)
