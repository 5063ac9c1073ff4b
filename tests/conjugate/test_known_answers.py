"""Published figures, and independent calculations for single families."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import ppl_estimation as pe
from tests.conjugate.families import MEAN, NOISE, SPREAD


def test_midge(public_data):
    x = pd.read_csv(public_data / "midge.csv")
    posterior = pe.NormalInverseGamma(mean=1.9, kappa=1, alpha=0.5, beta=0.005).update(x)
    assert posterior.mean == pytest.approx(1.814)
    assert posterior.beta / posterior.alpha == pytest.approx(0.015324)
    assert_allclose(posterior.marginal("mu").interval(0.95), [1.726778, 1.901222], atol=1e-6)
    assert posterior.predictive().var() == pytest.approx(0.0210705)


def test_newcomb(public_data):
    x = pd.read_csv(public_data / "newcomb.csv")["time"]
    for prior in (
        pe.NormalInverseGamma.noninformative(),
        pe.NormalInverseWishart.noninformative(1),
    ):
        interval = np.ravel(prior.update(x).marginal("mu").interval(0.95))
        assert_allclose(interval, [23.570591, 28.853652], atol=1e-6)


@pytest.mark.parametrize(("name", "mean", "sd"), [("1", 10000002, 1), ("4", 10000000.2, 0.1)])
def test_nist_numerical_accuracy(public_data, name, mean, sd):
    x = pd.read_csv(public_data / f"nist_numacc{name}.csv")
    posterior = pe.NormalInverseGamma.noninformative().update(x)
    assert posterior.mean == pytest.approx(mean, rel=1e-15)
    assert np.sqrt(posterior.beta / posterior.alpha) == pytest.approx(sd, rel=1e-8)


@pytest.mark.parametrize("route", ["batch", "row by row", "statistics"])
def test_longley_to_nine_digits(public_data, route, tmp_path):
    table = pd.read_csv(public_data / "nist_longley.csv")
    y = table.pop("y")
    table.insert(0, "intercept", 1)
    posterior = pe.ConjugateRegression.noninformative(dim=7)
    if route == "batch":
        posterior = posterior.update(table, y)
    elif route == "statistics":
        posterior = posterior.update(pe.GaussianStats.from_data(table.assign(y=y)))
    else:
        for index, row in table.iterrows():
            posterior.update(row, y[index]).save(tmp_path / "so-far.json")
            posterior = pe.load(tmp_path / "so-far.json")
    certified = [-3482258.63459582, 15.0618722713733, 1829.15146461355]
    assert_allclose(posterior.mean[[0, 1, 6]], certified, rtol=1e-9)
    t_scale = posterior.marginal("coef").std()[1] / stats.t(9).std()
    assert t_scale == pytest.approx(84.9149257747669, rel=1e-9)
    assert np.sqrt(posterior.beta / posterior.alpha) == pytest.approx(304.854073561965, rel=1e-9)


def test_inverse_wishart_draws_average_the_scale_and_not_its_inverse():
    psi = np.array([[4.0, 3.0], [3.0, 9.0]])
    draws = pe.NormalInverseWishart([0, 0], 1, 10, psi).sample(20_000, seed=0)["cov"]
    assert np.all(abs(draws.mean(axis=0) - psi / 7) < 4 * stats.sem(draws))


@pytest.mark.parametrize("nu", [1.5, 3.2, 12.9, 60, 1e9])
@pytest.mark.parametrize("correlation", [-0.999, -0.3, 0, 0.45, 0.8])
def test_the_marginal_of_a_covariance_matches_scipys_draws(nu, correlation):
    psi = np.array([[1, 3 * correlation], [3 * correlation, 9]])
    posterior = pe.NormalInverseWishart([0, 0], 1, nu, psi)
    size, levels = 20_000, np.array([0.005, 0.1, 0.5, 0.9, 0.995])[:, None, None]
    draws = stats.invwishart(nu, psi).rvs(size, random_state=0)
    marginal = posterior.marginal("cov")
    points = marginal.ppf(levels)
    below = np.mean(draws[:, None] < points, axis=0)
    assert np.all(abs(below - levels) < 4.5 * np.sqrt(levels * (1 - levels) / size))
    assert_allclose(marginal.cdf(points) + marginal.sf(points), 1)
    quick = posterior._marginal_scores("cov", draws)[:200]
    assert_allclose(quick, stats.norm.ppf(marginal.cdf(draws[:200])), atol=0.02)


@pytest.mark.parametrize("correlation", [-0.9, 0.2])
def test_the_density_of_a_covariance_integrates_to_its_distribution_function(correlation):
    psi = [[1, correlation], [correlation, 1]]
    marginal = pe.NormalInverseWishart([0, 0], 1, 20, psi).marginal("cov")
    grid = np.linspace(marginal.ppf(0.1), marginal.ppf(0.8), 201)
    assert_allclose(integrate.simpson(marginal.pdf(grid), x=grid, axis=0), 0.7, rtol=1e-6)


def test_a_moment_that_does_not_exist_is_not_finite():
    heavy = pe.NormalInverseWishart([0, 0], 1, 2, np.eye(2))
    for name in heavy.variables:
        assert not np.isfinite([heavy.marginal(name).mean(), heavy.marginal(name).std()]).any()


def test_the_multivariate_predictive_behaves_as_scipys():
    predictive = pe.NormalInverseWishart(MEAN, 2, 8, SPREAD).predictive()
    plain = stats.multivariate_t(predictive.loc, predictive.shape, predictive.df)
    x = plain.rvs(4, random_state=0)
    assert_allclose(predictive.pdf(x), plain.pdf(x))
    assert_allclose(predictive.cdf(x, random_state=0), plain.cdf(x, random_state=0), atol=2e-3)
    assert predictive.entropy() == pytest.approx(plain.entropy())
    assert predictive.rvs().shape == plain.rvs().shape
    assert pe.validate({"x": predictive.rvs((4, 1000), random_state=0)}, {"x": plain})


def test_missing_cells_against_conditioning_one_large_gaussian():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((15, 3)) < 0.35, np.nan, rng.normal(size=(15, 3)))
    x[4] = np.nan
    seen = ~np.isnan(x.ravel())
    pick = np.tile(np.eye(3), (15, 1))[seen]
    cells = pick @ SPREAD @ pick.T + np.kron(np.eye(15), NOISE)[np.ix_(seen, seen)]
    gain = SPREAD @ pick.T @ np.linalg.inv(cells)

    prior = one_by_one = pe.MvNormalMean(MEAN, SPREAD, NOISE)
    for row in x[~np.isnan(x).all(axis=1)]:
        one_by_one = one_by_one.update(row)
    for posterior in (prior.update(x), one_by_one):
        assert_allclose(posterior.mean, MEAN + gain @ (x.ravel()[seen] - pick @ MEAN))
        assert_allclose(posterior.cov, SPREAD - gain @ pick @ SPREAD)
        evidence = stats.multivariate_normal.logpdf(x.ravel()[seen], pick @ MEAN, cells)
        assert posterior.log_evidence == pytest.approx(evidence)


def test_a_flat_column_waits_for_its_first_value():
    rows = np.array([[1.0, np.nan, 2.0], [0.0, np.nan, np.nan], [np.nan, 5.0, 1.0]])
    waiting = pe.MvNormalMean.noninformative(NOISE).update(rows[:2])
    with pytest.raises(pe.InputError, match="column 1 has no values"):
        waiting.mode()
    vague = pe.MvNormalMean(np.zeros(3), 1e9 * np.eye(3), NOISE).update(rows)
    assert_allclose(waiting.update(rows[2]).mean, vague.mean, rtol=1e-7)
    assert_allclose(waiting.update(rows[2]).cov, vague.cov, rtol=1e-7)
