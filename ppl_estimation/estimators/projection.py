"""What PCA and Fisher's discriminant share: centring, then one matrix."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array
from ..errors import InputError
from ..gaussian.linalg import BLOCK_CELLS, RANK_TOLERANCE, one_thread_if_narrow, standardise
from ..validation import as_count, reject_non_finite
from .inputs import by_partition, check_rows, fitted_columns


class Axes(NamedTuple):
    """Rows map to ``(x − mean) @ matrix``. The other fields are the estimator's attributes."""

    mean: Array
    matrix: Array
    components: Array
    variances: Array
    shares: Array
    rank: int


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A transformer that keeps statistics, and finds its axes from them when they are needed."""

    @abstractmethod
    def _solve(self) -> Axes: ...

    @cached_property
    def _axes(self) -> Axes:
        check_is_fitted(self)
        return self._solve()

    def _solve_now(self) -> None:
        """Raise any fault at ``fit``, and leave the estimator unfitted if there is one."""
        try:
            self._axes  # noqa: B018
        except InputError:
            del self.__dict__["_stats"]
            raise

    @by_partition
    def transform(self, X: Any) -> Array:
        """Project rows onto the components."""
        rows = check_rows(self, X, reset=False, scan=False)
        mean, matrix = self._axes[:2]
        result, step = np.empty((len(rows), matrix.shape[1])), max(BLOCK_CELLS // len(mean), 128)
        with np.errstate(all="ignore"), one_thread_if_narrow(len(mean)):
            for start in range(0, len(rows), step):
                at = slice(start, start + step)
                np.matmul(rows[at] - mean, matrix, out=result[at])
                # A cell that is not finite spoils all of its row's result, which saves a scan.
                if not np.isfinite(result[at, :1]).all():
                    reject_non_finite(rows, fitted_columns(self))
        return result

    @property
    def mean_(self) -> Array:
        return self._axes.mean

    @property
    def components_(self) -> Array:
        return self._axes.components

    @property
    def explained_variance_(self) -> Array:
        return self._axes.variances

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._axes.shares

    @property
    def rank_(self) -> int:
        return self._axes.rank

    @property
    def n_components_(self) -> int:
        return len(self._axes.components)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return "_stats" in vars(self)


def independent_axes(scatter: Array) -> tuple[Array, Array, Array]:
    """Return the eigenvalues and vectors of the correlations beyond rounding, and the scales."""
    correlation, scale = standardise(scatter)
    values, vectors = np.linalg.eigh(correlation)
    kept = values > RANK_TOLERANCE
    return values[kept], vectors[:, kept] * (np.diagonal(scatter) > 0)[:, None], scale


def fix_signs(components: Array, scale: Array | float = 1.0) -> Array:
    """Make the largest entry of each row positive, once scaled. Of near ties, the first decides."""
    sizes = np.abs(components * scale)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-6)).argmax(axis=1)
    return components * np.sign(components[np.arange(len(components)), largest])[:, None]


def count_components(wanted: float | None, default: int, most: int, why: str) -> int:
    """Check the argument ``n_components``."""
    count = default if wanted is None else as_count(wanted, "n_components")
    if count > most:
        raise InputError(f"n_components is {count}, but {why} allow(s) at most {most}")
    return count
