"""Noticing a prior that contradicts the data, which is most often one in other units."""

from typing import Any

import numpy as np

from .family import Conjugate

_TAIL = 0.0005


def find_conflict(prior: Conjugate, data: Any) -> str | None:
    """Describe the first parameter whose 99.9% intervals, by prior and by data, do not meet."""
    summary = prior._summarise(data)
    data_alone = prior._flat().update(summary)
    if not (prior.is_proper and data_alone.is_proper):
        return None
    for name, shape in prior.variables.items():
        tails = np.reshape([_TAIL, 1 - _TAIL], (2,) + (1,) * len(shape))
        by_prior = {name: prior.marginal(name).ppf(tails)}
        by_data = {name: data_alone.marginal(name).ppf(tails)}
        for element in data_alone.variables.elements(name):
            (low, high), (data_low, data_high) = element.of(by_prior), element.of(by_data)
            if low > data_high or high < data_low:
                return (
                    f"The prior conflicts with the data: it puts {element.label} between "
                    f"{low:.6g} and {high:.6g}, and the data alone put it between {data_low:.6g} "
                    f"and {data_high:.6g} (99.9% intervals). Check the prior's units."
                )
    return None
