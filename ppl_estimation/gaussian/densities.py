"""Log densities of many rows under several Gaussian or Student distributions at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from ..aliases import Array, Index, Mask
from ..validation import reject_non_finite
from .linalg import BLOCK_CELLS, standardise
from .patterns import split_by_pattern

_COMMON_ROWS = 32
"""A pattern of missing cells with this many rows repays a factorisation of its own."""

_FEW_CELLS = 16
"""A row with no more cells than this is quickest with a factorisation of its own."""

_SMALL_TABLE = 2048
"""With no more cells than this, sorting rows by their patterns costs more than it saves."""

FARTHEST = 1e100
"""A row that is more standard deviations away is moved in to this many, so that squares exist."""

_MOST_OFFSET = 1e3
"""Terms of this size leave a log odds right to about 1e-13."""

_MOST_SEPARATION = 1e4
"""Expanding a square loses the digits of this many standard deviations, squared."""


@dataclass(frozen=True, eq=False)
class Densities:
    """k Gaussians or, if ``df`` (k,) is given, multivariate t distributions.

    ``means`` is (k, d), and ``covs`` (k, d, d) holds their covariances or shapes.
    """

    means: Array
    covs: Array
    df: Array | None = None

    def marginal(self, columns: Sequence[int]) -> Self:
        """Return the distributions of the columns at these positions."""
        at = np.asarray(columns, dtype=np.intp)
        return replace(self, means=self.means[:, at], covs=self.covs[:, at[:, None], at])

    def logs(self, rows: Array) -> Array:
        """Return the log density (k, n) of each row under each distribution.

        NaN cells are marginalised out, so a row with no values has density 1. The result is
        finite, but for a row with an infinite cell, which gets NaN.
        """
        with np.errstate(all="ignore"):
            if rows.size <= _SMALL_TABLE and np.isnan(rows).any():
                return self._of_scattered(rows)
            logs = self._of_complete(rows)
            # Missing, infinite and huge cells all show in the result, which saves a scan.
            if not np.isfinite(logs).all():
                odd = np.flatnonzero(~np.isfinite(logs).all(axis=0))
                logs[:, odd] = self._of_any(rows[odd])
        return logs

    def relative(self) -> "Densities":
        """Return densities that may lack a factor common to all k, if that is any quicker."""
        return self

    def _of_any(self, rows: Array) -> Array:
        """Give each common pattern of missing cells its own marginal, and do the rare in bulk."""
        logs, rare = np.empty((len(self.means), len(rows))), np.ones(len(rows), dtype=bool)
        for pattern, index in split_by_pattern(rows, _COMMON_ROWS):
            part, cells = self.marginal(pattern), rows[index[:, None], pattern]
            logs[:, index], rare[index] = part._of_complete(part._within_reach(cells)), False
        index = np.flatnonzero(rare)
        step = max(BLOCK_CELLS // self.means.size, 128)
        for start in range(0, len(index), step):
            block = index[start : start + step]
            logs[:, block] = self._of_scattered(rows[block])
        return logs

    def _of_scattered(self, rows: Array) -> Array:
        missing = np.isnan(rows)
        return self._of_rare(self._within_reach(np.where(missing, self._centre, rows)), missing)

    def _of_rare(self, rows: Array, missing: Mask) -> Array:
        """Work on the present cells of each row or on its missing ones, whichever costs less."""
        from .kernels import marginal_squares

        logs, lacking = np.empty((len(self.means), len(rows))), missing.sum(axis=1)
        sizes = rows.shape[1] - lacking
        few = sizes <= np.maximum(lacking, _FEW_CELLS)
        found = np.empty((2, len(self.means), few.sum()))
        means, covs = (np.array(each, order="C") for each in (self.means, self.covs))
        marginal_squares(np.ascontiguousarray(rows[few]), ~missing[few], means, covs, found)
        logs[:, few] = self._kernel(found[0], sizes[few]) - found[1]
        peaks = log_peak(sizes[few].clip(min=1), None if self.df is None else self.df[:, None])
        logs[:, few] += np.where(sizes[few], peaks, 0.0)
        for count in np.unique(lacking[~few]):
            index = np.flatnonzero(lacking == count)
            cells = len(index) * len(self.means) * count**2
            for block in np.array_split(index, min(cells // BLOCK_CELLS + 1, len(index))):
                logs[:, block] = (
                    self._of_incomplete(rows[block], missing[block])
                    if count
                    else self._of_complete(rows[block])
                )
        return logs

    def _of_incomplete(self, rows: Array, missing: Mask) -> Array:
        """Marginalise the same number of cells out of each row, from one factorisation.

        A marginal's distance is the least that any values of the missing cells can give.
        """
        whiteners, precisions, scale, half_log_det = self._standard
        lacks = np.nonzero(missing)[1].reshape(len(rows), -1)
        gaps = np.where(missing, 0.0, (rows - self.means[:, None]) / scale[:, None])
        blocks = precisions[:, lacks[:, :, None], lacks[:, None, :]]
        pulls = (gaps @ precisions)[:, missing].reshape(*blocks.shape[:3], 1)
        gaps[:, missing] = -np.linalg.solve(blocks, pulls).reshape(len(gaps), -1)
        half_log_dets = half_log_det[:, None] + np.linalg.slogdet(blocks)[1] / 2
        half_log_dets += np.log(scale) @ ~missing.T
        dim = rows.shape[1] - lacks.shape[1]
        logs = self._kernel(np.sum((gaps @ whiteners.mT) ** 2, axis=2), dim) - half_log_dets
        return logs + np.reshape(log_peak(dim, self.df), (-1, 1))

    @cached_property
    def _standard(self) -> tuple[Array, Array, Array, Array]:
        """The correlations' whiteners and inverses, the scales, and half the log determinants."""
        correlations, scale = standardise(self.covs)
        whiteners, half_log_det = whiten(correlations)
        return whiteners, whiteners.mT @ whiteners, scale, half_log_det

    def _of_complete(self, rows: Array) -> Array:
        if not rows.size:
            return np.zeros((len(self.means), len(rows)))
        logs, step = np.empty((len(self.means), len(rows))), max(self._block_rows, 128)
        for start in range(0, len(rows), step):
            logs[:, start : start + step] = self._of_block(rows[start : start + step])
        return logs

    @property
    def _block_rows(self) -> int:
        return BLOCK_CELLS // self.means.size

    def _of_block(self, rows: Array) -> Array:
        whitener, half_log_det = self._whitening
        gaps = np.ones((len(rows), rows.shape[1] + 1))
        np.subtract(rows, self._centre, out=gaps[:, :-1])
        white = (whitener @ gaps.T).reshape(*self.means.shape, -1)
        return self._from_distances(np.einsum("kdn,kdn->kn", white, white), half_log_det)

    def _from_distances(self, squares: Array, half_log_det: Array) -> Array:
        """Turn squared Mahalanobis distances (k, n) into log densities, in place."""
        logs = self._kernel(squares, self.means.shape[1])
        logs += (self._log_peak - half_log_det)[:, None]
        return logs

    def _kernel(self, squares: Array, dim: int | Index) -> Array:
        if self.df is None:
            squares *= -0.5
        else:
            squares *= 1 / self.df[:, None]
            np.log1p(squares, out=squares)
            squares *= -(self.df[:, None] + dim) / 2
        return squares

    @cached_property
    def _log_peak(self) -> Array | float:
        return log_peak(self.means.shape[1], self.df)

    @cached_property
    def _variances(self) -> Array:
        return np.diagonal(self.covs, axis1=1, axis2=2)

    @cached_property
    def _centre(self) -> Array:
        """The origin for all rows: in each column, the mean that needs the finest resolution."""
        return self.means[self._variances.argmin(axis=0), np.arange(self.means.shape[1])]

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        """One matrix that takes [row − centre, 1] to its whitened gaps from all k means."""
        whiteners, half_log_det = whiten(self.covs)
        offsets = whiteners @ (self._centre - self.means)[:, :, None]
        return np.dstack([whiteners, offsets]).reshape(self.means.size, -1), half_log_det

    def _within_reach(self, rows: Array) -> Array:
        gaps = rows - self._centre
        reach = FARTHEST * np.sqrt(self._variances.min(axis=0)) / np.abs(gaps)
        share = reach.min(axis=1, keepdims=True, initial=1.0)
        return np.where(share < 1, self._centre + gaps * share, rows)


