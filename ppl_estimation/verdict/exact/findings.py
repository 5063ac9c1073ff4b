"""A rejection put in the user's terms: which variable, what about it, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from ...digits import number
from ...targets.exact import ExactPosterior, independent_groups, variables_of
from ...targets.variables import Element
from ..mcse import autocorrelation_time
from ..ranks import rank_correlation
from ..record import Finding
from ..wording import centre_finding, correlation_finding, how_far, seriousness, spread_finding
from . import significance
from .battery import Battery, Scored
from .significance import Tail

_ONE_SD = special.ndtr([-1.0, 1.0])
_WIDEST_LIGHT = 12
"""Tails are light if the 99.98% interval spans fewer sd. A normal's spans 7.4, and a t(5)'s 15."""

_GROSS = 1.4
"""Beside an error of this many sd, what the tails do is no news."""

_MIDDLE = Tail(0.25, 0.25, "outside the exact 50% interval")

_EXACT_CELLS = 2_000_000
"""How many exact values are drawn to say what a correlation should have been."""


@dataclass(frozen=True)
class _ExactMarginal:
    """The figures of one scalar's exact distribution that a finding quotes."""

    mean: float
    sd: float
    median: float
    width: float
    """Of the central 68% interval."""
    light_tailed: bool
    """Whether the draws' own mean and sd are steady enough to quote."""

    @classmethod
    def all_of(cls, reference: ExactPosterior, name: str) -> dict[Element, "_ExactMarginal"]:
        """Describe each scalar of a variable."""
        marginal = reference.marginal(name)
        points = map(marginal.ppf, (1e-4, _ONE_SD[0], 0.5, _ONE_SD[1], 1 - 1e-4))
        figures = {name: np.stack(np.broadcast_arrays(marginal.mean(), marginal.std(), *points))}
        described = {}
        for element in variables_of(reference).elements(name):
            mean, sd, lowest, low, median, high, highest = element.of(figures).tolist()
            light = highest - lowest < _WIDEST_LIGHT * sd < np.inf
            described[element] = cls(mean, sd, median, high - low, light)
        return described


