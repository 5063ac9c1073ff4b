"""How groups differ, from their exact and independent posteriors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...conjugate.family import Conjugate
from ...criticism.curves import Curve
from ...criticism.parameters import Parameter, Summary
from ...targets.exact import INTERVAL
from .differences import Difference, ScalarMarginal, chances_of_highest

FEW_GROUPS = 6
"""Up to this many groups, every pair is shown."""
_MOST_PAIRED, _MOST_CONTRASTS = 12, 400
"""Each contrast takes two root searches over a quadrature, so these limits bound the time."""
_MOST_DENSITIES = 4
"""As many comparisons as the opening figure shows."""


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
