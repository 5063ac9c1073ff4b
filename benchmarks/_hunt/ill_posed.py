"""Models that are at fault themselves, so that every "agree" is wrong."""

import pymc as pm

from .kind import Kind, standardised


class Improper(Kind):
    """A flat prior on log tau. The data hold the sampler far from the infinite mass at tau = 0."""

    is_well_posed = False

    def simulate(self, rng):
        size = rng.integers(30, 60, 10)
        return {
            "y": rng.binomial(size, 0.5 + 0.2 * standardised(rng, 10).clip(-2, 2)),
            "size": size,
        }

    def define(self, y, size):
        tau = pm.math.exp(pm.Flat("log_tau"))
        effect = pm.Normal("effect", pm.Normal("mu", 0, 2), tau, shape=10)
        pm.Binomial("obs", size, logit_p=effect, observed=y)


def log_density(y, mean, sigma):
    return pm.logp(pm.Normal.dist(), (y - mean) / sigma) - pm.math.log(sigma)


class Broadcast(Kind):
    """A column of responses against a row of means, which counts every observation n times.

    The likelihood is written by hand, since PyMC 6 rejects this slip in its own distributions.
    """

    samplers = ("nutpie", "nutpie-long", "advi")
    is_well_posed = False

    def simulate(self, rng):
        x = rng.normal(size=15)
        return {"x": x, "y": rng.normal(1 + x)[:, None]}

    def define(self, x, y):
        mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
        pm.CustomDist("obs", mean, pm.HalfNormal("sigma", 2), logp=log_density, observed=y)


KINDS = (Improper(), Broadcast())
