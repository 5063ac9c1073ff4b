"""Several groups of rows with missing cells: filling them in, and what was really observed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ..aliases import Array, Index, Mask
from .densities import whiten
from .em import Status
from .linalg import standardise
from .missing import MAX_ITER, pad
from .patterns import PatternStats

_STATUSES: tuple[Status, ...] = ("converged", "out_of_iterations", "degenerate")

MOST_COUPLED = 30
"""Up to this many columns, the means bear the covariance's uncertainty. That costs d⁶."""


class Filled(NamedTuple):
    """Where EM ended: means (k, d), covariances (g, d, d) and expected scatters (k, d, d).

    ``psi`` and ``divisors`` are those that it was given.
    """

    means: Array
    covs: Array
    scatters: Array
    status: Status
    psi: Array
    divisors: Array


@dataclass(frozen=True, eq=False)
class Patterns:
    """The statistics of each pattern of each of k groups, with zeros for the missing cells."""

    k: int
    groups: Index
    present: Mask
    counts: Array
    means: Array
    scatters: Array

    @classmethod
    def of(cls, stats: Sequence[PatternStats]) -> Self:
        """Stack the groups' patterns."""
        present, *others = map(np.concatenate, zip(*map(pad, stats), strict=True))
        groups = np.repeat(np.arange(len(stats)), [len(each.parts) for each in stats])
        return cls(len(stats), groups, present > 0, *others)

    def select(self, columns: Index) -> "Patterns":
        """Keep the columns at these positions, and the patterns that have any of them."""
        if len(columns) == self.present.shape[1]:
            return self
        kept = np.flatnonzero(self.present[:, columns].any(axis=1))
        cells, scatters = np.ix_(kept, columns), self.scatters[np.ix_(kept, columns, columns)]
        groups, counts = self.groups[kept], self.counts[kept]
        return Patterns(self.k, groups, self.present[cells], counts, self.means[cells], scatters)

    def with_rows(self, count: float, at: Array) -> "Patterns":
        """Add ``count`` complete rows to each group, all at its row of ``at`` (k, d)."""
        own = self.groups, self.present, self.counts, self.means, self.scatters
        scatters = np.zeros((*at.shape, at.shape[1]))
        new = np.arange(self.k), np.ones(at.shape, bool), np.full(self.k, count), at, scatters
        joined: list[Any] = [np.concatenate(pair) for pair in zip(own, new, strict=True)]
        return Patterns(self.k, *joined) if count else self

    def total(self, values: Array) -> Array:
        """Add up the patterns' values by group."""
        totals = np.zeros((self.k, *values.shape[1:]))
        np.add.at(totals, self.groups, values)
        return totals

    @cached_property
    def moments(self) -> Array:
        """The count, mean and sum of squares (3, k, d) of the values of each group and column."""
        weights = self.counts[:, None] * self.present
        counts = self.total(weights)
        # Measured from a value of its own, a constant column keeps that value exactly.
        origin = np.full(counts.shape, -np.inf)
        np.maximum.at(origin, self.groups, np.where(self.present, self.means, -np.inf))
        origin[counts == 0] = 0
        gaps = (self.means - origin[self.groups]) * self.present
        shifts = self.total(weights * gaps) / np.where(counts > 0, counts, 1)
        squares = np.einsum("pii->pi", self.scatters) + weights * (gaps - shifts[self.groups]) ** 2
        return np.array([counts, origin + shifts, self.total(squares)])

    @property
    def scale(self) -> Array:
        """A positive unit for each column: its spread within the groups, if it has any."""
        counts, means, squares = self.moments
        within = np.sqrt(squares.sum(axis=0) / counts.sum(axis=0))
        scale = np.where(within > 0, within, np.ptp(means, axis=0))
        return np.where(scale > 0, scale, 1.0)

    def fill(self, psi: Array, divisors: Array, tol: float) -> Filled:
        """Run EM, with (``psi`` + scatter) / divisor for each of g covariances. g is k or 1."""
        from .kernels import fill_patterns

        psi = np.broadcast_to(psi, (len(divisors), *psi.shape[1:]))
        centres, scale = self.moments[1], self.scale
        units = np.outer(scale, scale)
        means, covs = np.zeros(centres.shape), np.tile(np.eye(len(scale)), (len(psi), 1, 1))
        gaps, filled = (self.means - centres[self.groups]) / scale, np.empty((self.k, *units.shape))
        given = self.groups, self.present, self.counts, gaps, self.scatters / units, psi / units
        arrays = [np.array(each, order="C") for each in (*given, divisors, means, covs)]
        status = _STATUSES[fill_patterns(*arrays, filled, MAX_ITER, tol)]
        means, covs = centres + arrays[-2] * scale, arrays[-1] * units
        return Filled(means, covs, filled * units, status, psi, divisors)

    def observed_share(self) -> Array:
        """Return the share (k,) of each group's variances and covariances that its rows have."""
        sizes, dim = self.present.sum(axis=1), self.present.shape[1]
        pairs = self.total(self.counts * sizes * (sizes + 1)) / (dim * (dim + 1))
        return pairs / self.total(self.counts)

    def mean_covariances(self, fit: Filled) -> Array:
        """Invert the observed information at the end of ``fill``, and return the means' part.

        The result (k, d, d) is in the coordinates that ``symmetric_roots`` make white. Where
        missingness depends on the present cells, a mean is an extrapolation along an uncertain
        slope, which the information's cross terms carry.

        References
        ----------
        Kenward and Molenberghs (1998). Likelihood based frequentist inference when data are missing
        at random. Statistical Science 13, 236–247.
        """
        roots, inverse_roots = symmetric_roots(fit.covs)
        dim, owners = len(roots[0]), self.groups % len(roots)
        both = self.present[:, :, None] & self.present[:, None, :]
        white = whiten(np.where(both, fit.covs[owners], np.eye(dim)))[0] * both
        # With Σ = RRᵀ, this is RᵀΣₒₒ⁻¹ for each pattern's present columns o.
        reading = (white @ roots[owners]).mT @ white
        projections = reading @ roots[owners]
        counts = self.counts[:, None, None]
        covariances = np.linalg.inv(self.total(counts * projections))
        if dim > MOST_COUPLED:
            return covariances
        gaps = reading @ ((self.means - fit.means[self.groups]) * self.present)[..., None]
        bends = reading @ self.scatters @ reading.mT + counts * (gaps * gaps.mT - projections / 2)
        for h, inverse in enumerate(inverse_roots):
            own, members = owners == h, np.arange(h, self.k, len(roots))
            rows = fit.divisors[h] - self.counts[own].sum()
            of_prior = inverse @ fit.psi[h] @ inverse.T - rows / 2 * np.eye(dim)
            information = _curvature(
                np.vstack([projections[own], [np.eye(dim)]]), np.vstack([bends[own], [of_prior]])
            )
            cross = np.array(
                [
                    _entries(np.tensordot(projections[at], (counts * gaps)[at, :, 0], (0, 0)))
                    for at in self.groups == members[:, None]
                ]
            )
            slopes = covariances[members] @ cross
            values, vectors = np.linalg.eigh(information - np.sum(cross.mT @ slopes, axis=0))
            # No direction is taken to be known worse than from the one row that a prior is worth.
            reach = slopes @ vectors / np.sqrt(values.clip(min=0.5))
            covariances[members] += reach @ reach.mT
        return covariances


def _entries(matrices: Array) -> Array:
    """Give the last two axes' coordinates in an orthonormal basis of the symmetric matrices."""
    i, j = np.triu_indices(matrices.shape[-1])
    return (matrices[..., i, j] + matrices[..., j, i]) * np.where(i == j, 0.5, np.sqrt(0.5))


def _curvature(left: Array, right: Array) -> Array:
    """Return the matrix of the form Σ tr(E left F right), for symmetric E and F."""
    half = _entries(np.tensordot(left, right, (0, 0)).transpose(3, 0, 1, 2))
    form = _entries(np.moveaxis(half, -1, 0))
    return (form + form.T) / 2


def symmetric_roots(covs: Array) -> tuple[Array, Array]:
    """Return R with RRᵀ = cov, and its inverse. It favours no order of columns, and no units."""
    correlations, scale = standardise(covs)
    values, vectors = np.linalg.eigh(correlations)
    sds = np.sqrt(values.clip(min=np.finfo(float).eps))[..., None, :]
    root, inverse = (vectors * sds) @ vectors.mT, (vectors / sds) @ vectors.mT
    return scale[..., None] * root, inverse / scale[..., None, :]
