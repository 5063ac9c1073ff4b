"""How groups differ, by quadrature over their exact and independent posteriors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from ...aliases import Array, Distribution
from ...conjugate.family import Conjugate
from ...criticism.curves import POINTS, Curve, window
from ...criticism.parameters import Parameter, Summary
from ...targets.exact import INTERVAL
from ...targets.variables import Element

FEW_GROUPS = 6
"""Up to this many groups, every pair is shown."""
_MOST_PAIRED, _MOST_CONTRASTS = 12, 400
"""Each contrast takes two root searches over a quadrature, so these limits bound the time."""
_MOST_DENSITIES = 4
"""As many comparisons as the opening figure shows."""

_LEVELS = special.ndtr(np.arange(-6.5, 6.6, 0.5))
"""Cells half a normal score wide, which leave out a probability of 8e-11."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
"""In such cells, four Gauss-Legendre nodes give a probability to about 1e-6."""
_CELL_ERROR = 1e-6
"""A thousandth of the smallest probability that a report prints."""
_MOST_HALVINGS = 60
"""A float has 53 bits, so a cell cannot be halved more often."""


@dataclass(frozen=True)
class Contrast:
    """The first group's parameter minus the second's."""

    name: str
    groups: tuple[str, str]
    difference: Summary
    median: float
    p_greater: float
    p_within_rope: float | None
    density: Curve | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of ``contrasts`` in ``result.json``."""
        chances = {"p_greater": self.p_greater, "p_within_rope": self.p_within_rope}
        return {"name": self.name, "groups": self.groups, **self.difference._asdict(), **chances}


class RankedGroup(NamedTuple):
    """A group in the ranking of one parameter."""

    group: str
    exact: Summary
    median: float
    p_highest: float


@dataclass(frozen=True)
class GroupComparison:
    """All that is said of one parameter across the groups. The highest median is ranked first."""

    name: str
    ranking: tuple[RankedGroup, ...]
    contrasts: tuple[Contrast, ...]

    def ranks(self) -> list[dict[str, Any]]:
        """Return its entries of ``ranking`` in ``result.json``."""
        return [
            {"name": self.name, "group": group, **exact._asdict(), "p_highest": p_highest}
            for group, exact, _, p_highest in self.ranking
        ]


class GroupPosterior(NamedTuple):
    """A group's label, its posterior, and the summary of each of its scalars."""

    label: str
    posterior: Conjugate
    parameters: Sequence[Parameter]


@dataclass(frozen=True)
class ScalarMarginal:
    """One entry of a frozen SciPy distribution, or its negative. It is far cheaper to make."""

    family: Any
    shapes: tuple[float, ...]
    options: dict[str, float]
    negated: bool = False

    @classmethod
    def of(cls, marginal: Distribution, element: Element) -> "ScalarMarginal":
        """Pick an entry of a variable's marginal."""

        def pick(value: Any) -> float:
            return float(np.asarray(value)[element.position if np.ndim(value) else ()])

        options = {name: pick(value) for name, value in marginal.kwds.items()}
        return cls(marginal.dist, tuple(map(pick, marginal.args)), options)

    def cdf(self, x: Any) -> Array:
        if self.negated:
            return self.family.sf(-x, *self.shapes, **self.options)
        return self.family.cdf(x, *self.shapes, **self.options)

    def ppf(self, level: Any) -> Array:
        if self.negated:
            return -self.family.isf(level, *self.shapes, **self.options)
        return self.family.ppf(level, *self.shapes, **self.options)

    @cached_property
    def quantiles(self) -> Array:
        """Points that divide the distribution evenly in normal score."""
        return self.ppf(_LEVELS)


def _comparable(scalars: Sequence[ScalarMarginal]) -> Sequence[ScalarMarginal]:
    """Take 1 from proportions that are all near it, where floats are too coarse to order them."""
    if all(each.family.name == "beta" and each.shapes[0] > each.shapes[1] for each in scalars):
        return [replace(each, shapes=each.shapes[::-1], negated=True) for each in scalars]
    return scalars


class Difference:
    """The distribution of ``first − second``."""

    def __init__(self, first: ScalarMarginal, second: ScalarMarginal) -> None:
        self._first, self._second = _comparable([first, second])

    def cdf(self, gap: float) -> float:
        """Average the first's cdf over the second's quantiles.

        Cells end at the quantiles of both, so neither changes much within one, whatever their
        widths and tails.
        """
        first, second = self._first, self._second
        edges = np.union1d(_LEVELS, np.clip(second.cdf(first.quantiles - gap), *_LEVELS[[0, -1]]))
        half = np.diff(edges)[:, None] / 2
        below = first.cdf(gap + second.ppf(edges[:-1, None] + half * (1 + _NODES)))
        return float(np.clip(np.sum(half * _WEIGHTS * below) / (edges[-1] - edges[0]), 0, 1))

    def ppf(self, level: float) -> float:
        """Find a quantile, between bounds that hold for any two distributions."""
        ends = np.array([level / 4, 1 - (1 - level) / 4])
        low, high = self._first.ppf(ends) - self._second.ppf(1 - ends)

        def miss(gap: float) -> float:
            return special.ndtri(np.clip(self.cdf(gap), 1e-12, 1 - 1e-12)) - special.ndtri(level)

        if miss(low) * miss(high) > 0:  # Floats cannot tell the bounds apart.
            return float(low + high) / 2
        return optimize.brentq(miss, low, high, xtol=max(1e-9 * (high - low), 1e-300))

    def density(self, lower: float, upper: float) -> Curve:
        """Return the density about a 95% interval, well enough to draw."""
        edges = np.linspace(*window(lower, upper), POINTS + 1)[:, None]
        levels = (np.arange(100) + 0.5) / 100
        first, second = self._first.ppf(levels), self._second.ppf(levels)
        if np.ptp(first) > np.ptp(second):
            below = self._first.cdf(edges + second).mean(axis=1)
        else:
            below = 1 - self._second.cdf(first - edges).mean(axis=1)
        return Curve((edges[1:, 0] + edges[:-1, 0]) / 2, np.diff(below) / np.diff(edges[:, 0]))


