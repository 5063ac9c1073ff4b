"""A mixture of Gaussians, fitted by EM."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array, Index
from ..gaussian.em import Expectation, Parameters
from ..validation import as_count
from .em_estimator import LatentGaussians, warn
from .em_table import StandardTable, exponentiate
from .inputs import RandomState, by_partition, check_rows, fitted_columns


class _Mixture(NamedTuple):
    """The table of probabilities has one row: the weights."""

    table: StandardTable

    def table_rows(self, k: int) -> int:
        return 1

    def expect(self, parameters: Parameters) -> Expectation:
        shares = self.table.log_densities(parameters)
        shares += np.log(parameters.probabilities).T
        log_likelihood = exponentiate(shares)
        totals = shares.sum(axis=0)
        shares /= totals
        groups = self.table.groups(parameters, shares)
        counts = np.array([[group.n for group in groups]], dtype=float)
        return Expectation(log_likelihood + np.log(totals).sum(), groups, counts)


class GaussianMixture(DensityMixin, LatentGaussians):
    """A mixture of Gaussians, whose fit does not depend on the columns' units or origin.

    NaN marks a missing cell, and is assumed to be missing at random. Components are in
    ascending order of their mean in the first column.

    Parameters
    ----------
    n_components : int or None
        None chooses the number with the lowest BIC.
    covariance : {"full", "shared", "diagonal"}
    random_state : int, generator or None
    rule : {"auto", "ml", "map"}
        "map" puts a weak conjugate prior on the data's own scale, under which no component can
        collapse. "auto" gives the ML fit where there is one, and else warns and gives the MAP fit.
    max_components : int
        The most that BIC may choose.
    n_init : int
        The number of starts.
    max_iter : int
    tol : float
        EM stops when an iteration gains less than this for each row. 0 runs every iteration.

    Attributes
    ----------
    weights_ : array of shape (k,)
    means_ : array of shape (k, d)
    covariances_ : array of shape (k, d, d)
        Whole matrices, whatever ``covariance`` is.
    n_components_ : int
    log_likelihood_ : float
        The total over the rows that were fitted.
    status_ : {"converged", "out_of_iterations", "degenerate"}
        Anything but the first also gives a warning.
    converged_ : bool
    rule_ : {"ml", "map"}
    n_iter_ : int
    history_ : array of shape (n_iter + 1,)
        The objective by iteration: the log-likelihood, plus the log prior under "map".
    bics_ : dict
        The BIC for each number of components that was tried. NaN if that fit was degenerate.

    References
    ----------
    Fraley and Raftery (2007). Bayesian regularization for normal mixture estimation and model-based
    clustering. Journal of Classification 24, 155–181.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = np.vstack([rng.normal(8, 1, (100, 2)), rng.normal(0, 1, (300, 2))])
    >>> mixture = GaussianMixture(random_state=0).fit(x)
    >>> mixture.n_components_, mixture.weights_.round(2), mixture.status_
    (2, array([0.75, 0.25]), 'converged')
    >>> mixture.predict([[np.nan, 7.5]])
    array([1])
    """

    _noun = "component"

    def __init__(
        self,
        n_components: int | None = None,
        covariance: str = "full",
        random_state: RandomState = None,
        *,
        rule: str = "auto",
        max_components: int = 10,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-9,
    ) -> None:
        self.n_components = n_components
        self.covariance = covariance
        self.random_state = random_state
        self.rule = rule
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit to every value in ``X``. A row with no values is left out with a warning."""
        rows = check_rows(self, X, reset=True)
        model = _Mixture(StandardTable(rows, fitted_columns(self)))
        if empty := np.isnan(rows).all(axis=1).sum():
            warn(f"{empty} row(s) of X have no values, and were left out")
        (weights,), _, order = self._fit(model, self.n_components, self.max_components)
        self.weights_, self.n_components_ = weights[order], len(order)
        return self

    def fit_predict(self, X: Any, y: None = None) -> Index:
        """Fit, and return each row's most probable component."""
        return self.fit(X).predict(X)

    @by_partition
    def predict(self, X: Any) -> Index:
        """Return each row's most probable component."""
        return self.predict_proba(X).argmax(axis=1)

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Return the responsibilities (n, k). A row with no values gets the weights."""
        return special.softmax(self._log_joint(check_rows(self, X, reset=False)), axis=1)

    @by_partition
    def score_samples(self, X: Any) -> Array:
        """Return the log density of the cells that each row has."""
        return special.logsumexp(self._log_joint(check_rows(self, X, reset=False)), axis=1)

    def score(self, X: Any, y: None = None) -> float:
        """Return the mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on these rows. Lower is better."""
        return self._bic(self.score_samples(X).sum(), check_rows(self, X, reset=False), 1)

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> tuple[Array, Index]:
        """Draw rows, and return them with their components. The seed defaults to the fit's."""
        check_is_fitted(self)
        rng = self._generator(random_state)
        labels = rng.choice(len(self.weights_), as_count(n_samples, "n_samples"), p=self.weights_)
        return self._emit(labels, rng), labels

    def _log_joint(self, rows: Array) -> Array:
        return self._log_densities(rows) + np.log(self.weights_)
