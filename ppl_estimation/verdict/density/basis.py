"""A log density as the basis of a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ...aliases import Array, Mask
from ...gaussian.threads import one_thread_if_narrow
from ...mcmc.geometry import Geometry
from ...mcmc.metric import spread_of
from ...progress import announce
from ...targets.log_density import Density
from ..basis import Tests
from ..moments import Reference
from ..ranks import times_of
from ..record import BasisName, Finding
from ..run import Criteria, Run
from .doubts import doubts_about, too_costly
from .findings import Explanation
from .invariance import InvarianceTest
from .reference import MovedDraws, moved_draws, restarted, run_reference
from .support import Placement

_FEWEST_MOVED, _MOST_MOVED, _MOST_CELLS = 500, 12_000, 20_000_000
_REFERENCE_SIZE = 4000
_OWN_STREAM = 0x5EED_D41F
"""Keeps the moves independent of draws that were made with the same seed."""
_CONVINCING = 0.01
"""A p-value this many times alpha needs no second look."""
_SHARP = 0.01
"""The most that rounding may blur the log density before it passes for wrong dependence."""


@contextmanager
def _exploring(density: Density) -> Iterator[None]:
    """Let trial points overflow, which they do as a matter of course, and spare BLAS's threads."""
    with np.errstate(all="ignore"), one_thread_if_narrow(len(density.discrete)):
        yield


class DensityBasis:
    """Moves every draw by transitions that keep the target, and tests that nothing drifts."""

    name: BasisName = "density"
    subject = "the posterior that the log density defines"

    def __init__(self, density: Density, seed: int | None = None) -> None:
        self._density, self.variables = density, density.variables
        self._rng = np.random.default_rng([seed or 0, _OWN_STREAM])

    def continuous(self, run: Run) -> Mask:
        density = self._density
        with _exploring(density):
            points = self._rng.normal(0, 0.5, (3, len(density.discrete)))
            points = np.where(density.discrete, points.round(), points)
            is_fixed = np.ptp(self.variables.stack(density.constrain(points)), axis=0) < 1e-13
        integer = {name for name, part in density.slices.items() if density.discrete[part].any()}
        return ~is_fixed & [each.variable not in integer for each in self.variables.elements()]

    def compare(self, run: Run, criteria: Criteria) -> "DensityComparison":
        with _exploring(self._density):
            return DensityComparison(self._density, run, criteria, self._rng)


