"""The loops over rows that no matrix product can do without losing digits."""

import numba
import numpy as np

from ..aliases import Array, Index

_LANES = 64
"""Rows in a tile: a multiple of every vector width, and few enough to stay in the cache."""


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
