"""The classes as the rules see them: in order, with useless columns out and missing cells in."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..aliases import Array, Index, Mask
from ..columns.identifiers import MOST_LEVELS, why_not_levels
from ..errors import EstimationWarning, InputError
from ..gaussian.incomplete import Filled, Patterns
from ..gaussian.linalg import RANK_TOLERANCE, first_dependent_column, standardise
from ..gaussian.missing import MAX_ITER, TOL
from ..gaussian.shapes import Shape
from ..gaussian.stats import GaussianStats, take_columns, unchecked_stats
from ..validation import column_name
from .categories import Category
from .class_stats import ClassStats, Group, sort_labels

_PSEUDO_ROWS = 2.0
"""The weight of the weak prior under which EM fills cells: the fewest rows that have a variance."""


@dataclass(frozen=True)
class Training:
    """At least two classes, and the columns that the rule reads.

    ``used`` has positions among the numeric columns.
    """

    stats: ClassStats
    shape: Shape
    labels: Sequence[Any]
    used: Index
    categories: Sequence[Category] = ()

    LOOSE: ClassVar[float] = TOL**0.5
    """A posterior needs only half the digits of EM."""

    @classmethod
    def of(cls, stats: ClassStats, shape: Shape) -> Self:
        """Start with every numeric column in use, and the categorical ones that group rows."""
        labels = sort_labels(stats.groups, np.dtype(object)).tolist()
        if len(labels) < 2:
            raise InputError(
                f"y has {len(labels)} class(es) with values and weight, "
                "but more than one class is needed"
            )
        if stats.empty:
            _warn(f"{stats.empty} row(s) of X have no values, and were left out")
        return cls(stats, shape, labels, np.arange(stats.dim), _categories(stats, labels))

    @property
    def groups(self) -> list[Group]:
        """The classes, in the order of ``labels``."""
        return [self.stats.groups[label] for label in self.labels]

    @property
    def is_complete(self) -> bool:
        """Whether each row with a number has them all."""
        return all(list(g.stats.parts) == [tuple(range(self.stats.dim))] for g in self.groups)

    @cached_property
    def patterns(self) -> Patterns:
        """The patterns of missing cells in the columns that are used."""
        return Patterns.of([group.stats for group in self.groups]).select(self.used)

    @property
    def pseudo_rows(self) -> tuple[Array, float]:
        """The scatter and count of pseudo-rows of independent columns, which regularise EM."""
        return _PSEUDO_ROWS * np.diag(self.patterns.scale**2)[None], _PSEUDO_ROWS

    @cached_property
    def regularised(self) -> Filled:
        """The MAP estimate by EM under ``pseudo_rows``, with a row discounted for each mean."""
        data, (psi, rows) = self.patterns, self.pseudo_rows
        gained = self.shape.tie((data.total(data.counts) - 1).clip(min=0))
        return self.checked(data.fill(psi, rows + gained, self.LOOSE))

    def _moments(self) -> Array:
        """Return the count, mean and sum of squares (3, k, d) of each class and column in use."""
        if not self.is_complete:
            return self.patterns.moments
        parts = [group.stats.complete for group in self.groups]
        moments = [
            [np.full(each.dim, each.n), each.mean, each.scatter.diagonal()] for each in parts
        ]
        return np.stack(moments, axis=1)[:, :, self.used]

    def without_idle_columns(self, *, keep_constant: bool = False) -> Self:
        """Stop using, and name, the columns that have one value, or none in some class."""
        if not self.used.size:
            return self
        counts, means, squares = self._moments()
        first = means[counts.argmax(axis=0), np.arange(len(self.used))]
        varies = (squares > 0).any(axis=0) | ((counts > 0) & (means != first)).any(axis=0)
        has_values = counts.any(axis=0)
        used = has_values if keep_constant else varies
        faults = [(~has_values, "no values"), (has_values & ~used, "one value in every row")]
        for label, own in zip(self.labels, counts, strict=True):
            faults.append((used & (own == 0), f"no values in class {label!r}"))
            used = used & (own > 0)
        for idle, fault in faults:
            if idle.any():
                names = ", ".join(self._column(index) for index in self.used[idle])
                _warn(f"ignored, for having {fault}: {names}")
        return self if used.all() else replace(self, used=self.used[used])

    def completed(self, *, regularise: bool) -> list[GaussianStats]:
        """Return each class's statistics in the used columns, with missing cells filled by EM.

        Without ``regularise``, EM finds the ML estimate under the shape, which may be singular.
        """
        if self.is_complete:
            return [take_columns(g.stats.complete, self.used.tolist()) for g in self.groups]
        data, (psi, rows) = self.patterns, self.pseudo_rows
        sizes, psi, rows = data.total(data.counts), psi * regularise, rows * regularise
        if self.shape.split(psi).shape[-1] == 1:
            counts, means, squares = data.moments
            variances = (squares + psi[0].diagonal()) / (counts + rows)
            squares = squares + (sizes[:, None] - counts) * variances
            return list(map(unchecked_stats, sizes, means, map(np.diag, squares)))
        fit = (
            self.regularised
            if regularise
            else self.checked(data.fill(psi, self.shape.tie(sizes), TOL))
        )
        scatters = fit.scatters
        if fit.status == "degenerate":
            # A variance that EM was driving to zero is set to zero, so that the caller can name it.
            alive = np.einsum("kii->ki", scatters) > RANK_TOLERANCE * np.outer(sizes, data.scale**2)
            scatters = scatters * alive[:, :, None] * alive[:, None, :]
        return list(map(unchecked_stats, sizes, fit.means, scatters))

    @staticmethod
    def checked(fit: Filled) -> Filled:
        """Warn if EM had not converged."""
        if fit.status == "out_of_iterations":
            _warn(f"EM had not converged after {MAX_ITER} iterations; too many cells are missing")
        return fit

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


def _categories(stats: ClassStats, labels: Sequence[Any]) -> list[Category]:
    """Lay out the categorical columns, and name those that are of no use."""
    used, idle = [], defaultdict(list)
    for index, column in enumerate(stats.levels):
        name = f"column {column.position if column.name is None else column.name!r}"
        size = MOST_LEVELS + 1 if column.counts is None else len(column.levels)
        if reason := why_not_levels(size, column.rows, len(labels)):
            idle["IDs or free text"].append(f"{name} ({reason})")
        elif size < 2:
            idle["one value in every row" if size else "no values"].append(name)
        else:
            used.append(Category.of(index, column, labels))
    for fault, names in idle.items():
        _warn(f"ignored, for having {fault}: {', '.join(names)}")
    return used


def _warn(message: str) -> None:
    warnings.warn(message, EstimationWarning, stacklevel=2)
