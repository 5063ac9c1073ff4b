"""A rejection put in the user's terms: which variable, what about it, and by how much."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import stats

from ..conjugate.protocol import ExactPosterior
from ..digits import number
from ..gaussian.arrays import Array
from . import significance
from .evidence import Evidence, Scored
from .record import Finding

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
        self, scored: Scored, evidence: Evidence, reference: ExactPosterior, alpha: float
    ) -> None:
        self._scored, self._evidence = scored, evidence
        self._reference, self._alpha = reference, alpha
        self._least_p = np.min(list(evidence.p_values.values()), axis=0)

    def findings(self) -> list[Finding]:
        """List what is wrong, worst first.

        A fault in one marginal leaks into the joint scores of other variables, so dependence is
        blamed only when every marginal passes.
        """
        rejected = np.flatnonzero(self._least_p[: len(self._scored.elements)] < self._alpha)
        findings = [finding for column in rejected for finding in self._of_marginal(column)]
        findings.sort(key=lambda found: (found.aspect == "tails", found.p_value, -abs(found.size)))
        return findings or [self._of_dependence()]

    @cached_property
    def _exact(self) -> dict[str, dict[str, Array]]:
        marginals = {name: self._reference.marginal(name) for name in self._reference.variables}
        return {
            "mean": {name: each.mean() for name, each in marginals.items()},
            "sd": {name: each.std() for name, each in marginals.items()},
        }

    @cached_property
    def _medians(self) -> dict[str, Array]:
        return {name: self._reference.marginal(name).ppf(0.5) for name in self._reference.variables}

    def _of_marginal(self, column: int) -> Iterator[Finding]:
        """Separate centre, spread and tails, since an error in one trips the tests of the rest."""
        evidence, alpha = self._evidence, self._alpha
        p = {kind: float(p_values[column]) for kind, p_values in evidence.p_values.items()}
        scores = evidence.scores[..., [column]]
        shift, width = float(scores.mean()), max(float(scores.std()), 1e-300)
        found = []
        if p["centre"] < alpha:
            found.append(self._of_centre(column, shift, p["centre"]))
            centred = significance.spread(scores - shift, evidence.batches).p_value
            p["spread"] = evidence.corrected("spread", centred).item()
        if p["spread"] < alpha:
            found += self._of_spread(column, width, p["spread"], only_if_plain=bool(found))
        yield from found
        if found and (abs(shift) > 2 or not 0.5 < width < 2):
            return
        scores = (scores - shift) / width if found else scores
        tails = evidence.tail_p_values(scores, evidence.times[[column]])[:, 0]
        if tails.min() < alpha:
            tail = significance.TAILS[tails[:-1].argmin() if tails[:-1].min() < alpha else 0]
            yield self._of_tail(column, tail, float(tails.min()))
        elif not found:
            yield self._of_extreme(column, p["extremes"])

    def _moments(self, column: int) -> tuple[Array, float, float]:
        element = self._scored.elements[column]
        mean, sd = (float(element.of(self._exact[moment])) for moment in ("mean", "sd"))
        return self._scored.values[..., column], mean, sd

    def _of_centre(self, column: int, shift: float, p_value: float) -> Finding:
        values, exact, sd = self._moments(column)
        kind, sampled, size = "mean", values.mean(), (values.mean() - exact) / sd
        if not size / shift > 0.5:
            # The moments do not exist, or heavy tails hide the shift from them.
            exact = float(self._scored.elements[column].of(self._medians))
            kind, sampled, size = "median", np.median(values), shift
        label, gap = self._scored.labels[column], abs(sampled - exact)
        message = (
            f"The centre of {label} is {number(abs(size), abs(size), 2)} posterior sd too "
            f"{'high' if size > 0 else 'low'}: the draws' {kind} is {number(sampled, gap, 2)}, "
            f"and should be {number(exact, gap, 2)}."
        )
        return Finding((label,), "centre", float(size), p_value, message)

    def _of_spread(
        self, column: int, width: float, p_value: float, only_if_plain: bool
    ) -> list[Finding]:
        values, _, sd = self._moments(column)
        with np.errstate(divide="ignore", invalid="ignore"):
            plain = np.isfinite(sd) and np.log(values.std() / sd) / np.log(width) > 0.5
        if only_if_plain and not plain:
            return []
        label, size = self._scored.labels[column], float(values.std() / sd if plain else width) - 1
        amount = f"{abs(size):.0%}" if abs(size) > 0.095 else f"{abs(size):.1%}"
        amount = f"{number(size + 1, size, 2)} times" if size > 2 else amount
        message = f"The spread of {label} is {amount} too {'large' if size > 0 else 'small'}"
        if plain:
            gap = min(abs(values.std() - sd), values.std() * 10, sd * 10)
            message += (
                f": the draws' sd is {number(values.std(), gap, 2)}, "
                f"and should be {number(sd, gap, 2)}"
            )
        return [Finding((label,), "spread", size, p_value, message + ".")]

    def _of_tail(self, column: int, tail: significance.Tail, p_value: float) -> Finding:
        label, expected = self._scored.labels[column], tail.below + tail.above
        share = float(tail.holds(self._scored.scores[..., column]).mean())
        message = (
            f"The tails of {label} are too {'heavy' if share > expected else 'light, or cut short'}"
            f": {share:.2%} of the draws lie {tail.name}, where {expected:.0%} should."
        )
        return Finding((label,), "tails", share - expected, p_value, message)

    def _of_extreme(self, column: int, p_value: float) -> Finding:
        label, distance = self._scored.labels[column], np.abs(self._scored.scores[..., column])
        chain, draw = np.unravel_index(distance.argmax(), distance.shape)
        message = (
            f"The tails of {label} reach too far: {self._scored.values[chain, draw, column]:.6g}, "
            f"in chain {chain}, draw {draw}, is farther out than any right draw would be."
        )
        return Finding((label,), "tails", float(np.mean(distance > 5)), p_value, message)

    def _of_dependence(self) -> Finding:
        p_value, labels = self._evidence.p_value, self._scored.labels
        if found := self._of_correlation(p_value):
            return found
        column = int(self._least_p.argmin())
        test = self._evidence.joint[0] if self._evidence.joint else None
        if test is None or self._least_p[column] < test.p_value:
            scores, names = self._evidence.scores[..., column], [labels[column]]
            size = float(scores.std() - 1)
            detail = (
                f"given the other variables, {names[0]} is off centre by {scores.mean():+.2f} sd, "
                f"and its spread by {size:+.0%}"
            )
        elif test.kind == "total spread":
            names = list(dict.fromkeys(labels[i].partition("[")[0] for i in test.columns))
            size = float(np.sqrt(np.mean(self._evidence.scores[..., test.columns] ** 2)) - 1)
            detail = f"taken together, the spread of {' and '.join(names)} is off by {size:+.1%}"
        else:
            first, second = (self._evidence.scores[..., i].ravel() for i in test.columns)
            names = [labels[i] for i in test.columns]
            forms = [(first, second), (abs(first), second), (abs(first), abs(second))]
            size = max((float(np.corrcoef(*form)[0, 1]) for form in forms), key=abs)
            detail = (
                f"{names[0]} and {names[1]} are related in a way that the exact posterior does not "
                f"allow, with a leftover correlation of {size:+.2f} in their values or their sizes"
            )
        message = f"Each marginal passes, but the dependence is wrong: {detail}."
        return Finding(tuple(names), "dependence", size, p_value, message)

    def _of_correlation(self, p_value: float) -> Finding | None:
        """Look for a pair whose plain correlation is clearly not that of exact draws."""
        elements = self._scored.elements
        if len(elements) < 2:
            return None
        exact_draws = self._reference.sample(min(_EXACT_CELLS // len(elements), 200_000), seed=0)
        exact_values = np.column_stack([element.of(exact_draws) for element in elements])
        sampled, exact = map(_rank_correlation, (self._scored.values, exact_values))
        effective = self._evidence.batches.draws / self._evidence.times.max()
        gap = np.abs(np.arctanh(sampled) - np.arctanh(exact))
        if (groups := self._reference._joint_groups()) is not None:
            member = np.array([[each.label in group for each in elements] for group in groups])
            gap *= member.T @ member
        i, j = np.unravel_index(gap.argmax(), gap.shape)
        noise = np.sqrt(1 / effective + 1 / len(exact_values))
        if gap[i, j] < noise * stats.norm.isf(0.05 / gap.size):
            return None
        digits = 2 + int(-np.log10(1 - max(abs(sampled[i, j]), abs(exact[i, j]))))
        message = (
            f"The correlation of {elements[i].label} and {elements[j].label} is "
            f"{sampled[i, j]:z.{digits}f} in the draws, and should be {exact[i, j]:z.{digits}f}."
        )
        names = (elements[i].label, elements[j].label)
        return Finding(names, "correlation", float(sampled[i, j] - exact[i, j]), p_value, message)


def _rank_correlation(values: Array) -> Array:
    """Correlate the normal scores of the ranks. It is Pearson's for Gaussians, and always exists."""
    values = values.reshape(-1, values.shape[-1])
    scores = stats.norm.ppf(stats.rankdata(values, axis=0) / (len(values) + 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(np.corrcoef(scores, rowvar=False)).clip(-1 + 1e-9, 1 - 1e-9)
