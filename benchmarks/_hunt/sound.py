"""Models that a good sampler gets right."""

import numpy as np
import pymc as pm
from scipy import special, stats

from .exact import LinearGaussian, from_grid, from_weights, given_scales, log_normal
from .funnels import LogisticGroups
from .kind import Kind


class Regression(Kind):
    """A linear regression with unknown noise, and correlated predictors of unlike sizes."""

    samplers = ("nutpie", "nuts", "nuts-long")

    def simulate(self, rng):
        x = (rng.normal(size=(40, 4)) + 0.5 * rng.normal(size=(40, 1))) * [1, 10, 0.3, 3]
        return {"x": x, "y": rng.normal(x @ rng.normal(size=4), rng.uniform(0.5, 2))}

    def define(self, x, y):
        mean = x @ pm.Normal("coef", 0, 5, shape=4)
        pm.Normal("obs", mean, pm.Exponential("sigma", 1), observed=y)

    def draw(self, rng, count, x, y):
        sigma, coef = given_scales(
            rng,
            count,
            lambda sigma: LinearGaussian(x, y, np.full((len(sigma), 4), 5.0), sigma),
            lambda sigma: -sigma,
            (0, 12),
        )
        return {"sigma": sigma, "coef": coef}


class DoseResponse(Kind):
    """A small logistic regression, with the skewed deterministics that an analyst would quote."""

    samplers = ("nutpie", "metropolis-long", "fullrank-advi")
    dose = np.linspace(-1.5, 1.5, 6)

    def simulate(self, rng):
        return {"y": rng.binomial(10, special.expit(rng.normal(0, 0.5) + 1.2 * self.dose))}

    def define(self, y):
        a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 2)
        pm.Deterministic("odds_ratio", pm.math.exp(b))
        pm.Deterministic("risk_at_2", pm.math.sigmoid(a + 2 * b))
        pm.Binomial("obs", 10, logit_p=a + b * self.dose, observed=y)

    def draw(self, rng, count, y):
        def log_density(a, b):
            p = special.expit(a[:, None] + b[:, None] * self.dose)
            return log_normal(a, 2) + log_normal(b, 2) + stats.binom.logpmf(y, 10, p).sum(axis=1)

        a, b = from_grid(rng, count, log_density, (-7, 7), (-4, 10))
        return {"a": a, "b": b, "odds_ratio": np.exp(b), "risk_at_2": special.expit(a + 2 * b)}


class NoncentredGroups(LogisticGroups):
    """The non-centred form of the logistic hierarchy, which suits its data."""

    samplers = ("nutpie", "nutpie-long", "nutpie-low-rank")

    def define(self, y, size):
        mu, tau, z = pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), pm.Normal("z", shape=self.groups)
        pm.Binomial("obs", size, logit_p=pm.Deterministic("effect", mu + tau * z), observed=y)

    def draw(self, rng, count, y, size):
        drawn = super().draw(rng, count, y, size)
        return drawn | {"z": (drawn["effect"] - drawn["mu"][:, None]) / drawn["tau"][:, None]}


class Shares(Kind):
    """A Dirichlet-multinomial with a category that was never seen."""

    samplers = ("nutpie", "nutpie-long", "advi-long")

    def simulate(self, rng):
        return {"y": np.append(rng.multinomial(40, rng.dirichlet(np.full(5, 3))), 0)}

    def define(self, y):
        p = pm.Dirichlet("p", np.full(6, 0.7))
        pm.Deterministic("lead", p[0] - p[1])
        pm.Multinomial("obs", 40, p, observed=y)

    def draw(self, rng, count, y):
        p = rng.dirichlet(0.7 + y, count)
        return {"p": p, "lead": p[:, 0] - p[:, 1]}


class RateChange(Kind):
    """Counts whose rate changes once, as in the coal-mining disasters."""

    samplers = ("nuts", "metropolis", "metropolis-long")
    year = np.arange(50)

    def simulate(self, rng):
        return {"y": rng.poisson(np.where(self.year < rng.integers(15, 35), 4, 1))}

    def define(self, y):
        k, rate = pm.DiscreteUniform("k", 1, 49), pm.Exponential("rate", 0.5, shape=2)
        pm.Poisson("obs", pm.math.switch(self.year < k, rate[0], rate[1]), observed=y)

    def draw(self, rng, count, y):
        ks = np.arange(1, 50)
        a = 1 + np.column_stack([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]])
        b = 0.5 + np.column_stack([ks, 50 - ks])
        at = from_weights(rng, count, (special.gammaln(a) - a * np.log(b)).sum(axis=1))
        return {"k": ks[at], "rate": rng.gamma(a[at], 1 / b[at])}


KINDS = (Regression(), DoseResponse(), NoncentredGroups(), Shares(), RateChange())