class _MarginalFaults:
    """The findings on a scalar that one of its tests rejected.

    An error in the centre trips the tests of the spread, and one in either trips those of the
    tails. So each aspect is judged with the earlier ones put right.
    """

    def __init__(
        self, scored: Scored, battery: Battery, column: int, exact: _ExactMarginal, alpha: float
    ) -> None:
        self._label, self._exact, self._alpha = scored.labels[column], exact, alpha
        self._values, self._scores = scored.values[..., column], scored.scores[..., column]
        self._battery, self._column = battery, column
        self._p = {kind: float(p_values[column]) for kind, p_values in battery.p_values.items()}
        self._batched = battery.scores[..., [column]]
        self._shift, self._stretch = self._batched.mean(), max(self._batched.std(), 1e-300)

    def findings(self) -> list[Finding]:
        """List at least one finding."""
        found = [*self._centre()]
        found += self._spread(off_centre=bool(found))
        if not found:
            found += self._tails(shift=0, stretch=1)
        elif max(map(seriousness, found)) < _GROSS and abs(self._shift) < _GROSS:
            found += self._tails(self._shift, self._stretch)
        if not found and self._p["extremes"] < self._alpha:
            return [self._extreme()]
        return found or [self._tail(self._plainest_region(), min(self._p.values()))]

    def _centre(self) -> Iterator[Finding]:
        if self._p["centre"] >= self._alpha:
            return
        exact = self._exact
        unit = exact.sd if np.isfinite(exact.sd) else exact.width / 2
        measures = [("mean", self._values.mean(), exact.mean)] if exact.light_tailed else []
        for kind, sampled, right in [*measures, ("median", np.median(self._values), exact.median)]:
            gap = float(sampled - right)
            # The scores of a skewed posterior can be off centre where this measure is not.
            if np.sign(self._shift) * gap / (exact.width / 2) > min(abs(self._shift), 1) / 2:
                yield centre_finding(self._label, kind, sampled, right, unit, self._p["centre"])
                return

    def _spread(self, off_centre: bool) -> Iterator[Finding]:
        exact, width = self._exact, float(np.ptp(np.quantile(self._values, _ONE_SD)))
        measures = [("sd", float(self._values.std()), exact.sd)] if exact.light_tailed else []
        for kind, sampled, right in [*measures, ("68% range", width, exact.width)]:
            log_ratio = np.log(max(sampled / right, 1e-300))
            if off_centre:
                p_value = self._p_of_ratio(log_ratio)
            else:
                in_scores = np.log(self._stretch)
                p_value = self._p["spread"] if log_ratio * in_scores > in_scores**2 / 2 else 1.0
            if p_value < self._alpha:
                yield spread_finding(self._label, kind, sampled, right, p_value)
                return

    def _p_of_ratio(self, log_ratio: float) -> float:
        """Test a spread on the values themselves, since scores far off centre say nothing of it."""
        ranks = self._values.argsort(axis=None, kind="stable").argsort() / self._values.size - 0.5
        series = np.stack([ranks, np.abs(ranks)], axis=-1).reshape(*self._values.shape, 2)
        # The factor is 0.7 for a normal's sd, and 1.3 for the 68% interval of a t(2).
        error = 1.3 * np.sqrt(autocorrelation_time(series).max() / self._values.size)
        p_value = self._battery.batches.p_value(log_ratio / error)
        return float(self._battery.corrected("spread", p_value))

    def _tails(self, shift: float, stretch: float) -> Iterator[Finding]:
        """Report a region whose share is wrong, beyond what a shift and a stretch explain."""
        battery, times = self._battery, self._battery.times[[self._column]]
        of_shares = np.maximum(
            battery.tail_p_values(self._batched, times),
            battery.tail_p_values(self._batched, times, shift, stretch),
        )
        shape = significance.shape((self._batched - shift) / stretch, battery.batches)
        of_shape = max(battery.corrected("shape", shape.p_value).item(), self._p["shape"])
        tail, p_value = significance.TAILS[of_shares.argmin()], float(of_shares.min())
        if p_value >= self._alpha:
            tail, p_value = self._plainest_region(), of_shape
        elif of_shares[0] < self._alpha and self._tails_are_alike():
            tail = significance.TAILS[0]
        share = tail.holds(self._scores).mean()
        unexplained = (share - tail.chance) * (share - tail.chance_if(shift, stretch)) > 0
        if p_value < self._alpha and unexplained:
            yield self._tail(tail, p_value)

    def _tails_are_alike(self) -> bool:
        lower, upper = (tail.excess(self._scores) for tail in significance.TAILS[-2:])
        return abs(lower - upper) < abs(lower + upper) / 3

    def _plainest_region(self) -> Tail:
        return max((*significance.TAILS, _MIDDLE), key=lambda tail: abs(tail.excess(self._scores)))

    def _tail(self, tail: Tail, p_value: float) -> Finding:
        share = float(tail.holds(self._scores).mean())
        fault = "too heavy" if share > tail.chance else "too light, or cut short"
        if tail is _MIDDLE:
            fault = f"shape of {self._label} is too {'flat' if share > tail.chance else 'peaked'}"
        elif tail.below and tail.above:
            fault = f"tails of {self._label} are {fault}"
        else:
            fault = f"{'lower' if tail.below else 'upper'} tail of {self._label} is {fault}"
        message = (
            f"The {fault}: {share:.1%} of the draws lie {tail.name}, "
            f"where {tail.chance:.0%} should."
        )
        return Finding((self._label,), "tails", share - tail.chance, p_value, message)

    def _extreme(self) -> Finding:
        distance = np.abs(self._scores)
        chain, draw = np.unravel_index(distance.argmax(), distance.shape)
        message = (
            f"The tails of {self._label} reach too far: "
            f"{number(self._values[chain, draw], self._exact.width)}, in chain {chain}, "
            f"draw {draw}, is farther out than any right draw would be."
        )
        share = float(np.mean(distance >= min(distance.max(), 5)))
        return Finding((self._label,), "tails", share, self._p["extremes"], message)


def outside_support(scored: Scored) -> list[Finding]:
    """Report draws that the exact posterior cannot produce."""
    outside = np.isnan(scored.scores)
    columns = np.flatnonzero(outside.any(axis=(0, 1)))
    findings = []
    for column in columns[columns < len(scored.elements)]:
        chain, draw = np.argwhere(outside[..., column])[0]
        label, share = scored.labels[column], outside[..., column].mean()
        message = (
            f"{label} has {outside[..., column].sum():,} draw(s) outside its support, the first "
            f"being {scored.values[chain, draw, column]:.6g} in chain {chain}, draw {draw}."
        )
        findings.append(Finding((label,), "support", float(share), 0.0, message))
    if columns.size and not findings:
        names = tuple(dict.fromkeys(scored.labels[column].partition("[")[0] for column in columns))
        matrices = {each.variable for each in scored.elements if len(each.position) == 2}
        names = tuple(name for name in names if name in matrices) or names
        impossible = outside.any(axis=-1)
        chain, draw = np.argwhere(impossible)[0]
        message = (
            f"{impossible.sum():,} draw(s) of {' and '.join(names)} lie outside the support, as a "
            "covariance does that is not symmetric and positive definite. The first is in "
            f"chain {chain}, draw {draw}."
        )
        findings.append(Finding(names, "support", float(impossible.mean()), 0.0, message))
    return findings


