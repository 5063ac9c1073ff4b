"""Hierarchies, random walks and shrinkage priors.

Most data are scaled so that the neck holds a few percent of the posterior. A sampler then misses
it with few divergences, which is the hardest case for a check.
"""

from abc import abstractmethod

import numpy as np
import pymc as pm
from scipy import special, stats

from .exact import (
    LinearGaussian,
    by_rejection,
    from_grid,
    given_scales,
    log_normal,
    repeated,
)
from .kind import Kind, standardised


class Schools(Kind):
    """A centred meta-analysis with known standard errors."""

    samplers = ("nutpie-long", "nutpie-careful", "nuts")
    groups = 20

    def simulate(self, rng):
        se = rng.uniform(0.8, 1.2, self.groups)
        return {"y": 1 + se * rng.uniform(1.25, 1.5) * standardised(rng, self.groups), "se": se}

    def define(self, y, se):
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2)
        pm.Normal("obs", pm.Normal("theta", mu, tau, shape=self.groups), se, observed=y)

    def draw(self, rng, count, y, se):
        design = np.column_stack([np.ones(self.groups), np.eye(self.groups)]) / se[:, None]
        tau, x = given_scales(
            rng,
            count,
            lambda tau: LinearGaussian(design, y / se, repeated((5, 1), (tau, self.groups))),
            lambda tau: log_normal(tau, 2),
            (0, 15),
        )
        return {"mu": x[:, 0], "tau": tau, "theta": x[:, :1] + x[:, 1:]}


class StrongNoncentred(Schools):
    """The non-centred form, where precise data make it the wrong one."""

    samplers = ("nutpie", "nutpie-long", "nutpie-low-rank")
    groups = 6

    def simulate(self, rng):
        se = rng.uniform(0.08, 0.25) * rng.uniform(0.8, 1.2, self.groups)
        return {"y": 1 + standardised(rng, self.groups), "se": se}

    def define(self, y, se):
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=self.groups))
        pm.Normal("obs", theta, se, observed=y)

    def draw(self, rng, count, y, se):
        drawn = super().draw(rng, count, y, se)
        return drawn | {"z": (drawn["theta"] - drawn["mu"][:, None]) / drawn["tau"][:, None]}


class Intercepts(Kind):
    """Centred varying intercepts, with a slope, unknown noise and an intraclass correlation."""

    group = np.repeat(np.arange(15), 4)

    def simulate(self, rng):
        x, noise = rng.normal(size=60), rng.normal(size=(15, 4))
        within = (noise - noise.mean(axis=1, keepdims=True)).ravel()
        between = rng.uniform(1.35, 1.65) * within.std() / 3**0.5 * standardised(rng, 15)
        return {"x": x, "y": 2 + 0.5 * x + between[self.group] + within}

    def define(self, x, y):
        tau, sigma = pm.HalfNormal("tau", 1), pm.HalfNormal("sigma", 1)
        mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
        effect = pm.Normal("effect", 0, tau, shape=15)
        pm.Deterministic("icc", tau**2 / (tau**2 + sigma**2))
        pm.Normal("obs", mean + effect[self.group], sigma, observed=y)

    def draw(self, rng, count, x, y):
        design = np.column_stack([np.ones(60), x, np.eye(15)[self.group]])
        tau, sigma, coef = given_scales(
            rng,
            count,
            lambda tau, sigma: LinearGaussian(design, y, repeated((5, 2), (tau, 15)), sigma),
            lambda tau, sigma: log_normal(tau) + log_normal(sigma),
            *((0, 5), (0, 4)),
        )
        scales = {"tau": tau, "sigma": sigma, "icc": tau**2 / (tau**2 + sigma**2)}
        return scales | {"a": coef[:, 0], "b": coef[:, 1], "effect": coef[:, 2:]}


class Crossed(Kind):
    """Two centred sets of effects, each with its own neck, and scales given as variances."""

    row, column = np.divmod(np.arange(80), 8)

    def simulate(self, rng):
        noise = rng.normal(size=(10, 8))
        noise += noise.mean() - noise.mean(axis=0) - noise.mean(axis=1, keepdims=True)
        rows = rng.uniform(1.2, 1.7) / 8**0.5 * standardised(rng, 10)
        columns = rng.uniform(1.3, 1.9) / 10**0.5 * standardised(rng, 8)
        return {"y": rows[self.row] + columns[self.column] + noise.ravel()}

    def define(self, y):
        variances = pm.Gamma("variances", 0.5, 0.5, shape=2)  # so that each sd is half-normal
        u = pm.Normal("u", 0, pm.math.sqrt(variances[0]), shape=10)
        v = pm.Normal("v", tau=1 / variances[1], shape=8)
        pm.Normal("obs", pm.Normal("mu", 0, 2) + u[self.row] + v[self.column], 1, observed=y)

    def draw(self, rng, count, y):
        design = np.column_stack([np.ones(80), np.eye(10)[self.row], np.eye(8)[self.column]])
        *sds, x = given_scales(
            rng,
            count,
            lambda s, t: LinearGaussian(design, y, repeated((2, 1), (s, 10), (t, 8))),
            lambda s, t: log_normal(s) + log_normal(t),
            *((0, 6), (0, 6)),
        )
        effects = {"mu": x[:, 0], "u": x[:, 1:11], "v": x[:, 11:]}
        return effects | {"variances": np.column_stack(sds) ** 2}


