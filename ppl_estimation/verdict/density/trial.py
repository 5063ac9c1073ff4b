"""Moving draws until they have forgotten where they began, and running a reference that way."""

from collections.abc import Callable

import numpy as np

from ...aliases import Array, Values
from ...progress import Progress
from ..moments import Reference
from ..ranks import times_of
from ..wording import in_sd
from .ensemble import Ensemble, Terrain
from .paired import PairedTests, Sample

BUDGET = 4e9
"""Arithmetic operations for one trial, which is some 10 s. Most trials need far less."""
_OVERRUN = 2.5
_OVERHEAD = 150
"""What a move costs for each point, besides the density."""
_FEWEST_TRANSITIONS, _MOST_TRANSITIONS = 4, 256
_FORGOTTEN = 0.2
MOST_MEMORY = 0.5
"""With more than this left, the moves cannot be trusted to have reached everywhere."""
_DECISIVE = 1e-6
"""A p-value this many times alpha ends a trial early, which adds nothing to the false alarms."""
_REFERENCE_ALPHA, _MOST_ROUNDS = 0.01, 12

Rounding = Callable[[Values], Values]


def sample_of(ensemble: Ensemble, terrain: Terrain, rounding: Rounding = dict) -> Sample:
    """Describe an ensemble as it stands, in the user's own scalars."""
    density, runs = terrain.density, ensemble.points.shape[:2]
    scalars = np.empty((*runs, len(density.variables.elements())))
    for chain, points in zip(scalars, ensemble.points, strict=True):
        chain[...] = density.variables.stack(rounding(density.constrain(points)))
    flat = ensemble.points.reshape(-1, len(density.discrete))
    modes = terrain.jump.nearest(flat) if terrain.jump else np.zeros(len(flat), int)
    return Sample(scalars, ensemble.heights.reshape(runs).copy(), modes.reshape(runs))


class Trial:
    """Doubles the transitions until the draws' places are forgotten, or the budget is spent.

    The rule looks at what the two samples have in common, and not at how they differ, so the
    final tests keep their level. Costly draws are thinned, but not to fewer than ``fewest``.
    """

    def __init__(
        self,
        terrain: Terrain,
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
        self.ensemble = ensemble = Ensemble(terrain, points, rng)
        cost = terrain.density.cost + _OVERHEAD
        ensemble.thin(budget / cost / _FEWEST_TRANSITIONS, fewest)
        self.before = sample_of(ensemble, terrain, rounding)
        self.times = times_of(self.before.scalars)
        progress = Progress("Moving the draws", "evaluations of the density")
        while True:
            ensemble.advance(transitions, progress)
            self.after = sample_of(ensemble, terrain, rounding)
            self.tests = tests = PairedTests(self.before, self.after, self.times)
            self.spent = ensemble.evaluations * cost
            memory, done = tests.memory.max(), ensemble.transitions
            is_resolved = tests.detectable_errors(alpha).max() < resolution
            # Giving up with much memory left would waste all that was spent.
            allowed = budget * (1 if memory < MOST_MEMORY else _OVERRUN)
            affordable = min(
                int((allowed / max(self.spent, 1) - 1) * done), _MOST_TRANSITIONS - done
            )
            transitions = max(min(done, affordable), _FEWEST_TRANSITIONS - done)
            enough = (
                np.interp(done, [4, 32], [0.3, 0.9 * MOST_MEMORY]) if is_resolved else _FORGOTTEN
            )
            if (
                memory < enough
                or tests.marginal_p_value < _DECISIVE * alpha
                or transitions < done / 4
            ):
                return
            del self.tests, self.after, tests

    def doubts(self, labels: list[str]) -> list[str]:
        """Say why the lack of a drift would prove nothing."""
        memory = self.tests.memory
        if memory.max() <= MOST_MEMORY:
            return []
        return [
            f"The check could not move the draws of {labels[memory.argmax()]} far enough: after "
            f"{self.ensemble.transitions:,} transitions, {in_sd(100 * memory.max())}% of an error "
            "would still be hidden. The posterior is hard to move through, as a funnel or a narrow "
            "ridge is. Reparameterise the model."
        ]


def run_reference(
    terrain: Terrain, points: Array, labels: list[str], rng: np.random.Generator, fewest: int
) -> tuple[Reference, Trial]:
    """Run a chain from each point, tuning anew, until a whole trial finds no more drift."""
    left = 2 * BUDGET
    for round_ in range(1, _MOST_ROUNDS + 1):
        trial = Trial(
            terrain,
            points,
            rng,
            alpha=_REFERENCE_ALPHA,
            resolution=np.inf,
            transitions=2 * round_,
            budget=np.clip(left, BUDGET / 4, BUDGET / 2),
            fewest=fewest,
        )
        points = trial.ensemble.points
        drifts, left = trial.tests.p_value < _REFERENCE_ALPHA, left - trial.spent
        if not drifts or (left < 0 and round_ > 2):
            break
    doubts = trial.doubts(labels)
    if drifts:
        doubts = [
            "A reference run was still drifting when its budget ran out, so it proves nothing."
        ]
    return Reference(trial.after.scalars, trial.tests.errors, doubts), trial
