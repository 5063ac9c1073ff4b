"""The metric, or inverse mass matrix: a linear map that whitens a posterior."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..aliases import Array

MOST_DENSE = 500
"""The most scalars for which a dense matrix is kept. Its products then rival a gradient's cost."""
_RANK = 30
"""Beyond that, the leading directions of the draws and of the gradients that are corrected."""
_WIDE = 1.5
"""An axis with less than this many times the mean variance costs a trajectory little."""
_FEWEST_ROWS, _MOST_CELLS = 200, 3_000_000
"""So many rows give each scale to within 5%. Past so many cells, more rows cost more than moves."""
_LEAST_CURVATURE = 0.1
"""Right draws of a smooth density give at least 1. A flat one between edges gives 0."""


@dataclass(frozen=True)
class Metric:
    """The map diag(scale) · (I + basis · inner · basisᵀ), with a symmetric ``inner``."""

    scale: Array
    basis: Array
    inner: Array

    @classmethod
    def fit(cls, points: Array, gradients: Array | None = None) -> "Metric":
        """Take the geometric mean of the draws' covariance and the gradients' precision.

        For a Gaussian target that is the target's own covariance, even if the draws are wrong.
        nutpie adapts its metric on the same principle.
        """
        if not points.shape[1]:
            return cls(np.empty(0), np.empty((0, 0)), np.empty((0, 0)))
        scale = spread_of(points)
        draws = _winsorised((points - np.median(points, axis=0)) / scale)
        scores = None
        if gradients is not None:
            scores = np.nan_to_num(gradients * scale, posinf=0, neginf=0).clip(-1e100, 1e100)
            scores = _winsorised(scores - np.median(scores, axis=0))
            balance = np.maximum(scores.var(axis=0), _LEAST_CURVATURE) ** -0.25
            scale, draws, scores = scale * balance, draws / balance, scores * balance
        count, size = draws.shape
        if size <= min(MOST_DENSE, count / 2):
            basis = np.eye(size)
        else:
            rank = min(_RANK, count // 10 + 1, size)
            leading = [_leading(each, rank) for each in (draws, scores) if each is not None]
            basis = np.linalg.qr(np.vstack(leading).T)[0]
        if not basis.size:
            return cls(scale, basis, np.empty((0, 0)))
        covariance = _covariance(draws @ basis)
        if scores is not None:
            root = _power(covariance, 0.5)
            curvature = root @ _covariance(scores @ basis) @ root
            covariance = root @ _power(curvature, -0.5, _LEAST_CURVATURE) @ root
        inner = _power(covariance, 0.5) - np.eye(len(covariance))
        return cls(scale, basis, inner)

    @cached_property
    def _dense(self) -> Array | None:
        size, rank = self.basis.shape
        return np.eye(size) + self.basis @ self.inner @ self.basis.T if size < 3 * rank else None

    def _stretch(self, rows: Array) -> Array:
        if self._dense is not None:
            return rows @ self._dense
        if not self.basis.size:
            return rows
        # For a rank of one, ``dot`` is several times quicker than ``@``.
        stretched = np.dot(np.dot(rows, self.basis) @ self.inner, self.basis.T)
        stretched += rows
        return stretched

    def colour(self, white: Array) -> Array:
        """Map displacements in the whitened space to the points' own."""
        return self._stretch(white) * self.scale

    def whiten_gradient(self, gradients: Array) -> Array:
        """Map gradients to the whitened space."""
        return self._stretch(gradients * self.scale)

    @property
    def sd(self) -> Array:
        """The sd of each coordinate, where the whitened space is standard normal."""
        change = self.basis @ (2 * self.inner + self.inner @ self.inner)
        return self.scale * np.sqrt(np.maximum(1 + np.sum(change * self.basis, axis=1), 1e-12))


def spread_of(points: Array) -> Array:
    """Return a robust sd of each column. A constant one is given a small share of its size."""
    # The central 86% of a Gaussian spans 2.95 sd.
    low, middle, high = np.quantile(points, [0.07, 0.5, 0.93], axis=0)
    spread = np.where(high > low, (high - low) / 2.95, np.ptp(points, axis=0) / 6)
    return np.where(spread > 0, spread, 1e-3 * np.where(middle == 0, 1, np.abs(middle)))


def _winsorised(rows: Array) -> Array:
    """Pull in the longest rows, so that a heavy tail does not decide a covariance."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    longest = 1.5 * np.quantile(lengths, 0.9)
    return rows * np.divide(longest, lengths, np.ones_like(lengths), where=lengths > longest)


def rows_for(size: int, fewest: int, most: int) -> int:
    """Return the draws from which to fit a metric: five to a coordinate, within some limits."""
    return int(min(np.clip(5 * size, fewest, most), max(_MOST_CELLS / size, _FEWEST_ROWS)))


def _leading(rows: Array, rank: int) -> Array:
    """Return the principal axes, as many as those of half of the rows that the other half confirms.

    With more coordinates than rows most axes are noise, and each one slows every leapfrog step.
    """
    from sklearn.utils.extmath import randomized_svd  # A slow import, which small models skip.

    axes_of = partial(randomized_svd, n_iter=2, random_state=0)
    fitted, held_out = np.array_split(rows, 2)
    variances = np.mean(np.square(held_out @ axes_of(fitted, rank)[2].T), axis=0)
    confirmed = np.count_nonzero(variances > _WIDE * np.mean(np.square(rows)))
    return axes_of(rows, confirmed)[2] if confirmed else rows[:0]


def _covariance(rows: Array) -> Array:
    centred = rows - rows.mean(axis=0)
    covariance = centred.T @ centred / len(rows)
    return covariance + np.diag(np.diagonal(covariance) == 0)


def _power(matrix: Array, exponent: float, least: float = 0) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, max(least, 1e-14 * values[-1])) ** exponent @ vectors.T
