"""Directions that the data leave nearly free, and deterministics that lie along or across them."""

import numpy as np
import pymc as pm

from .exact import LinearGaussian, given_scales, log_normal, repeated
from .kind import Kind, standardised


def gaussian_regression(rng, count, design, y, prior_sd):
    """Draw the coefficients of a regression with unit noise."""
    cov = np.linalg.inv(design.T @ design + np.eye(design.shape[1]) / prior_sd**2)
    return rng.multivariate_normal(cov @ design.T @ y, cov, count, method="cholesky")


class Ratings(Kind):
    """Margins of games fix only the differences of ratings, and the prior their shared level."""

    samplers = ("nutpie", "advi", "advi-long")
    players = 200
    home = np.tile(np.arange(players), 6)
    away = (home + np.repeat([1, 3, 9, 23, 47, 81], players)) % players

    def simulate(self, rng):
        rating = rng.normal(size=self.players)
        margin = rng.normal(rating[self.home] - rating[self.away])
        return {"margin": margin, "prior_sd": np.array(rng.uniform(3, 8))}

    def define(self, margin, prior_sd):
        rating = pm.Normal("rating", 0, prior_sd, shape=self.players)
        pm.Normal("obs", rating[self.home] - rating[self.away], 1, observed=margin)

    def draw(self, rng, count, margin, prior_sd):
        design = np.eye(self.players)[self.home] - np.eye(self.players)[self.away]
        return {"rating": gaussian_regression(rng, count, design, margin, prior_sd)}


class Total(Kind):
    """Slightly correlated predictors. Mean-field draws are close in each slope, but not the sum."""

    samplers = ("nutpie", "advi-long", "metropolis")
    terms = 12

    def simulate(self, rng):
        basis = np.linalg.qr(rng.normal(size=(40, self.terms)))[0]
        correlation = np.eye(self.terms) + rng.uniform(0.03, 0.1) * (1 - np.eye(self.terms))
        x = 3 * basis @ np.linalg.cholesky(correlation).T
        return {"x": x, "y": rng.normal(x @ rng.normal(0, 0.5, self.terms))}

    def define(self, x, y):
        coef = pm.Normal("coef", 0, 2, shape=self.terms)
        pm.Deterministic("total", coef.sum())
        pm.Normal("obs", x @ coef, 1, observed=y)

    def draw(self, rng, count, x, y):
        coef = gaussian_regression(rng, count, x, y, 2)
        return {"coef": coef, "total": coef.sum(axis=1)}


class Product(Kind):
    """Only the product of a gain and some slopes is identified, so the ridge is curved."""

    samplers = ("nutpie", "nutpie-long", "smc")

    def simulate(self, rng):
        x = standardised(rng, (20, 3))
        return {"x": x, "y": rng.normal(x @ rng.normal(0, 0.8, 3))}

    def define(self, x, y):
        slopes = pm.Deterministic("slopes", pm.HalfNormal("gain", 2) * pm.Normal("coef", shape=3))
        pm.Normal("obs", x @ slopes, 1, observed=y)

    def draw(self, rng, count, x, y):
        gain, slopes = given_scales(
            rng,
            count,
            lambda gain: LinearGaussian(x, y, repeated((gain, 3))),
            lambda gain: log_normal(gain, 2),
            (0, 15),
        )
        return {"gain": gain, "coef": slopes / gain[:, None], "slopes": slopes}


KINDS = (Ratings(), Total(), Product())
