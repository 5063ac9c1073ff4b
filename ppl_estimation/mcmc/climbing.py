"""Climbs from many starts at once to the maxima of a density, or to those given its scales."""

import numpy as np

from ..aliases import Array, Index, Mask
from ..targets.log_density import Density
from .lbfgs import maximise
from .pilot import Pilot
from .starts import INTEGER_STEPS

# These limits are a judgement of effort. Most climbs converge in under thirty iterations.
_FEWEST_ITERATIONS, _MOST_ITERATIONS, _CLIMBED_CELLS = 30, 120, 10_000_000
_SWEEPS, _MOST_INTEGER_STEPS, _HOLDING_ROUNDS = 3, 12, 5
_RUNAWAY = 4.0
"""A peak that is so many sd from the draws' centre, along an axis, lies outside the draws."""


def climb(pilot: Pilot, starts: Array, held: Mask | bool = False) -> tuple[Array, Array]:
    """Alternate L-BFGS in the continuous coordinates with coordinate ascent in the integers.

    Return the ends and their log densities. The ``held`` coordinates stay as they start.
    """
    points, moves = starts.copy(), ~np.broadcast_to(held, starts.shape)[:, pilot.free_part]
    for sweep in range(_SWEEPS + 1):
        values = _ascend_continuous(pilot, points, moves)
        if sweep == _SWEEPS or not _ascend_integers(pilot.density, points, values):
            break
    return points, values


def shifts_to_other_peaks(pilot: Pilot, starts: Array, held: Mask) -> Array:
    """Return the shifts from the first chain's peak to each other one, given some coordinates.

    Those are held at the chain's centre. The highest peaks come first.
    """
    centre = pilot.chain_centres[0]
    ends, values = climb(pilot, np.where(held, centre, np.vstack([centre, starts])), held)
    shifts = ends[np.argsort(-values)[: np.isfinite(values).sum()]] - ends[0]
    return shifts[(np.abs(shifts) > _RUNAWAY * pilot.spread).any(axis=1)]


def runaways(pilot: Pilot, end: Array) -> Mask:
    """Mark the coordinates that led a climb from the first chain's draws to an end outside them.

    They are a hierarchy's scales, as a rule. Its density peaks in its neck, or at a scale far above
    the draws', and such a peak says nothing of mass.
    """
    centre, held = pilot.chain_centres[0], np.zeros(len(end), bool)

    def distances(points: Array) -> Array:
        return np.abs(points - centre) / pilot.spread * ~pilot.density.discrete

    for round_ in range(_HOLDING_ROUNDS):
        farthest = np.argsort(-(far := distances(end)))[: 2**round_]
        if not far[farthest[0]] > _RUNAWAY:
            break
        held[farthest] |= far[farthest] > _RUNAWAY
        end = climb(pilot, centre[None], held)[0][0]
    # A climb deep in a neck drags other coordinates along, which would not run away alone.
    if len(columns := np.flatnonzero(held)) > 1:
        tried = held & (np.arange(len(held)) != columns[:, None])
        ends = climb(pilot, np.tile(centre, (len(tried), 1)), tried)[0]
        held[columns] = ~(distances(ends).max(axis=1) <= _RUNAWAY)
    return held


def _ascend_continuous(pilot: Pilot, points: Array, moves: Mask) -> Array:
    """Move the points in place, and return their log densities."""
    density, free, metric = pilot.density, pilot.free, pilot.metric
    if not len(free) or (gradient := pilot.gradient) is None:
        return density.log_density(points)

    def moved(shifts: Array, rows: Index) -> Array:
        result = points[rows]
        result[:, pilot.free_part] += moves[rows] * metric.colour(shifts)
        return result

    def white_gradient(shifts: Array, rows: Index) -> Array:
        return metric.whiten_gradient(
            moves[rows] * gradient(moved(shifts, rows))[:, pilot.free_part]
        )

    shifts, values = maximise(
        lambda *where: density.log_density(moved(*where)),
        white_gradient,
        np.zeros((len(points), len(free))),
        int(np.clip(_CLIMBED_CELLS / points.size, _FEWEST_ITERATIONS, _MOST_ITERATIONS)),
    )
    points[...] = moved(shifts, np.arange(len(points)))
    return values


def _ascend_integers(density: Density, points: Array, values: Array) -> bool:
    """Sweep the integers by iterated conditional modes, in place. Tell whether any changed."""
    before, everyone = values.copy(), np.arange(len(points))
    for column in np.flatnonzero(density.discrete):
        for _ in range(_MOST_INTEGER_STEPS):
            tried = np.repeat(points[None], len(INTEGER_STEPS), axis=0)
            tried[..., column] += INTEGER_STEPS[:, None]
            found = density.log_density(tried.reshape(-1, points.shape[1])).reshape(len(tried), -1)
            best = found.argmax(axis=0)
            better = everyone[found[best, everyone] > values]
            points[better], values[better] = (
                tried[best[better], better],
                found[best[better], better],
            )
            if not (np.ptp(points[:, column]) > 1 and len(better)):
                break
    return bool((values > before).any())
