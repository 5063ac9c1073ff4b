"""The statistics of many complete rows in several groups, from one pass through memory."""

from collections.abc import Sequence

import numpy as np

from ..aliases import Array, Columns, Index
from .stats import GaussianStats, unchecked_stats
from .threads import one_thread_if_narrow

_BLOCK_CELLS = 1 << 16
"""512 kB of floats, which fit the processor's cache."""
_LEAST_GROUP_ROWS = 128
"""A block gives the average group this many rows, so that its matrix product is worth a call."""
_PILOT_ROWS = 32
"""Their mean is the origin of a group's sums, and need only be within about an sd of its own."""


def stats_by_group(
    rows: Array, codes: Index, members: Sequence[Index], columns: Columns | None = None
) -> list[GaussianStats]:
    """Sort and centre each block of rows while it is in the processor's cache.

    ``members`` has the positions of each code's rows, and none is empty. Gives nothing where this
    would be less exact than summarising each group apart, or if a cell is missing.
    """
    from .kernels import centre_by_group

    k, dim = len(members), rows.shape[1]
    step = max(_BLOCK_CELLS // dim, k * max(_LEAST_GROUP_ROWS, dim))
    gaps, totals = np.empty((min(step, len(rows)), dim)), np.zeros((k, dim))
    squares, counts = np.zeros((k, dim, dim)), np.array([len(index) for index in members])
    with np.errstate(invalid="ignore", over="ignore"), one_thread_if_narrow(dim):
        pilots = (rows[index[:: len(index) // _PILOT_ROWS + 1]] for index in members)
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
