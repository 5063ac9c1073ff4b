"""A drift put in the user's terms, by comparing the draws with where they were going."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import stats

from ...aliases import Array
from ...digits import number
from ..guards import tails_held
from ..moments import Discrepancy
from ..ranks import rank_correlation, rank_scores
from ..record import Finding
from ..wording import correlation_finding, seriousness
from .invariance import Drift
from .paired import TAILS
from .reference import MovedDraws

_CONFIRMED = 2.5
"""A few moves spread one scalar's fault to others, so the reference must show it too, by this many
standard errors."""
_GROSS = 1.4
"""Beside an error of this many sd, what the tails do is no news."""
_THINNEST = 3
"""The scalars whose tails are looked at unasked. A model seldom has more funnels."""
_MOST_CORRELATED = 300
"""The scalars among which the worst correlation is sought, at a cost quadratic in their number."""


class Explanation:
    """The findings behind a rejection at level ``alpha``."""

    def __init__(
        self, drift: Drift, labels: list[str], reference: MovedDraws, alpha: float
    ) -> None:
        self._drift, self._labels, self._alpha = drift, labels, alpha
        self._tests, self._given, self._true = drift.tests, drift.before.scalars, reference.values
        self._reference = reference
        self._modes, self._found = reference.modes, Discrepancy(self._given, labels, reference)
        self._effective = 1 / (drift.times / self._given[..., 0].size + 1 / self._true[..., 0].size)

    @cached_property
    def findings(self) -> list[Finding]:
        """List the faults that the reference shows too, worst first.

        A correlation is blamed only if every marginal passes.
        """
        marginal = [*self._of_moments()]
        marginal += self._of_tails({each.variables[0] for each in marginal})
        found = [
            *self._of_modes(),
            *self._of_fixed(),
            *sorted(marginal, key=seriousness, reverse=True),
        ]
        return found or [*self._of_correlation()]

    def _of_moments(self) -> Iterator[Finding]:
        """Report the centres and spreads that are off.

        Heavy tails are measured by quantiles, unless the mean or sd shows the fault as a smaller
        error: the 68% range of a spike beside a slab would make any error enormous.
        """
        plain = self._found
        if self._reference.heavy_tailed.any():
            plain = Discrepancy(
                self._given, self._labels, replace(self._reference, most_kurtosis=np.inf)
            )
        for kind in ("centre", "spread"):
            (size, t), (plain_size, plain_t) = (
                _errors(each, kind) for each in (self._found, plain)
            )
            own = self._tests.batches.p_value(t) * 2 * len(t)
            p_values = np.minimum(own, np.where(t > _CONFIRMED, self._tests.p_values[kind], 1))
            for column in np.flatnonzero(p_values < self._alpha).tolist():
                is_plain = plain_t[column] > _CONFIRMED and plain_size[column] < size[column]
                found = plain if is_plain else self._found
                describe = found.of_centre if kind == "centre" else found.of_spread
                yield describe(column, p_values[column])

    def _of_fixed(self) -> Iterator[Finding]:
        """Report a scalar that the posterior holds at one value, which has no sd to measure by."""
        p_values = self._tests.p_values["centre"]
        for column in np.flatnonzero((np.ptp(self._true, (0, 1)) == 0) & (p_values < self._alpha)):
            label, value = self._labels[column], self._true[0, 0, column]
            share = float(np.mean(self._given[..., column] == value))
            message = (
                f"Nearly all of the posterior has {label} = {value:g}, but only {share:.0%} of the "
                "draws do."
            )
            yield Finding((label,), "mode", share - 1, float(p_values[column]), message)

    def _of_tails(self, blamed: set[str]) -> Iterator[Finding]:
        """Report a tail whose share is wrong, unless a centre or spread that is ``blamed`` is why.

        A missing neck often fails another test first, so the thinnest tails are looked at too.
        """
        found, tested = self._found, self._tests.p_values
        unexplained = [] if blamed else [tested["centre"], tested["spread"]]
        p_values = np.min([*tested["tails"], *unexplained], axis=0)
        is_mild = np.maximum(np.abs(found.shift), 2 * np.abs(found.stretch)) < _GROSS
        thinnest = tails_held(self._given, self._true).min(axis=0).argsort()[:_THINNEST]
        for column in np.union1d(np.flatnonzero(p_values < self._alpha), thinnest).tolist():
            given, true = self._given[..., column].ravel(), self._true[..., column].ravel()
            mended = (given - found.given.centre[column]) / max(1 + found.stretch[column], 1e-300)
            mended += found.true.centre[column]
            points, signs = np.quantile(true, TAILS, method="nearest"), np.sign(TAILS - 0.5)
            shares = np.array(
                [
                    np.mean(signs * (each[:, None] - points) >= 0, 0)
                    for each in (given, mended, true)
                ]
            )
            gaps = np.arcsin(np.sqrt(shares[:2])) - np.arcsin(np.sqrt(shares[2]))
            at = int(np.abs(gaps[0]).argmax())
            t, t_mended = gaps[:, at] * 2 * np.sqrt(self._effective[column])
            own = 2 * stats.norm.sf(abs(t)) * tested["tails"].size
            p_value = min(own, p_values[column] if abs(t) > _CONFIRMED else 1)
            if (label := self._labels[column]) not in blamed:
                is_unexplained = True
            elif (true == true.round()).all():
                is_unexplained = bool(p_values[column] < self._alpha)
            else:
                is_unexplained = t_mended * np.sign(t) > _CONFIRMED
            if p_value < self._alpha and is_mild[column] and is_unexplained:
                point = number(points[at], min(abs(points[at]), found.true.spread[column]))
                side, beyond = ("lower", "less") if signs[at] < 0 else ("upper", "more")
                held, _, right = shares[:, at]
                message = (
                    f"The {side} tail of {label} is "
                    f"{'too heavy' if t > 0 else 'too light, or cut short'}: {held:.1%} of the "
                    f"draws are {point} or {beyond}, where {right:.1%} should be."
                )
                yield Finding((label,), "tails", float(held - right), float(p_value), message)

    def _of_modes(self) -> Iterator[Finding]:
        if (p_value := float(self._tests.p_values["mode"].min())) >= self._alpha:
            return
        modes = np.unique(self._modes)
        given = np.mean(self._drift.before.modes[..., None] == modes, axis=(0, 1))
        true = np.mean(self._modes[..., None] == modes, axis=(0, 1))
        short = int(np.argmin(given - true))
        centre = np.median(self._true[self._modes == modes[short]], axis=0)
        elsewhere = self._given[self._drift.before.modes != modes[short]]
        if not len(elsewhere):
            return
        is_integer = (self._true == self._true.round()).all(axis=(0, 1))
        spread = self._true[self._modes == modes[short]].std(axis=0)
        spread = np.maximum(spread, np.where(is_integer, 0.5, 1e-300))
        distances = np.abs(centre - np.median(elsewhere, axis=0)) / spread
        columns = [at for at in np.argsort(-distances)[:3] if distances[at] >= distances.max() / 2]
        where = ", ".join(
            f"{self._labels[at]} = {number(centre[at], 10 if is_integer[at] else spread[at], 2)}"
            for at in columns
        )
        message = (
            f"The draws {'give too little weight to' if given[short] else 'miss'} a mode near "
            f"{where}: it has {given[short]:.1%} of them, and {true[short]:.1%} of the posterior."
        )
        labels = tuple(self._labels[at] for at in columns)
        yield Finding(labels, "mode", float(given[short] - true[short]), p_value, message)

    def _of_correlation(self) -> Iterator[Finding]:
        if "correlation" not in self._tests.pairs:
            return
        p_value, pair = self._tests.pairs["correlation"]
        columns = np.union1d(pair, np.arange(min(len(self._labels), _MOST_CORRELATED)))
        given, true = (rank_correlation(each[..., columns]) for each in (self._given, self._true))
        t = np.abs(np.arctanh(given) - np.arctanh(true)) * np.sqrt(self._effective[columns].min())
        np.fill_diagonal(t, 0)
        i, j = sorted(np.unravel_index(t.argmax(), t.shape))
        if t[i, j] < stats.norm.isf(0.05 / t.size):
            i, j = np.searchsorted(columns, sorted(pair))
            if p_value >= self._alpha or t[i, j] < _CONFIRMED:
                return
        labels = (self._labels[columns[i]], self._labels[columns[j]])
        yield correlation_finding(labels, given[i, j], true[i, j], self._tests.p_value)

    def of_the_rest(self) -> Finding:
        """Name the test that rejected, where no centre, spread, tail or correlation is to blame."""
        tests, p_value = self._tests, self._tests.p_value
        for least, pair in tests.pairs.values():
            if least == p_value:
                size = max(_dependence(self._given, pair) - _dependence(self._true, pair), key=abs)
                first, second = labels = tuple(self._labels[at] for at in pair)
                message = (
                    f"Each marginal passes, but {first} and {second} do not vary together as they "
                    f"should: a correlation of their values or their sizes is off by {size:+.2f}."
                )
                return Finding(labels, "dependence", float(size), p_value, message)
        ranked = Discrepancy(self._given, self._labels, replace(self._reference, most_kurtosis=0))
        for kind, describe in (("centre", ranked.of_centre), ("spread", ranked.of_spread)):
            if tests.p_values[kind].min() == p_value:
                return describe(int(tests.p_values[kind].argmin()), p_value)
        if (of_tails := tests.p_values["tails"].min(axis=0)).min() == p_value:
            label = self._labels[of_tails.argmin()]
            message = f"The tails of {label} have the wrong shape."
            return Finding((label,), "tails", 0.0, p_value, message)
        gap = float(
            np.median(self._drift.before.log_density) - np.median(self._drift.after.log_density)
        )
        message = (
            "Each marginal passes, but together the draws have the wrong shape: their log density "
            f"is typically {number(abs(gap), gap, 2)} too {'high' if gap > 0 else 'low'}."
        )
        names = tuple(dict.fromkeys(label.partition("[")[0] for label in self._labels))
        return Finding(names, "density", gap, p_value, message)


def _errors(found: Discrepancy, kind: str) -> tuple[Array, Array]:
    """Return the absolute error of each centre or spread, and the same in standard errors."""
    size, error = found.shift, found.shift_error
    if kind == "spread":
        # Draws that never vary have no error of their own, but the reference still has.
        size, error = found.stretch, np.maximum(found.stretch_error, found.true.spread_error)
    return np.abs(size), np.abs(size) / np.maximum(error, 1e-12)


def _dependence(values: Array, pair: tuple[int, int]) -> Array:
    """Correlate two scalars' normal scores, and the first's size with the second and its size."""
    first, second = rank_scores(values[..., list(pair)]).reshape(-1, 2).T
    matrix = np.atleast_2d(np.nan_to_num(np.corrcoef([first, abs(first), second, abs(second)])))
    return matrix[[0, 1, 1], [2, 2, 3]]
