"""Probability that floating point cannot reach, and moments that lie beyond the probability."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppl_estimation as pe

Y, SD = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


def centred(log_tau, y=Y):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.math.exp(log_tau), shape=8)
    pm.Normal("y", theta, SD, observed=y)


UNREACHABLE = {
    "a vague log scale": (lambda: centred(pm.Normal("log_tau", 0, 10)), "floating point"),
    "an improper one, on a low plateau": (lambda: centred(pm.Flat("log_tau"), 6 * Y), "improper"),
    "a rate that underflows": (
        lambda: pm.Poisson("y", pm.Gamma("rate", 0.001, 0.001), observed=[0, 0, 0]),
        "floating point",
    ),
    "a probability that rounds to one": (
        lambda: pm.Bernoulli("y", pm.math.invprobit(pm.Normal("x", 14, 1)), observed=0),
        "floating point",
    ),
    "a probability within rounding of its bound": (
        lambda: pm.Binomial("y", 5, pm.Beta("p", 0.01, 0.01), observed=5),
        "floating point",
    ),
}


@pytest.mark.parametrize("kind", UNREACHABLE)
def test_what_cannot_be_reached_is_not_taken_to_be_absent(kind):
    build, reason = UNREACHABLE[kind]
    with pm.Model() as model:
        build()
    with pytest.raises(pe.NoExactPosterior, match=reason):
        pe.exact_posterior(model)


def test_a_log_scale_within_reach_is_right(assert_matches):
    with pm.Model() as model:
        centred(pm.Normal("log_tau", 0, 2))

    def density(log_tau):
        covariances = 25 + (SD**2 + np.exp(2 * log_tau)[:, None])[:, None] * np.eye(8)
        return stats.norm.logpdf(log_tau, 0, 2) + [
            stats.multivariate_normal.logpdf(Y, cov=each) for each in covariances
        ]

    assert_matches(pe.exact_posterior(model), density, (-14, 7, 100), tolerance=1e-5)


def test_functions_that_are_infinite_at_a_bound_keep_their_moments():
    with pm.Model() as model:
        p = pm.Beta("p", 1, 1)
        pm.Binomial("heads", 10, p, observed=8)
        pm.Deterministic("log_odds", pm.math.logit(p))
        pm.Deterministic("odds", p / (1 - p))
        pm.Deterministic("odds_squared", (p / (1 - p)) ** 2)
    marginal = pe.exact_posterior(model).marginal
    expected = special.digamma(9) - special.digamma(3), special.polygamma(1, [9, 3]).sum()
    np.testing.assert_allclose(marginal("log_odds").stats(), expected, rtol=1e-6)
    np.testing.assert_allclose(marginal("odds").stats(), stats.betaprime(9, 3).stats(), rtol=1e-6)
    mean, variance = marginal("odds_squared").stats()
    assert mean == pytest.approx(stats.betaprime(9, 3).moment(2))
    assert variance == np.inf


def test_the_log_odds_of_several_proportions_of_which_one_rounds_to_one():
    heads = np.array([10, 8, 0, 5])
    with pm.Model() as model:
        p = pm.Beta("p", 0.5, 0.5, shape=4)
        pm.Binomial("heads", 10, p, observed=heads)
        pm.Deterministic("log_odds", pm.math.logit(p)[::-1])
        pm.Deterministic("lift", p[1] - p[0])
    posterior, both = pe.exact_posterior(model), 0.5 + np.array([heads, 10 - heads])[:, ::-1]
    found = posterior.marginal("log_odds")
    np.testing.assert_allclose(found.mean(), np.subtract(*special.digamma(both)), atol=1e-4)
    np.testing.assert_allclose(found.var(), special.polygamma(1, both).sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(found.cdf(1), stats.beta.cdf(special.expit(1), *both), atol=1e-6)
    with pytest.raises(pe.NoExactPosterior, match="no exact marginal"):
        posterior.marginal("lift")


@pytest.mark.parametrize("derived", [False, True])
def test_the_moments_of_a_wide_log_normal_lie_beyond_its_probability(derived):
    with pm.Model() as model:
        if derived:
            pm.Deterministic("x", pm.math.exp(pm.Normal("log_x", 0, 8)))
        else:
            pm.LogNormal("x", 0, 8)
    found = pe.exact_posterior(model).marginal("x").stats()
    np.testing.assert_allclose(found, stats.lognorm(8).stats(), rtol=1e-4)
