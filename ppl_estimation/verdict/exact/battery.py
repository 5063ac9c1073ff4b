"""Draws turned into normal scores, and every test of them, corrected for their number."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ...aliases import Array
from ...targets.exact import (
    ExactPosterior,
    Scores,
    independent_groups,
    marginal_scores,
    variables_of,
)
from ...targets.variables import Element
from ..draws import flattened
from ..mcse import POWER, Batches, autocorrelation_time
from ..run import Run
from . import significance

# Each kind of test has a share of alpha, split evenly among the tests of that kind. The shares sum
# to 1, and are a judgement of which faults are common and matter most.
_SHARES = {"centre": 0.3, "spread": 0.15, "shape": 0.1, "tails": 0.15, "extremes": 0.02}
_JOINT_SHARES = {"correlation": 0.15, "dependence": 0.08, "total spread": 0.05}
_MOST_SCORES_FOR_DEPENDENCE = 500
"""The test of dependence has two terms for each pair, which beyond this take most of the time."""


@dataclass(frozen=True)
class Scored:
    """Draws, with scores of shape (chain, draw, k).

    The first columns are each element's score against its marginal, which name a fault in the
    user's terms. The rest are the joint scores that differ from those.
    """

    elements: list[Element]
    values: Array
    labels: list[str]
    scores: Array
    groups: list[list[int]]
    """Sets of two or more columns that should be independent."""

    @classmethod
    def of(cls, run: Run, reference: ExactPosterior) -> "Scored":
        """Score the draws of a run."""
        flat, elements = flattened(run.arrays), variables_of(reference).elements()
        with np.errstate(all="ignore"):
            by_entry = {name: marginal_scores(reference, name, flat[name]) for name in flat}
            joint: Scores = reference.scores(flat)
        labels = list(run.labels)
        columns = [element.of(by_entry) for element in elements]
        marginal_at, joint_at = {label: i for i, label in enumerate(labels)}, {}
        for label, column in joint.items():
            twin = marginal_at.get(label)
            if twin is None or not np.allclose(column, columns[twin], atol=1e-4, equal_nan=True):
                twin = len(columns)
                labels.append(label)
                columns.append(column)
            joint_at[label] = twin
        groups = independent_groups(reference)
        groups = [list(joint)] if groups is None else groups
        return cls(
            elements,
            run.values,
            labels,
            np.moveaxis(np.stack(columns).reshape(-1, *run.values.shape[:2]), 0, -1),
            [[joint_at[label] for label in group] for group in groups if len(group) > 1],
        )

    @property
    def clipped(self) -> Array:
        """The scores, with the wildest pulled in."""
        return self.scores.clip(-significance.CLIP, significance.CLIP)


@dataclass(frozen=True)
class JointRejection:
    """A test of independence: its kind, the columns concerned, and its corrected p-value."""

    kind: str
    columns: tuple[int, ...]
    p_value: float


class Battery:
    """All tests of some scores, with p-values under a weighted Bonferroni correction."""

    def __init__(self, scored: Scored) -> None:
        clipped = scored.clipped
        chains, draws, self._count = clipped.shape
        self.times = np.maximum(autocorrelation_time(clipped), autocorrelation_time(clipped**2))
        self.batches = Batches.plan(chains, draws, self.times.max())
        self.scores = self.batches.split(clipped)
        shares = _SHARES | (_JOINT_SHARES if scored.groups else {})
        self._weights = {kind: sum(shares.values()) / share for kind, share in shares.items()}

        self._centre = significance.centre(self.scores, self.batches)
        self._spread = significance.spread(self.scores, self.batches)
        self.p_values = {
            "centre": self.corrected("centre", self._centre.p_value),
            "spread": self.corrected("spread", self._spread.p_value),
            "shape": self.corrected("shape", significance.shape(self.scores, self.batches).p_value),
            "extremes": self.corrected("extremes", significance.extremes(scored.scores)),
            "tails": self.tail_p_values(self.scores, self.times).min(axis=0),
        }
        self.joint = sorted(
            (test for group in scored.groups for test in self._joint_tests(group, scored)),
            key=lambda test: test.p_value,
        )

    def corrected(self, kind: str, p_values: Array, per_score: int = 1) -> Array:
        """Apply the weighted Bonferroni correction for a test that is made of every score."""
        return np.minimum(p_values * self._weights[kind] * self._count * per_score, 1)

    def tail_p_values(
        self, scores: Array, times: Array, shift: float = 0, stretch: float = 1
    ) -> Array:
        """Return the corrected p-value of each tail's share, for each score."""
        shares = significance.tail_shares(scores, times, self.batches, shift, stretch)
        return self.corrected("tails", shares, len(shares))

    def _joint_tests(self, group: list[int], scored: Scored) -> list[JointRejection]:
        scores = self.scores[..., group]
        total = significance.total_spread(scores, self.batches).p_value.item()
        tests = [("total spread", tuple(group), total)]
        pairs = {"correlation": significance.correlation(scores, self.batches)}
        if len(group) <= _MOST_SCORES_FOR_DEPENDENCE:
            pairs["dependence"] = significance.dependence(scores, self.batches)
        for kind, pair in pairs.items():
            tests.append((kind, (group[pair.first], group[pair.second]), pair.p_value * pair.tests))
        return [
            JointRejection(kind, columns, min(p * self._weights[kind] * len(scored.groups), 1))
            for kind, columns, p in tests
        ]

    @property
    def p_value(self) -> float:
        """The smallest corrected p-value."""
        singles = [float(p_values.min()) for p_values in self.p_values.values()]
        return min(singles + [test.p_value for test in self.joint])

    def detectable_errors(self, alpha: float) -> Array:
        """Return, for each score, the least error of its mean or sd that would be found."""
        margin = stats.t.ppf(POWER, self.batches.count - 1)
        centre, spread = (
            self.batches.critical(alpha / (self._weights[kind] * self._count)) + margin
            for kind in ("centre", "spread")
        )
        in_sd = significance.in_sd(spread * self._spread.error)
        return self.batches.steadied(np.maximum(centre * self._centre.error, in_sd))
