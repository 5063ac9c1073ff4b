"""The two passes over the rows that every E-step makes, compiled and in standard units.

Rows are sorted by their pattern of missing cells and stored by column, so that the inner loops
run over blocks of rows that stay in the cache. With a pattern's present columns put first, one
Cholesky factor gives their density and the distribution of the missing ones given them.
"""

import numba
import numpy as np

from ..aliases import Array, Columns, Index
from ..errors import InputError
from ..gaussian.em import Parameters
from ..gaussian.patterns import split_by_pattern
from ..gaussian.stats import GaussianStats, unchecked_stats
from ..validation import column_name

_BLOCK = 256
"""Rows in a block of the compiled loops. At 2 kB a column, a block stays in the nearest cache."""

_FARTHEST = 1e100
"""The largest scale or standardised value. Its square, summed over rows, is far from overflow."""

_LEAST_LOG = -600.0
"""Smaller relative log densities are raised to this, which changes no sum and avoids subnormals."""

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class StandardTable:
    """The columns that vary, each less its median and divided by its typical distance from it.

    No outlier moves either, so starts and priors in these units suit the bulk of the rows.
    """

    def __init__(self, rows: Array, columns: Columns | None) -> None:
        self.centre, self.scale = np.zeros((2, rows.shape[1]))
        counts, by_column = np.zeros(rows.shape[1]), rows.T.copy()
        for index, column in enumerate(by_column):
            values = column[~np.isnan(column)]
            if not values.size:
                raise InputError(f"{column_name(columns, index)} has no values; leave it out")
            counts[index], self.centre[index] = values.size, np.median(values)
            if (gaps := np.abs(values - self.centre[index])).any():
                # The factor makes this the standard deviation of a Gaussian column.
                self.scale[index] = scale = 1.4826 * np.median(gaps[gaps > 0])
                if not 1 / _FARTHEST < scale <= 2 * gaps.max() < _FARTHEST * min(scale, 1):
                    name = column_name(columns, index)
                    raise InputError(f"{name} has values too large or small to square")
        self.varying = varying = np.flatnonzero(self.scale)
        if not varying.size:
            raise InputError(f"no column varies over the {len(rows)} sample(s)")
        self.log_jacobian = -float(counts[varying] @ np.log(self.scale[varying]))
        self.rows = ((by_column[varying].T - self.centre[varying]) / self.scale[varying]).copy()

        patterns, members = zip(*split_by_pattern(self.rows), strict=True)
        self.n = sum(len(each) for has, each in zip(patterns, members, strict=True) if has)
        everything = set(range(varying.size))
        positions = np.concatenate(members)
        self._layout = (
            np.ascontiguousarray(self.rows[positions].T),
            positions,
            np.cumsum([0, *map(len, members)]),
            np.array([[*has, *sorted(everything - set(has))] for has in patterns]),
            np.array([len(has) for has in patterns]),
        )

    def log_densities(self, parameters: Parameters) -> Array:
        """Return the log density (k, n) of each row's present cells under each Gaussian."""
        logs = np.empty((len(parameters.means), len(self.rows)))
        _log_densities(*self._layout, parameters.means, parameters.covs, logs)
        return logs

    def groups(self, parameters: Parameters, weights: Array) -> list[GaussianStats]:
        """Return each Gaussian's statistics under weights (k, n), with missing cells expected."""
        means, covs, _ = parameters
        counts, sums, squares = np.zeros(len(means)), np.zeros(means.shape), np.zeros(covs.shape)
        _moments(*self._layout, means, covs, weights, counts, sums, squares)
        # The moments are about the current means, so the shifts vanish as EM converges.
        shifts = sums / np.maximum(counts, np.finfo(float).tiny)[:, None]
        scatters = squares - counts[:, None, None] * (shifts[:, :, None] * shifts[:, None, :])
        return list(map(unchecked_stats, counts, means + shifts, scatters))

    def in_data_units(self, parameters: Parameters) -> tuple[Array, Array]:
        """Return means and covariances for all columns. A constant one has variance 0."""
        back = np.diag(self.scale)[self.varying]
        covs = back.T @ parameters.covs @ back
        return self.centre + parameters.means @ back, (covs + covs.mT) / 2


def exponentiate(logs: Array) -> float:
    """Turn logs (k, n) into ratios to each row's largest, in place. Returns the log removed."""
    largest = logs.max(axis=0)
    logs -= largest
    np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)
    return float(largest.sum())


