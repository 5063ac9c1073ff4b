"""The maximum-likelihood mean and covariance, by EM where cells are missing."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..aliases import Array, Columns
from ..errors import EstimationWarning, InputError
from ..validation import (
    as_count,
    as_finite,
    as_positive,
    as_rows,
    column_name,
    frozen,
    reject_non_finite,
)
from .em import Status
from .linalg import (
    RANK_TOLERANCE,
    first_dependent_column,
    is_positive_definite,
    log_det,
    standardise,
)
from .missing import MAX_ITER, TOL, complete
from .patterns import PatternStats, split_by_pattern
from .shapes import get_shape
from .stats import GaussianStats, column_order


@dataclass(frozen=True, eq=False)
class GaussianFit:
    """What :func:`maximum_likelihood` returns.

    Attributes
    ----------
    mean : array of shape (d,)
    cov : array of shape (d, d)
    log_likelihood : float
        Of the values that are present, at ``mean`` and ``cov``. Infinite if the fit is degenerate.
    n : float
        The number of rows with at least one value.
    columns : tuple of str or None
    status : {"converged", "out_of_iterations", "degenerate"}
        A degenerate fit has a singular covariance.
    history : array
        The log-likelihood at the start of EM and after each iteration. Empty for complete rows.
    """

    mean: Array
    cov: Array
    log_likelihood: float
    n: float
    columns: Columns | None
    status: Status
    history: Array = field(repr=False)

    def impute(self, x: Any) -> tuple[Array, Array]:
        """Give each missing cell its mean and variance, conditional on the rest of its row.

        Returns
        -------
        filled, variance : arrays with the rows and columns of ``x``
            A cell that was present is unchanged, and has variance 0. The variance treats the
            fitted parameters as known.
        """
        rows, columns = as_rows(x)
        if np.isinf(rows).any():
            reject_non_finite(rows, columns)
        order = column_order(self.columns, len(self.mean), columns, rows.shape[1])
        mean, cov = self.mean[order], self.cov[np.ix_(order, order)]
        correlation, scale = standardise(cov)
        filled, variance = rows.copy(), np.zeros_like(rows)
        for pattern, index in split_by_pattern(rows):
            has = np.array(pattern, dtype=int)
            lacks = np.setdiff1d(np.arange(len(mean)), has)
            precision = np.linalg.pinv(correlation[np.ix_(has, has)], RANK_TOLERANCE, True)
            cross = cov[np.ix_(has, lacks)] / scale[has, None]
            slopes = precision @ cross
            standard = (rows[np.ix_(index, has)] - mean[has]) / scale[has]
            filled[np.ix_(index, lacks)] = mean[lacks] + standard @ slopes
            variance[np.ix_(index, lacks)] = cov[lacks, lacks] - np.sum(cross * slopes, axis=0)
        return filled, np.maximum(variance, 0)


def maximum_likelihood(
    x: Any, covariance: str = "full", *, ddof: float = 0, max_iter: int = MAX_ITER, tol: float = TOL
) -> GaussianFit:
    """Estimate the mean and covariance of one Gaussian from every value that is present.

    Missing values are assumed to be missing at random: whether a cell is missing may depend on
    the cells that its row has, but not on its own value.

    Parameters
    ----------
    x : array, data frame or GaussianStats
        Rows, in which NaN marks a missing cell. A vector is one column. A row with no values is
        left out with a warning, and a column with none is refused.
    covariance : {"full", "diagonal", "shared"}
        For one Gaussian, "shared" is the same as "full".
    ddof : float
        The scatter is divided by n − ddof, so 1 gives the unbiased covariance. For complete rows.
    max_iter : int
    tol : float
        EM stops when an iteration raises the log-likelihood by less than this for each row.

    References
    ----------
    Dempster, Laird and Rubin (1977). Maximum likelihood from incomplete data via the EM algorithm.
    JRSS B 39, 1–38.

    Examples
    --------
    >>> rows = [[0, 2], [1, 0], [2, 2], [np.nan, 4]]
    >>> fit = maximum_likelihood(rows, covariance="diagonal")
    >>> fit.mean, fit.cov.diagonal().round(4), fit.status
    (array([1., 2.]), array([0.6667, 2.    ]), 'converged')
    >>> filled, variance = fit.impute(rows)
    >>> filled[3], variance[3].round(4)
    (array([1., 4.]), array([0.6667, 0.    ]))
    """
    shape, stats = get_shape(covariance), _summarise(x)
    max_iter, ddof = as_count(max_iter, "max_iter"), float(as_finite(ddof, "ddof", ()))
    tol = tol if tol == 0 else as_positive(tol, "tol")
    status: Status
    if _is_complete(stats):
        if not 0 <= ddof < stats.n:
            raise InputError(f"ddof must be from 0 to below the {stats.n:g} row(s), not {ddof:g}")
        whole, history, status = stats.complete, np.empty(0), "converged"
    elif ddof:
        raise InputError("ddof must be 0 when cells are missing, since no divisor is then unbiased")
    else:
        whole, history, status = complete(stats, shape, max_iter, tol)
        if shape.name != "diagonal":
            _warn_of_unseen_pairs(stats)

    (cov,) = shape.covariances([whole], ddof)
    if status == "degenerate" or not is_positive_definite(cov):
        status, log_likelihood = "degenerate", np.inf
        _warn(f"the fit is degenerate, and its likelihood has no bound: {_why(cov, stats.columns)}")
    elif history.size:
        log_likelihood = history[-1]
    else:
        per_row = log_det(cov) + whole.dim * np.log(2 * np.pi)
        log_likelihood = -(whole.n * per_row + (whole.n - ddof) * whole.dim) / 2
    if status == "out_of_iterations":
        _warn(f"EM had not converged after {max_iter} iteration(s); raise max_iter")
    return GaussianFit(
        whole.mean, frozen(cov), float(log_likelihood), whole.n, whole.columns, status, history
    )


def completed_stats(stats: PatternStats, covariance: str = "full") -> GaussianStats:
    """Return the expected statistics of the complete table at the EM optimum.

    They count filled cells as seen, so a posterior built on them is somewhat too narrow. Where
    the rows are too few to bound the likelihood, the scatter is singular.
    """
    if _is_complete(stats):
        return stats.complete
    whole, _, status = complete(stats, get_shape(covariance))
    if status == "out_of_iterations":
        _warn(f"EM had not converged after {MAX_ITER} iterations; too many cells are missing")
    return whole


def _is_complete(stats: PatternStats) -> bool:
    return list(stats.parts) == [tuple(range(stats.dim))]


def _summarise(x: Any) -> PatternStats:
    if isinstance(x, GaussianStats):
        x = PatternStats.of(x)
    elif not isinstance(x, PatternStats):
        rows, columns = as_rows(x)
        x = PatternStats.from_rows(rows, columns=columns)
        if 0 < x.n < len(rows):
            _warn(f"{len(rows) - x.n} row(s) of x have no values, and were left out", depth=2)
    if not x.n:
        raise InputError("x has no values")
    return x


def _warn_of_unseen_pairs(stats: PatternStats) -> None:
    together = np.zeros((stats.dim, stats.dim), dtype=bool)
    for pattern in stats.parts:
        together[np.ix_(pattern, pattern)] = True
    if not together.all():
        first, second = (column_name(stats.columns, i) for i in np.argwhere(~together)[0])
        _warn(f"no row has both {first} and {second}, so their covariance is arbitrary", depth=2)


def _why(cov: Array, columns: Columns | None) -> str:
    if is_positive_definite(cov):
        return "a column has no spread beyond rounding"
    index = first_dependent_column(cov)
    fault = "a linear function of those before it" if cov[index, index] else "constant"
    return f"{column_name(columns, index)} is {fault} in these rows"


def _warn(message: str, depth: int = 1) -> None:
    warnings.warn(message, EstimationWarning, stacklevel=depth + 2)
