"""Where a closed form, or a sampler's draws, part from the exact posterior."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from ...conjugate.protocol import Element, ExactPosterior
from ...errors import NoExactPosterior
from ...gaussian.arrays import Array, Index, Mask
from ...verdict.draws import as_arrays, flattened, group
from ...verdict.record import Verdict
from ...verdict.reference import Marginals
from ..comparison import Parameter, compare

_MOST_DRAWN = 4
_BINS = 40
_POINTS = 4000
_MOST_PARTNERS = 200


class Slip(NamedTuple):
    """One scalar of a closed form, beside the model's own marginal if that is known."""

    claimed: Parameter
    true: Parameter | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.claimed.name,
            "closed_form": self.claimed.exact._asdict(),
            "exact": self.true and self.true.exact._asdict(),
        }


def slips(claimed: ExactPosterior, exact: Any, blamed: list[str]) -> list[Slip]:
    """Summarise the closed form and the model alike. The scalars at fault have densities."""
    labels = [element.label for element in claimed._elements()]
    drawn = [label for label in dict.fromkeys(blamed) if label in labels][:_MOST_DRAWN]
    true: dict[Any, Any] = {}
    for name, shape in claimed.variables.items() if exact else ():
        with suppress(NoExactPosterior):
            view = Marginals({name: exact.marginal(name)})
            # The two may label their entries differently, and one may hold a scalar as a vector.
            own = {each.position: each.label for each in claimed._elements(name)}
            theirs = view._elements()
            pairs = {e.label: own.get(at) for e, at in zip(theirs, np.ndindex(shape), strict=True)}
            wanted = [label for label in pairs if pairs[label] in drawn]
            true |= {pairs[each.name]: each for each in compare(view, drawn=wanted)}
    return [Slip(each, true.get(each.name)) for each in compare(claimed, drawn=drawn)]


class Cloud(NamedTuple):
    """Equally many exact and sampled draws of two scalars, as (2, points)."""

    partner: str
    exact: Array
    sampled: Array
    divergent: Mask


@dataclass(frozen=True)
class Departure:
    """The draws of the scalar that is most at fault."""

    name: str
    is_scale: bool
    """Whether it is positive and spans orders of magnitude."""
    shares: Array
    """The share of draws in each of some slices that the posterior makes equally likely."""
    cloud: Cloud | None


def departure(
    reference: ExactPosterior | None, draws: Any, verdict: Verdict | None
) -> Departure | None:
    """Show where the draws are too few or too many, if the verdict blames a scalar."""
    if reference is None or verdict is None:
        return None
    elements = {element.label: element for element in reference._elements()}
    named = (label for finding in verdict.findings for label in finding.variables)
    blamed = [elements[label] for label in dict.fromkeys(named) if label in elements]
    if not blamed:
        return None
    worst, sampled = blamed[0], flattened(as_arrays(draws, reference))
    scores = reference._marginal_scores(worst.variable, sampled[worst.variable])
    chances = special.ndtr(worst.of({worst.variable: scores}))
    counts, _ = np.histogram(chances[~np.isnan(chances)], _BINS, (0, 1))

    exact = reference.sample(min(_POINTS, len(chances)), seed=0)
    low, high = np.quantile(worst.of(exact), [0.01, 0.99])
    is_scale = min(worst.of(exact).min(), worst.of(sampled).min()) > 0 and high > 30 * low
    cloud = None
    others = [each for each in elements.values() if each != worst][:_MOST_PARTNERS]
    if others and reference._joint_groups() is None:
        together = verdict.findings[0].variables[1:]
        pair = worst, elements.get(next(iter(together), "")) or _partner(worst, others, exact)
        kept = np.linspace(0, len(chances) - 1, len(worst.of(exact))).astype(int)
        points = [np.array([each.of(values) for each in pair]) for values in (exact, sampled)]
        cloud = Cloud(pair[1].label, points[0], points[1][:, kept], _divergent(draws, kept))
    return Departure(worst.label, bool(is_scale), counts / len(chances), cloud)


def _partner(worst: Element, others: list[Element], exact: dict[str, Array]) -> Element:
    """Find the scalar whose centre or spread depends on the worst one most strongly."""
    ranks = stats.rankdata([each.of(exact) for each in (worst, *others)], axis=1)
    own, rest = np.split(ranks - ranks.mean(), [1])
    strength = [np.abs(np.corrcoef(own, each)[0, 1:]) for each in (rest, np.abs(rest))]
    return others[np.nan_to_num(strength).max(axis=0).argmax()]


def _divergent(draws: Any, kept: Index) -> Mask:
    statistics = group(draws, "sample_stats")
    if statistics is None or "diverging" not in statistics:
        return np.zeros(len(kept), dtype=bool)
    return np.ravel(statistics["diverging"])[kept] > 0
