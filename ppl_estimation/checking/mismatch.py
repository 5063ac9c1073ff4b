"""Where a closed form, or a sampler's draws, part from the exact posterior."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from ..aliases import Array, Mask
from ..criticism.parameters import Parameter, exact_parameters
from ..errors import NoExactPosterior
from ..targets.exact import ExactPosterior, independent_groups, marginal_scores, variables_of
from ..targets.variables import Element
from ..verdict.draws import Draws, as_arrays, divergent, flattened
from ..verdict.exact.marginals import Marginals
from ..verdict.record import Verdict

_MOST_DRAWN = 4
"""One row of panels."""
_BINS = 40
"""Each holds 2.5%, so that the outermost show the ends of a 95% interval."""
_POINTS = 4000
"""As many as a default run of NUTS gives."""
_MOST_PARTNERS = 200
"""Scalars that are ranked in the search for a partner: a limit on time."""


class MarginalPair(NamedTuple):
    """One scalar of a closed form, beside the model's own marginal if that is known."""

    claimed: Parameter
    true: Parameter | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.claimed.name,
            "closed_form": self.claimed.summary._asdict(),
            "exact": self.true and self.true.summary._asdict(),
        }


def marginal_pairs(
    claimed: ExactPosterior, exact: ExactPosterior | None, blamed: list[str]
) -> list[MarginalPair]:
    """Summarise the closed form and the model alike. The scalars at fault have densities."""
    labels = [element.label for element in variables_of(claimed).elements()]
    drawn = [label for label in dict.fromkeys(blamed) if label in labels][:_MOST_DRAWN]
    true: dict[str | None, Parameter] = {}
    for name, shape in claimed.variables.items() if exact else ():
        assert exact is not None
        with suppress(NoExactPosterior):
            view = Marginals({name: exact.marginal(name)})
            # The two may label their entries differently, and one may hold a scalar as a vector.
            own = {each.position: each.label for each in variables_of(claimed).elements(name)}
            theirs = variables_of(view).elements()
            pairs = {e.label: own.get(at) for e, at in zip(theirs, np.ndindex(shape), strict=True)}
            wanted = [label for label in pairs if pairs[label] in drawn]
            true |= {pairs[each.name]: each for each in exact_parameters(view, drawn=wanted)}
    return [
        MarginalPair(each, true.get(each.name)) for each in exact_parameters(claimed, drawn=drawn)
    ]


class Scatter(NamedTuple):
    """Equally many exact and sampled draws of two scalars, as (2, points)."""

    partner: str
    exact: Array
    sampled: Array
    divergent: Mask


@dataclass(frozen=True)
class RankHistogram:
    """The exact ranks of the draws of the scalar that is most at fault."""

    name: str
    is_scale: bool
    """Whether it is positive and spans orders of magnitude."""
    shares: Array
    """The share of draws in each of some slices that the posterior makes equally likely."""
    scatter: Scatter | None


def rank_histogram(
    reference: ExactPosterior | None, draws: Draws | None, verdict: Verdict | None
) -> RankHistogram | None:
    """Show where the draws are too few or too many, if the verdict blames a scalar."""
    if reference is None or draws is None or verdict is None:
        return None
    elements = {element.label: element for element in variables_of(reference).elements()}
    named = (label for finding in verdict.findings for label in finding.variables)
    blamed = [elements[label] for label in dict.fromkeys(named) if label in elements]
    if not blamed:
        return None
    worst, sampled = blamed[0], flattened(as_arrays(draws, variables_of(reference)))
    scores = marginal_scores(reference, worst.variable, sampled[worst.variable])
    chances = special.ndtr(worst.of({worst.variable: scores}))
    counts, _ = np.histogram(chances[~np.isnan(chances)], _BINS, (0, 1))

    exact = reference.sample(min(_POINTS, len(chances)), seed=0)
    low, high = np.quantile(worst.of(exact), [0.01, 0.99])
    is_scale = min(worst.of(exact).min(), worst.of(sampled).min()) > 0 and high > 30 * low
    scatter = None
    others = [each for each in elements.values() if each != worst][:_MOST_PARTNERS]
    if others and independent_groups(reference) is None:
        together = verdict.findings[0].variables[1:]
        pair = worst, elements.get(next(iter(together), "")) or _partner(worst, others, exact)
        kept = np.linspace(0, len(chances) - 1, len(worst.of(exact))).astype(int)
        points = [np.array([each.of(values) for each in pair]) for values in (exact, sampled)]
        marks = np.zeros(len(chances), bool) if (m := divergent(draws)) is None else m.ravel()
        scatter = Scatter(pair[1].label, points[0], points[1][:, kept], marks[kept])
    return RankHistogram(worst.label, bool(is_scale), counts / len(chances), scatter)


def _partner(worst: Element, others: list[Element], exact: dict[str, Array]) -> Element:
    """Find the scalar whose centre or spread depends on the worst one most strongly."""
    ranks = stats.rankdata([each.of(exact) for each in (worst, *others)], axis=1)
    own, rest = np.split(ranks - ranks.mean(), [1])
    strength = [np.abs(np.corrcoef(own, each)[0, 1:]) for each in (rest, np.abs(rest))]
    return others[np.nan_to_num(strength).max(axis=0).argmax()]