class RandomWalk(Kind):
    """A local level, with the sd of its steps and of the noise unknown."""

    steps = 20

    def simulate(self, rng):
        level = np.cumsum(rng.normal(size=self.steps))
        return {"y": rng.uniform(0.5, 0.9) * level / level.std() + standardised(rng, self.steps)}

    def define(self, y):
        step, sigma = pm.HalfNormal("step", 0.5), pm.LogNormal("sigma", 0, 0.2)
        start = pm.Normal.dist(0, 3)
        level = pm.GaussianRandomWalk("level", sigma=step, init_dist=start, steps=self.steps - 1)
        pm.Normal("obs", level, sigma, observed=y)

    def draw(self, rng, count, y):
        sums = np.tri(self.steps)

        def regression(step, sigma):
            return LinearGaussian(sums, y, repeated((3, 1), (step, self.steps - 1)), sigma)

        def log_prior(step, sigma):
            return log_normal(step, 0.5) + stats.lognorm.logpdf(sigma, 0.2)

        step, sigma, x = given_scales(rng, count, regression, log_prior, (0, 4), (0, 4))
        return {"step": step, "sigma": sigma, "level": x.cumsum(axis=1)}


class Groups(Kind):
    """Effects from N(mu, tau²), with mu ~ N(0, 2²), tau half-normal and any likelihood.

    Each effect is integrated out by the trapezoid rule, and then drawn by rejection from its prior.
    """

    groups = 24

    @abstractmethod
    def log_likelihood(self, effect, y, size):
        """Give one group's log-likelihood, less its supremum over the effect."""

    def draw(self, rng, count, y, size):
        z = np.linspace(-5, 5, 61)

        def log_density(mu, tau):
            nodes, total = mu[:, None] + tau[:, None] * z, log_normal(mu, 2) + log_normal(tau)
            for data in zip(y, size, strict=True):
                likelihood = np.exp(self.log_likelihood(nodes, *data)) @ stats.norm.pdf(z)
                total += np.log(likelihood + 1e-300)
            return total

        mu, tau = from_grid(rng, count, log_density, (-7, 7), (0, 6))

        def propose(which):
            at, group = np.divmod(which, self.groups)
            effect = rng.normal(mu[at], tau[at])
            return effect, self.log_likelihood(effect, y[group], size[group])

        effect = by_rejection(rng, count * self.groups, propose).reshape(count, -1)
        return {"mu": mu, "tau": tau, "effect": effect}


class PoissonGroups(Groups):
    """Centred log rates of counts with exposures."""

    def simulate(self, rng):
        size = rng.uniform(4, 9, self.groups)
        spread = rng.uniform(1.2, 1.5) / size**0.5 * standardised(rng, self.groups)
        return {"y": np.round(size * np.exp(spread - spread.var() / 2)).astype(int), "size": size}

    def define(self, y, size):
        effect = pm.Normal("effect", pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), shape=self.groups)
        pm.Poisson("obs", size * pm.math.exp(effect), observed=y)

    def log_likelihood(self, effect, y, size):
        return y * (effect + np.log(size) + 1) - size * np.exp(effect) - special.xlogy(y, y)


class LogisticGroups(Groups):
    """Centred log odds of binomial counts."""

    def simulate(self, rng):
        size = rng.integers(12, 30, self.groups)
        spread = rng.uniform(1.25, 1.55) * 2.2 / size**0.5 * standardised(rng, self.groups)
        return {"y": np.round(size * special.expit(spread - 0.7)).astype(int), "size": size}

    def define(self, y, size):
        effect = pm.Normal("effect", pm.Normal("mu", 0, 2), pm.HalfNormal("tau"), shape=self.groups)
        pm.Binomial("obs", size, logit_p=effect, observed=y)

    def log_likelihood(self, effect, y, size):
        best = special.xlogy(y, y / size) + special.xlogy(size - y, 1 - y / size)
        return y * effect - size * np.log1p(np.exp(effect)) - best


class BetaGroups(Kind):
    """Proportions from a beta distribution, whose neck is at a large concentration."""

    samplers = ("nutpie", "nutpie-long", "metropolis-long")
    groups = 8

    def simulate(self, rng):
        spread = rng.uniform(1.3, 1.9) * 2.5 * standardised(rng, self.groups)
        return {"y": np.round(10 + spread).clip(1, 29).astype(int)}

    def define(self, y):
        mean, kappa = pm.Beta("mean", 2, 2), pm.math.exp(pm.Normal("log_kappa", 4, 2))
        p = pm.Beta("p", mean * kappa, (1 - mean) * kappa, shape=self.groups)
        pm.Binomial("obs", 30, p, observed=y)

    def draw(self, rng, count, y):
        def shapes(log_odds, log_kappa):
            return np.exp(log_kappa)[:, None] * special.expit([log_odds, -log_odds])[..., None]

        def log_density(log_odds, log_kappa):
            a, b = shapes(log_odds, log_kappa)
            prior = 2 * stats.logistic.logpdf(log_odds) + log_normal(log_kappa - 4, 2)
            return prior + np.sum(special.betaln(a + y, b + 30 - y) - special.betaln(a, b), axis=1)

        log_odds, log_kappa = from_grid(rng, count, log_density, (-6, 6), (-5, 18))
        a, b = shapes(log_odds, log_kappa)
        p = rng.beta(a + y, b + 30 - y)
        return {"mean": special.expit(log_odds), "log_kappa": log_kappa, "p": p}


