"""Where a search for modes starts: at the draws, far around them, and wherever a scan is high."""

import numpy as np

from ..aliases import Array, Index
from .pilot import Pilot

# These sizes are a judgement of effort: the search takes about a tenth of a check.
_OWN, _FAR, _SUGGESTED, _SCREENED = 8, 28, 8, 8
_SCREENED_CELLS, _SCREENING_BUDGET = 20_000, 2e8
"""Coordinates and arithmetic operations for screening, which finds little in high dimensions."""
_MOST_SCANNED_AXES = 40
_SCAN = np.geomspace(2, 500, 120)
"""Distances in the draws' sd. They are 5% apart, and so meet a basin a twentieth as wide as far."""
INTEGER_STEPS = np.array([1, -1, 2, -2, 5, -5, 20, -20, 100, -100])
"""The changes that are tried in an integer: its neighbours, and a coarse scan beyond."""


def starts_for(pilot: Pilot, rng: np.random.Generator) -> tuple[Array, Index]:
    """Return the starts, and the chains from which the first of them were drawn."""
    discrete, (count, length, _) = pilot.density.discrete, pilot.chains.shape
    chains = np.arange(max(_OWN, min(count, 2 * _OWN))) % count
    own = pilot.chains[chains, rng.integers(length, size=len(chains))]
    # Signs and binary labels are the commonest symmetries.
    mirrored = [np.where(discrete, own[0], -own[0]), np.where(discrete, 1 - own[0], -own[0])]
    mirrored.append(np.where(discrete, 1 - own[1], own[1]))
    others = [_scattered(pilot, rng), _suggested(pilot, rng), _scanned(pilot)]
    return np.vstack([own, *mirrored, *others]), chains


def _scattered(pilot: Pilot, rng: np.random.Generator) -> Array:
    """Return draws with their integers changed at random, and with 3 to 300 sd of noise."""
    density, points = pilot.density, pilot.points[rng.integers(len(pilot.points), size=_FAR)]
    for column in rng.permutation(np.flatnonzero(density.discrete)):
        tried = points.copy()
        tried[:, column] += rng.choice([0, 1, -1, *INTEGER_STEPS[: 2 * rng.integers(6)]], _FAR)
        points = np.where(density.log_density(tried)[:, None] > -np.inf, tried, points)
    noise = rng.standard_normal((_FAR // 2, len(pilot.free)))
    noise *= np.geomspace(3, 300, len(noise))[:, None]
    points[:, pilot.free] += pilot.metric.colour(np.vstack([noise, -noise]))
    return points


def _suggested(pilot: Pilot, rng: np.random.Generator) -> Array:
    """Return some of the model's own suggestions, such as prior draws, and the best of many."""
    density = pilot.density
    count = min(_SCREENED_CELLS / len(density.discrete), _SCREENING_BUDGET / density.cost)
    points = density.dispersed(int(np.clip(count, _SUGGESTED, 2000)), rng)
    if len(points) <= _SUGGESTED:
        return points
    best = np.argsort(-density.log_density(points))[:_SCREENED]
    return points[np.union1d(best, np.linspace(0, len(points) - 1, _SUGGESTED).astype(int))]


def _scanned(pilot: Pilot) -> Array:
    """Return the highest local maxima along each axis, and along each variable's diagonal."""
    density, centre = pilot.density, pilot.chain_centres[0]
    size, scale = len(centre), pilot.spread * ~density.discrete
    parts = [part for part in density.slices.values() if scale[part].any()]
    if len(pilot.free) <= _MOST_SCANNED_AXES:
        parts = [p for p in parts if p.stop - p.start > 1] + [slice(a, a + 1) for a in pilot.free]
    found = [(-np.inf, centre)]
    for part in parts[: int(_SCREENING_BUDGET / (2 * len(_SCAN) * density.cost))]:
        direction = np.zeros(size)
        direction[part] = scale[part].mean()
        line = centre + np.outer([*-_SCAN[::-1], 0, *_SCAN], direction)
        values = density.log_density(line)
        is_peak = (values[1:-1] > values[:-2]) & (values[1:-1] > values[2:])
        is_peak[len(_SCAN) - 1] = False
        found += [(values[at], line[at].copy()) for at in np.flatnonzero(is_peak) + 1]
    highest = sorted(found[1:], key=lambda each: -each[0])[:_SCREENED]
    return np.reshape([point for _, point in highest], (-1, size))
