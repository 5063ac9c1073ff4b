"""Modes that differ only in which component of a mixture is called which."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.sparse.csgraph import connected_components

from ..aliases import Array, Index, Mask
from ..targets.log_density import Density
from .modes import Mode

_SAME_HEIGHT, _SAME_VALUE = 0.02, 0.2
"""How alike two modes must be: in log density, and for each scalar in its sd."""
_MOST_SCALARS = 1000


@dataclass(frozen=True)
class Relabelling:
    """A permutation of the scalars. Some, like the weight w of two components, become 1 − w."""

    order: Index
    flipped: Mask

    @classmethod
    def between(cls, source: Array, target: Array, sd: Array) -> "Relabelling | None":
        """Find the one that turns one mode's scalars into another's, if there is any."""
        slack = _SAME_VALUE * sd + 1e-12 * np.abs(target)
        changed = np.flatnonzero(np.abs(source - target) > slack)
        if len(changed) > _MOST_SCALARS:
            return None
        ours, theirs, slack = source[changed], target[changed], slack[changed]
        gaps = np.abs(theirs[:, None] - ours) / slack[:, None]
        mirrored = np.where((ours > 0) & (ours < 1), np.abs(1 - ours - theirs) / slack, np.inf)
        np.fill_diagonal(gaps, np.minimum(mirrored, 1e9))
        rows, columns = optimize.linear_sum_assignment(gaps.clip(max=1e9))
        if (gaps[rows, columns] > 1).any() or (len(changed) and (rows == columns).all()):
            return None
        order, flipped = np.arange(len(source)), np.zeros(len(source), bool)
        order[changed], flipped[changed] = changed[columns], rows == columns
        return cls(order, flipped)

    def __call__(self, scalars: Array) -> Array:
        return np.where(self.flipped, 1 - scalars, scalars[..., self.order])


class Labels:
    """Sorts modes into those that are distinct, and those that repeat one under other labels.

    Attributes
    ----------
    distinct : list of Mode
        One of each kind. Where draws lie in several of a kind, it is the earliest chain's.
    of_chains : {chain: the Relabelling that gives it the labels of the first}
    key : the scalars that tell the components apart best, or none if nothing can be relabelled
    """

    def __init__(self, modes: list[Mode], density: Density) -> None:
        self._density = density
        self.distinct: list[Mode] = []
        self.of_chains: dict[int, Relabelling] = {}
        self.key: Index = np.empty(0, int)
        described: list[tuple[Array, Array]] = []
        links: list[Index] = []
        for mode in sorted(modes, key=lambda mode: min(mode.chains, default=np.inf)):
            scalars, sd = self._describe(mode)
            for first, (its_scalars, its_sd) in zip(self.distinct, described, strict=True):
                is_level = abs(mode.height - first.height) < _SAME_HEIGHT
                if is_level and (found := Relabelling.between(scalars, its_scalars, its_sd)):
                    self.of_chains |= dict.fromkeys(mode.chains - first.chains, found)
                    links.append(found.order)
                    break
            else:
                self.distinct.append(mode)
                described.append((scalars, sd))
        if links:
            self.key = _best_separated(links, *described[0])
        self.distinct.sort(key=lambda mode: -mode.log_weight)

    def _describe(self, mode: Mode) -> tuple[Array, Array]:
        """Return the user's scalars at a mode, and about their sd there."""
        free = ~self._density.discrete
        points = np.tile(mode.point, (31, 1))
        points[1:, free] += mode.spread(np.random.default_rng(0).normal(size=(30, free.sum())))
        scalars = self._density.variables.stack(self._density.constrain(points))
        return scalars[0], np.median(np.abs(scalars[1:] - scalars[0]), axis=0) * 1.5 + 1e-300

    def cells(self, points: Array) -> Index:
        """Name each point's labelling, by the order of the key scalars."""
        return self._density.variables.stack(self._density.constrain(points))[:, self.key].argsort()


def _best_separated(links: list[Index], scalars: Array, sd: Array) -> Index:
    """Of the sets of scalars that trade places, choose the one whose values lie farthest apart."""
    graph = np.zeros((len(scalars), len(scalars)), bool)
    for order in links:
        graph[np.arange(len(order)), order] = True
    orbit = connected_components(graph, directed=False)[1]
    orbits = [np.flatnonzero(orbit == each) for each in np.flatnonzero(np.bincount(orbit) > 1)]
    return max(
        orbits,
        key=lambda at: (len(at), np.diff(np.sort(scalars[at])).min() / sd[at].max()),
        default=np.empty(0, int),
    )
