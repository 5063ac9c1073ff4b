"""Closed forms are derived by hand here, and draws come from SciPy unless a test is of sampling."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppl_estimation as pe

X = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])
NIG = pe.NormalInverseGamma(mean=1.9, kappa=2, alpha=3, beta=0.05)


def draws_of(reference, size=2000):
    if isinstance(reference, dict):
        rng = np.random.default_rng(0)
        values = {
            name: each.rvs((size, *np.shape(each.mean())), random_state=rng)
            for name, each in reference.items()
        }
    else:
        values = reference.sample(size, seed=0)
    return {name: each.reshape(2, -1, *each.shape[1:]) for name, each in values.items()}


def normal_mean(unit=1.0, origin=0.0):
    """Return a model, and the mean and sd of its posterior."""
    with pm.Model() as model:
        mu = pm.Normal("mu", np.float64(origin), np.float64(2 * unit))
        pm.Normal("x", mu, np.float64(unit), observed=origin + unit * X)
    return model, origin + unit * X.sum() / 9.25, unit / np.sqrt(9.25)


@pytest.fixture(scope="module")
def coin():
    with pm.Model() as model:
        theta = pm.Beta("theta", 1, 1)
        pm.Deterministic("odds", theta / (1 - theta))
        pm.Binomial("heads", 10, theta, observed=2)
    return model


@pytest.fixture(scope="module")
def midge():
    with pm.Model() as model:
        precision = pm.Gamma("precision", 3, 0.05)
        pm.Deterministic("sigma2", 1 / precision)
        pm.Normal("x", pm.Normal("mu", 1.9, tau=2 * precision), tau=precision, observed=X)
    return model


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-8, 0), (1e6, 0), (1, 1e8)])
def test_a_slip_of_a_thousandth_is_found_in_any_units(unit, origin):
    model, mean, sd = normal_mean(unit, origin)
    right = {"mu": stats.norm(mean, sd)}
    assert pe.check(model, right, draws_of(right))
    for aspect, wrong in (("centre", (mean + sd / 1000, sd)), ("spread", (mean, 1.001 * sd))):
        verdict = pe.check(model, {"mu": stats.norm(*wrong)})
        assert (verdict.status, verdict.cause) == ("disagree", "closed_form")
        first = verdict.findings[0]
        assert (first.aspect, first.size) == (aspect, pytest.approx(0.001, rel=0.01))


@settings(max_examples=6)
@given(shape=st.floats(0.3, 50), rate=st.floats(0.01, 10), count=st.integers(0, 300))
def test_any_gamma_poisson_update_passes_and_a_slip_in_it_fails(shape, rate, count):
    with pm.Model() as model:
        intensity = pm.Gamma("intensity", np.float64(shape), np.float64(rate))
        pm.Poisson("y", intensity, observed=[count, 0])
    right = {"intensity": stats.gamma(shape + count, scale=1 / (rate + 2))}
    wrong = {"intensity": stats.gamma(shape + count, scale=1.001 / (rate + 2))}
    few = draws_of(right, 10)
    assert pe.check(model, right, few).cause is None
    assert pe.check(model, wrong, few).cause == "closed_form"


def test_the_right_moments_do_not_excuse_the_wrong_shape():
    model, mean, sd = normal_mean()
    verdict = pe.check(model, {"mu": stats.t(200, mean, sd * np.sqrt(0.99))})
    assert verdict.cause == "closed_form"


def test_a_closed_form_that_spills_over_an_edge_is_found(coin):
    verdict = pe.check(coin, {"theta": stats.norm(0.25, 0.12)})
    assert "allows values that the model rules out" in str(verdict)


def test_each_side_is_blamed_for_its_own_fault(coin):
    right, wrong = {"theta": stats.beta(3, 9)}, {"theta": stats.beta(4, 9)}
    assert pe.check(coin, right, draws_of(right)).cause is None
    assert pe.check(coin, right, draws_of(wrong)).cause == "draws"
    assert pe.check(coin, None, draws_of(wrong)).cause == "draws"
    # Draws that follow a wrong closed form do not vouch for it.
    for draws, status in ((wrong, "disagree"), (right, "agree")):
        verdict = pe.check(coin, wrong, draws_of(draws))
        assert verdict.cause == "closed_form"
        assert f'judged against the model, get "{status}"' in str(verdict)


def test_a_draw_outside_the_support_disagrees(coin):
    draws = draws_of({"theta": stats.beta(3, 9)})
    draws["theta"][1, 7] = 1.01
    verdict = pe.check(coin, draws=draws)
    assert (verdict.cause, verdict.findings[0].aspect) == ("draws", "support")


def test_a_closed_form_may_be_of_a_deterministic(coin):
    draws = draws_of({"theta": stats.beta(3, 9)})
    assert pe.check(coin, {"odds": stats.betaprime(3, 9)}, draws)
    assert pe.check(coin, {"odds": stats.betaprime(3, 9, scale=1.001)}).cause == "closed_form"


def test_a_family_is_compared_through_a_change_of_variables(midge):
    assert pe.check(midge, NIG.update(X), draws_of(NIG.update(X)))
    slipped = pe.NormalInverseGamma(mean=1.9, kappa=2.01, alpha=3, beta=0.05).update(X)
    assert pe.check(midge, slipped).cause == "closed_form"


def test_right_marginals_pass_although_their_product_is_not_the_posterior(midge):
    posterior = NIG.update(X)
    draws = draws_of(posterior)
    draws["precision"] = 1 / draws["sigma2"]
    marginals = {name: posterior.marginal(name) for name in ("mu", "sigma2")}
    assert "marginals of mu, sigma2" in str(verdict := pe.check(midge, marginals, draws))
    assert verdict
    wider = stats.t(2 * posterior.alpha, posterior.mean, marginals["mu"].std())
    assert pe.check(midge, {"mu": wider}).findings[0].aspect == "spread"


def test_a_wrong_correlation_is_found_although_the_marginals_are_right():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", shape=2).sum(), observed=3.0)
    cov = np.array([[2, -1], [-1, 2]]) / 3
    right = stats.multivariate_normal([1, 1], cov)
    assert pe.check(model, {"b": right}, {"b": right.rvs((2, 1000), random_state=0)})
    verdict = pe.check(model, {"b": stats.multivariate_normal([1, 1], np.abs(cov))})
    assert (verdict.cause, verdict.findings[0].aspect) == ("closed_form", "density")


def test_a_closed_form_stands_in_where_there_is_no_exact_posterior():
    heads = np.arange(5)
    with pm.Model() as model:
        pm.Multinomial("y", 10, pm.Dirichlet("p", np.ones(5)), observed=heads)
    right, wrong = (pe.DirichletCategorical(prior + heads) for prior in (1, 3))
    verdict = pe.check(model, right, draws_of(right), method="exact")
    assert (verdict.status, verdict.basis) == ("agree", "exact")
    assert pe.check(model, right, draws_of(wrong)).cause == "draws"
    assert pe.check(model, wrong).cause == "closed_form"


def test_the_generative_model_of_a_family_matches_its_update():
    rows = np.random.default_rng(0).normal(size=(12, 2))
    psi = np.array([[4.0, 3.0], [3.0, 9.0]])
    prior, inverted = (pe.NormalInverseWishart([1, 2], 2, 6, m) for m in (psi, np.linalg.inv(psi)))
    model, posterior = pe.build_model(prior, rows), prior.update(rows)
    assert pe.check(model, posterior, draws_of(posterior))
    assert pe.check(model, inverted.update(rows)).cause == "closed_form"


def test_sampling_is_seeded_and_leaves_the_model_alone(coin):
    names = list(coin.named_vars)
    first, second = (pe.check(coin, seed=1) for _ in range(2))
    assert first.status == "agree"
    assert first == second
    assert list(coin.named_vars) == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"closed_form": {"p": stats.beta(3, 9)}}, "variable 'p'.*theta"),
        ({"closed_form": {"theta": stats.beta([3, 3], 9)}}, r"shape \(2,\), not \(\)"),
        ({"closed_form": {"theta": stats.beta}}, "frozen"),
        ({"closed_form": {"theta": stats.beta(-3, 9)}}, "invalid parameters"),
        ({"closed_form": stats.beta(3, 9)}, "closed_form"),
        ({"draws": {"p": np.ones((2, 9))}}, "lack the variable 'theta'"),
        ({"draws": {"theta": np.ones((2, 9, 3))}}, "must have shape"),
        ({"draws": {"theta": np.full((2, 9), np.nan)}}, "NaN"),
        ({"draws": "draws.csv"}, "draws must be"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(coin, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.check(coin, **options)