class DensityComparison:
    """One run, placed on a density's own scale, with the geometry around it."""

    def __init__(
        self, density: Density, run: Run, criteria: Criteria, rng: np.random.Generator
    ) -> None:
        self._density, self._criteria, self._rng = density, criteria, rng
        placement, geometry = Placement(density, run, rng), None
        if not placement.outside.any():
            announce("Searching for other modes")
            geometry = Geometry.around(density, placement.points, rng)
            if geometry.labels.of_chains:
                run = _relabelled(run, geometry)
                placement = Placement(density, run, rng)
        self.run, self._placement, self._geometry = run, placement, geometry
        self.impossible = placement.findings()
        self.notes = _notes(geometry) if geometry else []
        self.limits = [_limit(geometry)]

    def test(self) -> Tests:
        run, alpha, geometry = self.run, self._criteria.alpha, self._geometry
        assert geometry is not None
        if obstacle := too_costly(geometry, _REFERENCE_SIZE):
            times, scales = times_of(run.values), spread_of(run.values[0])
            return Tests(1.0, [], run.labels, times, times + np.inf, scales, doubts=[obstacle])
        with _exploring(self._density):
            test, tests = self._move(geometry)
            if tests.p_value >= alpha:
                return tests
            reference = self.reference(tests.moved)
            assert isinstance(reference, MovedDraws)
            findings = Explanation(test, run.labels, reference, alpha).findings()
            if not findings and tests.p_value > _CONVINCING * alpha:
                # The reference shows nothing amiss, so the drift may be the moves' own chance.
                test, tests = self._move(geometry)
                if tests.p_value >= alpha:
                    return replace(tests, reference=reference)
            explanation = Explanation(test, run.labels, reference, alpha)
            findings = findings or explanation.findings() or [explanation.of_the_rest()]
            return self._rejection(replace(tests, reference=reference), findings)

    def _move(self, geometry: Geometry) -> tuple[InvarianceTest, Tests]:
        announce("Moving the draws, to see whether they drift")
        run, criteria = self.run, self._criteria
        # More scalars mean more comparisons, and so a higher threshold for each.
        wanted = 125 * max(len(run.labels) / 500, 1) ** 0.25 / criteria.resolution**2
        test = InvarianceTest(
            geometry,
            self._thinned(),
            self._rng,
            alpha=criteria.alpha,
            resolution=criteria.resolution,
            rounding=self._placement.rounded,
            fewest=_fewest(run, wanted),
        )
        moved, paired = moved_draws(test, doubts_about(test, geometry, run.labels)), test.tests
        autocorrelation = max(float(paired.autocorrelation.max()), 0)
        return test, Tests(
            paired.p_value,
            [],
            run.labels,
            test.times * run.values.shape[1] / moved.points.shape[1],
            paired.detectable_errors(criteria.alpha),
            spread_of(moved.values.reshape(-1, len(run.labels))),
            doubts=moved.doubts,
            figures={"transitions": test.ensemble.transitions, "autocorrelation": autocorrelation},
            moved=moved,
        )

    def _thinned(self) -> Array:
        points, resolution = self._placement.points, self._criteria.resolution
        most = min(max(_MOST_MOVED, 150 / resolution**2), _MOST_CELLS / points.shape[2])
        step = min(int(np.ceil(points[..., 0].size / most)), max(points.shape[1] // 16, 1))
        return points[:, ::step].copy()

    def _rejection(self, tests: Tests, found: list[Finding]) -> Tests:
        assert tests.reference is not None
        is_marginal = found[0].aspect in ("centre", "spread", "mode")
        if not is_marginal and self._placement.blur() > _SHARP:
            doubt = (
                "The draws were saved with too few digits to judge their tails, or how they depend "
                "on each other. Save more digits, or subtract a constant from the data."
            )
            return replace(tests, doubts=[doubt])
        hints = []
        if tests.reference.doubts:
            hints.append(
                "The sizes come from a reference run that has not passed its own check, so the "
                "true errors may be larger, and may lie in other variables too."
            )
        return replace(tests, findings=found, hints=hints, scales=tests.reference.moments.spread)

    def reference(self, start: Reference | None = None) -> Reference:
        announce("Running a reference")
        with _exploring(self._density):
            points = start.points if isinstance(start, MovedDraws) else self._placement.points
            return self._reference_from(points.reshape(-1, points.shape[-1]))

    def _reference_from(self, points: Array) -> Reference:
        run, tolerance, size = self.run, self._criteria.tolerance, points.shape[1]
        if not len(points := points[~np.isnan(points[:, 0])]):
            points = self._density.dispersed(100, self._rng)
            points = points[self._density.log_density(points) > -np.inf]
        if not len(points):
            doubt = "No draw is inside the support, so a reference run has nowhere to start."
            return Reference(run.values, doubts=[doubt])
        wanted = max(_REFERENCE_SIZE, 160 / (tolerance or 1) ** 2)
        count = int(min(wanted, 10 * _REFERENCE_SIZE, _MOST_CELLS / size / 2)) // 4
        points = points[np.linspace(0, len(points) - 1, 4 * count).astype(int)].reshape(4, -1, size)
        geometry = self._geometry or Geometry.around(self._density, points, self._rng)
        if obstacle := too_costly(geometry, 4 * count):
            return Reference(run.values, doubts=[obstacle])
        fewest = _fewest(run, wanted / (2 if tolerance else 4))
        points = restarted(geometry, points, self._rng)
        return run_reference(geometry, points, run.labels, self._rng, fewest)


def _fewest(run: Run, wanted: float) -> int:
    """Return how many costly points to move. Draws that are worth few need few to compare with."""
    effective = run.values[..., 0].size / times_of(run.values).max()
    return int(np.clip(5 * effective, _FEWEST_MOVED, max(wanted, _FEWEST_MOVED)))


def _relabelled(run: Run, geometry: Geometry) -> Run:
    """Give every chain the labels of the first."""
    variables = geometry.density.variables
    arrays = {name: each.copy() for name, each in run.arrays.items()}
    for chain, relabel in geometry.labels.of_chains.items():
        for element, series in zip(variables.elements(), relabel(run.values[chain]).T, strict=True):
            element.of(arrays)[chain] = series
    return replace(run, arrays=arrays, values=variables.stack(arrays))


def _notes(geometry: Geometry) -> list[str]:
    notes = []
    if wrong := geometry.wrong_gradients:
        notes.append(
            f"The gradient for {', '.join(wrong)} is not that of the log density: differences "
            "of the density give another. Mend it. The draws were judged without it."
        )
    if len(key := geometry.labels.key):
        elements = geometry.density.variables.elements()
        notes.append(
            f"The posterior has modes that differ only by a relabelling of "
            f"{', '.join(elements[at].label for at in key[:6])}, as a mixture's do. "
            "That is no fault: the draws were judged within one labelling."
        )
    return notes


def _limit(geometry: Geometry | None) -> str:
    is_searched = geometry is None or geometry.is_searched
    unseen = "a search from scattered starts missed" if is_searched else "lies far from the draws"
    return (
        "The basis is the log density alone: the draws did not drift under further, exact MCMC "
        f"transitions. That cannot rule out a separate mode that {unseen}, nor tell whether "
        "the model is the one that you meant."
    )
