"""An ensemble of chains: which kernels move it, and how they are tuned without biasing it."""

from dataclasses import replace

import numpy as np

from ..aliases import Array, Index
from ..progress import Progress
from .decentring import Interweaving
from .geometry import Geometry
from .hamiltonian import Hamiltonian
from .metric import rows_for
from .metropolis import DifferentialEvolution, axis_kernels, pair_kernels, simplex_kernels
from .particles import Kernel, Particles
from .slow_directions import RandomWalk

_BLOCK_CELLS = 1 << 17
"""Chains are advanced in blocks of a megabyte, which stay in the processor's cache."""
_COSTLY_SWEEP = 2e6
"""Arithmetic operations beyond which a sweep over the axes costs more than poor trajectories."""
_FEWEST_FOR_TUNING, _MOST_FOR_TUNING = 600, 1500
"""The fewest give a small model its covariance to within 6%. More than the most add little."""
_FEWEST_A_CHAIN = 16
"""Each half of a chain keeps enough draws for an estimate of its autocorrelation."""
_REPEATS = 2
"""A kernel that costs one evaluation accepts about half its proposals, and so is applied twice."""


def choose_kernels(geometry: Geometry, particles: Particles) -> list[Kernel]:
    """Tune the kernels that make up one transition, on some chains.

    Hamiltonian trajectories serve wherever they work. Integers, edges, jumps in the density, very
    uneven curvature and a missing gradient call for Metropolis within Gibbs.
    """
    discrete, points = geometry.density.discrete, particles.points
    cheap: list[Kernel] = [*geometry.reflections, *geometry.blocks.jumps.values(), *geometry.slow]
    kernels: list[Kernel] = [geometry.jump] if geometry.jump else []
    kernels += cheap * (_REPEATS if len(cheap) <= 16 else 1)
    is_smooth = False
    if geometry.pilot.has_gradient:
        trajectories, best = _trajectories(geometry, particles)
        is_smooth = best.acceptance > 0.6 and best.outside < 0.05 and not best.is_cut_short
        is_costly = len(discrete) * geometry.density.cost > _COSTLY_SWEEP
        is_smooth |= is_costly and best.acceptance > 0.2
        kernels += trajectories
    if not is_smooth:
        kernels += axis_kernels(points, np.flatnonzero(~discrete), is_integer=False)
        kernels += simplex_kernels(geometry.density, points)
    kernels += axis_kernels(points, np.flatnonzero(discrete), is_integer=True)
    kernels += pair_kernels(np.flatnonzero(discrete))
    return [*kernels, DifferentialEvolution(points[:: len(points) // 300 + 1].copy())]


def _trajectories(geometry: Geometry, particles: Particles) -> tuple[list[Kernel], Hamiltonian]:
    """Tune Hamiltonian kernels in each system of coordinates, and name the best."""
    own, coordinates = Hamiltonian.tuned(particles), geometry.decentred
    inner = coordinates.particles(particles)[0] if coordinates else particles
    if coordinates is None or len(inner.points) < len(particles.points) / 2:
        return own.trajectories(), own
    other, spread = Hamiltonian.tuned(inner), geometry.pilot.spread
    # A neck is a long tail of its scale, far beyond the reach of a metric fitted to the draws.
    axes = [np.eye(1, len(spread), at)[0] * spread for at in geometry.blocks.scales]
    steps: list[Kernel] = [RandomWalk(width * axis) for axis in axes for width in (1, 3)]
    decentred = Interweaving(coordinates, [*steps, *other.trajectories(), *steps])
    if other.efficiency < own.efficiency / 2:
        return [decentred, *own.trajectories()], own
    # The model's own coordinates are then a safeguard, and get a third of the effort.
    time = min(own.integration_time, other.leapfrog_steps * own.step_size / 2)
    return [decentred, replace(own, integration_time=time)], other


def evenly_thinned(chains: int, length: int, most: float) -> Index:
    """Choose about so many draws, counted along the chains. A slight thinning is not worth it."""
    kept = max(int(min(most / chains, length)), _FEWEST_A_CHAIN)
    draws = np.linspace(0, length - 1, kept if kept < 0.8 * length else length).round()
    return (length * np.arange(chains)[:, None] + draws.astype(int)).ravel()


class Ensemble:
    """Points (chain, draw, size), each the start of a chain of its own. They may be overwritten.

    Each half of the draws takes kernels that were tuned on the other half. A kernel that had been
    tuned on the point that it moves would no longer leave the target invariant.

    The points are thinned, down to ``fewest``, until a transition takes so many ``evaluations``.
    Its actual count is then about ``evaluations_a_transition``.
    """

    def __init__(
        self,
        geometry: Geometry,
        points: Array,
        rng: np.random.Generator,
        evaluations: float,
        fewest: int,
    ) -> None:
        chains, length, size = points.shape
        self.points, flat = points, points.reshape(-1, size)
        log_density = geometry.density.log_density(flat)
        self._all = Particles(geometry.density, flat, log_density, rng, geometry.cells)
        self.transitions = self.evaluations = 0
        self._is_early = np.tile(np.arange(length) < length // 2, chains)
        wanted = rows_for(size, _FEWEST_FOR_TUNING, _MOST_FOR_TUNING)
        self._kernels = [
            choose_kernels(geometry, self._all.take(np.sort(rng.permutation(rows)[:wanted])))
            for rows in reversed(self._halves)
        ]
        self._keep(evaluations, fewest)

    @property
    def log_density(self) -> Array:
        """The log density at each point (chain, draw)."""
        return self._all.log_density.reshape(self.points.shape[:2])

    @property
    def _halves(self) -> tuple[Index, Index]:
        return np.flatnonzero(self._is_early), np.flatnonzero(~self._is_early)

    def _keep(self, evaluations: float, fewest: int) -> None:
        """Choose the points that will move, by what a transition takes on a few."""
        pilot = self._all.take(self._halves[0][:8])
        for kernel in self._kernels[0]:
            kernel(pilot)
        each = max(pilot.evaluations, 1) / len(pilot.points)
        count = max(evaluations / each, fewest)
        chains, length, size = self.points.shape
        if len(rows := evenly_thinned(chains, length, count)) < chains * length:
            self._all, self._is_early = self._all.take(rows), self._is_early[rows]
        self.points = self._all.points.reshape(chains, -1, size)
        self.evaluations_a_transition = each * len(rows)

    def advance(self, transitions: int, progress: Progress) -> None:
        """Give every point some more transitions."""
        size = self.points.shape[-1]
        for half, kernels in zip(self._halves, self._kernels, strict=True):
            blocks = min(len(half) * size // _BLOCK_CELLS + 1, len(half) // 32 + 1)
            for rows in np.array_split(half, blocks):
                particles = self._all.take(rows)
                for kernel in kernels * transitions:
                    before = particles.evaluations
                    kernel(particles)
                    progress.add(particles.evaluations - before)
                self._all.points[rows] = particles.points
                self._all.log_density[rows] = particles.log_density
                self.evaluations += particles.evaluations
        self.transitions += transitions
