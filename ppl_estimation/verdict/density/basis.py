"""A log density as the basis of a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ...aliases import Array, Mask
from ...gaussian.threads import one_thread_if_narrow
from ...progress import announce
from ...targets.log_density import Density
from ..basis import Tests
from ..moments import Reference
from ..ranks import times_of
from ..record import BasisName, Finding
from ..run import Criteria, Run
from .findings import Explanation
from .metric import spread_of
from .support import Placement
from .survey import Survey
from .trial import BUDGET, Trial, run_reference

_FEWEST_MOVED, _MOST_MOVED, _MOST_CELLS = 500, 12_000, 20_000_000
_REFERENCE_SIZE = 4000
_OWN_STREAM = 0x5EED_D41F
"""Keeps the moves independent of draws that were made with the same seed."""
_CONVINCING = 0.01
"""A p-value this many times alpha needs no second look."""
_SHARP = 0.01
"""The most that rounding may blur the log density before it passes for wrong dependence."""


class DensityBasis:
    """Moves every draw by transitions that keep the target, and tests that nothing drifts.

    Attributes
    ----------
    latest_run : Run or None
        The latest draws, as they were judged.
    latest_reference : Reference or None
        The reference that was run for them, if they needed one.
    latest_moved : Reference or None
        Where the test moved them to, if it was made.
    """

    name: BasisName = "density"
    subject = "the posterior that the log density defines"

    def __init__(self, density: Density, seed: int | None = None) -> None:
        self._density, self.variables = density, density.variables
        self._rng = np.random.default_rng([seed or 0, _OWN_STREAM])
        self.notes: list[str] = []
        self.latest_run: Run | None = None
        self.latest_reference: Reference | None = None
        self.latest_moved: Reference | None = None
        self._moved: Array | None = None
        self._survey: Survey | None = None

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Trial points overflow as a matter of course, and count as outside the support."""
        with np.errstate(all="ignore"), one_thread_if_narrow(len(self._density.discrete)):
            yield

    def continuous(self, run: Run) -> Mask:
        density = self._density
        with self._working():
            points = self._rng.normal(0, 0.5, (3, len(density.discrete)))
            points = np.where(density.discrete, points.round(), points)
            is_fixed = np.ptp(self.variables.stack(density.constrain(points)), axis=0) < 1e-13
        whole = {name for name, part in density.slices.items() if density.discrete[part].any()}
        return ~is_fixed & [each.variable not in whole for each in self.variables.elements()]

    def admit(self, run: Run) -> tuple[Run, list[Finding]]:
        self.latest_reference = self.latest_moved = self._moved = self._survey = None
        self.latest_run, self.notes = run, []
        with self._working():
            self._placement = placement = Placement(self._density, run, self._rng)
            if placement.outside.any():
                return run, placement.findings()
            announce("Searching for other modes")
            self._survey = Survey(self._density, placement.points, self._rng)
            self.notes = self._survey.notes
            if arrays := self._survey.relabelled(run):
                self.latest_run = run = replace(
                    run, arrays=arrays, values=self.variables.stack(arrays)
                )
                self._placement = Placement(self._density, run, self._rng)
        return run, []

    def test(self, run: Run, criteria: Criteria) -> Tests:
        assert self._survey is not None
        if obstacle := self._survey.obstacle(_REFERENCE_SIZE, BUDGET):
            times, scales = times_of(run.values), spread_of(run.values[0])
            return Tests(1.0, [], run.labels, times, times + np.inf, scales, doubts=[obstacle])
        with self._working():
            trial, tests = self._trial(run, criteria)
            if tests.p_value >= criteria.alpha:
                return tests
            explanation = self._explanation(trial, run, criteria)
            if not explanation.findings() and tests.p_value > _CONVINCING * criteria.alpha:
                # The reference shows nothing amiss, so the drift may be the moves' own chance.
                trial, tests = self._trial(run, criteria)
                if tests.p_value >= criteria.alpha:
                    return tests
                explanation = self._explanation(trial, run, criteria)
            return self._rejection(tests, explanation.findings() or [explanation.of_the_rest()])

    def _trial(self, run: Run, criteria: Criteria) -> tuple[Trial, Tests]:
        assert self._survey is not None
        announce("Moving the draws, to see whether they drift")
        # More scalars mean more comparisons, and so a higher threshold for each.
        wanted = 125 * max(len(run.labels) / 500, 1) ** 0.25 / criteria.resolution**2
        trial = Trial(
            self._survey.terrain,
            self._thinned(criteria),
            self._rng,
            alpha=criteria.alpha,
            resolution=criteria.resolution,
            rounding=self._placement.rounded,
            fewest=_fewest(run, wanted),
        )
        self._moved, paired = trial.ensemble.points, trial.tests
        self.latest_moved = Reference(trial.after.scalars, paired.errors, trial.doubts(run.labels))
        memory = max(float(paired.memory.max()), 0)
        return trial, Tests(
            paired.p_value,
            [],
            run.labels,
            trial.times * run.values.shape[1] / self._moved.shape[1],
            paired.detectable_errors(criteria.alpha),
            spread_of(trial.after.scalars.reshape(-1, len(run.labels))),
            doubts=self.latest_moved.doubts + self._survey.doubts(trial, run.labels),
            figures={"transitions": trial.ensemble.transitions, "memory": memory},
        )

    def _thinned(self, criteria: Criteria) -> Array:
        points = self._placement.points
        most = min(max(_MOST_MOVED, 150 / criteria.resolution**2), _MOST_CELLS / points.shape[2])
        step = min(int(np.ceil(points[..., 0].size / most)), max(points.shape[1] // 16, 1))
        return points[:, ::step].copy()

    def _explanation(self, trial: Trial, run: Run, criteria: Criteria) -> Explanation:
        reference = self.reference(run, criteria)
        return Explanation(trial, run.labels, reference, self._modes, criteria.alpha)

    def _rejection(self, tests: Tests, found: list[Finding]) -> Tests:
        reference = self.latest_reference
        assert reference is not None
        is_marginal = found[0].aspect in ("centre", "spread", "mode")
        if not is_marginal and self._placement.blur() > _SHARP:
            doubt = (
                "The draws were saved with too few digits to judge their tails, or how they depend "
                "on each other. Save more digits, or subtract a constant from the data."
            )
            return replace(tests, doubts=[doubt])
        hints = [
            "The sizes come from a reference run that has not passed its own check, so the true "
            "errors may be larger, and may lie in other variables too."
        ] * bool(reference.doubts)
        return replace(tests, findings=found, hints=hints, scales=reference.moments.spread)

    def reference(self, run: Run, criteria: Criteria) -> Reference:
        if self.latest_reference is None:
            announce("Running a reference")
            with self._working():
                self.latest_reference = self._run_reference(run, criteria)
        return self.latest_reference

    def _run_reference(self, run: Run, criteria: Criteria) -> Reference:
        size = len(self._density.discrete)
        points = (self._placement.points if self._moved is None else self._moved).reshape(-1, size)
        if not len(points := points[~np.isnan(points[:, 0])]):
            points = self._density.dispersed(100, self._rng)
            points = points[self._density.log_density(points) > -np.inf]
        if not len(points):
            doubt = "No draw is inside the support, so a reference run has nowhere to start."
            return Reference(run.values, doubts=[doubt])
        wanted = max(_REFERENCE_SIZE, 160 / (criteria.tolerance or 1) ** 2)
        count = int(min(wanted, 10 * _REFERENCE_SIZE, _MOST_CELLS / size / 2)) // 4
        points = points[np.linspace(0, len(points) - 1, 4 * count).astype(int)].reshape(4, -1, size)
        survey = self._survey = self._survey or Survey(self._density, points, self._rng)
        if obstacle := survey.obstacle(4 * count, BUDGET):
            return Reference(run.values, doubts=[obstacle])
        fewest = _fewest(run, wanted / (2 if criteria.tolerance else 4))
        reference, trial = run_reference(
            survey.terrain, survey.lifted(points), run.labels, self._rng, fewest
        )
        self._modes = trial.after.modes
        return replace(reference, doubts=reference.doubts + survey.doubts(trial, run.labels))

    def limits(self) -> list[str]:
        assert self._survey is not None
        return [self._survey.limit]


def _fewest(run: Run, wanted: float) -> int:
    """Return how many costly points to move. Draws that are worth few need few to compare with."""
    effective = run.values[..., 0].size / times_of(run.values).max()
    return int(np.clip(5 * effective, _FEWEST_MOVED, max(wanted, _FEWEST_MOVED)))
