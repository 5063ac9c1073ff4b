"""Log densities of many rows under several Gaussian or Student distributions at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from .arrays import Array, Columns, reject_non_finite
from .linalg import standardise
from .patterns import split_by_pattern

_BLOCK_CELLS = 1 << 16
"""Intermediate arrays of this many cells stay in the processor's cache."""

_CHUNK_ROWS = 1 << 13
"""Rows that have the same cells missing are gathered from this many at a time."""

_FARTHEST = 1e100
"""A row that is more standard deviations away is moved in to this many, so that squares exist."""


@dataclass(frozen=True, eq=False)
class Densities:
    """k Gaussians or, if ``df`` is given, multivariate t distributions with shapes ``covs``.

    NaN marks a missing cell, which is marginalised out. A row with no values has density 1.
    """

    means: Array
    """(k, d)"""
    covs: Array
    """(k, d, d), positive definite"""
    df: Array | None = None
    """(k,)"""

    def marginal(self, columns: Sequence[int]) -> Self:
        """Return the distributions of the columns at these positions."""
        at = np.asarray(columns, dtype=np.intp)
        return replace(self, means=self.means[:, at], covs=self.covs[:, at[:, None], at])

    def chunks(self, rows: Array, columns: Columns | None = None) -> Iterator[tuple[slice, Array]]:
        """Yield slices of the rows with their log densities (k, rows), in bounded memory.

        Infinite cells are refused, under the names ``columns``.
        """
        for start in range(0, len(rows), _CHUNK_ROWS):
            where = slice(start, start + _CHUNK_ROWS)
            logs = self._of_complete(rows[where])
            # Missing, infinite and huge cells all show in the result, which saves a scan.
            if not np.isfinite(logs).all():
                odd = np.flatnonzero(~np.isfinite(logs).all(axis=0))
                odd_rows = rows[where][odd]
                if np.isinf(odd_rows).any():
                    reject_non_finite(rows, columns)
                for pattern, index in split_by_pattern(odd_rows):
                    part = self.marginal(pattern)
                    near = part._within_reach(odd_rows[index][:, list(pattern)])
                    logs[:, odd[index]] = part._of_complete(near)
            yield where, logs

    def logpdf(self, rows: Array) -> Array:
        """Return the log density (n, k) of each row under each distribution."""
        logs = np.empty((len(self.means), len(rows)))
        for where, chunk in self.chunks(rows):
            logs[:, where] = chunk
        return logs.T

    def _of_complete(self, rows: Array) -> Array:
        logs = np.zeros((len(self.means), len(rows)))
        if rows.size:
            step = max(_BLOCK_CELLS // self._cells_per_row, 128)
            with np.errstate(over="ignore", invalid="ignore"):
                for start in range(0, len(rows), step):
                    logs[:, start : start + step] = self._of_block(rows[start : start + step])
        return logs

    @property
    def _cells_per_row(self) -> int:
        return self.means.size

    def _of_block(self, rows: Array) -> Array:
        whitener, offsets, half_log_det = self._whitening
        white = whitener @ (rows - self._centre).T
        white -= offsets
        white = white.reshape(*self.means.shape, -1)
        return self._from_distances(np.einsum("kdn,kdn->kn", white, white), half_log_det)

    def _from_distances(self, squares: Array, half_log_det: Array) -> Array:
        """Turn squared Mahalanobis distances (k, rows) into log densities, in place."""
        dim = self.means.shape[1]
        if self.df is None:
            squares *= -0.5
        else:
            squares /= self.df[:, None]
            np.log1p(squares, out=squares)
            squares *= -(self.df[:, None] + dim) / 2
        squares += (self._log_peak(dim) - half_log_det)[:, None]
        return squares

    def _log_peak(self, dim: int) -> Array | float:
        """Return the log density at the centre of a standard distribution."""
        if self.df is None:
            return -dim / 2 * np.log(2 * np.pi)
        log_gamma_ratio = special.gammaln(dim / 2) - special.betaln(self.df / 2, dim / 2)
        return log_gamma_ratio - dim / 2 * np.log(self.df * np.pi)

    @cached_property
    def _variances(self) -> Array:
        return np.diagonal(self.covs, axis1=1, axis2=2).copy()

    @cached_property
    def _centre(self) -> Array:
        """The origin for all rows: in each column, the mean that needs the finest resolution."""
        return self.means[self._variances.argmin(axis=0), np.arange(self.means.shape[1])]

    @cached_property
    def _whitening(self) -> tuple[Array, Array, Array]:
        whiteners, half_log_det = whiten(self.covs)
        offsets = whiteners @ (self.means - self._centre)[:, :, None]
        return whiteners.reshape(self.means.size, -1), offsets.reshape(-1, 1), half_log_det

    def _within_reach(self, rows: Array) -> Array:
        gaps = rows - self._centre
        with np.errstate(divide="ignore", over="ignore"):
            reach = _FARTHEST * np.sqrt(self._variances.min(axis=0)) / np.abs(gaps)
        share = reach.min(axis=1, keepdims=True, initial=1.0)
        return np.where(share < 1, self._centre + gaps * share, rows)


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
    return Densities(means, covs).logpdf(rows)
