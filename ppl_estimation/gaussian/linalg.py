"""Linear algebra. Matrices are judged on their correlations, so that units never matter."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from threadpoolctl import ThreadpoolController

from ..aliases import Array
from ..errors import InputError
from ..validation import as_finite, frozen

RANK_TOLERANCE = 1e-12
"""An eigenvalue of a correlation matrix below this is too near rounding error to be trusted."""

BLOCK_CELLS = 1 << 16
"""512 kB of floats. Work on blocks of this size stays in the processor's cache."""

_controller = cache(ThreadpoolController)
"""It finds the libraries that are loaded, which include SciPy's own BLAS."""
_NARROW = 128
"""A judgement on the width from which sharing a product among threads begins to pay."""


def standardise(matrix: Array) -> tuple[Array, Array]:
    """Split a covariance into D R D. Returns R and the diagonal of D, which is 1 for no spread."""
    scale = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    scale = np.where(scale > 0, scale, 1.0)
    return matrix / scale[..., :, None] / scale[..., None, :], scale


def is_positive_definite(matrix: Array) -> bool:
    """Tell whether a symmetric matrix has full rank, beyond rounding, in any units."""
    return bool(np.linalg.eigvalsh(standardise(matrix)[0])[0] > RANK_TOLERANCE)


def first_dependent_column(matrix: Array) -> int:
    """Find the first column of a singular covariance that those before it determine."""
    return next(i for i in range(len(matrix)) if not is_positive_definite(matrix[: i + 1, : i + 1]))


def as_covariance(value: ArrayLike, name: str, dim: int, *, singular_ok: bool = False) -> Array:
    """Return a read-only, symmetric, positive definite (or semidefinite) matrix."""
    matrix = as_finite(value, name, (dim, dim))
    correlation = standardise(matrix)[0]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-8):
        raise InputError(f"{name} is not symmetric")
    if singular_ok:
        if np.linalg.eigvalsh(correlation)[0] < -1e-8:
            raise InputError(f"{name} is not positive semidefinite")
    elif not is_positive_definite(matrix):
        raise InputError(f"{name} is not positive definite")
    return frozen(symmetrise(matrix))


def symmetrise(matrix: Array) -> Array:
    """Remove the asymmetry that rounding leaves in a matrix, or in each of a stack."""
    return (matrix + np.swapaxes(matrix, -1, -2)) / 2


def inverse(matrix: Array) -> Array:
    """Invert a positive definite matrix."""
    correlation, scale = standardise(matrix)
    inverted = linalg.cho_solve(linalg.cho_factor(correlation), np.eye(len(matrix)))
    return symmetrise(inverted / np.outer(scale, scale))


def log_det(matrix: Array) -> float:
    """Return the log determinant of a positive definite matrix."""
    return float(2 * np.log(np.diagonal(np.linalg.cholesky(matrix))).sum())


def root_rows(scatter: Array) -> Array:
    """Return square R with RᵀR = scatter. A direction that is only rounding error gets zero."""
    correlation, scale = standardise(scatter)
    values, vectors = np.linalg.eigh(correlation)
    values = np.where(values > RANK_TOLERANCE, values, 0.0)
    return (vectors * np.sqrt(values)).T * np.where(np.diagonal(scatter) > 0, scale, 0.0)


def triangularise(*blocks: Array) -> Array:
    """Return square upper-triangular R, diagonal ≥ 0, with the cross-products of all rows."""
    width = blocks[0].shape[1]
    root: Any = np.linalg.qr(np.vstack([*blocks, np.zeros((width, width))]), mode="r")
    return root * np.where(np.diagonal(root) < 0, -1.0, 1.0)[:, None]


@contextmanager
def one_thread_if_narrow(dim: int) -> Iterator[None]:
    """Hold BLAS to one thread during work on blocks of ``dim`` columns, if those are few.

    Sharing out a small product costs more than it saves, and the threads then spin on cores that a
    sampler needs. The setting is the whole process's, so only the main thread touches it.
    """
    if dim > _NARROW or threading.current_thread() is not threading.main_thread():
        yield
    else:
        with _controller().limit(limits=1, user_api="blas"):
            yield