class Rejection:
    """The findings behind a rejection at level ``alpha``."""

    def __init__(
        self, scored: Scored, battery: Battery, reference: ExactPosterior, alpha: float
    ) -> None:
        self._scored, self._battery = scored, battery
        self._reference, self._alpha = reference, alpha
        self._least_p = np.min(list(battery.p_values.values()), axis=0)

    def findings(self) -> list[Finding]:
        """List what is wrong, worst first.

        A fault in one marginal leaks into the joint scores of other variables, so dependence is
        blamed only when every marginal passes.
        """
        rejected = np.flatnonzero(self._least_p[: len(self._scored.elements)] < self._alpha)
        elements = self._scored.elements
        exact: dict[Element, _ExactMarginal] = {}
        for name in dict.fromkeys(elements[column].variable for column in rejected):
            exact |= _ExactMarginal.all_of(self._reference, name)
        findings = []
        for column in rejected.tolist():
            findings += _MarginalFaults(
                self._scored, self._battery, column, exact[elements[column]], self._alpha
            ).findings()
        findings.sort(key=seriousness, reverse=True)
        return findings or [self._of_dependence()]

    def _of_dependence(self) -> Finding:
        p_value, labels = self._battery.p_value, self._scored.labels
        if found := self._of_correlation(p_value):
            return found
        column = int(self._least_p.argmin())
        test = self._battery.joint[0] if self._battery.joint else None
        if test is None or self._least_p[column] < test.p_value:
            scores, names = self._battery.scores[..., column], [labels[column]]
            shift, stretch = float(scores.mean()), float(scores.std() - 1)
            if max(abs(shift), abs(stretch)) < 4 / np.sqrt(scores.size):
                size, fault = stretch, "has the wrong shape"
            elif abs(shift) > abs(stretch):
                size, fault = shift, f"is off centre by {shift:+.2f} sd"
            else:
                size, fault = stretch, f"has a spread {how_far(stretch)}"
            detail = f"given the other variables, {names[0]} {fault}"
        elif test.kind == "total spread":
            names = list(dict.fromkeys(labels[i].partition("[")[0] for i in test.columns))
            size = float(np.sqrt(np.mean(self._battery.scores[..., test.columns] ** 2)) - 1)
            detail = f"taken together, the spread of {' and '.join(names)} is {how_far(size)}"
        else:
            first, second = (self._battery.scores[..., i].ravel() for i in test.columns)
            names = [labels[i] for i in test.columns]
            forms = [(first, second), (abs(first), second), (abs(first), abs(second))]
            size = max((float(np.corrcoef(*form)[0, 1]) for form in forms), key=abs)
            detail = (
                f"{names[0]} and {names[1]} do not vary together as they should. Standardised, "
                f"their values or their sizes keep a correlation of {size:+.2f}, in place of none"
            )
        message = f"Each marginal passes, but the dependence is wrong: {detail}."
        return Finding(tuple(names), "dependence", size, p_value, message)

    def _of_correlation(self, p_value: float) -> Finding | None:
        """Look for a pair whose plain correlation is clearly not that of exact draws."""
        elements = self._scored.elements
        if len(elements) < 2:
            return None
        exact_draws = self._reference.sample(min(_EXACT_CELLS // len(elements), 100_000), seed=0)
        exact_values = np.column_stack([element.of(exact_draws) for element in elements])
        sampled, exact = map(rank_correlation, (self._scored.values, exact_values))
        effective = self._battery.batches.draws / self._battery.times.max()
        gap = np.abs(np.arctanh(sampled) - np.arctanh(exact))
        if (groups := independent_groups(self._reference)) is not None:
            member = np.array([[each.label in group for each in elements] for group in groups])
            gap *= member.T @ member
        i, j = sorted(np.unravel_index(gap.argmax(), gap.shape))
        noise = np.sqrt(1 / effective + 1 / len(exact_values))
        if gap[i, j] < noise * stats.norm.isf(0.05 / gap.size):
            return None
        labels = (elements[i].label, elements[j].label)
        return correlation_finding(labels, sampled[i, j], exact[i, j], p_value)
