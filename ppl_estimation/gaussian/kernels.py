"""Compiled loops that BLAS cannot stand in for.

Over rows, a matrix product would lose digits. Over patterns of missing cells, the matrices are too
small and too many.
"""

from typing import Any

import numba
import numpy as np

from ..aliases import Array, Index, Mask
from .linalg import RANK_TOLERANCE

_LANES = 64
"""Rows in a tile: a multiple of every vector width, and few enough to stay in the cache."""

CONVERGED, OUT_OF_ITERATIONS, DEGENERATE = range(3)
_LEAST_VARIANCE = 1e-24
"""An sd of 1e-12 in a standardised column is taken for rounding error."""
_ROUNDING = 1e-10
"""A gain below this that has stopped falling is taken for rounding error."""

_compiled: Any = numba.njit(cache=True, nogil=True, error_model="numpy")


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def fold_squares(rows: Array, means: Array, factors: Array, multiply: bool) -> Array:
    """With z = (row − mean) · factor, return Σz² or else Π(1 + z²) over the columns, as (k, n)."""
    count, dim = rows.shape
    result = np.empty((len(means), count))
    # A few rows are turned on their side, so that each lane of a vector instruction has one.
    tile, total = np.zeros((dim, _LANES)), np.empty(_LANES)
    for start in range(0, count, _LANES):
        size = min(_LANES, count - start)
        for i in range(size):
            for j in range(dim):
                tile[j, i] = rows[start + i, j]
        for k in range(len(means)):
            total[:] = multiply
            for j in range(dim):
                mean, factor = means[k, j], factors[k, j]
                for i in range(size):
                    z = (tile[j, i] - mean) * factor
                    total[i] += z * z * total[i] if multiply else z * z
            for i in range(size):
                result[k, start + i] = total[i]
    return result


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def column_moments(
    rows: Array, codes: Index, weights: Array, origins: Array
) -> tuple[Array, Array, Array]:
    """Return the weight (k,), mean (k, d) and centred squares (k, d) of the rows with each code.

    Each group is measured from its row of ``origins``, which should be one of its own.
    """
    counts, shifts = np.zeros(len(origins)), np.zeros(origins.shape)
    for i in range(len(rows)):
        row, origin, shift, weight = rows[i], origins[codes[i]], shifts[codes[i]], weights[i]
        counts[codes[i]] += weight
        for j in range(len(row)):
            shift[j] += weight * (row[j] - origin[j])
    shifts /= np.where(counts > 0, counts, 1.0).reshape(-1, 1)
    squares = np.zeros(origins.shape)
    for i in range(len(rows)):
        row, origin, shift, weight = rows[i], origins[codes[i]], shifts[codes[i]], weights[i]
        square = squares[codes[i]]
        for j in range(len(row)):
            gap = row[j] - origin[j] - shift[j]
            square[j] += weight * gap * gap
    return counts, origins + shifts, squares


@numba.njit(cache=True, nogil=True)
def centre_by_group(rows: Array, codes: Index, origins: Array, gaps: Array, totals: Array) -> Index:
    """Sort the rows' gaps from their groups' origins into ``gaps``, and add them to ``totals``.

    Returns where each group ends.
    """
    places = np.zeros(len(origins) + 1, np.intp)
    for code in codes:
        places[code + 1] += 1
    for code in range(len(origins)):
        places[code + 1] += places[code]
    for i in range(len(rows)):
        code = codes[i]
        row, origin, total, gap = rows[i], origins[code], totals[code], gaps[places[code]]
        places[code] += 1
        for j in range(len(row)):
            value = row[j] - origin[j]
            gap[j] = value
            total[j] += value
    return places[:-1]


@_compiled
def _arrange(present: Mask, order: Index) -> int:
    """Put the present columns first in ``order``, and count them."""
    size, end = 0, len(order)
    for j in range(len(order)):
        if present[j]:
            order[size] = j
            size += 1
        else:
            end -= 1
            order[end] = j
    return size


@_compiled
def _factor(cov: Array, order: Index, size: int, height: int, root: Array) -> float:
    """Find ``size`` columns and ``height`` rows of the Cholesky factor of the reordered matrix.

    Returns the least share of a column's variance that those before it leave.
    """
    least = 1.0
    for i in range(height):
        for j in range(min(i + 1, size)):
            rest = cov[order[i], order[j]]
            for m in range(j):
                rest -= root[i, m] * root[j, m]
            if i > j:
                root[i, j] = rest / root[j, j]
            else:
                least = min(least, rest / cov[order[i], order[i]]) if rest > 0 else 0.0
                root[i, i] = np.sqrt(rest)
    return least


@_compiled
def _solve(root: Array, size: int, vector: Array) -> float:
    """Multiply by the inverse of a Cholesky factor, in place, and return the squared length."""
    square = 0.0
    for i in range(size):
        rest = vector[i]
        for j in range(i):
            rest -= root[i, j] * vector[j]
        vector[i] = rest / root[i, i]
        square += vector[i] ** 2
    return square