class ProportionalDensities(Densities):
    """Distributions whose matrices are multiples of one, so that a row is whitened only once."""

    def relative(self) -> Densities:
        equal = self.df is None and (self._variances == self._variances[0]).all()
        return _LinearScores(self.means, self.covs) if equal and self.means.size else self

    @property
    def _block_rows(self) -> int:
        return BLOCK_CELLS // max(self.means.shape)

    @cached_property
    def _common(self) -> tuple[Array, Array, Array, Array]:
        """Wᵀ, the precision times the means, their squared distances, and half the log det."""
        whitener, half_log_det = whiten(self.covs[0])
        white_means = (self.means - self._centre) @ whitener.T
        lengths = np.sum(white_means**2, axis=1, keepdims=True)
        return whitener.T.copy(), whitener.T @ white_means.T, lengths, half_log_det

    def _of_block(self, rows: Array) -> Array:
        whitener, slopes, lengths, half_log_det = self._common
        if lengths.max() > _MOST_SEPARATION**2:
            return super()._of_block(rows)
        gaps = rows - self._centre
        white = gaps @ whitener
        squares = np.add((gaps @ (-2 * slopes)).T, lengths, order="C")
        squares += np.vecdot(white, white)
        factors = self.covs[:, 0, 0] / self.covs[0, 0, 0]
        squares *= 1 / factors[:, None]
        return self._from_distances(squares, half_log_det + len(slopes) / 2 * np.log(factors))


