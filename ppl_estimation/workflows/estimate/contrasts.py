"""How groups differ, from their exact and independent posteriors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...conjugate.family import Conjugate
from ...criticism.comparison import Parameter, Summary
from ...criticism.curves import Curve
from ...targets.exact import INTERVAL
from .differences import Difference, Scalar, chances_of_highest

FEW_GROUPS = 6
"""Up to this many groups, every pair is shown."""
_MOST_PAIRED, _MOST_CONTRASTS, _MOST_DENSITIES = 12, 400, 4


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


class Place(NamedTuple):
    """A group in the ranking of one parameter."""

    group: str
    exact: Summary
    median: float
    p_highest: float


@dataclass(frozen=True)
class Comparison:
    """All that is said of one parameter across the groups. The highest median is ranked first."""

    name: str
    ranking: list[Place]
    contrasts: list[Contrast]

    def ranks(self) -> list[dict[str, Any]]:
        """Return its entries of ``ranking`` in ``result.json``."""
        return [
            {"name": self.name, "group": group, **exact._asdict(), "p_highest": p_highest}
            for group, exact, _, p_highest in self.ranking
        ]


class Side(NamedTuple):
    """A group's label, its posterior, and the summary of each of its scalars."""

    label: str
    posterior: Conjugate
    parameters: Sequence[Parameter]


def compare_groups(sides: Sequence[Side], rope: float | None) -> list[Comparison]:
    """Compare each mean, coefficient, proportion or rate.

    Among few groups every pair is contrasted, and among many the leader with those behind it.
    """
    if len(sides) < 2:
        return []
    variables = sides[0].posterior.variables
    variable = next(iter(variables))
    elements = variables.elements(variable)
    marginals = [side.posterior.marginal(variable) for side in sides]
    room = max(_MOST_CONTRASTS // len(elements), 1)
    pairs = list(combinations(range(min(len(sides), _MOST_PAIRED)), 2))
    is_paired = len(sides) <= FEW_GROUPS or (len(sides) <= _MOST_PAIRED and len(pairs) <= room)
    comparisons = []
    for index, element in enumerate(elements):
        scalars = [Scalar.of(marginal, element) for marginal in marginals]
        places = [
            Place(side.label, side.parameters[index].exact, float(scalar.ppf(0.5)), float(chance))
            for side, scalar, chance in zip(
                sides, scalars, chances_of_highest(scalars), strict=True
            )
        ]
        order = np.argsort([-place.median for place in places], kind="stable").tolist()
        if not is_paired:
            pairs = [(order[0], at) for at in order[1:_MOST_PAIRED][:room]]
        drawn = len(sides) == 2 and index < _MOST_DENSITIES
        contrasts = [
            _contrast(
                element.label, places[a], places[b], Difference(scalars[a], scalars[b]), rope, drawn
            )
            for a, b in pairs
        ]
        comparisons.append(Comparison(element.label, [places[at] for at in order], contrasts))
    return comparisons


def _contrast(
    name: str, first: Place, second: Place, gap: Difference, rope: float | None, drawn: bool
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