@_kernel
def _factor(cov: Array, order: Index, root: Array) -> None:
    """Write the Cholesky factor of ``cov``, with its columns in ``order``, into ``root``."""
    for a in range(len(order)):
        for b in range(a + 1):
            rest = cov[order[a], order[b]]
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            root[a, b] = np.sqrt(rest) if a == b else rest / root[b, b]


@_kernel
def _centre(data: Array, start: int, count: int, at: Index, mean: Array, out: Array) -> None:
    for a in range(len(at)):
        column, target, origin = data[at[a], start:], out[a], mean[at[a]]
        for i in range(count):
            target[i] = column[i] - origin


@_kernel
def _add_multiples(factors: Array, sign: float, vectors: Array, count: int, out: Array) -> None:
    for b in range(len(factors)):
        factor, vector = sign * factors[b], vectors[b]
        for i in range(count):
            out[i] += factor * vector[i]


@_kernel
def _whiten(root: Array, size: int, count: int, gaps: Array) -> None:
    for a in range(size):
        target, stretch = gaps[a], 1 / root[a, a]
        _add_multiples(root[a, :a], -1.0, gaps, count, target)
        for i in range(count):
            target[i] *= stretch


@_kernel
def _log_densities(
    data: Array,
    positions: Index,
    bounds: Index,
    orders: Index,
    sizes: Index,
    means: Array,
    covs: Array,
    logs: Array,
) -> None:
    dim = len(data)
    root, white, squares = np.empty((dim, dim)), np.empty((dim, _BLOCK)), np.empty(_BLOCK)
    for p in range(len(sizes)):
        present = orders[p, : sizes[p]]
        for k in range(len(means)):
            _factor(covs[k], present, root)
            peak = 0.0
            for a in range(sizes[p]):
                peak -= np.log(np.sqrt(2 * np.pi) * root[a, a])
            for start in range(bounds[p], bounds[p + 1], _BLOCK):
                count = min(_BLOCK, bounds[p + 1] - start)
                _centre(data, start, count, present, means[k], white)
                _whiten(root, sizes[p], count, white)
                for i in range(count):
                    squares[i] = 0.0
                for a in range(sizes[p]):
                    for i in range(count):
                        squares[i] += white[a, i] * white[a, i]
                where, target = positions[start:], logs[k]
                for i in range(count):
                    target[where[i]] = peak - squares[i] / 2


@_kernel
def _moments(
    data: Array,
    positions: Index,
    bounds: Index,
    orders: Index,
    sizes: Index,
    means: Array,
    covs: Array,
    weights: Array,
    counts: Array,
    sums: Array,
    squares: Array,
) -> None:
    dim = len(data)
    root, gaps, white = np.empty((dim, dim)), np.empty((dim, _BLOCK)), np.empty((dim, _BLOCK))
    weight, weighted = np.empty(_BLOCK), np.empty(_BLOCK)
    for p in range(len(sizes)):
        order, size = orders[p], sizes[p]
        # A row with no values says nothing about any Gaussian.
        for k in range(len(means) if size else 0):
            if size < dim:
                _factor(covs[k], order, root)
            for start in range(bounds[p], bounds[p + 1], _BLOCK):
                count = min(_BLOCK, bounds[p + 1] - start)
                _centre(data, start, count, order[:size], means[k], gaps)
                if size < dim:
                    _centre(data, start, count, order[:size], means[k], white)
                    _whiten(root, size, count, white)
                    for a in range(size, dim):
                        for i in range(count):
                            gaps[a, i] = 0.0
                        _add_multiples(root[a, :size], 1.0, white, count, gaps[a])
                where, source, n = positions[start:], weights[k], 0.0
                for i in range(count):
                    weight[i] = source[where[i]]
                    n += weight[i]
                counts[k] += n
                for a in range(dim):
                    total = 0.0
                    for i in range(count):
                        weighted[i] = weight[i] * gaps[a, i]
                        total += weighted[i]
                    sums[k, order[a]] += total
                    for b in range(a + 1):
                        total = 0.0
                        for i in range(count):
                            total += weighted[i] * gaps[b, i]
                        # Between two missing cells, add their conditional covariance.
                        for c in range(size, b + 1):
                            total += n * root[a, c] * root[b, c]
                        squares[k, order[a], order[b]] += total
                        squares[k, order[b], order[a]] = squares[k, order[a], order[b]]
