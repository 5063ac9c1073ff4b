"""Separated modes: a search for them, and moves between them. Local moves are blind to both."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..aliases import Array, Index
from ..targets.log_density import Density
from .lbfgs import climb
from .metric import MOST_DENSE, Metric
from .particles import Particles

_OWN_STARTS, _FAR_STARTS, _SUGGESTED_STARTS = 8, 36, 12
_ITERATIONS = 120
_MOST_DIFFERENCED = 40
"""The most scalars for which differences stand in for a missing gradient."""
_MOST_MODES = 12
_NEGLIGIBLE = 1e-4
"""A mode with less than this share of the weight is dropped, unless draws lie in it."""


@dataclass(frozen=True)
class Mode:
    """A local maximum, and Laplace's approximation there, in the continuous coordinates."""

    point: Array
    height: float
    root: Array
    """A square root of the covariance: a matrix, or the vector on its diagonal."""
    chains: frozenset[int]
    """The chains whose draws climb to it."""

    @property
    def log_volume(self) -> float:
        return np.linalg.slogdet(self.root)[1] if self.root.ndim == 2 else np.log(self.root).sum()

    @property
    def log_weight(self) -> float:
        return self.height + self.log_volume

    def spread(self, white: Array) -> Array:
        """Map standard normal rows to offsets from the mode."""
        return white @ self.root.T if self.root.ndim == 2 else white * self.root

    def whiten(self, offsets: Array) -> Array:
        """Invert ``spread``."""
        if self.root.ndim == 2:
            return offsets @ np.linalg.inv(self.root).T
        return offsets / self.root


def can_search(density: Density, has_gradient: bool) -> bool:
    """Tell whether there are continuous coordinates, and a way to climb along them."""
    free = int(np.sum(~density.discrete))
    return free > 0 and (has_gradient or free <= _MOST_DIFFERENCED)


