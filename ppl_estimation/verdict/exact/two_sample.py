"""Two-sample rank tests, for quantities whose exact distribution has no formula."""

import numpy as np
from scipy import special, stats

from ...aliases import Array
from ..guards import TAIL
from ..mcse import POWER, Batches, autocorrelation_time
from ..moments import Discrepancy, Reference
from ..record import Finding
from . import significance

_KINDS = 4
"""Each quantity is tested for its centre, its spread and its two tails."""
_ATOM = 0.01
"""A quantity with this much probability at one value is treated as discrete."""


class TwoSampleTest:
    """Van der Waerden and Klotz tests, with batch means for the draws' autocorrelation.

    ``values`` (chain, draw, k) are ranked among ``exact`` (draw, k). The ``shares`` of the level
    sum to 1. ``slowest`` is the longest autocorrelation time of the free variables.
    """

    def __init__(
        self, values: Array, exact: Array, labels: list[str], shares: Array, slowest: float
    ) -> None:
        self._values, self._exact, self._labels = values, exact, labels
        self._shares = shares / _KINDS
        given, right = _normal_scores(values, exact)
        self._is_discrete = np.array([_largest_atom(each) > _ATOM for each in exact.T])
        times = np.maximum(autocorrelation_time(given), autocorrelation_time(given**2))
        # A value that is seldom visited understates its own autocorrelation time.
        self.times = np.where(self._is_discrete, np.maximum(times, slowest), times)
        self._batches = batches = Batches.plan(values.shape[0], values.shape[1], self.times.max())
        pairs = zip(_statistics(given), _statistics(right), strict=True)
        gaps, errors = [], []
        for kind, (ours, theirs) in enumerate(pairs):
            variance = np.maximum(theirs.var(axis=0), 1 / len(exact))
            test = significance.mean_is_zero(
                batches.split(ours - theirs.mean(axis=0)), variance, batches
            )
            is_count = self._is_discrete | (kind > 1)
            own = np.maximum(test.error**2, is_count * variance * self.times / batches.draws)
            gaps.append(test.estimate)
            errors.append(np.sqrt(own + variance / len(exact)))
        self._gaps, self._errors = np.array(gaps), np.array(errors)
        self.p_values = np.minimum(batches.p_value(self._gaps / self._errors) / self._shares, 1)

    def detectable_errors(self, alpha: float) -> Array:
        """Return, for each quantity, the least error of its mean or sd that would be found."""
        student = stats.t(self._batches.count - 1)
        margin = student.isf(alpha * self._shares / 2) + student.ppf(POWER)
        in_sd = significance.in_sd(margin * self._errors[1])
        # The sd of an indicator is fixed by its mean.
        return np.maximum(margin * self._errors[0], np.where(self._is_discrete, 0, in_sd))

    def findings(self, alpha: float) -> list[Finding]:
        """Describe the plainest fault of each quantity that is rejected, on its own scale."""
        columns = np.flatnonzero(self.p_values.min(axis=0) < alpha)
        if not len(columns):
            return []
        labels = [self._labels[at] for at in columns]
        found = Discrepancy(
            self._values[..., columns], labels, Reference(self._exact[None, :, columns])
        )
        findings = []
        for at, column in enumerate(columns.tolist()):
            p_values = self.p_values[:, column]
            if p_values[:2].min() >= alpha:
                findings.append(self._of_tail(column, is_lower=p_values[2] < p_values[3]))
            elif abs(found.shift[at]) > abs(found.stretch[at]) or self._is_discrete[column]:
                findings.append(found.of_centre(at, p_values.min()))
            else:
                findings.append(found.of_spread(at, p_values.min()))
        return findings

    def _of_tail(self, column: int, is_lower: bool) -> Finding:
        kind, label = 2 if is_lower else 3, self._labels[column]
        gap = float(self._gaps[kind, column])
        message = (
            f"The {'lower' if is_lower else 'upper'} {TAIL:.0%} tail of {label} holds "
            f"{abs(gap):.1%} of the draws too {'many' if gap > 0 else 'few'}."
        )
        return Finding((label,), "tails", gap, float(self.p_values[kind, column]), message)


def _normal_scores(values: Array, exact: Array) -> tuple[Array, Array]:
    """Score both samples by their mid-ranks among the exact one, which gets mean 0 and sd 1."""
    ordered, scores = np.sort(exact, axis=0), []
    for sample in (values, exact):
        ranks = [
            column.searchsorted(each, "left") + column.searchsorted(each, "right")
            for column, each in zip(ordered.T, np.moveaxis(sample, -1, 0), strict=True)
        ]
        scores.append(special.ndtri((np.stack(ranks, axis=-1) + 1) / (2 * len(exact) + 2)))
    given, right = scores
    mean, sd = right.mean(axis=0), np.where(np.ptp(right, axis=0) > 0, right.std(axis=0), 1)
    return (given - mean) / sd, (right - mean) / sd


def _statistics(scores: Array) -> list[Array]:
    edge = special.ndtri(TAIL)
    return [scores, scores**2, (scores < edge).astype(float), (scores > -edge).astype(float)]


def _largest_atom(values: Array) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / len(values))
