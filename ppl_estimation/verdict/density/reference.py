"""A reference run: chains that go on until they pass the invariance test themselves."""

from dataclasses import dataclass

import numpy as np

from ...aliases import Array, Index
from ...mcmc.geometry import Geometry
from ...mcmc.modes import Search, can_search
from ...targets.log_density import Density
from ..moments import Reference
from .doubts import doubts_about, too_costly
from .invariance import BUDGET, InvarianceTest

_ALPHA, _MOST_ROUNDS = 0.01, 12
_FAR_BELOW = 25.0
_FEWEST, _MOST, _MOST_CELLS = 2000, 16_000, 4_000_000
_CROWD = 600


@dataclass(frozen=True, eq=False, kw_only=True)
class MovedDraws(Reference):
    """Draws after some transitions, with their points on the density's own scale."""

    points: Array
    modes: Index


def moved_draws(test: InvarianceTest, doubts: list[str]) -> MovedDraws:
    """Take the draws as a test left them."""
    after = test.after
    return MovedDraws(
        after.scalars, test.tests.errors, doubts, points=test.ensemble.points, modes=after.modes
    )


def run_reference(
    geometry: Geometry, points: Array, labels: list[str], rng: np.random.Generator, fewest: int
) -> MovedDraws:
    """Run a chain from each point, tuning anew, until a whole round shows no more drift."""
    left = 2 * BUDGET
    for round_ in range(1, _MOST_ROUNDS + 1):
        test = InvarianceTest(
            geometry,
            points,
            rng,
            alpha=_ALPHA,
            resolution=np.inf,
            transitions=2 * round_,
            budget=np.clip(left, BUDGET / 4, BUDGET / 2),
            fewest=fewest,
        )
        points = test.ensemble.points
        drifts, left = test.tests.p_value < _ALPHA, left - test.spent
        if not drifts or (left < 0 and round_ > 2):
            break
    if drifts:
        doubt = "A reference run was still drifting when its budget ran out, so it proves nothing."
        return moved_draws(test, [doubt])
    return moved_draws(test, doubts_about(test, geometry, labels))


def restarted(geometry: Geometry, points: Array, rng: np.random.Generator) -> Array:
    """Replace by draws from around the heaviest mode the points that are stuck or far below."""
    if not geometry.labels.distinct:
        return points
    density, mode = geometry.density, geometry.labels.distinct[0]
    free = ~density.discrete
    flat = points.reshape(-1, len(free))
    fresh = np.tile(mode.point, (len(flat), 1))
    fresh[:, free] += mode.spread(rng.standard_normal((len(flat), free.sum())))
    log_density = density.log_density(fresh)
    gains = log_density - density.log_density(flat)
    is_stuck = (np.ptp(points, axis=1)[:, free] == 0).any(axis=1).repeat(points.shape[1])
    replaced = (gains > _FAR_BELOW + 2 * free.sum()) | (is_stuck & (log_density > -np.inf))
    flat[replaced] = fresh[replaced]
    return points


def _resampled(density: Density, starts: Array, count: int, rng: np.random.Generator) -> Array:
    """Make four chains of the starts that are inside the support. They may be empty."""
    starts = starts[density.log_density(starts) > -np.inf]
    rows = rng.integers(len(starts), size=(4, count // 4)) if len(starts) else np.zeros((4, 0), int)
    return starts[rows]


def modes_from(density: Density, starts: Array, seed: int | None) -> Array:
    """Return the local maxima that a search from a few scattered points finds."""
    rng = np.random.default_rng(seed or 0)
    points, modes = _resampled(density, starts, _CROWD, rng), []
    if points.size and can_search(density, density.has_gradient):
        modes = Search(density, points, density.has_gradient, rng).modes()
    return np.reshape([mode.point for mode in modes], (-1, starts.shape[1]))


def reference_from(density: Density, starts: Array, seed: int | None) -> tuple[Reference, Array]:
    """Run a reference from a few scattered points, and return its points too."""
    rng, size = np.random.default_rng(seed or 0), starts.shape[1]
    labels = [each.label for each in density.variables.elements()]
    points = _resampled(density, starts, _CROWD, rng)
    doubt: str | None = "No point inside the support was found, from which to start a run."
    if points.size:
        geometry = Geometry.around(density, points, rng)
        doubt = too_costly(geometry, _FEWEST)
    if doubt:
        return Reference(np.empty((4, 0, len(labels))), doubts=[doubt]), np.empty((0, size))
    # A few chains find the posterior's bulk, and then their copies go their own ways.
    points = run_reference(geometry, restarted(geometry, points, rng), labels, rng, _CROWD).points
    count = int(np.clip(_MOST_CELLS / size, _FEWEST, _MOST))
    points = _resampled(density, points.reshape(-1, size), count, rng)
    for _ in range(2):
        reference = run_reference(geometry, points, labels, rng, _FEWEST)
        points = reference.points
    return reference, points.reshape(-1, size)
