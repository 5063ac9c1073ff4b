"""Linear regression with unknown noise.

The state is a triangular root of the precision, and updates are QR decompositions. Forming XᵀX
would square the condition number, and lose half the digits.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from ..aliases import Array, Columns, Distribution, Values
from ..errors import InputError
from ..gaussian.linalg import as_covariance, root_rows, triangularise
from ..gaussian.stats import GaussianStats, column_order, take_columns
from ..targets.exact import normal_scores
from ..validation import (
    as_count,
    as_finite,
    as_positive,
    as_vector,
    column_name,
)
from .design import INTERCEPT, Design
from .family import Conjugate, NoiseVariance, as_non_negative
from .regression_data import RegressionData, RegressionLikelihood, design_of

_RANK_TOLERANCE = 1e-13
"""The smallest singular value, for columns of unit length, that is told from rounding error."""


class ConjugateRegression(Conjugate):
    """The normal-inverse-gamma prior for a linear regression with unknown noise.

    ``sigma2 ~ InvGamma(alpha, beta)`` and ``coef ~ N(mean, sigma2 · precision⁻¹)``, for rows
    ``y ~ N(X @ coef, sigma2)``. For an intercept, give X a column of ones. One that ``estimate``
    or ``report`` saved remembers its formula and levels, so ``update`` and ``predictive`` also
    take a data frame with the table's own columns.

    Parameters
    ----------
    mean : array of shape (p,)
        The centre of the coefficients.
    precision : array of shape (p, p)
        Their precision, in units of 1 / sigma2.
    alpha, beta : float
        The shape and the scale of ``sigma2``, as in ``scipy.stats.invgamma``.

    References
    ----------
    Gelman and others (2013). Bayesian Data Analysis, 3rd edition, chapter 14.

    Examples
    --------
    >>> X = [[1.0, 0.0], [1.0, 1.0], [1.0, 2.0], [1.0, 3.0]]
    >>> ConjugateRegression.noninformative(dim=2).update((X, [1.0, 3.0, 4.0, 8.0])).mean
    array([0.7, 2.2])
    """

    alpha: float
    beta: float
    _root: Array
    _root_mean: Array
    _design: Design | None = None
    _fields = ("mean", "precision", "alpha", "beta")
    _likelihood = RegressionLikelihood
    _description = "a linear regression"

    def __init__(self, mean: ArrayLike, precision: ArrayLike, alpha: float, beta: float) -> None:
        mean = as_vector(mean, "mean")
        root = np.linalg.cholesky(as_covariance(precision, "precision", len(mean))).T
        self._set(
            _root=root,
            _root_mean=root @ mean,
            alpha=as_positive(alpha, "alpha"),
            beta=as_positive(beta, "beta"),
        )

    @classmethod
    def noninformative(cls, dim: int) -> Self:
        """Return the prior ∝ 1 / sigma2 for ``dim`` columns of X. It needs dim + 1 rows."""
        zeros = np.zeros((as_count(dim, "dim"),) * 2)
        flat = cls._restore(root=zeros, root_mean=zeros[0], alpha=-dim / 2, beta=0)
        return flat._with(log_evidence=None)

    @property
    def mean(self) -> Array:
        """The centre of the coefficients."""
        self._require_proper()
        return linalg.solve_triangular(self._root, self._root_mean)

    @property
    def precision(self) -> Array:
        """The precision of the coefficients, in units of 1 / sigma2."""
        return self._root.T @ self._root

    @property
    def dim(self) -> int:
        return len(self._root)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"coef": (self.dim,), "sigma2": ()}

    @property
    def formula(self) -> str | None:
        """The formula that this was fitted with, if any."""
        return self._design.formula if self._design else None

    def update(self, data: Any, y: ArrayLike | None = None, *, allow_repeats: bool = False) -> Self:
        """Return the posterior after more rows.

        Parameters
        ----------
        data : (X, y), GaussianStats of the columns of X followed by y, or a data frame
            ``update(X, y)`` works too. Rows keep more digits than statistics do when the
            columns are nearly collinear.
        allow_repeats : bool
            Go on though a loaded posterior has learnt from these rows, which then count twice.
        """
        return super().update(data if y is None else (data, y), allow_repeats=allow_repeats)

    def predictive(self, X: Any) -> Distribution:
        """Return the distribution of y at each row of X, a frozen ``scipy.stats.t``."""
        rows = as_finite(self._rows(X, "X")[0], "X")
        return self._student(rows[0] if self.dim > 1 and np.ndim(X) == 1 else rows, noise=1)

    def _rows(self, data: Any, name: str = "x") -> tuple[Array, Columns | None]:
        """Take X as it is, or make it from a table's own columns."""
        design, columns = self._design, self.columns or ()
        if not hasattr(data, "columns") or set(data.columns) == set(columns) or not len(data):
            return super()._rows(data, name)
        if design is None and columns[:1] == (INTERCEPT,) and INTERCEPT not in data.columns:
            design = Design(None, columns[1:], ())
        if design is None:
            return super()._rows(data, name)
        rows, names = design.matrix(
            design.read(data, design.predictors, self._provenance.reading), len(data)
        )
        require_columns(self, names)
        return rows, names

    def _document(self) -> dict[str, Any]:
        return super()._document() | ({"design": self._design.document()} if self._design else {})

    def _title(self) -> str | None:
        title = super()._title()
        return f"{title}: {self.formula}" if title and self.formula else title

    def _student(self, rows: Array, noise: float) -> Distribution:
        centre = rows @ self.mean
        leverage = np.sum(linalg.solve_triangular(self._root, rows.T, trans="T") ** 2, axis=0)
        return stats.t(2 * self.alpha, centre, np.sqrt((noise + leverage) * self.beta / self.alpha))

    def _shortfall(self) -> str | None:
        if self.alpha <= 0:
            return self._too_few_rows(self.dim + 1)
        # A proper prior keeps beta above zero, however well the predictors fit.
        root = pseudo_rows(self) if self.log_evidence is None else self._root
        if _has_full_rank(root):
            return None
        index = next(i for i in range(len(root)) if not _has_full_rank(root[: i + 1, : i + 1]))
        if index == self.dim:
            return "the predictors fit y to within rounding, so its noise needs a proper prior"
        return (
            f"{column_name(self.columns, index)} is a linear function of those before it; "
            "leave it out, or give a proper prior on the data's scale"
        )

    def _flat(self) -> Self:
        return self.noninformative(self.dim)._with(columns=self.columns, _design=self._design)

    def _summarise(self, data: Any) -> RegressionData:
        if isinstance(data, RegressionData):
            return data
        if isinstance(data, GaussianStats):
            if not data.n:
                raise InputError("the data have no rows")
            names = data.columns and data.columns[:-1]
            data = take_columns(
                data, [*column_order(names, data.dim - 1, self.columns, self.dim), self.dim]
            )
            n, mean, spread = data.n, data.mean, root_rows(data.scatter)
            columns = self.columns or names
        else:
            design, y, columns = design_of(self, data)
            rows = np.column_stack([design, y])
            shift = (rows - rows[0]).mean(axis=0)
            n, mean, spread = len(rows), rows[0] + shift, rows - rows[0] - shift
        return RegressionData(n, triangularise(np.sqrt(n) * mean[None], spread), columns)

    def _powered(self, power: float) -> Self:
        return self._with(
            _root=self._root * power**0.5,
            _root_mean=self._root_mean * power**0.5,
            alpha=power * self.alpha + (power - 1) * (1 + self.dim / 2),
            beta=power * self.beta,
        )

    def _condition(self, summary: RegressionData) -> Self:
        root = triangularise(summary.root, pseudo_rows(self))
        return self._with(
            _root=root[:-1, :-1],
            _root_mean=root[:-1, -1],
            alpha=self.alpha + summary.n / 2,
            beta=float(root[-1, -1] ** 2 / 2),
        )

    def _half_log_det(self) -> float:
        return np.log(np.diagonal(self._root)).sum()

    def _log_normaliser(self) -> float:
        return special.gammaln(self.alpha) - self.alpha * np.log(self.beta) - self._half_log_det()

    def _log_marginal(self, summary: RegressionData, posterior: Self) -> float:
        ratio = posterior._log_normaliser() - self._log_normaliser()
        return float(ratio - summary.n / 2 * np.log(2 * np.pi))

    def _marginal(self, name: str) -> Distribution:
        if name == "coef":
            return self._student(np.eye(self.dim), noise=0)
        return stats.invgamma(self.alpha, scale=self.beta)

    def _sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        sigma2 = self.beta / rng.gamma(self.alpha, size=size)
        noise = linalg.solve_triangular(self._root, rng.standard_normal((self.dim, size)))
        return {"coef": self.mean + (noise * np.sqrt(sigma2)).T, "sigma2": sigma2}

    def _coef_scores(self, values: Values) -> Array:
        return (values["coef"] - self.mean) @ self._root.T / np.sqrt(values["sigma2"])[..., None]

    def _log_density(self, values: Values) -> Array:
        sigma2 = values["sigma2"]
        of_coef = stats.norm.logpdf(self._coef_scores(values)).sum(axis=-1)
        stretch = self._half_log_det() - self.dim / 2 * np.log(sigma2)
        return self._marginal("sigma2").logpdf(sigma2) + of_coef + stretch

    def _scores(self, values: Values) -> Values:
        return {
            "coef": self._coef_scores(values),
            "sigma2": normal_scores(self._marginal("sigma2"), values["sigma2"]),
        }

    def _noise_variances(self) -> dict[str, NoiseVariance]:
        return {"sigma2": NoiseVariance("sigma", self.alpha, self.beta)}

    def _mode(self) -> dict[str, Any]:
        return {"coef": self.mean, "sigma2": self.beta / (self.alpha + 1 + self.dim / 2)}

    def _state(self) -> dict[str, Any]:
        return {
            "root": self._root,
            "root_mean": self._root_mean,
            "alpha": self.alpha,
            "beta": self.beta,
        }

    @classmethod
    def _restore(cls, **state: Any) -> Self:
        root_mean = as_vector(state["root_mean"], "root_mean")
        dim = len(root_mean)
        root = as_finite(state["root"], "root", (dim, dim))
        if np.tril(root, -1).any() or np.diagonal(root).min() < 0:
            raise InputError("root must be upper triangular, with no negative diagonal entry")
        return cls(np.zeros(dim), np.eye(dim), 1, 1)._with(
            _root=root,
            _root_mean=root_mean,
            alpha=float(as_finite(state["alpha"], "alpha", ())),
            beta=as_non_negative(state["beta"], "beta"),
        )


def pseudo_rows(prior: ConjugateRegression) -> Array:
    """Return the rows of [X y] that a prior is worth. They form an upper triangle."""
    last = np.append(np.zeros(prior.dim), np.sqrt(2 * prior.beta))
    return np.vstack([np.column_stack([prior._root, prior._root_mean]), last])


def saved_design(prior: Conjugate) -> Design | None:
    """Return how a regression reads a table, if it knows."""
    return prior._design if isinstance(prior, ConjugateRegression) else None


def with_design(prior: Conjugate, design: Design, columns: Columns) -> Conjugate:
    """Make a regression remember how it reads a table."""
    return prior._with(_design=design, columns=columns)


def require_columns(prior: Conjugate, names: Columns) -> None:
    """Refuse a design that gives other columns than those of a regression's coefficients."""
    if len(names) != prior.dim or (prior.columns or names) != names:
        own = list(prior.columns) if prior.columns else f"{prior.dim} coefficient(s)"
        raise InputError(f"the prior is for {own}, but the regression has {list(names)}")


def _has_full_rank(root: Array) -> bool:
    lengths = np.hypot.reduce(root, axis=0, initial=0)
    return bool(lengths.all() and linalg.svdvals(root / lengths)[-1] > _RANK_TOLERANCE)
