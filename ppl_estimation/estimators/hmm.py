"""A hidden Markov model with Gaussian states."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..aliases import Array, Index
from ..errors import InputError
from ..gaussian.em import Expectation, Parameters
from ..validation import as_count, as_finite, as_rows, column_name
from . import hmm_paths
from .em_estimator import LatentGaussians, warn
from .em_table import StandardTable, exponentiate
from .inputs import RandomState, check_rows, fitted_columns

_OUTLIER_GAP, _OUTLIER_VALUES = 3, 20
"""Among at least 20 values, one is extreme if it lies 3 times the others' range beyond them."""

_PLAUSIBLE_SDS = 8
"""Once there are states, a value this close to one of them is not extreme, however rare."""


class _Chain(NamedTuple):
    """The table of probabilities has the start, and then the transitions from each state."""

    table: StandardTable
    bounds: Index

    def table_rows(self, k: int) -> int:
        return k + 1

    def expect(self, parameters: Parameters) -> Expectation:
        shares = self.table.log_densities(parameters)
        log_likelihood = exponentiate(shares)
        counts, totals = np.zeros_like(parameters.probabilities), np.empty(shares.shape[1])
        hmm_paths.expected_counts(parameters.probabilities, shares, self.bounds, counts, totals)
        groups = self.table.groups(parameters, shares)
        return Expectation(log_likelihood + np.log(totals).sum(), groups, counts)


class GaussianHMM(LatentGaussians):
    """A hidden Markov model with Gaussian states, fitted by Baum-Welch.

    Rows are steps in time, and a vector is one column. Several sequences are stacked, and every
    method takes their ``lengths``. NaN marks a missing cell, and a whole step may be missing.
    States are in ascending order of their mean in the first column.

    Parameters
    ----------
    n_states : int or None
        None chooses the number with the lowest BIC, up to ``max_states``.
    covariance, random_state, rule, n_init, max_iter, tol
        As for :class:`GaussianMixture`.
    skip_outliers : bool
        Treat a lone extreme value as missing, with a warning, when learning, smoothing and
        decoding. It would take a state for itself, or decide the states far around it. ``score``
        and ``bic`` count every value.

    Attributes
    ----------
    startprob_ : array of shape (k,)
    transmat_ : array of shape (k, k)
        Row i has the probabilities of moving from state i to each state.
    n_states_ : int
    means_, covariances_, log_likelihood_, status_, converged_, rule_, n_iter_, history_, bics_
        As for :class:`GaussianMixture`.

    References
    ----------
    Rabiner (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77, 257–286.

    Examples
    --------
    >>> flow = [5.1, 4.8, 5.3, np.nan, 4.9, 1.2, 0.8, 1.1, 0.7, 1.0]
    >>> GaussianHMM(2, random_state=0).fit(flow).predict(flow)
    array([1, 1, 1, 1, 1, 0, 0, 0, 0, 0])
    """

    _noun = "state"

    def __init__(
        self,
        n_states: int | None = None,
        covariance: str = "full",
        random_state: RandomState = None,
        *,
        rule: str = "auto",
        max_states: int = 10,
        skip_outliers: bool = True,
        n_init: int = 10,
        max_iter: int = 1000,
        tol: float = 1e-9,
    ) -> None:
        self.n_states = n_states
        self.covariance = covariance
        self.random_state = random_state
        self.rule = rule
        self.max_states = max_states
        self.skip_outliers = skip_outliers
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Any, y: ArrayLike | None = None, *, lengths: ArrayLike | None = None) -> Self:
        """Learn the parameters by Baum-Welch.

        ``y`` is ignored if it has an entry for each row, as a pipeline's has. Otherwise it is
        taken for ``lengths``.
        """
        rows = self._without_outliers(self._rows(X, reset=True), fitted=False)
        lengths = _lengths_among(y, lengths, len(rows))
        model = _Chain(StandardTable(rows, fitted_columns(self)), _bounds(lengths, len(rows)))
        probabilities, expectation, order = self._fit(model, self.n_states, self.max_states)
        self.startprob_ = probabilities[0, order]
        self.transmat_ = probabilities[np.ix_(order + 1, order)]
        self.n_states_ = len(order)
        for state in np.flatnonzero(expectation.counts[order + 1].sum(axis=1) < 0.5):
            warn(
                f"no step follows the state with mean {self.means_[state, 0]:.4g}, so it is never "
                "left, and the data say nothing of its transitions"
            )
        return self

    def score(
        self, X: Any, y: ArrayLike | None = None, *, lengths: ArrayLike | None = None
    ) -> float:
        """Return the total log-likelihood, by the forward algorithm. ``y`` is as for ``fit``."""
        rows = self._rows(X)
        return hmm_paths.evaluate(*self._trellis(rows, _lengths_among(y, lengths, len(rows))))

    def bic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """Return the Bayesian information criterion on these sequences. Lower is better."""
        return self._bic(self.score(X, lengths=lengths), self._rows(X), len(self.means_) + 1)

    def predict_proba(self, X: Any, lengths: ArrayLike | None = None) -> Array:
        """Return the probability (n, k) of each state at each step, given the whole sequence."""
        return hmm_paths.smooth(*self._trellis(self._without_outliers(self._rows(X)), lengths))

    def decode(self, X: Any, lengths: ArrayLike | None = None) -> tuple[float, Index]:
        """Return the log joint density of the most probable path and the data, and that path."""
        return hmm_paths.viterbi(*self._trellis(self._without_outliers(self._rows(X)), lengths))

    def predict(self, X: Any, lengths: ArrayLike | None = None) -> Index:
        """Return the most probable path, by the Viterbi algorithm."""
        return self.decode(X, lengths)[1]

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> tuple[Array, Index]:
        """Draw one sequence, and return it with its states. The seed defaults to the fit's."""
        cumulative, rng = self._probabilities().cumsum(axis=1), self._generator(random_state)
        states = hmm_paths.walk(cumulative, rng.random(as_count(n_samples, "n_samples")))
        return self._emit(states, rng), states

    def _rows(self, X: Any, reset: bool = False) -> Array:
        if hasattr(X, "to_frame"):
            X = X.to_frame()
        elif not hasattr(X, "columns"):
            X, _ = as_rows(X, "X")
        rows = check_rows(self, X, reset=reset)
        if not reset and rows.shape[1] != (dim := self.means_.shape[1]):
            raise InputError(f"X has {rows.shape[1]} column(s), but means_ has {dim}")
        return rows

    def _probabilities(self) -> Array:
        """Return the start above the transitions. They are checked, since a user may set them."""
        check_is_fitted(self)
        k = len(self.means_)
        start = as_finite(self.startprob_, "startprob_", (k,))
        table = np.vstack([start, as_finite(self.transmat_, "transmat_", (k, k))])
        if table.min() < 0 or not np.allclose(table.sum(axis=1), 1):
            raise InputError("startprob_ and each row of transmat_ must be probabilities of sum 1")
        return table

    def _trellis(self, rows: Array, lengths: ArrayLike | None) -> tuple[Array, Array, Array, Index]:
        with np.errstate(divide="ignore"):
            table = np.log(self._probabilities())
        logs = np.ascontiguousarray(self._log_densities(rows))
        return table[0], table[1:], logs, _bounds(lengths, len(rows))

    def _without_outliers(self, rows: Array, fitted: bool = True) -> Array:
        for index in range(rows.shape[1] if self.skip_outliers else 0):
            while (step := _lone_outlier(rows[:, index])) is not None:
                if fitted and self._is_plausible(rows[step, index], index):
                    break
                warn(
                    f"{column_name(fitted_columns(self), index)} has the extreme value "
                    f"{rows[step, index]:g} at step {step + 1} (from 1); it is treated as missing",
                    depth=2,
                )
                rows = rows.copy()
                rows[step, index] = np.nan
        return rows

    def _is_plausible(self, value: float, column: int) -> bool:
        sds = np.sqrt(self.covariances_[:, column, column])
        return bool(np.any(np.abs(value - self.means_[:, column]) <= _PLAUSIBLE_SDS * sds))