class Lkj(Kind):
    """Centred pairs of effects from an MvNormal with an LKJ prior."""

    samplers = ("nutpie", "nutpie-long", "nutpie-low-rank")
    groups = 8

    def simulate(self, rng):
        first, other = standardised(rng, (self.groups, 2)).T
        pairs = np.column_stack([first, 0.4 * first + 0.9 * other])
        return {"y": pairs * rng.uniform(1.3, 1.9, 2)}

    def define(self, y):
        sd_dist = pm.HalfNormal.dist(1.5, shape=2)
        chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=sd_dist, store_in_trace=False)
        effect = pm.MvNormal("effect", np.zeros(2), chol=chol, shape=(self.groups, 2))
        pm.Normal("obs", effect, 1, observed=y)

    def draw(self, rng, count, y):
        (yy, yz), (_, zz) = y.T @ y
        best = -self.groups * (np.linalg.slogdet(y.T @ y / self.groups)[1] + 2) / 2

        def propose(which):
            s, t = np.abs(rng.normal(0, 1.5, (2, which.size)))
            rho = 2 * rng.beta(3, 3, which.size) - 1
            a, b, c = 1 + s**2, s * t * rho, 1 + t**2  # the covariance of a row of y
            det = a * c - b**2
            logs = -(self.groups * np.log(det) + (c * yy - 2 * b * yz + a * zz) / det) / 2
            return np.column_stack([s, t * rho, t * np.sqrt(1 - rho**2)]), logs - best

        packed = by_rejection(rng, count, propose)
        chol = np.zeros((count, 2, 2))
        chol[:, *np.tril_indices(2)] = packed
        rows = [LinearGaussian(chol, row, np.ones((count, 2))).draw(rng) for row in y]
        return {"chol": packed, "effect": np.einsum("bij,gbj->bgi", chol, np.array(rows))}


class ScaleMixture(Kind):
    """Means from N(0, (tau × local)²), with tau half-normal and unit noise.

    Each local scale is integrated out on the log scale, and then drawn by rejection from its prior.
    """

    size = 8
    local = None  # the SciPy distribution of the local scales

    def draw(self, rng, count, y):
        nodes = np.exp(np.linspace(-12, 14, 105))
        weights = self.local.pdf(nodes) * nodes

        def log_density(tau):
            sds = np.hypot(1, tau[:, None] * nodes)
            return log_normal(tau) + sum(np.log(np.exp(log_normal(v, sds)) @ weights) for v in y)

        (tau,) = from_grid(rng, count, log_density, (0, 8))
        best = log_normal(y, np.maximum(1, np.abs(y)))

        def propose(which):
            at, entry = np.divmod(which, self.size)
            local = self.local.rvs(which.size, random_state=rng)
            return local, log_normal(y[entry], np.hypot(1, tau[at] * local)) - best[entry]

        local = by_rejection(rng, count * self.size, propose).reshape(count, -1)
        kept = 1 / (1 + (tau[:, None] * local) ** -2)
        return {"tau": tau, "local": local, "beta": rng.normal(kept * y, np.sqrt(kept))}


class Horseshoe(ScaleMixture):
    """The centred horseshoe, in which every coefficient has a neck of its own."""

    local = stats.halfcauchy()

    def simulate(self, rng):
        return {"y": np.r_[rng.uniform(3, 6, 4), rng.normal(0, 2, 4)] * rng.choice([-1, 1], 8)}

    def define(self, y):
        sds = pm.HalfNormal("tau") * pm.HalfCauchy("local", 1, shape=self.size)
        pm.Normal("obs", pm.Normal("beta", 0, sds), 1, observed=y)


class Lasso(ScaleMixture):
    """A Laplace prior with a learnt scale, which is a normal with Rayleigh local scales."""

    local, size = stats.rayleigh(), 16

    def simulate(self, rng):
        return {"y": rng.uniform(1.3, 1.6) * standardised(rng, self.size)}

    def define(self, y):
        beta = pm.Laplace("beta", 0, pm.HalfNormal("tau"), shape=self.size)
        pm.Normal("obs", beta, 1, observed=y)

    def draw(self, rng, count, y):
        drawn = super().draw(rng, count, y)
        return {"tau": drawn["tau"], "beta": drawn["beta"]}


KINDS = (
    *(Schools(), Intercepts(), Crossed(), PoissonGroups(), LogisticGroups(), BetaGroups()),
    *(StrongNoncentred(), Lkj(), RandomWalk(), Horseshoe(), Lasso()),
)
