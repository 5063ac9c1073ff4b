"""A rejection put in the user's terms: which variable, what about it, and by how much."""

import numpy as np
from scipy import stats

from ...targets.exact import ExactPosterior, independent_groups
from ...targets.variables import Element
from ..ranks import rank_correlation
from ..record import Finding
from ..wording import correlation_finding, how_far, seriousness
from .battery import Battery, Scored
from .marginal_faults import ExactMarginal, MarginalFaults

_EXACT_CELLS = 2_000_000
"""How many exact values are drawn to say what a correlation should have been."""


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


class Explanation:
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
        exact: dict[Element, ExactMarginal] = {}
        for name in dict.fromkeys(elements[column].variable for column in rejected):
            exact |= ExactMarginal.all_of(self._reference, name)
        findings = []
        for column in rejected.tolist():
            findings += MarginalFaults(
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