def _lone_outlier(column: Array) -> int | None:
    """Find the value, if there is one, that lies far beyond all the others."""
    values = column[~np.isnan(column)]
    if len(values) < _OUTLIER_VALUES:
        return None
    lowest, low, high, highest = np.partition(values, [0, 1, -2, -1])[[0, 1, -2, -1]]
    for value, gap in [(highest, highest - high), (lowest, low - lowest)]:
        if gap > _OUTLIER_GAP * (high - low) > 0:
            return int(np.argmax(column == value))
    return None


def _lengths_among(y: ArrayLike | None, lengths: ArrayLike | None, steps: int) -> ArrayLike | None:
    """Tell a target from lengths, which have an entry for each step only if all of them are 1."""
    if y is None:
        return lengths
    if np.shape(y)[:1] == (steps,):
        return y if lengths is None and np.array_equal(y, np.ones(steps)) else lengths
    if lengths is not None:
        raise InputError(f"with lengths given, y must have an entry for each of the {steps} rows")
    return y


def _bounds(lengths: ArrayLike | None, steps: int) -> Index:
    sizes = np.atleast_1d(np.asarray(steps if lengths is None else lengths))
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or np.any(sizes < 1) or sizes.sum() != steps:
        raise InputError(
            f"lengths must be positive whole numbers that sum to the {steps} rows of X"
        )
    return np.cumsum([0, *sizes], dtype=np.intp)
