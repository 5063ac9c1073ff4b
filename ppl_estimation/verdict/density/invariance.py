"""The invariance test: exact transitions leave right draws right, and carry wrong ones away."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...aliases import Array
from ...mcmc.ensemble import Ensemble
from ...mcmc.geometry import Geometry
from ...progress import Progress
from ..priorities import Priorities
from ..ranks import times_of
from .paired import PairedTests, Sample

BUDGET = 4e9
"""Arithmetic operations for one test, which is some 10 s. Most tests need far less."""
MOST_AUTOCORRELATION = 0.5
"""With more left after the moves, they cannot be trusted to have reached everywhere."""
_OVERRUN = 2.5
"""The budgets that a test may take to get below that, since giving up would waste the first."""
_OVERHEAD = 150
"""What a kernel costs for each point besides the density, as timed against NumPy's arithmetic."""
_FEWEST_TRANSITIONS, _MOST_TRANSITIONS = 4, 256
"""The fewest give each cheap kernel several tries. The most bound Python's own share."""
_MIXED = 0.2
"""Below this autocorrelation, more transitions would gain the test under a quarter."""
_MIXED_TAILS = 0.1
"""About what chance alone shows in the 5% tails of a hundred scalars, with 4,000 draws."""
_BLOCK_CELLS = 1 << 20
"""Points are turned into the user's scalars eight megabytes at a time."""
_DECISIVE = 1e-6
"""A p-value this many times alpha ends a test early, which adds nothing to the false alarms."""


class Quantities(NamedTuple):
    """The scalars that are compared: their labels, their weights, and their values at points."""

    labels: list[str]
    priorities: Priorities
    at: Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Drift:
    """Draws before and after some transitions, and the tests of the difference.

    Attributes
    ----------
    points : where the draws ended, on the density's own scale
    times : each scalar's autocorrelation time, among the draws that were moved
    spent : arithmetic operations
    """

    before: Sample
    after: Sample
    points: Array
    times: Array
    tests: PairedTests
    transitions: int
    spent: float


def measure_drift(
    geometry: Geometry,
    points: Array,
    quantities: Quantities,
    rng: np.random.Generator,
    *,
    alpha: float,
    resolution: float,
    fewest: int,
    transitions: int = _FEWEST_TRANSITIONS,
    budget: float = BUDGET,
) -> Drift:
    """Move some points (chain, draw, size), doubling the transitions until they mix.

    The stopping rule looks at what the two samples have in common, and not at how they differ, so
    the final tests keep their level. Costly draws are thinned, but not to fewer than ``fewest``.
    The points may be overwritten.
    """
    cost = geometry.density.cost + _OVERHEAD
    ensemble = Ensemble(geometry, points, rng, budget / cost / _FEWEST_TRANSITIONS, fewest)
    before = _sample_of(ensemble, geometry, quantities)
    times, (shares, is_required) = times_of(before.scalars), quantities.priorities
    if ensemble.evaluations_a_transition * cost > budget:
        # Trajectories that cost so much are long, and half as many may well do.
        transitions //= 2
    progress = Progress("Moving the draws", "evaluations of the density")
    while True:
        ensemble.advance(transitions, progress)
        after = _sample_of(ensemble, geometry, quantities)
        tests = PairedTests(before, after, times, shares)
        spent, done = ensemble.evaluations * cost, ensemble.transitions
        autocorrelation, enough = tests.autocorrelation.max(), _MIXED
        if tests.detectable_errors(alpha)[is_required].max() < resolution:
            enough = float(np.interp(done, [4, 32], [0.3, 0.9 * MOST_AUTOCORRELATION]))
        elif done < _FEWEST_TRANSITIONS:
            enough = -np.inf
        allowed = budget * (1 if autocorrelation < MOST_AUTOCORRELATION else _OVERRUN)
        affordable = min(int((allowed / max(spent, 1) - 1) * done), _MOST_TRANSITIONS - done)
        transitions = min(done, max(affordable, _FEWEST_TRANSITIONS - done))
        is_decided = tests.marginal_p_value < _DECISIVE * alpha
        # Draws that lack a slow tail seem to mix well. Only those at its edge still lag.
        is_lagging = tests.tail_autocorrelation > _MIXED_TAILS and spent < budget / 4
        if (autocorrelation < enough and not is_lagging) or is_decided or transitions < done / 4:
            return Drift(before, after, ensemble.points, times, tests, done, spent)
        del tests, after


def _sample_of(ensemble: Ensemble, geometry: Geometry, quantities: Quantities) -> Sample:
    points = ensemble.points
    # Each scalar's series is kept together in memory, which makes its sums several times quicker.
    scalars = np.moveaxis(np.empty((len(quantities.labels), *points.shape[:2])), 0, -1)
    modes = np.zeros(points.shape[:2], int)
    for chain, own in enumerate(points):
        for block in np.array_split(np.arange(len(own)), own.size // _BLOCK_CELLS + 1):
            scalars[chain, block] = quantities.at(own[block])
        if geometry.jump:
            modes[chain] = geometry.jump.region_of(own)
    return Sample(scalars, ensemble.log_density.copy(), modes)
