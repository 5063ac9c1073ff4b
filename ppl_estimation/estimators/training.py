"""The classes as the rules see them: in order, with useless columns out and missing cells in."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..aliases import Array, Index, Mask
from ..errors import EstimationWarning, InputError
from ..gaussian.em import Expectation, Parameters, Prior, run_em
from ..gaussian.linalg import RANK_TOLERANCE, first_dependent_column, standardise
from ..gaussian.missing import MAX_ITER, TOL, _pad, _Padded
from ..gaussian.patterns import PatternStats
from ..gaussian.shapes import Shape
from ..gaussian.stats import GaussianStats, take_columns, unchecked_stats
from ..validation import column_name
from .class_stats import ClassStats, Group, sort_labels

_STEADYING = Prior(variance=2.0, kappa=0.0)
"""Two rows' worth of independent columns, which keep EM from a singular covariance."""


@dataclass(frozen=True)
class Training:
    """At least two classes, and the positions ``used`` of the columns that the rule reads."""

    stats: ClassStats
    shape: Shape
    labels: Sequence[Any]
    used: Index

    @classmethod
    def of(cls, stats: ClassStats, shape: Shape) -> Self:
        """Start with every column in use."""
        labels = sort_labels(stats.groups, np.dtype(object)).tolist()
        if len(labels) < 2:
            raise InputError(
                f"y has {len(labels)} class(es) with values and weight, "
                "but more than one class is needed"
            )
        if stats.empty:
            _warn(f"{stats.empty} row(s) of X have no values, and were left out")
        return cls(stats, shape, labels, np.arange(stats.dim))

    @property
    def groups(self) -> list[Group]:
        """The classes, in the order of ``labels``."""
        return [self.stats.groups[label] for label in self.labels]

    @cached_property
    def moments(self) -> Array:
        """The count, mean and sum of squares (3, k, d) of the values of each class and column."""
        return np.stack([_column_moments(group.stats) for group in self.groups], axis=1)

    def without_idle_columns(self, *, keep_constant: bool = False) -> Self:
        """Stop using, and name, the columns that have one value, or none in some class."""
        counts, means, squares = self.moments
        first = means[counts.argmax(axis=0), np.arange(self.stats.dim)]
        varies = (squares > 0).any(axis=0) | ((counts > 0) & (means != first)).any(axis=0)
        has_values = counts.any(axis=0)
        used = has_values if keep_constant else varies
        faults = [(~has_values, "no values"), (has_values & ~used, "one value in every row")]
        for label, own in zip(self.labels, counts, strict=True):
            faults.append((used & (own == 0), f"no values in class {label!r}"))
            used = used & (own > 0)
        for idle, fault in faults:
            if idle.any():
                names = ", ".join(self._column(index) for index in np.flatnonzero(idle))
                _warn(f"ignored, for having {fault}: {names}")
        return replace(self, used=np.flatnonzero(used))

    def completed(self, *, steady: bool) -> list[GaussianStats]:
        """Return each class's statistics in the used columns, with missing cells filled by EM.

        Without ``steady``, EM finds the ML estimate under the shape, which may be singular.
        """
        patterns = [group.stats for group in self.groups]
        if all(list(stats.parts) == [tuple(range(stats.dim))] for stats in patterns):
            return [take_columns(stats.complete, self.used.tolist()) for stats in patterns]
        counts, means, squares = self.moments[:, :, self.used]
        within = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0))
        scale = np.where(within > 0, within, np.ptp(means, axis=0))
        scale[scale == 0] = 1
        tables = [
            _standardised(stats, self.used, mean, scale)
            for stats, mean in zip(patterns, means, strict=True)
        ]
        return [
            unchecked_stats(
                group.n, mean + group.mean * scale, group.scatter * np.outer(scale, scale)
            )
            for group, mean in zip(_fill(tables, self.shape, steady), means, strict=True)
        ]

    def require_regular(self, blocks: Array, enough_rows: Mask, remedy: str) -> None:
        """Refuse covariances (g, b, p, p) that are singular, or have too few rows (g,)."""
        singular = np.linalg.eigvalsh(standardise(blocks)[0])[..., 0] <= RANK_TOLERANCE
        for index in np.flatnonzero(~enough_rows | singular.any(axis=1)).tolist():
            tied = len(blocks) < len(self.labels)
            subject = (
                "the shared covariance"
                if tied
                else f"the covariance of class {self.labels[index]!r}"
            )
            sizes = self.shape.tie(np.array([(group.stats.n, 1) for group in self.groups]))
            n, means = sizes[index]
            if enough_rows[index] and not 0 <= n - means < blocks.shape[-1]:
                cov = self.shape.join(blocks[index])
                at = first_dependent_column(cov)
                fault = "a linear function of those before it" if cov[at, at] else "constant"
                where = "each class" if tied else "the class"
                reason = f"{self._column(self.used[at])} is {fault} within {where}"
            else:
                reason = f"{n:g} row(s) are too few for {len(self.used)} column(s)"
            raise InputError(f"{subject} is singular: {reason}; {remedy}")

    def _column(self, index: int | np.integer) -> str:
        return column_name(self.stats.columns, int(index))


def _column_moments(stats: PatternStats) -> Array:
    """Merge the patterns column by column. A constant column keeps its exact value."""
    counts, means, squares = moments = np.zeros((3, stats.dim))
    for pattern, part in stats.parts.items():
        at = list(pattern)
        gap, share = part.mean - means[at], part.n / (counts[at] + part.n)
        squares[at] += np.diagonal(part.scatter) + gap * (gap * (counts[at] * share))
        means[at] += gap * share
        counts[at] += part.n
    return moments


def _standardised(stats: PatternStats, used: Index, centre: Array, scale: Array) -> _Padded:
    present, counts, means, scatters = _pad(stats)
    return _Padded(
        present[:, used],
        counts,
        (means[:, used] - centre) / scale * present[:, used],
        scatters[:, used[:, None], used] / np.outer(scale, scale),
    )


def _fill(tables: Sequence[_Padded], shape: Shape, steady: bool) -> Sequence[GaussianStats]:
    """Run EM on all classes at once, since they may share a covariance."""

    def expect(parameters: Parameters) -> Expectation:
        means, covs, probabilities = parameters
        steps = [
            table.expect(Parameters(mean[None], cov[None], probabilities))
            for table, mean, cov in zip(tables, means, covs, strict=True)
        ]
        total = sum(step.log_likelihood for step in steps)
        return Expectation(total, [step.groups[0] for step in steps], np.ones((1, 1)))

    k, dim = len(tables), tables[0].present.shape[1]
    start = Parameters(np.zeros((k, dim)), np.tile(np.eye(dim), (k, 1, 1)), np.ones((1, 1)))
    prior, tol = (_STEADYING, np.sqrt(TOL)) if steady else (None, TOL)
    run = run_em(expect, start, shape, prior, max_iter=MAX_ITER, tol=tol)
    if run.status == "out_of_iterations":
        _warn(f"EM had not converged after {MAX_ITER} iterations; too many cells are missing")
    if run.status != "degenerate":
        return run.expectation.groups
    # A variance that EM was driving to zero is set to zero, so that the caller can name it.
    alive = [np.diagonal(group.cov()) > RANK_TOLERANCE for group in run.expectation.groups]
    return [
        unchecked_stats(group.n, group.mean, group.scatter * np.outer(keep, keep))
        for group, keep in zip(run.expectation.groups, alive, strict=True)
    ]


def _warn(message: str) -> None:
    warnings.warn(message, EstimationWarning, stacklevel=2)
