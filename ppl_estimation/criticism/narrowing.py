"""How far the data narrowed and moved each scalar from its prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..aliases import Array, Values

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_SAME_WIDTH, _SAME_PLACE = 0.85, 0.1
"""Both lie about three Monte Carlo errors from no change, with 400 effective draws."""


@dataclass(frozen=True)
class Narrowing:
    """One scalar's quantiles at ``LEVELS``, before and after the data.

    ``kept`` and ``shift`` are the posterior's width and the move of its median, as shares of the
    prior's width. A width is that of the central 90%, which exists whatever the tails.
    """

    name: str
    prior: Array
    posterior: Array
    kept: float
    shift: float

    @property
    def is_left_alone(self) -> bool:
        return _SAME_WIDTH < self.kept < 1 / _SAME_WIDTH and abs(self.shift) < _SAME_PLACE

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``narrowing`` in ``result.json``."""
        ends = {
            key: dict(zip(("lower", "median", "upper"), each[::2].tolist(), strict=True))
            for key, each in (("prior", self.prior), ("posterior", self.posterior))
        }
        figures = {"width_kept": self.kept, "shift": self.shift, "left_alone": self.is_left_alone}
        return {"name": self.name, **ends, **figures}


def narrowings(prior: Values, posterior: Values) -> list[Narrowing]:
    """Compare draws of each scalar, by its label. A prior of no finite width is passed over."""
    found = []
    for name in (each for each in posterior if each in prior and not np.isnan(prior[each]).any()):
        pair = prior[name], posterior[name]
        before, after = (np.quantile(each, LEVELS, method="inverted_cdf") for each in pair)
        widths, move = [each[-1] - each[0] for each in (before, after)], after[2] - before[2]
        if all((each == each.round()).all() for each in pair) and widths[0] < 20:
            # The quantiles of a few whole numbers jump. This is the same width for a Gaussian.
            widths, move = [3.29 * each.std() for each in pair], pair[1].mean() - pair[0].mean()
        if 0 < widths[0] < np.inf:
            kept, shift = float(widths[1] / widths[0]), float(move / widths[0])
            found.append(Narrowing(name, before, after, kept, shift))
    return found
