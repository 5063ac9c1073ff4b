"""Exploring a density from a few scattered points, where there are no draws to start from."""

import numpy as np

from ...aliases import Array
from ...targets.log_density import Density
from ..moments import Reference
from .modes import Search, can_search
from .survey import Survey
from .trial import BUDGET, run_reference

_FEWEST, _MOST, _MOST_CELLS = 2000, 16_000, 4_000_000
_CROWD = 600


def _crowd(density: Density, starts: Array, count: int, rng: np.random.Generator) -> Array:
    """Make four chains of the starts that are inside the support. They may be empty."""
    starts = starts[density.log_density(starts) > -np.inf]
    rows = rng.integers(len(starts), size=(4, count // 4)) if len(starts) else np.zeros((4, 0), int)
    return starts[rows]


def modes_from(density: Density, starts: Array, seed: int | None) -> Array:
    """Return the local maxima that a search finds."""
    rng = np.random.default_rng(seed or 0)
    points, modes = _crowd(density, starts, _CROWD, rng), []
    if points.size and can_search(density, density.has_gradient):
        modes = Search(density, points, density.has_gradient, rng).modes()
    return np.reshape([mode.point for mode in modes], (-1, starts.shape[1]))


def reference_from(density: Density, starts: Array, seed: int | None) -> tuple[Reference, Array]:
    """Run a reference, and return its points too."""
    rng, size = np.random.default_rng(seed or 0), starts.shape[1]
    labels = [each.label for each in density.variables.elements()]
    points = _crowd(density, starts, _CROWD, rng)
    doubt: str | None = "No point inside the support was found, from which to start a run."
    if points.size:
        survey = Survey(density, points, rng)
        doubt = survey.obstacle(_FEWEST, BUDGET)
    if doubt:
        return Reference(np.empty((4, 0, len(labels))), doubts=[doubt]), np.empty((0, size))
    # A small crowd finds the posterior's bulk, and then its copies go their own ways.
    _, trial = run_reference(survey.terrain, survey.lifted(points), labels, rng, _CROWD)
    count = int(np.clip(_MOST_CELLS / size, _FEWEST, _MOST))
    points = _crowd(density, trial.ensemble.points.reshape(-1, size), count, rng)
    for _ in range(2):
        reference, trial = run_reference(survey.terrain, points, labels, rng, _FEWEST)
        points = trial.ensemble.points
    reference.doubts.extend(survey.doubts(trial, labels))
    return reference, points.reshape(-1, size)
