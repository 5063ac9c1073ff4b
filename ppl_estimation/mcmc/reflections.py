"""Changes of sign that nearly keep the density, as those of a factor and its loadings do.

A climb finds the mirror image of a mode, but cannot weigh it where the peak is unlike the draws.
The draws' own mirror images need no approximation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np

from ..aliases import Array, Mask
from .particles import Particles
from .pilot import Pilot

# These limits are a judgement of effort. All subsets of ten variables are tried, if that is cheap.
_FEWEST_SUBSETS, _MOST_SUBSETS, _BUDGET = 64, 1024, 1e8
_SHORTLISTED, _KEPT, _TRIED_DRAWS = 8, 3, 32
_CLEAR = 3.0
"""Draws that lie so many sd from 0 do not change sign by themselves."""
_NEGLIGIBLE = 8.0
"""A mirror image that is this much lower in log density would hold about one of 4,000 draws."""


@dataclass(frozen=True)
class Reflection:
    """Offers half of the chains, at random, a change in the sign of some coordinates."""

    flipped: Mask

    def __call__(self, particles: Particles) -> None:
        points = particles.points
        is_offered = particles.rng.random((len(points), 1)) < 0.5
        particles.propose(np.where(is_offered & self.flipped, -points, points))


def reflections(pilot: Pilot, peaks: Sequence[Array]) -> list[Reflection]:
    """Try whole variables together, and the signs that tell each of some peaks from the draws."""
    density, centre = pilot.density, pilot.chain_centres[0]
    is_clear = (np.abs(centre) > _CLEAR * pilot.spread) & ~density.discrete
    count = int(np.clip(_BUDGET / density.cost, _FEWEST_SUBSETS, _MOST_SUBSETS))
    masks = chain((peak * centre < 0 for peak in peaks), islice(_subsets(pilot), count))
    found = np.array([mask & ~density.discrete for mask in masks if (mask & is_clear).any()])
    if not len(found):
        return []
    values = density.log_density(np.where(found, -centre, centre))
    draws = pilot.points[:: len(pilot.points) // _TRIED_DRAWS + 1]
    here, kept = density.log_density(draws), []
    for mask in found[np.argsort(-values)[:_SHORTLISTED]]:
        if np.max(density.log_density(np.where(mask, -draws, draws)) - here) > -_NEGLIGIBLE:
            kept.append(Reflection(mask))
    return kept[:_KEPT]


def _subsets(pilot: Pilot) -> Iterator[Mask]:
    """Yield the coordinates of every set of variables, the smallest sets first."""
    sizes = [part.stop - part.start for part in pilot.density.slices.values()]
    variables = np.arange(len(sizes))
    for count in range(1, len(sizes) + 1):
        for chosen in combinations(variables, count):
            yield np.isin(variables, chosen).repeat(sizes)
