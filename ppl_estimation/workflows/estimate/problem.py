"""One group's rows, in the form that its family takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...aliases import Array, Columns
from ...conjugate.design import INTERCEPT
from ...conjugate.dirichlet_categorical import DirichletCategorical
from ...conjugate.family import Conjugate
from ...conjugate.frequencies import Frequencies
from ...conjugate.gamma_poisson import GammaPoisson, Totals
from ...conjugate.mv_normal_mean import MvNormalMean
from ...conjugate.normal_mean import NormalMean
from ...conjugate.operations import noninformative_like
from ...conjugate.regression import ConjugateRegression
from ...gaussian.stats import GaussianStats, unchecked_stats
from ...io.tables.summary import Group


@dataclass(frozen=True)
class Problem:
    """A prior and a group. In a regression the last column is the target.

    Labels come as a column of 0 and 1 for each category, and counts with their log factorials.
    """

    prior: Conjugate
    group: Group

    @property
    def is_regression(self) -> bool:
        """Whether the family is a regression."""
        return isinstance(self.prior, ConjugateRegression)

    @property
    def is_discrete(self) -> bool:
        """Whether the rows are labels or counts."""
        return isinstance(self.prior, DirichletCategorical | GammaPoisson)

    @property
    def columns(self) -> Columns:
        """The names of the columns that were read."""
        return self.group.stats.columns or ()

    @property
    def outcomes(self) -> Columns:
        """The columns that the model describes."""
        if self.is_discrete:
            return self.prior.columns or ()
        return self.columns[-1:] if self.is_regression else self.columns

    @property
    def known_noise(self) -> Array | None:
        """The covariance of a row, if the family takes it as known."""
        if isinstance(self.prior, NormalMean):
            return np.array([[self.prior.noise_sd**2]])
        return self.prior.noise_cov if isinstance(self.prior, MvNormalMean) else None

    @property
    def _adds_intercept(self) -> bool:
        return self.is_regression and self.prior.dim == len(self.columns)

    def for_family(self, stats: GaussianStats) -> Any:
        """Return sums for labels and counts, and put a regression's column of ones first."""
        totals, names = stats.n * stats.mean, self.prior.columns
        if isinstance(self.prior, DirichletCategorical):
            return Frequencies(self.prior.categories, totals.round(), names)
        if isinstance(self.prior, GammaPoisson):
            return Totals(stats.n, float(totals[0].round()), float(totals[1]), names)
        if not self._adds_intercept:
            return stats
        scatter = np.pad(stats.scatter, ((1, 0), (1, 0)))
        return unchecked_stats(
            stats.n,
            np.append(1, stats.mean),
            scatter,
            (names[0] if names else INTERCEPT, *self.columns),
        )

    @cached_property
    def data(self) -> Any:
        """The statistics of the rows used. Only a known covariance can use incomplete ones."""
        if isinstance(self.prior, MvNormalMean):
            return self.group.stats
        return self.for_family(self.group.stats.complete)

    @cached_property
    def posterior(self) -> Any:
        """The exact posterior."""
        return self.prior.update(self.data)

    @cached_property
    def data_alone(self) -> Any:
        """The posterior under the noninformative prior, which may be improper."""
        return noninformative_like(self.prior).update(self.data)

    @cached_property
    def sample(self) -> tuple[Array, Array, Any]:
        """The complete rows of the sample: their design matrix, outcomes and rows in the table."""
        complete = ~np.isnan(self.group.sample).any(axis=1)
        rows, index = self.group.sample[complete], self.group.sample_index[complete]
        ones = np.ones((len(rows), 1))
        if not self.is_regression:
            return ones, rows, index
        design = np.hstack([ones, rows[:, :-1]]) if self._adds_intercept else rows[:, :-1]
        return design, rows[:, -1:], index