class Search:
    """Climbs from some draws (chain, draw, size), and from starts scattered far around them."""

    def __init__(
        self, density: Density, points: Array, has_gradient: bool, rng: np.random.Generator
    ) -> None:
        self._density, self._has_gradient, self._free = density, has_gradient, ~density.discrete
        chains, length, size = points.shape
        rows = points[:, :: max(chains * length // max(400, min(3 * size, 1000)), 1)]
        within = (rows - np.median(rows, axis=1, keepdims=True)).reshape(-1, size)
        rows = rows.reshape(-1, size)
        within = np.where(np.ptp(within, axis=0) > 0, within, rows)
        gradients = density.gradient(rows)[:, self._free] if has_gradient else None
        self._metric = Metric.fit(within[:, self._free], gradients)

        self._chains = np.arange(max(_OWN_STARTS, min(chains, 16))) % chains
        own = points[self._chains, rng.integers(length, size=len(self._chains))]
        far = rows[rng.integers(len(rows), size=_FAR_STARTS)]
        noise = rng.standard_normal((_FAR_STARTS // 2, self._free.sum()))
        noise *= np.geomspace(3, 300, len(noise))[:, None]
        far[:, self._free] += self._metric.colour(np.vstack([noise, -noise]))
        mirrored = np.where(self._free, -own[:2], own[:2])
        self._starts = np.vstack([own, far, mirrored, density.dispersed(_SUGGESTED_STARTS, rng)])
        self._rows = rows

    def modes(self) -> list[Mode]:
        """List the distinct maxima that were reached, heaviest first."""

        def moved(shifts: Array, who: Index) -> Array:
            return self._moved(self._starts[who], shifts)

        shifts, log_density = climb(
            lambda shifts, who: self._density.log_density(moved(shifts, who)),
            lambda shifts, who: self._slope(moved(shifts, who)),
            np.zeros((len(self._starts), self._free.sum())),
            _ITERATIONS,
        )
        ends, found = self._moved(self._starts, shifts), []
        is_level = np.linalg.norm(self._slope(ends), axis=1) < 1 + np.sqrt(self._free.sum()) / 10
        left = [
            at for at in np.argsort(-log_density) if is_level[at] and np.isfinite(log_density[at])
        ]
        for _ in range(3 * _MOST_MODES):
            if not left:
                break
            top, root = left[0], self._root(ends[left[0]])
            mode = Mode(
                ends[top], log_density[top], self._metric.sd if root is None else root, frozenset()
            )
            offsets = mode.whiten((ends[left] - mode.point)[:, self._free])
            same = [at for at, offset in zip(left, offsets, strict=True) if offset @ offset < 1]
            left = [at for at in left if at not in same]
            if root is not None:
                chains = frozenset(self._chains[at].item() for at in same if at < len(self._chains))
                found.append(Mode(mode.point, mode.height, root, chains))
        if found and not any(mode.chains for mode in found):
            found.append(self._bulk())
        return sorted(found, key=lambda mode: -mode.log_weight)

    def _moved(self, points: Array, shifts: Array) -> Array:
        points = np.array(np.broadcast_to(points, (len(shifts), len(self._free))))
        points[:, self._free] += self._metric.colour(shifts)
        return points

    def _slope(self, points: Array) -> Array:
        """Return the gradient in the round space."""
        if self._has_gradient:
            return self._metric.whiten_gradient(self._density.gradient(points)[:, self._free])
        step, size = 1e-3, self._free.sum()
        nudges = np.tile(step * np.vstack([np.eye(size), -np.eye(size)]), (len(points), 1))
        log_density = self._density.log_density(
            self._moved(points.repeat(2 * size, axis=0), nudges)
        )
        above, below = log_density.reshape(len(points), 2, size).swapaxes(0, 1)
        return (above - below) / (2 * step)

    def _root(self, point: Array) -> Array | None:
        """Return a root of the covariance at a maximum, or None if it is not a smooth one."""
        if (size := self._free.sum()) > MOST_DENSE:
            return self._metric.sd
        step = 1e-2
        nudges = step * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        here, above, below = np.split(self._slope(self._moved(point, nudges)), [1, 1 + size])
        curvature = (below - above) / (2 * step)
        if not np.isfinite(curvature).all():
            return None
        values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
        if values[0] <= 1e-10 * values[-1] or np.sum((here @ vectors) ** 2 / values) > 0.02:
            return None
        return self._metric.colour(vectors / np.sqrt(values) @ vectors.T).T

    def _bulk(self) -> Mode:
        """Stand in for the draws' own mode where they climb to none, as in a funnel."""
        size = self._free.sum()
        height = np.median(self._density.log_density(self._rows)) + size / 2
        root = self._metric.sd if size > MOST_DENSE else self._metric.colour(np.eye(size)).T
        centre = np.quantile(self._rows, 0.5, axis=0, method="nearest")
        return Mode(centre, height, root, frozenset(self._chains.tolist()))


class ModeJump:
    """Carries a point to the like place in another mode, which is chosen by Laplace's weights.

    References
    ----------
    Pompe, Holmes and Łatuszyński (2020). A framework for adaptive MCMC targeting multimodal
    distributions. Annals of Statistics 48, 2930–2952.
    """

    def __init__(self, modes: list[Mode], density: Density) -> None:
        weights = special.softmax([mode.log_weight for mode in modes])
        kept = [at for at, mode in enumerate(modes) if mode.chains or weights[at] > _NEGLIGIBLE]
        kept = sorted(sorted(kept, key=lambda at: not modes[at].chains)[:_MOST_MODES])
        self.modes, self.weights = [modes[at] for at in kept], weights[kept]
        self._free = ~density.discrete
        self._chances = 0.9 * self.weights / self.weights.sum() + 0.1 / len(kept)

    def _whitened(self, points: Array, mode: Mode) -> Array:
        return mode.whiten((points - mode.point)[:, self._free])

    def nearest(self, points: Array) -> Index:
        """Give each point to the mode under which it is likeliest."""
        distances = [
            np.sum(self._whitened(points, mode) ** 2, axis=1) / 2 + mode.log_volume
            for mode in self.modes
        ]
        return np.argmin(distances, axis=0)

    def __call__(self, particles: Particles) -> None:
        here = self.nearest(particles.points)
        there = particles.rng.choice(len(self.modes), len(here), p=self._chances)
        points, white = particles.points.copy(), np.empty((len(here), self._free.sum()))
        for at, mode in enumerate(self.modes):
            white[here == at] = self._whitened(points[here == at], mode)
        for at, mode in enumerate(self.modes):
            rows = np.flatnonzero((there == at) & (here != at))
            points[rows[:, None], self._free] = mode.point[self._free] + mode.spread(white[rows])
            wholes = np.array([(mode.point - each.point)[~self._free] for each in self.modes])
            points[rows[:, None], ~self._free] += wholes[here[rows]]
        gain = np.array([mode.log_volume for mode in self.modes]) - np.log(self._chances)
        particles.propose(
            points, np.where(self.nearest(points) == there, gain[there] - gain[here], -np.inf)
        )
