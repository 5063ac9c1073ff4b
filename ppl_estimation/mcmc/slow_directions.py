"""Directions along which the posterior is far wider than the draws, found by Lanczos iteration.

A level that a thousand scalars share adds nothing to the covariance of draws that missed it, nor
to that of their gradients, so no metric learnt from those has it. The Hessian does.
"""

from dataclasses import dataclass

import numpy as np

from ..aliases import Array
from .particles import Particles
from .pilot import Pilot

_ITERATIONS = 60
"""These resolve an eigenvalue that lies a hundredth of the spectrum's range below the rest."""
_MOST_DIRECTIONS = 8
"""A judgement of effort. The widest directions hold most of what the marginals lack."""
_HESSIAN_DRAWS, _LINE_DRAWS = 4, 16
"""The draws over which the Hessian is averaged, and from which each width is measured."""
_WIDTHS = np.geomspace(2, 2**17, 17)
"""In the draws' sd. Hamiltonian trajectories cope with less than the first of these."""
_OPTIMAL = 2.4
"""The best random-walk step in one dimension, in sd (Gelman, Roberts and Gilks 1996)."""


@dataclass(frozen=True)
class RandomWalk:
    """Random-walk Metropolis along one direction, whose length is about the posterior's sd."""

    direction: Array

    def __call__(self, particles: Particles) -> None:
        steps = _OPTIMAL * particles.rng.standard_normal((len(particles.points), 1))
        particles.propose(particles.points + steps * self.direction)


def slow_directions(pilot: Pilot, rng: np.random.Generator) -> list[RandomWalk]:
    """Return a kernel for each direction in which the density falls far slower than the draws."""
    if len(pilot.free) < 2:
        return []
    candidates = [*_flattest(pilot, rng), *_common_levels(pilot)]
    draws = pilot.points[rng.integers(len(pilot.points), size=_LINE_DRAWS)]
    kernels, here = [], pilot.density.log_density(draws)
    for direction in candidates:
        found = 0.0
        for width in _WIDTHS:
            ends = np.vstack([draws + width * direction, draws - width * direction])
            above, below = pilot.density.log_density(ends).reshape(2, -1)
            # A Gaussian falls by a half at one sd, on average over the two sides.
            if np.quantile(here - (above + below) / 2, 0.5, method="nearest") > 0.5:
                break
            found = width
        if found:
            kernels.append(RandomWalk(np.sqrt(2) * found * direction))
    return kernels


def _flattest(pilot: Pilot, rng: np.random.Generator) -> Array:
    """Return the Ritz vectors of least curvature, as displacements by one sd of the draws."""
    size, metric, free = pilot.points.shape[1], pilot.metric, pilot.free_part
    if (gradient := pilot.gradient) is None:
        return np.empty((0, size))
    draws = pilot.points[rng.integers(len(pilot.points), size=_HESSIAN_DRAWS)]

    def displacements(white: Array) -> Array:
        result = np.zeros((len(white), size))
        result[:, free] = metric.colour(white)
        return result

    basis = np.zeros((min(_ITERATIONS, len(pilot.free)), len(pilot.free)))
    products, vector = np.zeros_like(basis), rng.standard_normal(len(pilot.free))
    for at in range(len(basis)):
        # A little noise carries the iteration on where it has exhausted an invariant subspace.
        vector = vector + 1e-8 * rng.standard_normal(len(vector))
        for _ in range(2):
            vector -= basis[:at].T @ (basis[:at] @ vector)
        basis[at] = vector / np.linalg.norm(vector)
        step = 0.1 * displacements(basis[at : at + 1])
        below, above = np.split(gradient(np.vstack([draws - step, draws + step]))[:, free], 2)
        change = np.nan_to_num((below - above) / 0.2, posinf=0, neginf=0).clip(-1e100, 1e100)
        products[at] = vector = metric.whiten_gradient(change.mean(axis=0))
    projected = basis @ products.T
    values, vectors = np.linalg.eigh((projected + projected.T) / 2)
    is_flat = values < 1 / _WIDTHS[0] ** 2
    return displacements(vectors.T[is_flat][:_MOST_DIRECTIONS] @ basis)


def _common_levels(pilot: Pilot) -> Array:
    """Return an equal shift of all of each vector's entries, which needs no gradient to find."""
    parts = [part for part in pilot.density.slices.values() if part.stop - part.start > 1]
    levels = np.zeros((len(parts), pilot.points.shape[1]))
    for level, part in zip(levels, parts, strict=True):
        level[part] = pilot.points[:, part].mean(axis=1).std() * ~pilot.density.discrete[part]
    return levels[levels.any(axis=1)]
