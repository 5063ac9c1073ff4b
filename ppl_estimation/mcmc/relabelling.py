"""Label switching: modes that differ only in which component of a mixture is called which."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.sparse.csgraph import connected_components

from ..aliases import Array, Index, Mask
from ..targets.log_density import Density
from .modes import Mode

_SAME_LOG_DENSITY, _SAME_VALUE = 0.02, 0.2
"""How alike two smooth modes must be: in log density, and for each scalar in its sd."""
_ROUGH_LOG_DENSITY, _ROUGH_VALUE = 0.5, 0.6
"""The same where a climb stalled at a kink, which it does some way short of the top."""
_MOST_SCALARS = 1000
"""Matching takes cubic time. With more, a relabelling counts as a distinct mode."""


@dataclass(frozen=True)
class Relabelling:
    """A permutation of a mixture's components, as it acts on the scalars.

    Attributes
    ----------
    order : where each scalar comes from
    flipped : the scalars that, like the weight w of two components, become 1 − w
    assignments : the integers that say which component a row belongs to
    codes : their new value for each old one
    """

    order: Index
    flipped: Mask
    assignments: Mask
    codes: dict[float, float]

    @classmethod
    def between(
        cls, source: Array, target: Array, slack: Array, is_integer: Mask
    ) -> "Relabelling | None":
        """Find the one that turns one mode's scalars into another's, if there is any."""
        slack = slack + 1e-12 * np.abs(target)
        differs = np.abs(source - target) > slack
        assignments = is_integer & differs[is_integer].any()
        codes = dict(zip(source[assignments].tolist(), target[assignments].tolist(), strict=True))
        changed = np.flatnonzero(differs & ~is_integer)
        is_recoding = len(set(codes.values())) == len(codes) and len(changed) > 1
        if len(changed) > _MOST_SCALARS or (codes and not is_recoding):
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
        found = cls(order, flipped, assignments, codes)
        # A row that lies between two components may have gone either way.
        return found if np.mean(is_integer & (found(source) != target)) < 0.05 else None

    def __call__(self, scalars: Array) -> Array:
        result = np.where(self.flipped, 1 - scalars, scalars[..., self.order])
        for old, new in self.codes.items():
            result[self.assignments & (scalars == old)] = new
        return result


class Labellings:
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
        is_integer = density.integer_scalars
        for mode in sorted(modes, key=lambda mode: min(mode.chains, default=np.inf)):
            scalars, sd = self._describe(mode)
            for first, (its_scalars, its_sd) in zip(self.distinct, described, strict=True):
                gap, slack = _SAME_LOG_DENSITY, _SAME_VALUE * its_sd
                if not (mode.is_smooth and first.is_smooth) or is_integer.any():
                    gap, slack = _ROUGH_LOG_DENSITY, _ROUGH_VALUE * its_sd
                if abs(mode.log_density - first.log_density) < gap and (
                    found := Relabelling.between(scalars, its_scalars, slack, is_integer)
                ):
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
        white = np.random.default_rng(0).normal(size=(30, len(mode.columns)))
        points = np.vstack([mode.point, mode.colour(white)])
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
