"""Moving draws until they have forgotten where they began, and running a reference that way."""

from collections.abc import Callable

import numpy as np

from ...aliases import Array, Values
from ...mcmc.ensemble import Ensemble
from ...mcmc.geometry import Geometry
from ...progress import Progress
from ..ranks import times_of
from .paired import PairedTests, Sample

BUDGET = 4e9
"""Arithmetic operations for one trial, which is some 10 s. Most trials need far less."""
_OVERRUN = 2.5
_OVERHEAD = 150
"""What a move costs for each point, besides the density."""
_FEWEST_TRANSITIONS, _MOST_TRANSITIONS = 4, 256
_FORGOTTEN = 0.2
MOST_AUTOCORRELATION = 0.5
"""With more than this left, the moves cannot be trusted to have reached everywhere."""
_DECISIVE = 1e-6
"""A p-value this many times alpha ends a trial early, which adds nothing to the false alarms."""

Rounding = Callable[[Values], Values]


def sample_of(ensemble: Ensemble, geometry: Geometry, rounding: Rounding = dict) -> Sample:
    """Describe an ensemble as it stands, in the user's own scalars."""
    density, runs = geometry.density, ensemble.points.shape[:2]
    scalars = np.empty((*runs, len(density.variables.elements())))
    for chain, points in zip(scalars, ensemble.points, strict=True):
        chain[...] = density.variables.stack(rounding(density.constrain(points)))
    flat = ensemble.points.reshape(-1, len(density.discrete))
    modes = geometry.jump.nearest(flat) if geometry.jump else np.zeros(len(flat), int)
    return Sample(scalars, ensemble.log_density.reshape(runs).copy(), modes.reshape(runs))


class InvarianceTest:
    """Doubles the transitions until the draws' places are forgotten, or the budget is spent.

    The rule looks at what the two samples have in common, and not at how they differ, so the
    final tests keep their level. Costly draws are thinned, but not to fewer than ``fewest``.
    """

    def __init__(
        self,
        geometry: Geometry,
        points: Array,
        rng: np.random.Generator,
        *,
        alpha: float,
        resolution: float,
        rounding: Rounding = dict,
        transitions: int = 2,
        budget: float = BUDGET,
        fewest: int,
    ) -> None:
        self.ensemble = ensemble = Ensemble(geometry, points, rng)
        cost = geometry.density.cost + _OVERHEAD
        ensemble.thin(budget / cost / _FEWEST_TRANSITIONS, fewest)
        self.before = sample_of(ensemble, geometry, rounding)
        self.times = times_of(self.before.scalars)
        progress = Progress("Moving the draws", "evaluations of the density")
        while True:
            ensemble.advance(transitions, progress)
            self.after = sample_of(ensemble, geometry, rounding)
            self.tests = tests = PairedTests(self.before, self.after, self.times)
            self.spent = ensemble.evaluations * cost
            autocorrelation, done = tests.autocorrelation.max(), ensemble.transitions
            is_resolved = tests.detectable_errors(alpha).max() < resolution
            # Giving up with much autocorrelation left would waste all that was spent.
            allowed = budget * (1 if autocorrelation < MOST_AUTOCORRELATION else _OVERRUN)
            affordable = min(
                int((allowed / max(self.spent, 1) - 1) * done), _MOST_TRANSITIONS - done
            )
            transitions = max(min(done, affordable), _FEWEST_TRANSITIONS - done)
            enough = (
                np.interp(done, [4, 32], [0.3, 0.9 * MOST_AUTOCORRELATION])
                if is_resolved
                else _FORGOTTEN
            )
            if (
                autocorrelation < enough
                or tests.marginal_p_value < _DECISIVE * alpha
                or transitions < done / 4
            ):
                return
            del self.tests, self.after, tests