def chances_of_highest(scalars: Sequence[ScalarMarginal]) -> Array:
    """Return the probability that each is the highest.

    The highest has the cdf M = ΠF, so dM = M Σ d log F, and each scalar's term is its share of
    that. Cells are halved until M changes little in each.
    """
    scalars = _comparable(scalars)
    low, high = np.array([each.quantiles[[0, -1]] for each in scalars]).T
    in_the_race = np.flatnonzero(high >= low.max()).tolist()

    def logs_at(points: Array) -> Array:
        return np.log(np.maximum([scalars[at].cdf(points) for at in in_the_race], 1e-300))

    points = np.union1d(scalars[low.argmax()].quantiles, scalars[high.argmax()].quantiles)
    logs = logs_at(points)
    for _ in range(_MOST_HALVINGS):
        total = logs.sum(axis=0)
        cells = np.flatnonzero(np.diff(np.exp(total)) * np.minimum(np.diff(total), 1) > _CELL_ERROR)
        middles = (points[cells] + points[cells + 1]) / 2
        splits = (points[cells] < middles) & (middles < points[cells + 1])
        if not splits.any():
            break
        logs = np.insert(logs, cells[splits] + 1, logs_at(middles[splits]), axis=1)
        points = np.insert(points, cells[splits] + 1, middles[splits])
    steps = np.maximum(np.diff(logs, prepend=np.log(1e-300) - 1), 0)
    mass = np.diff(np.exp(logs.sum(axis=0)), prepend=0)
    chances = np.zeros(len(scalars))
    chances[in_the_race] = steps / np.maximum(steps.sum(axis=0), 1e-300) @ mass
    return np.clip(chances / chances.sum(), 0, 1)


def compare_groups(
    groups: Sequence[GroupPosterior], rope: float | None
) -> tuple[GroupComparison, ...]:
    """Compare each mean, coefficient, proportion or rate.

    Among few groups every pair is contrasted, and among many the leader with those behind it.
    """
    if len(groups) < 2:
        return ()
    variables = groups[0].posterior.variables
    variable = next(iter(variables))
    elements = variables.elements(variable)
    marginals = [group.posterior.marginal(variable) for group in groups]
    room = max(_MOST_CONTRASTS // len(elements), 1)
    pairs = list(combinations(range(min(len(groups), _MOST_PAIRED)), 2))
    is_paired = len(groups) <= FEW_GROUPS or (len(groups) <= _MOST_PAIRED and len(pairs) <= room)
    comparisons = []
    for index, element in enumerate(elements):
        scalars = [ScalarMarginal.of(marginal, element) for marginal in marginals]
        places = [
            RankedGroup(
                group.label, group.parameters[index].summary, float(scalar.ppf(0.5)), float(chance)
            )
            for group, scalar, chance in zip(
                groups, scalars, chances_of_highest(scalars), strict=True
            )
        ]
        order = np.argsort([-place.median for place in places], kind="stable").tolist()
        if not is_paired:
            pairs = [(order[0], at) for at in order[1:_MOST_PAIRED][:room]]
        drawn = len(groups) == 2 and index < _MOST_DENSITIES
        contrasts = [
            _contrast(
                element.label, places[a], places[b], Difference(scalars[a], scalars[b]), rope, drawn
            )
            for a, b in pairs
        ]
        ranking = tuple(places[at] for at in order)
        comparisons.append(GroupComparison(element.label, ranking, tuple(contrasts)))
    return tuple(comparisons)


def _contrast(
    name: str,
    first: RankedGroup,
    second: RankedGroup,
    gap: Difference,
    rope: float | None,
    drawn: bool,
) -> Contrast:
    a, b = first.exact, second.exact
    mean = None if a.mean is None or b.mean is None else a.mean - b.mean
    sd = None if a.sd is None or b.sd is None else float(np.hypot(a.sd, b.sd))
    lower, upper = map(gap.ppf, INTERVAL)
    return Contrast(
        name,
        (first.group, second.group),
        Summary(mean, sd, lower, upper),
        median=first.median - second.median,
        p_greater=1 - gap.cdf(0),
        p_within_rope=None if rope is None else max(gap.cdf(rope) - gap.cdf(-rope), 0),
        density=gap.density(lower, upper) if drawn else None,
    )
