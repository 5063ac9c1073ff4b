"""Closed forms are derived by hand here, and draws come from SciPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppl_estimation as pe
from tests import numpy_model
from tests.numpy_model import NumpyModel, draws_of

X = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])


def normal_mean(unit=1.0, origin=0.0):
    """Return a model, and the mean and sd of its posterior."""
    mean, sd = origin + unit * X.sum() / 9.25, unit / np.sqrt(9.25)
    priors, posterior = {"mu": stats.norm(origin, 2 * unit)}, {"mu": stats.norm(mean, sd)}
    return (
        NumpyModel(priors, lambda mu: stats.norm(mu, unit), origin + unit * X, posterior),
        mean,
        sd,
    )


@pytest.fixture
def coin():
    return numpy_model.coin()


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
    right = {"intensity": stats.gamma(shape + count, scale=1 / (rate + 2))}
    prior = {"intensity": stats.gamma(shape, scale=1 / rate)}
    model = NumpyModel(prior, lambda intensity: stats.poisson(intensity), [count, 0], right)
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


def test_a_wrong_correlation_is_found_although_the_marginals_are_right():
    model = NumpyModel({"b": stats.norm([0, 0])}, lambda b: stats.norm(b @ [[1], [1]]), [3.0])
    cov = np.array([[2, -1], [-1, 2]]) / 3
    right = stats.multivariate_normal([1, 1], cov)
    assert pe.check(model, {"b": right}, {"b": right.rvs((2, 1000), random_state=0)})
    verdict = pe.check(model, {"b": stats.multivariate_normal([1, 1], np.abs(cov))})
    assert (verdict.cause, verdict.findings[0].aspect) == ("closed_form", "density")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"closed_form": {"p": stats.beta(3, 9)}}, "'p'.*theta"),
        ({"closed_form": {"theta": stats.beta([3, 3], 9)}}, r"shape \(2,\), not \(\)"),
        ({"closed_form": {"theta": stats.beta}}, "frozen"),
        ({"closed_form": {"theta": stats.beta(-3, 9)}}, "invalid parameters"),
        ({"closed_form": stats.beta(3, 9)}, "closed_form"),
        ({"draws": {"p": np.ones((2, 9))}}, "lack the variable 'theta'"),
        ({"draws": {"theta": np.ones((2, 9, 3))}}, "must have shape"),
        ({"draws": {"theta": np.full((2, 9), np.nan)}}, "NaN"),
        ({"draws": "draws.csv"}, "draws must be"),
        ({"seed": -1}, "seed"),
        ({"var_names": ["thetta"]}, "'thetta'.*choose from 'theta'"),
        ({"var_names": "theta[0]"}, "name all of 'theta'"),
        ({"var_names": [1]}, "var_names must be"),
    ],
)
def test_bad_arguments(coin, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.check(coin, **options)


def test_a_verdict_keeps_its_draws_and_its_report_but_its_pickle_is_plain(coin, tmp_path):
    draws = draws_of({"theta": stats.beta(3, 9)})
    verdict = pe.check(coin, draws=draws)
    np.testing.assert_array_equal(verdict.draws.posterior["theta"], draws["theta"])
    copy = pickle.loads(pickle.dumps(verdict))
    assert type(copy) is pe.Verdict
    assert copy == verdict == copy != pe.check(coin, draws={"theta": draws["theta"][:1]})
    assert (copy.to_dict(), str(copy), copy.draws) == (verdict.to_dict(), str(verdict), None)
    with pytest.raises(pe.InputError, match="straight from check"):
        copy.report(tmp_path)


@pytest.mark.parametrize("neck", [0.03, 0.1, 0.3])
def test_no_stated_size_far_exceeds_the_error_of_draws_that_miss_a_neck(neck):
    prior = {"log_tau": stats.loggamma(1), "tau": stats.halfnorm()}
    model, rng = NumpyModel(prior, lambda **_: stats.norm(), [0.0], prior), np.random.default_rng(0)
    draws = {name: each.ppf(rng.uniform(neck, 1, (4, 4000))) for name, each in prior.items()}
    findings = [e for e in pe.check(model, draws=draws).findings if e.aspect != "tails"]
    assert findings
    for each in findings:
        given, right = draws[each.variables[0]], prior[each.variables[0]]
        errors = {"centre": given.mean() - right.mean(), "spread": given.std() - right.std()}
        assert abs(each.size) < abs(errors[each.aspect]) / right.std() + 0.1
