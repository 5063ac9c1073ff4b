"""Noticing a prior that contradicts the data, which is most often one in other units."""

from typing import Any

import numpy as np

from ..digits import number
from .dirichlet_categorical import DirichletCategorical
from .family import Conjugate

_LEVEL = 0.01


def find_conflict(prior: Conjugate, data: Any) -> str | None:
    """Describe the first parameter that the prior and the data alone put too far apart.

    That is so if an interval for the difference leaves out zero, at a level of 1% shared by the
    parameters. The interval adds the two sides' margins in quadrature, which for a Gaussian mean
    with known noise is exactly the prior predictive test.
    """
    of_labels = isinstance(prior, DirichletCategorical)
    # A Dirichlet with no peak favours no proportions, however near to 0 or 1 they turn out.
    if not prior.is_proper or (of_labels and vars(prior)["alpha"].max() <= 1):
        return None
    data_alone = prior._flat().update(prior._summarise(data))
    if not data_alone.is_proper:
        return None
    tail = _LEVEL / 2 / len(prior.variables.elements())
    for name, shape in prior.variables.items():
        levels = np.reshape([tail, 0.025, 0.5, 0.975, 1 - tail], (5,) + (1,) * len(shape))
        by_prior = {name: prior.marginal(name).ppf(levels)}
        by_data = {name: data_alone.marginal(name).ppf(levels)}
        for element in data_alone.variables.elements(name):
            stated, found = element.of(by_prior), element.of(by_data)
            low, high = (stated, found) if stated[2] < found[2] else (found, stated)
            if high[2] - low[2] > np.hypot(low[-1] - low[2], high[2] - high[0]):
                return (
                    f"The prior conflicts with the data: it puts {element.label} between "
                    f"{_span(*stated[1::2])}, and the data alone put it between "
                    f"{_span(*found[1::2])} (95% intervals)."
                    + " Check the prior's units."
                    * (not of_labels)
                )
    return None


def _span(lower: float, upper: float) -> str:
    return " and ".join(number(end, upper - lower) for end in (lower, upper))
