"""A batch of Gaussians whose precision matrices are diagonal outside a dense core.

In a hierarchy the groups are independent given a few shared parameters. Those are the core and
the groups are leaves, so a factorisation takes time in proportion to the number of groups.
"""

import numpy as np
from scipy.linalg import lapack

from ...aliases import Array, Index, Mask
from .limits import EPSILON


class Gaussians:
    """Centred Gaussians. Every array starts with the batch axis.

    Parameters
    ----------
    core, leaves : ndarray of int
        The indices of the two kinds of coordinate.
    rows : ndarray, shape (batch, core, all)
        The precision's rows for the core.
    diagonal : ndarray, shape (batch, leaves)
        The precision's diagonal for the leaves.

    Attributes
    ----------
    inflation : ndarray, shape (batch, all)
        Each variance over what it would be with all else fixed: infinite if it does not exist.
    """

    def __init__(self, core: Index, leaves: Index, rows: Array, diagonal: Array) -> None:
        self._core, self._leaves = core, leaves
        self._leaf_sd = diagonal**-0.5
        self._slopes = -rows[:, :, leaves] / diagonal[:, None]
        within = rows[:, :, core]
        core_diagonal = np.diagonal(within, axis1=1, axis2=2)
        reduced = within + self._slopes @ rows[:, :, leaves].mT
        self._whitener, self._root, singular = _factorise(reduced, core_diagonal)

        self.variances = self._join(
            (self._root**2).sum(axis=2),
            self._leaf_sd**2 + ((self._root.mT @ self._slopes) ** 2).sum(axis=1),
        )
        inflation = self.variances * self._join(core_diagonal, diagonal)
        self.inflation = np.where(inflation > 0, inflation, np.inf)
        self.rounding = np.where(singular, np.inf, EPSILON * self.inflation.sum(axis=1))
        sds = self._join(np.diagonal(self._root, axis1=1, axis2=2), self._leaf_sd)
        self.log_volume = np.log(np.sqrt(2 * np.pi) * sds).sum(axis=1)

    def _join(self, core: Array, leaves: Array) -> Array:
        joined = np.empty((*core.shape[:-1], len(self._core) + len(self._leaves)))
        joined[..., self._core], joined[..., self._leaves] = core, leaves
        return joined

    def colour(self, scores: Array) -> Array:
        """Turn independent scores of shape (batch, draws, all) into deviations from the mean."""
        core = scores[..., self._core] @ self._root.mT
        leaves = core @ self._slopes + scores[..., self._leaves] * self._leaf_sd[:, None]
        return self._join(core, leaves)

    def whiten(self, deviations: Array) -> Array:
        """Invert :meth:`colour`."""
        core = deviations[..., self._core]
        leaves = (deviations[..., self._leaves] - core @ self._slopes) / self._leaf_sd[:, None]
        return self._join(core @ self._whitener.mT, leaves)

    def solve(self, vectors: Array) -> Array:
        """Multiply one vector for each Gaussian by its covariance."""
        leaves = vectors[:, None, self._leaves]
        core = (vectors[:, None, self._core] + leaves @ self._slopes.mT) @ self._root
        return self.colour(self._join(core, leaves * self._leaf_sd[:, None]))[:, 0]


def _factorise(precisions: Array, diagonals: Array) -> tuple[Array, Array, Mask]:
    """Return lower-triangular W with WᵀW = precision, its inverse, and which ones are singular.

    A singular matrix is nudged, so that its factor still shows which directions are to blame.
    """
    whiteners, roots = np.empty_like(precisions), np.empty_like(precisions)
    singular = np.zeros(len(precisions), dtype=bool)
    for i, backwards in enumerate(precisions[:, ::-1, ::-1]):
        upper, singular[i] = lapack.dpotrf(backwards)
        if singular[i]:
            nudge = np.diag(1e-12 * np.abs(diagonals[i, ::-1]) + 1e-300)
            upper = lapack.dpotrf(backwards + nudge)[0]
        whiteners[i], roots[i] = upper[::-1, ::-1], lapack.dtrtri(upper)[0][::-1, ::-1]
    return whiteners, roots, singular


def split_core(linked: Mask) -> tuple[Index, Index]:
    """Choose many leaves, no two of them linked. Returns the core, never empty, and the leaves."""
    is_leaf = np.zeros(len(linked), dtype=bool)
    for index in np.argsort(linked.sum(axis=1), kind="stable")[:-1]:
        is_leaf[index] = not (linked[index] & is_leaf).any()
    return np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)
