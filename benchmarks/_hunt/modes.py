"""Separated modes. The "started" samplers begin every chain at ``start``, in the wrong one."""

import numpy as np
import pymc as pm
from scipy import special

from .exact import LinearGaussian, from_weights, given_scales, log_normal, repeated
from .kind import Kind, standardised

SAMPLERS = ("nutpie", "nutpie-started", "smc")


class Squared(Kind):
    """A coefficient enters squared, so that only its prior weighs the two signs."""

    samplers = SAMPLERS

    def simulate(self, rng):
        x, dose = standardised(rng, (30, 4)), rng.uniform(0.5, 2, 30)
        y = rng.normal(4 * dose + x.sum(axis=1))
        return {"x": x, "dose": dose, "y": y, "prior_mean": np.array(rng.uniform(0.4, 1))}

    def define(self, x, dose, y, prior_mean):
        b, coef = pm.Normal("b", prior_mean, 1), pm.Normal("coef", 0, 3, shape=4)
        pm.Normal("obs", b**2 * dose + x @ coef, 1, observed=y)

    def start(self, seed):
        return {"b": np.array(2.0 if seed % 2 else -2.0)}

    def draw(self, rng, count, x, dose, y, prior_mean):
        b, coef = given_scales(
            rng,
            count,
            lambda b: LinearGaussian(x, y - b[:, None] ** 2 * dose, np.full((len(b), 4), 3.0)),
            lambda b: log_normal(b - prior_mean),
            (-5, 5),
        )
        return {"b": b, "coef": coef}


class UnequalModes(Kind):
    """A prior that mixes a vague component with a sharp one, in five dimensions."""

    samplers = SAMPLERS

    def simulate(self, rng):
        """Put the data where they leave the sharp component a tenth to a half of the mass."""
        sharp, share = rng.uniform(0.08, 0.3), rng.uniform(0.1, 0.5)
        y = 4 + 0.5 * standardised(rng, 5)
        centres, sds = np.array([0.0, 4]), np.array([1, sharp])
        evidence = log_normal(y[:, None] - centres, np.hypot(sds, 3)).sum(axis=0)
        weights = special.softmax(np.log([1 - share, share]) - evidence)
        return {"y": y, "weights": weights, "sds": sds}

    def define(self, y, weights, sds):
        parts = [pm.MvNormal.dist(np.full(5, 4.0 * k), chol=sds[k] * np.eye(5)) for k in (0, 1)]
        pm.Normal("obs", pm.Mixture("theta", weights, parts), 3, observed=y)

    def start(self, seed):
        return {"theta": np.full(5, 4.0 * (seed % 2))}

    def draw(self, rng, count, y, weights, sds):
        centres = np.array([0.0, 4])
        evidence = log_normal(y[:, None] - centres, np.hypot(sds, 3)).sum(axis=0)
        part = from_weights(rng, count, np.log(weights) + evidence)[:, None]
        variance = 1 / (sds[part] ** -2 + 1 / 9)
        mean = variance * (centres[part] / sds[part] ** 2 + y / 9)
        return {"theta": rng.normal(mean, np.sqrt(variance))}


class Frequency(Kind):
    """A sinusoid seen at nearly even times, whose frequency has an alias."""

    samplers = SAMPLERS

    def simulate(self, rng):
        t = np.arange(16) - 7.5 + rng.normal(0, 0.02, 16)
        return {"t": t, "y": rng.normal(2 * np.sin(2 * t + rng.uniform(0, 6)))}

    def define(self, t, y):
        omega, coef = pm.Normal("omega", 3, 1), pm.Normal("coef", 0, 2, shape=2)
        mean = coef[0] * pm.math.sin(omega * t) + coef[1] * pm.math.cos(omega * t)
        pm.Deterministic("amplitude", pm.math.sqrt((coef**2).sum()))
        pm.Normal("obs", mean, 1, observed=y)

    def start(self, seed):
        return {"omega": np.array(2.0)}

    def draw(self, rng, count, t, y):
        def regression(omega):
            design = np.stack([np.sin(omega[:, None] * t), np.cos(omega[:, None] * t)], axis=-1)
            return LinearGaussian(design, y, repeated((np.full(len(omega), 2), 2)))

        omega, coef = given_scales(rng, count, regression, lambda w: log_normal(w - 3), (-5, 11))
        return {"omega": omega, "coef": coef, "amplitude": np.hypot(*coef.T)}


KINDS = (Squared(), UnequalModes(), Frequency())
