"""All that a Gaussian model needs from its data."""

import operator
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..validation import (
    as_columns,
    as_finite,
    as_rows,
    as_vector,
    column_name,
    frozen,
    reject_non_finite,
)
from .linalg import BLOCK_CELLS, as_covariance, one_thread_if_narrow, standardise, symmetrise
from .partitions import is_partitioned, reduce_partitions

_PILOT_ROWS, _GROUP_PILOT_ROWS = 64, 32
"""Their mean is the origin of the sums, and need only be within about an sd of the true mean."""

_LEAST_GROUP_ROWS = 128
"""A block gives the average group this many rows, so that its matrix product is worth a call."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GaussianStats:
    """The count, mean and centred scatter of some rows. Immutable, and merged with ``+``.

    Parameters
    ----------
    n : float
        The number of rows, or their total weight.
    mean : array of shape (d,)
    scatter : array of shape (d, d)
        The sum of (x − mean)(x − mean)ᵀ over the rows.
    columns : sequence of str, optional
        Names. Wherever both sides have them, columns are matched by name.

    References
    ----------
    Chan, Golub and LeVeque (1983). Algorithms for computing the sample variance: analysis and
    recommendations. The American Statistician 37, 242–247.

    Examples
    --------
    >>> stats = GaussianStats.from_data([1.0, 2.0]) + GaussianStats.from_data([6.0])
    >>> stats.n, stats.mean, stats.cov(ddof=1)
    (3, array([3.]), array([[7.]]))
    """

    n: float
    mean: Array
    scatter: Array
    columns: Columns | None

    def __init__(
        self, n: float, mean: ArrayLike, scatter: ArrayLike, columns: Iterable[str] | None = None
    ) -> None:
        count = float(as_finite(n, "n", ()))
        mean = as_vector(mean, "mean")
        scatter = as_covariance(scatter, "scatter", len(mean), singular_ok=True)
        if count < 0 or (count == 0 and scatter.any()):
            raise InputError(f"n must be positive, not {count:g}")
        vars(self).update(
            vars(unchecked_stats(count, mean, scatter, as_columns(columns, len(mean))))
        )

    @classmethod
    def from_data(cls, x: Any, weights: ArrayLike | None = None) -> "GaussianStats":
        """Summarise an array or data frame of rows. A vector is one column.

        A weight counts as that many copies of its row. NaN and infinity are refused. A Dask
        array or data frame is summarised by partition, and the parts are merged in a tree.
        """
        if is_partitioned(x):
            stats = reduce_partitions(_summarise_partition, operator.add, x, weights)
            if not stats.n:
                raise InputError("weights must not be negative, nor all zero")
            return stats
        rows, columns = as_rows(x)
        return stats_of_rows(rows, weights, columns)

    @property
    def dim(self) -> int:
        """The number of columns."""
        return len(self.mean)

    def cov(self, ddof: float = 0) -> Array:
        """Return scatter / (n − ddof): the ML covariance, or the unbiased one with ``ddof=1``."""
        if self.n <= ddof:
            raise InputError(f"a covariance with ddof={ddof} needs more rows than {self.n:g}")
        return self.scatter / (self.n - ddof)

    def corr(self) -> Array:
        """Return the correlation matrix. A constant column has none, and is refused."""
        for index in np.flatnonzero(np.diagonal(self.scatter) == 0):
            name = column_name(self.columns, int(index))
            raise InputError(f"{name} is constant, so it has no correlation")
        correlation = np.clip(symmetrise(standardise(self.scatter)[0]), -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation

    def project(self, matrix: ArrayLike) -> "GaussianStats":
        """Return the statistics of ``x @ matrix``, for shape (d, k) or one direction (d,)."""
        matrix = as_finite(matrix, "matrix")
        if matrix.ndim not in (1, 2) or len(matrix) != self.dim:
            raise InputError(f"matrix must have {self.dim} rows, not shape {matrix.shape}")
        matrix = matrix.reshape(self.dim, -1)
        return unchecked_stats(
            self.n, self.mean @ matrix, symmetrise(matrix.T @ self.scatter @ matrix)
        )

    def __add__(self, other: "GaussianStats") -> "GaussianStats":
        if not isinstance(other, GaussianStats):
            return NotImplemented
        if other.columns != self.columns or other.dim != self.dim:
            other = take_columns(
                other, column_order(other.columns, other.dim, self.columns, self.dim)
            )
        columns = self.columns or other.columns
        large, small = (self, other) if self.n >= other.n else (other, self)
        if not small.n:
            return unchecked_stats(large.n, large.mean, large.scatter, columns)
        n = large.n + small.n
        gap, share = small.mean - large.mean, small.n / n
        scatter = large.scatter + small.scatter + np.outer(gap, gap) * (large.n * share)
        return unchecked_stats(n, large.mean + gap * share, scatter, columns)

    def __radd__(self, other: int) -> "GaussianStats":
        """Let the built-in ``sum``, which starts from 0, merge statistics."""
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        names = f", columns={self.columns}" if self.columns else ""
        return f"GaussianStats(n={self.n}, mean={self.mean!r}, scatter={self.scatter!r}{names})"


def unchecked_stats(
    n: float, mean: Array, scatter: Array, columns: Columns | None = None
) -> GaussianStats:
    """Wrap arrays that this package computed, without checking or copying them."""
    stats = object.__new__(GaussianStats)
    count = int(n) if float(n).is_integer() else float(n)
    vars(stats).update(n=count, mean=frozen(mean), scatter=frozen(scatter), columns=columns)
    return stats


def empty_stats(dim: int, columns: Columns | None = None) -> GaussianStats:
    """Return the statistics of no rows."""
    return unchecked_stats(0, np.zeros(dim), np.zeros((dim, dim)), columns)


def stats_of_rows(
    rows: Array, weights: ArrayLike | None = None, columns: Columns | None = None
) -> GaussianStats:
    """Summarise a float array, and refuse bad weights, NaN and infinity."""
    if not len(rows):
        raise InputError("x has no rows")
    if weights is not None:
        weights = as_finite(weights, "weights", (len(rows),))
        if weights.min() < 0 or not weights.any():
            raise InputError("weights must not be negative, nor all zero")
    stats = summarise_rows(rows, weights, columns)
    if not np.isfinite(stats.scatter).all():
        reject_non_finite(rows, columns)
    return stats


def take_columns(stats: GaussianStats, index: Sequence[int]) -> GaussianStats:
    """Keep the columns at these positions, in this order."""
    columns = stats.columns and tuple(stats.columns[i] for i in index)
    scatter = stats.scatter[np.ix_(index, index)]
    return unchecked_stats(stats.n, stats.mean[list(index)], scatter, columns)


def _summarise_partition(x: Any, weights: ArrayLike | None) -> GaussianStats:
    """Summarise one partition, which unlike the whole may have no weight."""
    rows, columns = as_rows(x)
    if weights is None or as_finite(weights, "weights").any():
        return stats_of_rows(rows, weights, columns)
    return empty_stats(stats_of_rows(rows, None, columns).dim, columns)


def summarise_rows(
    rows: Array, weights: Array | None = None, columns: Columns | None = None
) -> GaussianStats:
    """Compute statistics without checking the input. No rows, or no weight, give n = 0.

    Everything is measured from the mean of a few of the rows. That subtraction is exact for values
    near each other, so a large offset costs no digits and a constant column has a scatter of
    exactly zero.
    """
    count, dim = rows.shape
    n = count if weights is None else weights.sum()
    if not count:
        return empty_stats(dim, columns)
    if count == 1 and np.isfinite(rows).all():
        return unchecked_stats(n, rows[0].astype(float), np.zeros((dim, dim)), columns)
    origin = rows[0 if weights is None else weights.argmax()]
    few = slice(None, None, count // _PILOT_ROWS + 1)
    threads = one_thread_if_narrow(dim) if count > _PILOT_ROWS else nullcontext()
    with np.errstate(invalid="ignore", over="ignore"), threads:
        pilot = np.ones(len(rows[few])) if weights is None else weights[few]
        origin = origin + pilot @ (rows[few] - origin) / (pilot.sum() or 1.0)
        total, squares = _sums_about(origin, rows, weights)
        shift = total / (n or 1.0)
        # If those few were far from typical, the correction below would cancel digits.
        if (total * shift > 0.8 * np.diagonal(squares)).any():
            origin = origin + shift
            total, squares = _sums_about(origin, rows, weights)
            shift = total / n
        return unchecked_stats(n, origin + shift, squares - n * np.outer(shift, shift), columns)


def _sums_about(origin: Array, rows: Array, weights: Array | None) -> tuple[Array, Array]:
    """Add up the gaps from ``origin`` and their outer products, until one is not finite."""
    dim = len(origin)
    step = max(BLOCK_CELLS // dim, 4 * dim)
    room, ones = np.empty_like(rows[:step], dtype=float), np.ones(min(step, len(rows)))
    total, squares = np.zeros(dim), np.zeros((dim, dim))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        block = np.subtract(block, origin, out=room[: len(block)])
        total += (ones[: len(block)] if weights is None else weights[start : start + step]) @ block
        if weights is not None:
            block *= np.sqrt(weights[start : start + step])[:, None]
        squares += block.T @ block
        if not np.isfinite(total).all():
            break
    return total, squares


def column_order(
    given: Columns | None, given_dim: int, wanted: Columns | None, wanted_dim: int
) -> list[int]:
    """Find where each wanted column is: by name if both sides have names, else by position."""
    if given and wanted:
        if set(given) != set(wanted):
            raise InputError(
                f"the data have columns {list(given)}, but {list(wanted)} are expected"
            )
        return [given.index(name) for name in wanted]
    if given_dim != wanted_dim:
        raise InputError(f"the data have {given_dim} column(s), but {wanted_dim} are expected")
    return list(range(wanted_dim))


def stats_by_group(
    rows: Array, codes: Index, members: Sequence[Index], columns: Columns | None = None
) -> list[GaussianStats]:
    """Sort and centre each block of rows while it is in the processor's cache.

    ``members`` has the positions of each code's rows, and none is empty. Gives nothing where this
    would be less exact than summarising each group apart, or if a cell is missing.
    """
    from .kernels import centre_by_group

    k, dim = len(members), rows.shape[1]
    step = max(BLOCK_CELLS // dim, k * max(_LEAST_GROUP_ROWS, dim))
    gaps, totals = np.empty((min(step, len(rows)), dim)), np.zeros((k, dim))
    squares, counts = np.zeros((k, dim, dim)), np.array([len(index) for index in members])
    with np.errstate(invalid="ignore", over="ignore"), one_thread_if_narrow(dim):
        pilots = (rows[index[:: len(index) // _GROUP_PILOT_ROWS + 1]] for index in members)
        origins = np.array([own[0] + (own - own[0]).mean(axis=0) for own in pilots])
        for start in range(0, len(rows), step):
            block = np.ascontiguousarray(rows[start : start + step])
            ends = centre_by_group(
                block, codes[start : start + step], origins, gaps, totals
            ).tolist()
            if not np.isfinite(totals).all():
                return []
            for own, first, last in zip(squares, [0, *ends], ends, strict=False):
                own += gaps[first:last].T @ gaps[first:last]
        shifts = totals / counts[:, None]
        # If the pilots were far from typical, the correction below would cancel digits.
        is_far = totals * shifts > 0.8 * np.einsum("kii->ki", squares)
    if is_far.any() or not np.isfinite(squares).all():
        return []
    squares -= counts[:, None, None] * (shifts[:, :, None] * shifts[:, None, :])
    return [
        unchecked_stats(*own, columns)
        for own in zip(counts.tolist(), origins + shifts, squares, strict=True)
    ]
