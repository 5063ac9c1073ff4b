"""A whole family that the package lacks, as a file in ``conjugate/`` would hold it."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ppl_estimation.conjugate.family import Conjugate, as_non_negative
from ppl_estimation.conjugate.likelihood import UnivariateLikelihood
from ppl_estimation.errors import BadRow
from ppl_estimation.targets.exact import normal_scores
from ppl_estimation.validation import as_positive


class Waits(NamedTuple):
    n: float
    total: float
    columns: tuple[str, ...] | None


class ExponentialLikelihood(UnivariateLikelihood):
    name, title, is_discrete = "exponential", "exponential", False

    def distribution(self, values):
        return stats.expon(scale=1 / values["rate"])

    def statistics(self, column, x):
        for row in np.flatnonzero(x < 0)[:1]:
            raise BadRow(row, f"has {x[row]:g}, but a wait cannot be negative")
        return {column: x}

    def from_stats(self, stats):
        return Waits(stats.n, stats.n * stats.mean.item(), stats.columns)

    def maximum_likelihood(self, summary):
        return {"rate": summary.n / summary.total}

    def describe(self, label, column):
        return f"rate of events per unit of {column}"


class GammaExponential(Conjugate):
    """``rate ~ Gamma(alpha, beta)``, for rows ``x ~ Exponential(rate)``."""

    _fields = ("alpha", "beta")
    _likelihood = ExponentialLikelihood
    _description = "an exponential rate"
    dim = 1

    def __init__(self, alpha, beta):
        self._set(alpha=as_positive(alpha, "alpha"), beta=as_positive(beta, "beta"))

    @classmethod
    def noninformative(cls):
        return cls._restore(alpha=0, beta=0)._with(log_evidence=None)

    def predictive(self):
        return stats.lomax(self.alpha, scale=self.beta)

    def _shapes(self):
        return {"rate": ()}

    def _shortfall(self):
        return None if self.alpha > 0 and self.beta else self._too_few_rows(1)

    def _flat(self):
        return self.noninformative()

    def _summarise(self, data):
        if isinstance(data, Waits):
            return data
        return self._likelihood(self).from_stats(super()._summarise(data))

    def _powered(self, power):
        return self._with(alpha=power * (self.alpha - 1) + 1, beta=power * self.beta)

    def _condition(self, summary):
        return self._with(alpha=self.alpha + summary.n, beta=self.beta + summary.total)

    def _log_marginal(self, summary, posterior):
        before, after = (
            special.gammaln(each.alpha) - each.alpha * np.log(each.beta)
            for each in (self, posterior)
        )
        return float(after - before)

    def _marginal(self, name):
        return stats.gamma(self.alpha, scale=1 / self.beta)

    def _sample(self, size, rng):
        return {"rate": self._marginal("rate").rvs(size, rng)}

    def _log_density(self, values):
        return self._marginal("rate").logpdf(values["rate"])

    def _scores(self, values):
        return {"rate": normal_scores(self._marginal("rate"), values["rate"])}

    def _mode(self):
        return {"rate": max(self.alpha - 1, 0) / self.beta}

    @classmethod
    def _restore(cls, **state):
        return cls(1, 1)._with(**{name: as_non_negative(state[name], name) for name in cls._fields})
