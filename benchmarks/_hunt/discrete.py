"""Discrete variables that move only jointly with others. Every truth is by enumeration.

With these, "nuts" is whatever ``pm.sample`` assigns: NUTS, and Metropolis for whole numbers.
"""

import numpy as np
import pymc as pm
from scipy import special, stats

from .exact import LinearGaussian, from_weights, log_normal
from .kind import Kind, standardised

SAMPLERS = ("nuts", "metropolis", "metropolis-long")


class ChangePoint(Kind):
    """One change in the model and two in the data, of which the last matters most."""

    samplers = SAMPLERS
    time = np.arange(120)

    def simulate(self, rng):
        first, last = rng.integers(50, 70), rng.integers(6, 12)
        before = 3 * first / (120 - last)  # the mean of all that comes before the second change
        levels = [3, 0, before + rng.uniform(1, 1.6) * np.sqrt(9 * 30 / last)]
        return {"y": rng.normal(np.repeat(levels, [first, 120 - first - last, last]))}

    def define(self, y):
        k, mu = pm.DiscreteUniform("k", 1, 119), pm.Normal("mu", 0, 10, shape=2)
        pm.Normal("obs", pm.math.switch(self.time < k, mu[0], mu[1]), 1, observed=y)

    def draw(self, rng, count, y):
        ks = np.arange(1, 120)
        sums = np.column_stack([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]])
        precisions = np.column_stack([ks, 120 - ks]) + 0.01
        at = from_weights(rng, count, (sums**2 / precisions - np.log(precisions)).sum(axis=1) / 2)
        return {"k": ks[at], "mu": rng.normal((sums / precisions)[at], precisions[at] ** -0.5)}


class SpikeAndSlab(Kind):
    """Indicators that cannot leave the slab unless their coefficient falls into a narrow spike."""

    samplers = ("nuts", "metropolis-long", "smc")
    terms = 4

    def simulate(self, rng):
        x = standardised(rng, (25, self.terms))
        y = rng.normal(x @ [1.5, -1.2, rng.uniform(0.5, 0.8), rng.uniform(0.4, 0.7)])
        return {"x": x, "y": y, "spike": np.array(10 ** rng.uniform(-3, -1.3))}

    def define(self, x, y, spike):
        included = pm.Bernoulli("included", 0.5, shape=self.terms)
        coef = pm.Normal("coef", 0, pm.math.switch(included, 3, spike), shape=self.terms)
        pm.Normal("obs", x @ coef, 1, observed=y)

    def draw(self, rng, count, x, y, spike):
        patterns = np.array(list(np.ndindex(*[2] * self.terms)))
        sds = np.where(patterns, 3, spike)
        at = from_weights(rng, count, LinearGaussian(x, y, sds).log_evidence)
        return {"included": patterns[at], "coef": LinearGaussian(x, y, sds[at]).draw(rng)}


class UnknownTrials(Kind):
    """Binomial counts with the number of trials unknown, which trades off against the chance."""

    samplers = SAMPLERS

    def simulate(self, rng):
        return {"y": rng.binomial(30, rng.uniform(0.3, 0.7), 12)}

    def define(self, y):
        pm.Binomial("obs", pm.Poisson("trials", 35), pm.Beta("p", 2, 2), observed=y)

    def draw(self, rng, count, y):
        trials = np.arange(y.max(), 150)
        a, b = 2 + y.sum(), 2 + y.size * trials - y.sum()
        ways = np.log(special.comb(trials[:, None], y)).sum(axis=1)
        at = from_weights(
            rng, count, stats.poisson.logpmf(trials, 35) + ways + special.betaln(a, b)
        )
        return {"trials": trials[at], "p": rng.beta(a, b[at])}


class CoupledCounts(Kind):
    """Two counts of which the sum is measured precisely, so that neither can move alone."""

    samplers = ("metropolis", "metropolis-long", "smc")

    def simulate(self, rng):
        rates = rng.integers(3, 9, 2).astype(float)
        return {"rates": rates, "y": np.array(rates.sum()), "sd": np.array(rng.uniform(0.1, 0.3))}

    def define(self, rates, y, sd):
        first, second = pm.Poisson("first", rates[0]), pm.Poisson("second", rates[1])
        pm.Normal("obs", first + second, sd, observed=y)

    def draw(self, rng, count, rates, y, sd):
        counts = np.indices((40, 40)).reshape(2, -1).T
        prior = stats.poisson.logpmf(counts, rates).sum(axis=1)
        at = from_weights(rng, count, prior + log_normal(counts.sum(axis=1) - y, sd))
        return {"first": counts[at, 0], "second": counts[at, 1]}


KINDS = (ChangePoint(), SpikeAndSlab(), UnknownTrials(), CoupledCounts())
