"""Draws under way: which moves they take, and how those are tuned without spoiling the test."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...aliases import Array, Index
from ...progress import Progress
from ...targets.log_density import Density
from .hamiltonian import Hamiltonian
from .modes import ModeJump
from .sweeps import DifferenceMove, axis_moves
from .walk import Move, Walk

_BLOCK_CELLS, _COSTLY_SWEEP = 1 << 19, 2e6
_FEWEST_FOR_TUNING, _MOST_FOR_TUNING = 600, 1500


@dataclass(frozen=True)
class Terrain:
    """A density, and what has been learnt about moving over it."""

    density: Density
    has_gradient: bool
    jump: ModeJump | None = None
    cells: Callable[[Array], Index] | None = None


def choose_moves(terrain: Terrain, walk: Walk) -> list[Move]:
    """Tune one transition on a walk's points.

    Hamiltonian moves serve wherever they work. Whole numbers, edges, jumps in the density and a
    missing gradient call for moves along one axis at a time.
    """
    discrete = terrain.density.discrete
    moves: list[Move] = [terrain.jump] if terrain.jump else []
    is_smooth = False
    if terrain.has_gradient:
        hamiltonian = Hamiltonian.tuned(walk)
        is_smooth = hamiltonian.acceptance > 0.6 and hamiltonian.blocked < 0.05
        is_costly = len(discrete) * terrain.density.cost > _COSTLY_SWEEP
        is_smooth |= is_costly and hamiltonian.acceptance > 0.2
        moves += hamiltonian.trajectories() * int(hamiltonian.acceptance > 0.1)
    if not is_smooth:
        moves += axis_moves(walk.points, np.flatnonzero(~discrete), is_whole=False)
    moves += axis_moves(walk.points, np.flatnonzero(discrete), is_whole=True)
    return [*moves, DifferenceMove(walk.points[:300].copy())]


class Ensemble:
    """Points (chain, draw, size) that move in place.

    Each half of every chain takes moves that were tuned on the other half. A move that had seen
    the point that it moves would no longer leave the target unchanged.
    """

    def __init__(self, terrain: Terrain, points: Array, rng: np.random.Generator) -> None:
        self._terrain, self._rng, (chains, length, size) = terrain, rng, points.shape
        self.points, self._flat = points, points.reshape(-1, size)
        self.heights = terrain.density.log_density(self._flat)
        self.transitions = self.evaluations = 0
        self._is_early = np.tile(np.arange(length) < length // 2, chains)
        wanted = np.clip(5 * size, _FEWEST_FOR_TUNING, _MOST_FOR_TUNING)
        self._moves = [
            choose_moves(terrain, self._walk(rng.permutation(rows)[:wanted]))
            for rows in reversed(self._halves)
        ]

    @property
    def _halves(self) -> tuple[Index, Index]:
        return np.flatnonzero(self._is_early), np.flatnonzero(~self._is_early)

    def thin(self, evaluations: float, fewest: int) -> None:
        """Drop points, down to ``fewest``, until a transition takes so many evaluations."""
        pilot = self._walk(self._halves[0][:8])
        for move in self._moves[0]:
            move(pilot)
        count = max(evaluations * len(pilot.points) / max(pilot.evaluations, 1), fewest)
        chains, length, size = self.points.shape
        if (step := min(int(len(self._flat) / count), length // 16)) > 1:
            rows = np.arange(chains * length).reshape(chains, length)[:, ::step].ravel()
            self._flat, self.heights = self._flat[rows], self.heights[rows]
            self.points, self._is_early = self._flat.reshape(chains, -1, size), self._is_early[rows]

    def _walk(self, rows: Index) -> Walk:
        density, cells = self._terrain.density, self._terrain.cells
        return Walk(density, self._flat[rows], self.heights[rows], self._rng, cells)

    def advance(self, transitions: int, progress: Progress) -> None:
        """Give every point some more transitions."""
        for half, moves in zip(self._halves, self._moves, strict=True):
            for rows in np.array_split(half, len(half) * self._flat.shape[1] // _BLOCK_CELLS + 1):
                walk = self._walk(rows)
                for move in moves * transitions:
                    before = walk.evaluations
                    move(walk)
                    progress.add(walk.evaluations - before)
                self._flat[rows], self.heights[rows] = walk.points, walk.heights
                self.evaluations += walk.evaluations
        self.transitions += transitions