@_compiled
def marginal_squares(rows: Array, present: Mask, means: Array, covs: Array, out: Array) -> None:
    """Fill ``out`` (2, k, n) with the present cells' squared distances and half log dets."""
    dim = rows.shape[1]
    order, root, gap = np.empty(dim, np.intp), np.empty((dim, dim)), np.empty(dim)
    for i in range(len(rows)):
        size = _arrange(present[i], order)
        for k in range(len(means)):
            _factor(covs[k], order, size, size, root)
            out[1, k, i] = 0.0
            for j in range(size):
                gap[j] = rows[i, order[j]] - means[k, order[j]]
                out[1, k, i] += np.log(root[j, j])
            out[0, k, i] = _solve(root, size, gap)


@_compiled
def _add_filled(
    present: Mask,
    count: float,
    centre: Array,
    scatter: Array,
    mean: Array,
    cov: Array,
    total: Array,
    squares: Array,
    order: Index,
    room: Array,
) -> None:
    """Add one pattern's expected gaps from ``mean``, and their products, to the sums."""
    dim, size = len(mean), _arrange(present, order)
    root, slopes, moments, gap = room[0], room[1], room[2], room[3, 0]
    if size < dim:
        _factor(cov, order, size, dim, root)
    for i in range(size):
        gap[i] = centre[order[i]] - mean[order[i]]
        for j in range(i + 1):
            moments[i, j] = moments[j, i] = scatter[order[i], order[j]] + count * gap[i] * gap[j]
    for i in range(size, dim):
        gap[i] = 0.0
        for j in range(size - 1, -1, -1):
            rest = root[i, j]
            for m in range(j + 1, size):
                rest -= slopes[i, m] * root[m, j]
            slopes[i, j] = rest / root[j, j]
            gap[i] += slopes[i, j] * gap[j]
        for j in range(i + 1):
            moment = 0.0
            if j < size:
                for m in range(size):
                    moment += slopes[i, m] * moments[j, m]
            else:
                moment = count * cov[order[i], order[j]]
                for m in range(size):
                    moment += slopes[i, m] * moments[j, m] - count * root[i, m] * root[j, m]
            moments[i, j] = moments[j, i] = moment
    for i in range(dim):
        total[order[i]] += count * gap[i]
        for j in range(dim):
            squares[order[i], order[j]] += moments[i, j]


@_compiled
def fill_patterns(
    groups: Index,
    present: Mask,
    counts: Array,
    centres: Array,
    scatters: Array,
    psi: Array,
    divisors: Array,
    means: Array,
    covs: Array,
    filled: Array,
    max_iter: int,
    tol: float,
) -> int:
    """Run EM on k Gaussians whose rows are known, each with its own covariance or all with one.

    Pattern i is of Gaussian ``groups[i]``. A covariance becomes (``psi`` + scatter) / divisor.
    ``means`` (k, d) and ``covs`` (g, d, d) are updated in place, and ``filled`` (k, d, d) gets the
    expected scatters. Collapse and convergence are judged as ``em.run_em`` judges them.
    """
    (k, dim), g = means.shape, len(covs)
    order, room = np.empty(dim, np.intp), np.empty((4, dim, dim))
    shifts, sizes, last_gain = np.empty((k, dim)), np.zeros(k), np.inf
    new, root, step, vector = room[0], room[1], room[2], room[3, 0]
    for p in range(len(groups)):
        sizes[groups[p]] += counts[p]
    for _ in range(max_iter):
        shifts.fill(0.0)
        filled.fill(0.0)
        for p in range(len(groups)):
            c = groups[p]
            _add_filled(
                present[p], counts[p], centres[p], scatters[p], means[c], covs[c % g],
                shifts[c], filled[c], order, room,
            )  # fmt: skip
        for c in range(k):
            for i in range(dim):
                shifts[c, i] /= sizes[c]
                means[c, i] += shifts[c, i]
                order[i] = i
                for j in range(i + 1):
                    filled[c, i, j] -= sizes[c] * shifts[c, i] * shifts[c, j]
                    filled[c, j, i] = filled[c, i, j]
        gain = 0.0
        for h in range(g):
            for i in range(dim):
                for j in range(dim):
                    total = psi[h, i, j]
                    for c in range(h, k, g):
                        total += filled[c, i, j]
                    new[i, j] = total / divisors[h]
                    step[i, j], covs[h, i, j] = new[i, j] - covs[h, i, j], new[i, j]
                if not new[i, i] > _LEAST_VARIANCE:
                    return DEGENERATE
            if not _factor(new, order, dim, dim, root) > RANK_TOLERANCE:
                return DEGENERATE
            of_cov = 0.0
            for i in range(dim):
                _solve(root, dim, step[i])
            for j in range(dim):
                for i in range(dim):
                    vector[i] = step[i, j]
                of_cov += _solve(root, dim, vector)
            for c in range(h, k, g):
                gain += sizes[c] * (_solve(root, dim, shifts[c]) / 2 + of_cov / 4)
        gain /= sizes.sum()
        # Nearly collinear columns can leave more rounding error in each step than tol allows.
        if gain < tol or last_gain <= gain < _ROUNDING:
            return CONVERGED
        last_gain = gain
    return OUT_OF_ITERATIONS
