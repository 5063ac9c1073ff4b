"""Data, dims, transforms, potentials, deterministics and predictive densities."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import ppl_estimation as pe

pytestmark = pytest.mark.both_stacks


def test_data_are_copied_and_the_model_is_left_alone():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=pm.Data("data", [3.0, 3.0]))
        names, before = list(model.named_vars), pe.exact_posterior(model)
        pm.set_data({"data": [8.0, 8.0, 8.0]})
    assert before.marginal("mu").mean() == pytest.approx(2)
    assert pe.exact_posterior(model).marginal("mu").mean() == pytest.approx(6)
    assert list(model.named_vars) == names


def test_dims_name_the_scalars():
    with pm.Model(coords={"site": ["north", "<b>"]}) as model:
        pm.Normal("y", pm.Normal("mu", dims="site"), 1, observed=[1.0, 2.0])
    posterior = pe.exact_posterior(model)
    assert list(posterior.scores(posterior.sample(2, seed=0))) == ["mu[north]", "mu[<b>]"]


@pytest.mark.parametrize("options", [{}, {"default_transform": None}])
def test_a_transform_does_not_change_the_posterior(options, assert_same_law):
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("rate", 2, 1, **options), observed=[0.5, 2.5])
    assert_same_law(pe.exact_posterior(model).marginal("rate"), stats.gamma(4, scale=1 / 4))


ORDERED = {"shape": 2, "transform": pm.distributions.transforms.ordered, "initval": [0, 1]}


def test_an_ordered_transform_keeps_one_of_two_modes():
    low, high = np.array([-10.5, -9.0, -9.6]), np.array([9.2, 11.0])
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 10, **ORDERED)
        pm.NormalMixture("y", [0.5, 0.5], mu, 1, observed=np.r_[low, high])
    apart = [pe.NormalMean(mean=0, sd=10, noise_sd=1).update(x).mean for x in (low, high)]
    np.testing.assert_allclose(pe.exact_posterior(model).marginal("mu").mean(), apart, rtol=1e-4)


def test_a_slanted_edge_through_the_bulk_is_refused():
    with pm.Model() as model:
        pm.Normal("x", **ORDERED)
    with pytest.raises(pe.NoExactPosterior, match="calibrate"):
        pe.exact_posterior(model)


def test_a_potential_counts_as_a_likelihood(assert_same_law):
    with pm.Model() as model:
        pm.Potential("tilt", 3 * pm.Normal("mu", 0, 2))
    posterior = pe.exact_posterior(model)
    assert_same_law(posterior.marginal("mu"), stats.norm(12, 2))
    assert posterior.log_evidence == pytest.approx(np.log(stats.lognorm(6).mean()))


def test_deterministics(assert_same_law):
    with pm.Model() as model:
        p = pm.Beta("p", 4, 6)
        pm.Deterministic("odds_against", (1 - p) / p)
        pm.Deterministic("variance", p * (1 - p))
    posterior = pe.exact_posterior(model)
    assert_same_law(posterior.marginal("odds_against"), stats.betaprime(6, 4), tolerance=1e-5)
    draws = posterior.sample(10, seed=0)
    np.testing.assert_allclose(draws["variance"], draws["p"] * (1 - draws["p"]))
    with pytest.raises(pe.NoExactPosterior, match="variance has no exact marginal"):
        posterior.marginal("variance")


X, Y = np.array([0.5, 1.0, 2.0]), np.array([0.2, 1.4, 1.1])
LIKELIHOODS = {
    "regression": (
        lambda b: pm.Normal("y", b * X, 1, observed=Y),
        lambda y, b, x: stats.norm.pdf(y, b * x),
    ),
    "truncated": (
        lambda b: pm.Truncated("y", pm.Logistic.dist(b * X, 1), lower=0, observed=Y),
        lambda y, b, x: stats.logistic.pdf(y, b * x) / stats.logistic.sf(0, b * x),
    ),
    "mixture": (
        lambda b: pm.NormalMixture("y", [0.3, 0.7], [b, 0], 1, observed=Y),
        lambda y, b, x: 0.3 * stats.norm.pdf(y, b) + 0.7 * stats.norm.pdf(y),
    ),
}


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_the_predictive_density_is_a_ratio_of_integrals(kind):
    observe, density = LIKELIHOODS[kind]
    with pm.Model() as model:
        observe(pm.Normal("b"))

    def evidence(y, x):
        return integrate.quad(lambda b: stats.norm.pdf(b) * density(y, b, x).prod(), -9, 9)[0]

    expected = evidence(np.r_[Y, 0.8], np.r_[X, X[2]]) / evidence(Y, X)
    assert pe.exact_posterior(model).predictive(row=2).pdf(0.8) == pytest.approx(expected)


def test_rows_that_differ_need_a_choice():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * X, 1, observed=Y)
    with pytest.raises(pe.InputError, match="row="):
        pe.exact_posterior(model).predictive()
