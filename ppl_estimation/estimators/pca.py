"""Principal components, from ``GaussianStats``."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ..aliases import Array
from ..errors import InputError
from ..gaussian.partitions import is_partitioned
from ..gaussian.stats import GaussianStats, stats_of_rows
from ..validation import as_finite, as_floats
from .inputs import check_rows, check_weights, fitted_columns, record_columns
from .projection import Axes, Projection, count_components, fix_signs, independent_axes


class PCA(Projection):
    """Principal component analysis in one pass, right at any offset.

    Parameters
    ----------
    n_components : int or float, optional
        How many to keep, or the share of the variance (between 0 and 1) that they must reach. The
        default is as many as there are columns or rows, or with ``whiten`` the rank.
    standardize : bool
        Divide each column by its standard deviation first, which analyses the correlations.
    whiten : bool
        Give every component variance 1.
    ddof : float
        Variances are sums of squares divided by n − ddof.

    Attributes
    ----------
    components_ : array of shape (n_components, d)
        Orthonormal. The largest entry of each is positive.
    explained_variance_, explained_variance_ratio_ : arrays of shape (n_components,)
    mean_, scale_ : arrays of shape (d,)
        What is subtracted from each column, and what it is then divided by.
    rank_ : int
        The number of directions in which the rows vary beyond rounding, whatever the units.

    References
    ----------
    Duda, Hart and Stork (2001). Pattern Classification, 2nd edition, section 3.8.

    Examples
    --------
    >>> pca = PCA().fit(np.array([[0, 0], [1, 1], [2, 2]]) + 1e9)
    >>> pca.explained_variance_, pca.rank_
    (array([2., 0.]), 1)
    """

    def __init__(
        self,
        n_components: float | None = None,
        standardize: bool = False,
        whiten: bool = False,
        *,
        ddof: float = 1,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.whiten = whiten
        self.ddof = ddof

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to an array or data frame (Dask's too) or to ``GaussianStats``.

        A weight counts as that many copies of its row.
        """
        self.__dict__.pop("_stats", None)
        self.partial_fit(X, sample_weight=sample_weight)._solve_now()
        return self

    def partial_fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of ``fit`` on all rows so far."""
        first = not self.__sklearn_is_fitted__()
        if is_partitioned(X):
            X, sample_weight = GaussianStats.from_data(X, sample_weight), None
        if not isinstance(X, GaussianStats):
            rows = check_rows(self, X, reset=first, scan=False)
            X = stats_of_rows(rows, check_weights(sample_weight, rows), fitted_columns(self))
        elif sample_weight is not None:
            raise InputError("sample_weight cannot be applied to GaussianStats, only to rows")
        else:
            record_columns(self, X.dim, X.columns, reset=first)
        self._stats: GaussianStats = X if first else self._stats + X
        self.__dict__.pop("_axes", None)
        return self

    def _covariance(self) -> tuple[Array, Array]:
        """Return the matrix to analyse, and the divisor of each column."""
        stats, ddof = self._stats, float(as_finite(self.ddof, "ddof", ()))
        if not 0 <= ddof < stats.n:
            raise InputError(
                f"ddof={ddof:g} must be from 0 to below the {stats.n:g} sample(s) in X"
            )
        cov = stats.cov(ddof)
        if self.standardize:
            return stats.corr(), np.sqrt(np.diagonal(cov))
        return cov, np.ones(stats.dim)

    def _solve(self) -> Axes:
        cov, scale = self._covariance()
        dim = len(cov)
        # The eigenvectors come from a square root with its widest columns first. Decomposing the
        # covariance itself would lose the small components of columns in very different units.
        values, vectors, spread = independent_axes(cov)
        rank, order = len(values), np.argsort(-np.diagonal(cov), kind="stable")
        root = np.zeros((dim, dim))
        root[:, :rank] = (spread[:, None] * vectors * np.sqrt(values))[order]
        upper, pivots = linalg.qr(root.T, mode="r", pivoting=True)
        axes, sds, _ = linalg.svd(upper.T, lapack_driver="gesvd")
        components = fix_signs(axes[np.argsort(order[pivots])].T)
        variances = np.where(np.arange(dim) < rank, sds**2, 0.0)
        shares = variances / (variances.sum() or 1.0)

        count = self._count(shares, rank)
        components, variances = components[:count], variances[:count]
        matrix = (components / scale).T / (np.sqrt(variances) if self.whiten else 1.0)
        self._scale, self._whitened = scale, self.whiten
        return Axes(self._stats.mean, matrix, components, variances, shares[:count], rank)

    def _count(self, shares: Array, rank: int) -> int:
        wanted = self.n_components
        if isinstance(wanted, float) and 0 < wanted < 1:
            wanted = max(min(int(np.searchsorted(np.cumsum(shares), wanted)) + 1, rank), 1)
        if self.whiten:
            why = "whitening needs variance, and the rank of the data"
            return count_components(wanted, max(rank, 1), rank, why)
        default = max(min(len(shares), int(self._stats.n)), rank, 1)
        return count_components(wanted, default, len(shares), "the columns")

    @property
    def scale_(self) -> Array:
        self._axes  # noqa: B018
        return self._scale

    def inverse_transform(self, X: Any) -> Array:
        """Return the rows, in the first units, that lie along the components and map to ``X``."""
        axes, scores = self._axes, as_floats(X, "X")
        if scores.ndim != 2 or scores.shape[1] != self.n_components_:
            raise InputError(
                f"X must have {self.n_components_} column(s), not shape {scores.shape}"
            )
        if self._whitened:
            scores = scores * np.sqrt(axes.variances)
        return axes.mean + scores @ (axes.components * self._scale)
