"""What the mixture and the hidden Markov model share as scikit-learn estimators."""

import warnings
from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from ..aliases import Array, Index
from ..errors import EstimationWarning, InputError
from ..gaussian.densities import log_densities
from ..gaussian.em import Expectation
from ..gaussian.linalg import first_dependent_column, is_positive_definite
from ..gaussian.shapes import get_shape
from ..gaussian.stats import summarise_rows
from ..validation import as_count, as_positive, column_name
from .em_search import RULES, Candidate, LatentModel, Search, best_of, count_parameters
from .em_table import StandardTable
from .inputs import RandomState, as_generator, fitted_columns


class LatentGaussians(BaseEstimator):
    """Several Gaussians, of which an unseen one gives each row."""

    covariance: str
    random_state: RandomState
    rule: str
    n_init: int
    max_iter: int
    tol: float

    _noun: ClassVar[str]
    """What one Gaussian is called. The arguments ``n_<noun>s`` and ``max_<noun>s`` count them."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(
        self, model: LatentModel, k: int | None, most: int
    ) -> tuple[Array, Expectation, Index]:
        """Set the shared attributes.

        Returns the table of probabilities and the last E-step, as EM left them, with the order
        that sorts the Gaussians by their means.
        """
        if not isinstance(self.rule, str) or self.rule not in RULES:
            raise InputError(f"rule must be one of {list(RULES)}, not {self.rule!r}")
        search = Search(
            model,
            get_shape(self.covariance),
            self.rule,
            as_count(self.n_init, "n_init"),
            as_count(self.max_iter, "max_iter"),
            0.0 if self.tol == 0 else as_positive(self.tol, "tol"),
            int(as_generator(self.random_state).integers(2**63)),
        )
        table = model.table
        if k is None:
            self._candidates = search.up_to(as_count(most, f"max_{self._noun}s"))
        elif as_count(k, f"n_{self._noun}s") > table.n:
            raise InputError(f"{k} {self._noun}s need at least {k} rows, but there are {table.n}")
        else:
            self._candidates = [search.fit(int(k))]
        best = best_of(self._candidates)
        run = best.run
        order = np.lexsort(run.parameters.means.T[::-1])
        means, covs = table.in_data_units(run.parameters)
        self.means_, self.covariances_ = means[order], covs[order]
        self.log_likelihood_ = best.log_likelihood
        self.history_ = np.array(run.history) + table.log_jacobian
        self.n_iter_ = len(run.history) - 1
        self.status_, self.converged_ = run.status, run.status == "converged"
        self.rule_ = best.rule
        self.bics_ = {candidate.k: candidate.bic for candidate in self._candidates}

        for index in np.flatnonzero(table.scale == 0).tolist():
            name = column_name(fitted_columns(self), index)
            warn(f"{name} is constant, so it is left out of every density", depth=2)
        if k is None and best.k == most > 1:
            warn(f"BIC was still falling at the limit of {most} {self._noun}s", depth=2)
        if k is None and best.k > 1:
            self._warn_of_chance([run.expectation.groups[index].n for index in order])
        if run.status == "out_of_iterations":
            warn(f"EM had not converged after {self.max_iter} iteration(s)", depth=2)
        if run.status == "degenerate":
            remedy = "" if best.rule == "map" else ', or use the rule "map"'
            warn(f"the fit is degenerate: {self._collapse(best, table)}{remedy}", depth=2)
        elif best.rule == "map" and self.rule == "auto":
            cause = self._collapse(best, table)
            warn(f"the MAP estimate is given, because ML is degenerate: {cause}", depth=2)
        return run.parameters.probabilities, run.expectation, order

    def _warn_of_chance(self, counts: list[float]) -> None:
        """BIC is fooled by a few rows that happen to lie close to a point or a plane."""
        needed = self._varying.size + 1 if self.covariance == "full" else 2
        for mean, count in zip(self.means_, counts, strict=True):
            if count < 3 * needed:
                warn(
                    f"the {self._noun} with mean {mean[0]:.4g} rests on about {count:.0f} row(s), "
                    "so BIC may have chosen it by chance",
                    depth=3,
                )

    def _collapse(self, best: Candidate, table: StandardTable) -> str:
        """Say why maximum likelihood has no answer, and what to change."""
        whole = summarise_rows(table.rows[~np.isnan(table.rows).any(axis=1)])
        if whole.n <= whole.dim:
            return f"{whole.n} complete row(s) are too few for {whole.dim} column(s); use fewer"
        if self.covariance != "diagonal" and not is_positive_definite(whole.scatter):
            index = table.varying[first_dependent_column(whole.scatter)]
            name = column_name(fitted_columns(self), index)
            return f"{name} is a linear function of those before it; leave it out"
        return (
            f"one of the {best.k} {self._noun}s shrinks onto a few rows or a repeated value; "
            f"look for outliers, or try fewer {self._noun}s"
        )

    @property
    def _varying(self) -> Index:
        return np.flatnonzero(np.diagonal(self.covariances_, axis1=1, axis2=2).any(axis=0))

    def _log_densities(self, rows: Array) -> Array:
        at = self._varying
        return log_densities(rows[:, at], self.means_[:, at], self.covariances_[:, at[:, None], at])

    def _bic(self, log_likelihood: float, rows: Array, table_rows: int) -> float:
        at = self._varying
        size = count_parameters(get_shape(self.covariance), len(self.means_), at.size, table_rows)
        n = np.sum(~np.isnan(rows[:, at]).all(axis=1))
        return float(size * np.log(n) - 2 * log_likelihood)

    def _generator(self, random_state: RandomState) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)

    def _emit(self, labels: Index, rng: np.random.Generator) -> Array:
        """Draw a row from the Gaussian that each label names."""
        at, rows = self._varying, self.means_[labels].astype(float)
        noise = rng.standard_normal((len(labels), at.size))
        for label, root in enumerate(np.linalg.cholesky(self.covariances_[:, at[:, None], at])):
            rows[np.ix_(labels == label, at)] += noise[labels == label] @ root.T
        return rows


def warn(message: str, depth: int = 1) -> None:
    """Warn at the user's own line, from ``depth`` calls inside the package."""
    warnings.warn(message, EstimationWarning, stacklevel=depth + 2)


def candidates_of(estimator: LatentGaussians) -> list[Candidate]:
    """List the fits among which a fitted estimator chose."""
    return estimator._candidates
