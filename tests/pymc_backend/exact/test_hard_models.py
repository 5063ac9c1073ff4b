"""An approximation is never passed off as exact: hard posteriors are found, or refused."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppl_estimation as pe


@pytest.mark.parametrize(("centre", "scale"), [(1e6, 1e-3), (-3e-7, 1e-12), (4e9, 1e8)])
def test_a_narrow_posterior_far_from_the_start(centre, scale, assert_same_law):
    with pm.Model() as model:
        pm.StudentT("y", nu=5, mu=pm.Flat("mu"), sigma=np.float64(scale), observed=[centre])
    found = pe.exact_posterior(model).marginal("mu")
    assert_same_law(found, stats.t(5, centre, scale), tolerance=1e-5)


def test_two_modes_far_apart(assert_matches):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1, 20) ** 2, 3, observed=900)

    def density(mu):
        return stats.norm.logpdf(mu, 1, 20) + stats.norm.logpdf(900, mu**2, 3)

    assert_matches(pe.exact_posterior(model), density, (-32, 32, 64_000))


def test_a_spike_beside_a_broad_mode():
    weights, means, sds = np.array([0.7, 0.3]), np.array([0, 37.123]), np.array([1, 1e-4])
    with pm.Model() as model:
        pm.NormalMixture("x", weights, means, sds)
    found, at = pe.exact_posterior(model).marginal("x"), np.array([-1, 20, 37.1231])
    np.testing.assert_allclose(found.cdf(at), special.ndtr((at[:, None] - means) / sds) @ weights)


def test_both_labellings_of_a_mixture_are_found(rng, assert_matches):
    y = np.r_[rng.normal(-4, 1, 12), rng.normal(5, 1, 10)]
    with pm.Model() as model:
        pm.NormalMixture("y", [0.4, 0.6], pm.Normal("mu", 0, 10, shape=2), 1, observed=y)

    def density(a, b):
        rows = (np.log(0.4 * stats.norm.pdf(v, a) + 0.6 * stats.norm.pdf(v, b)) for v in y)
        return sum(rows) + stats.norm.logpdf(a, 0, 10) + stats.norm.logpdf(b, 0, 10)

    assert_matches(pe.exact_posterior(model), density, (-8, 8, 200), (-8, 8, 200), tolerance=1e-5)


X = np.array([-2.0, -1, 1, 2])
REFUSED = {
    "no data": (lambda: pm.Flat("mu"), "improper.*mu"),
    "only a sum is seen": (
        lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=X),
        "improper.*a and b",
    ),
    "too few rows for a flat scale": (
        lambda: pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=X[:2]),
        "improper",
    ),
    "separated classes": (
        lambda: pm.Bernoulli("y", logit_p=pm.Flat("b") * X, observed=X > 0),
        "improper",
    ),
    "a discrete parameter": (
        lambda: pm.Normal("y", pm.Poisson("k", 3), 1, observed=X),
        r"discrete parameters \(k\)",
    ),
    "four scalars": (
        lambda: pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=4).cumsum(), observed=[1, 2, 3, 4]),
        "4 scalar parameters",
    ),
    "three scales": (
        lambda: pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("s", shape=3), observed=X[:3]),
        "the limit is 2",
    ),
    "too many Gaussians": (lambda: pm.Normal("z", shape=5001), "limit is 5,000"),
    "impossible data": (
        lambda: pm.Uniform("y", 0, pm.Uniform("edge", 0, 1), observed=2.0),
        "zero or undefined",
    ),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_gives_its_reason_and_points_to_calibrate(kind):
    build, reason = REFUSED[kind]
    with pm.Model() as model:
        build()
    with pytest.raises(pe.NoExactPosterior, match=f"{reason}.*calibrate"):
        pe.exact_posterior(model)
