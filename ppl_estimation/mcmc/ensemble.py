"""Draws under way: which moves they take, and how those are tuned without spoiling the test."""

import numpy as np

from ..aliases import Array, Index
from ..progress import Progress
from .geometry import Geometry
from .hamiltonian import Hamiltonian
from .metropolis import DifferenceMove, axis_moves
from .particles import Kernel, Particles

_BLOCK_CELLS, _COSTLY_SWEEP = 1 << 19, 2e6
_FEWEST_FOR_TUNING, _MOST_FOR_TUNING = 600, 1500


def choose_moves(geometry: Geometry, particles: Particles) -> list[Kernel]:
    """Tune one transition on a particles's points.

    Hamiltonian moves serve wherever they work. Whole numbers, edges, jumps in the density and a
    missing gradient call for moves along one axis at a time.
    """
    discrete = geometry.density.discrete
    moves: list[Kernel] = [geometry.jump] if geometry.jump else []
    is_smooth = False
    if geometry.has_gradient:
        hamiltonian = Hamiltonian.tuned(particles)
        is_smooth = hamiltonian.acceptance > 0.6 and hamiltonian.blocked < 0.05
        is_costly = len(discrete) * geometry.density.cost > _COSTLY_SWEEP
        is_smooth |= is_costly and hamiltonian.acceptance > 0.2
        moves += hamiltonian.trajectories() * int(hamiltonian.acceptance > 0.1)
    if not is_smooth:
        moves += axis_moves(particles.points, np.flatnonzero(~discrete), is_integer=False)
    moves += axis_moves(particles.points, np.flatnonzero(discrete), is_integer=True)
    return [*moves, DifferenceMove(particles.points[:300].copy())]


class Ensemble:
    """Points (chain, draw, size) that move in place.

    Each half of every chain takes moves that were tuned on the other half. A move that had seen
    the point that it moves would no longer leave the target unchanged.
    """

    def __init__(self, geometry: Geometry, points: Array, rng: np.random.Generator) -> None:
        self._terrain, self._rng, (chains, length, size) = geometry, rng, points.shape
        self.points, self._flat = points, points.reshape(-1, size)
        self.log_density = geometry.density.log_density(self._flat)
        self.transitions = self.evaluations = 0
        self._is_early = np.tile(np.arange(length) < length // 2, chains)
        wanted = np.clip(5 * size, _FEWEST_FOR_TUNING, _MOST_FOR_TUNING)
        self._moves = [
            choose_moves(geometry, self._particles(rng.permutation(rows)[:wanted]))
            for rows in reversed(self._halves)
        ]

    @property
    def _halves(self) -> tuple[Index, Index]:
        return np.flatnonzero(self._is_early), np.flatnonzero(~self._is_early)

    def thin(self, evaluations: float, fewest: int) -> None:
        """Drop points, down to ``fewest``, until a transition takes so many evaluations."""
        pilot = self._particles(self._halves[0][:8])
        for move in self._moves[0]:
            move(pilot)
        count = max(evaluations * len(pilot.points) / max(pilot.evaluations, 1), fewest)
        chains, length, size = self.points.shape
        if (step := min(int(len(self._flat) / count), length // 16)) > 1:
            rows = np.arange(chains * length).reshape(chains, length)[:, ::step].ravel()
            self._flat, self.log_density = self._flat[rows], self.log_density[rows]
            self.points, self._is_early = self._flat.reshape(chains, -1, size), self._is_early[rows]

    def _particles(self, rows: Index) -> Particles:
        density, cells = self._terrain.density, self._terrain.cells
        return Particles(density, self._flat[rows], self.log_density[rows], self._rng, cells)

    def advance(self, transitions: int, progress: Progress) -> None:
        """Give every point some more transitions."""
        for half, moves in zip(self._halves, self._moves, strict=True):
            for rows in np.array_split(half, len(half) * self._flat.shape[1] // _BLOCK_CELLS + 1):
                particles = self._particles(rows)
                for move in moves * transitions:
                    before = particles.evaluations
                    move(particles)
                    progress.add(particles.evaluations - before)
                self._flat[rows], self.log_density[rows] = particles.points, particles.log_density
                self.evaluations += particles.evaluations
        self.transitions += transitions