class _LinearScores(ProportionalDensities):
    """Gaussians of one covariance, without the quadratic term that they all have."""

    def _of_block(self, rows: Array) -> Array:
        _, slopes, lengths, _ = self._common
        if lengths.max() > _MOST_SEPARATION**2:
            return super()._of_block(rows)
        # Centring is a whole pass over the rows, and is needless where it saves few digits.
        if (np.abs(self._centre) @ np.abs(slopes)).max() < _MOST_OFFSET:
            offsets = lengths / 2 + (self._centre @ slopes)[:, None]
            return np.subtract((rows @ slopes).T, offsets, order="C")
        return np.subtract(((rows - self._centre) @ slopes).T, lengths / 2, order="C")


class IndependentDensities(Densities):
    """Products over the columns of Gaussians or t distributions. ``covs`` is (k, d)."""

    def marginal(self, columns: Sequence[int]) -> Self:
        at = list(columns)
        return replace(self, means=self.means[:, at], covs=self.covs[:, at])

    @property
    def _block_rows(self) -> int:
        return BLOCK_CELLS // max(self.means.shape)

    @cached_property
    def _variances(self) -> Array:
        return self.covs

    @cached_property
    def _log_peak(self) -> Array | float:
        return self.means.shape[1] * log_peak(1, self.df)

    @cached_property
    def _terms(self) -> tuple[Array, Array, Array]:
        scales = np.sqrt(self.covs if self.df is None else self.covs * self.df[:, None])
        return self.means.copy(), (1 / scales).copy(), np.log(self.covs).sum(axis=1) / 2

    def _of_rare(self, rows: Array, missing: Mask) -> Array:
        squares = ((rows - self.means[:, None]) / np.sqrt(self.covs[:, None])) ** 2
        logs = self._kernel(squares.reshape(len(squares), -1), 1).reshape(squares.shape)
        logs += (np.reshape(log_peak(1, self.df), (-1, 1)) - np.log(self.covs) / 2)[:, None]
        return np.sum(logs, axis=2, where=~missing)

    def _of_block(self, rows: Array) -> Array:
        from .kernels import fold_squares

        means, factors, half_log_det = self._terms
        folded = fold_squares(np.ascontiguousarray(rows), means, factors, self.df is not None)
        if self.df is None:
            return self._from_distances(folded, half_log_det)
        # One logarithm of a product stands for d of them, unless the product overflowed.
        logs = np.log(folded, out=folded)
        which, row = np.nonzero(np.isinf(logs))
        logs[which, row] = np.log1p(((rows[row] - means[which]) * factors[which]) ** 2).sum(axis=1)
        logs *= -(self.df[:, None] + 1) / 2
        logs += (self._log_peak - half_log_det)[:, None]
        return logs


def log_peak(dim: int | Index, df: Array | None) -> Array | float:
    """Return the log density at the centre of a standard Gaussian or t distribution."""
    if df is None:
        return -dim / 2 * np.log(2 * np.pi)
    return log_gamma_ratio(df / 2, dim / 2) - dim / 2 * np.log(df * np.pi)


def log_gamma_ratio(start: Array, step: Array | float) -> Array:
    """Return log Γ(start + step) − log Γ(start), without cancellation when start is large."""
    return special.gammaln(step) - special.betaln(start, step)


def whiten(covs: Array) -> tuple[Array, Array]:
    """Return W with W cov Wᵀ = I, and half the log determinant, for each of a stack."""
    correlation, scale = standardise(covs)
    root = np.linalg.cholesky(correlation)
    half_log_det = np.log(np.diagonal(root, axis1=-2, axis2=-1) * scale).sum(axis=-1)
    return np.linalg.inv(root) / scale[..., None, :], half_log_det


def log_densities(rows: Array, means: Array, covs: Array) -> Array:
    """Return the log density (n, k) of rows (n, d) under N(means (k, d), covs (k, d, d)).

    NaN cells are marginalised out. The result is always finite, and is stored by column.

    Examples
    --------
    >>> rows = np.array([[0.0, 0.0], [np.nan, 0.0]])
    >>> np.exp(log_densities(rows, np.zeros((1, 2)), np.eye(2)[None])).round(4)
    array([[0.1592],
           [0.3989]])
    """
    logs = Densities(means, covs).logs(rows)
    if np.isnan(logs[0]).any():
        reject_non_finite(rows, None)
    return logs.T
