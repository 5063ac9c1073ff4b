"""Models that are linear-Gaussian once one or two scales are held fixed."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import ppl_estimation as pe


def eight_schools(y, sd, centred):
    with pm.Model() as model:
        tau, mu = pm.HalfCauchy("tau", 5), pm.Normal("mu", 0, 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, sd, observed=y)
    return model


@pytest.mark.parametrize("centred", [True, False])
def test_eight_schools(schools, centred, look_standard):
    y, sd = schools
    posterior = pe.exact_posterior(eight_schools(y, sd, centred))
    assert posterior.method == "linear-Gaussian given tau, with quadrature"
    assert posterior.numerical_error < 1e-4
    assert posterior.marginal("mu").mean() == pytest.approx(4.39682, abs=5e-6)
    assert posterior.marginal("tau").mean() == pytest.approx(3.59771, abs=5e-6)

    def integrand(tau):
        prior = 25 + tau**2 * np.eye(8)
        outer = prior + np.diag(sd**2)
        gain = np.linalg.solve(outer, prior).T
        first = stats.norm((gain @ y)[0], np.sqrt((gain[0, 0]) * sd[0] ** 2))
        weight = stats.halfcauchy.pdf(tau, scale=5) * stats.multivariate_normal(cov=outer).pdf(y)
        return weight * np.array([1, first.mean(), first.cdf(20), tau < 1])

    sums = integrate.quad_vec(integrand, 0, 3000, points=[1, 10, 100])[0]
    theta, tau = posterior.marginal("theta"), posterior.marginal("tau")
    assert posterior.log_evidence == pytest.approx(np.log(sums[0]), abs=1e-8)
    np.testing.assert_allclose(
        [theta.mean()[0], theta.cdf(20)[0], tau.cdf(1)], sums[1:] / sums[0], rtol=1e-6
    )
    draws = posterior.sample(4000, seed=0)
    assert look_standard(posterior.scores(draws))
    assert stats.kstest(theta.cdf(draws["theta"])[:, 0], "uniform").pvalue > 1e-4
    assert not look_standard(posterior.scores(draws | {"tau": draws["tau"] + 0.3}))


@pytest.mark.parametrize(
    ("prior", "law"), [(pm.HalfCauchy, stats.halfcauchy), (pm.HalfNormal, stats.halfnorm)]
)
def test_regression_with_an_unknown_sigma(prior, law, rng, assert_matches):
    x = rng.normal(size=(25, 5))
    y = x.sum(axis=1) + rng.normal(size=25)
    with pm.Model() as model:
        sigma = prior("sigma", 2)
        pm.Normal("y", x @ pm.Normal("beta", 0, 3, shape=5), sigma, observed=y)
    posterior = pe.exact_posterior(model)
    assert posterior.method == "linear-Gaussian given sigma, with quadrature"
    spectrum, axes = np.linalg.eigh(9 * x @ x.T)

    def density(sigma):
        terms = stats.norm.logpdf(y @ axes, 0, np.sqrt(spectrum + sigma[:, None] ** 2))
        return law.logpdf(sigma, scale=2) + terms.sum(axis=1)

    assert_matches(posterior, density, (0, 8, 2000))


def test_the_midge_posterior_and_its_predictive(public_data, assert_same_law, look_standard, rng):
    wings = np.loadtxt(public_data / "midge.csv", skiprows=1)
    with pm.Model() as model:
        sigma = pm.InverseGamma("sigma2", 0.5, 0.005) ** 0.5
        pm.Normal("wing", pm.Normal("mu", 1.9, sigma), sigma, observed=wings)
    posterior = pe.exact_posterior(model)
    np.testing.assert_allclose(
        posterior.marginal("mu").interval(0.95), [1.726778, 1.901222], atol=5e-7
    )
    assert_same_law(posterior.marginal("sigma2"), stats.invgamma(5, scale=5 * 0.015324))
    new, x = stats.t(10, 1.814, np.sqrt(1.1 * 0.015324)), [1.0, 1.7, 2.1]
    np.testing.assert_allclose(posterior.predictive().pdf(x), new.pdf(x), rtol=1e-6)
    np.testing.assert_allclose(posterior.predictive().cdf(x), new.cdf(x), rtol=1e-6)
    sigma2 = stats.invgamma(5, scale=5 * 0.015324).rvs(4000, random_state=rng)
    draws = {"sigma2": sigma2, "mu": rng.normal(1.814, np.sqrt(sigma2 / 10))}
    assert look_standard(posterior.scores(draws))


def test_flat_priors_on_a_regression_give_least_squares_and_a_scaled_inverse_chi(rng):
    height = rng.normal(67, 4, 1200)
    log_earnings = rng.normal(5.8 + 0.06 * height, 0.9)
    with pm.Model() as model:
        mean = pm.Flat("a") + pm.Flat("b") * height
        pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=log_earnings)
    posterior = pe.exact_posterior(model)
    (b, a), (rss,), *_ = np.polyfit(height, log_earnings, 1, full=True)
    sigma = np.sqrt(rss / 2) * special.poch((1200 - 3) / 2, -0.5)
    means = [posterior.marginal(name).mean() for name in ("a", "b", "sigma")]
    np.testing.assert_allclose(means, [a, b, sigma], rtol=1e-6)
    assert posterior.log_evidence is None


@pytest.mark.parametrize("centred", [True, False])
def test_varying_intercepts_with_100_groups_and_two_scales(centred, rng, assert_matches):
    group = np.repeat(np.arange(100), 5)
    y = 1 + 0.6 * rng.normal(size=100)[group] + rng.normal(size=500)
    with pm.Model() as model:
        tau, sigma, mu = pm.HalfNormal("tau", 2), pm.Exponential("sigma", 1), pm.Normal("mu", 0, 5)
        a = pm.Normal("a", mu, tau, shape=100) if centred else mu + tau * pm.Normal("z", shape=100)
        pm.Normal("y", a[group], sigma, observed=y)
    posterior = pe.exact_posterior(model)
    assert posterior.method == "linear-Gaussian given tau and sigma, with quadrature"
    assert posterior.numerical_error < 1e-4
    means = y.reshape(100, 5).mean(axis=1)

    def density(tau, sigma):
        # The analysis of variance: each stratum has one variance, a count and a sum of squares.
        between = sigma**2 + 5 * tau**2
        strata = [
            (sigma**2, 400, ((y - means[group]) ** 2).sum()),
            (between, 99, 500 * means.var()),
            (between + 500 * 25, 1, 500 * y.mean() ** 2),
        ]
        likelihood = sum(-(n * np.log(2 * np.pi * v) + squares / v) / 2 for v, n, squares in strata)
        return likelihood + stats.halfnorm.logpdf(tau, scale=2) - sigma

    assert_matches(posterior, density, (0, 1.5, 300), (0.5, 1.6, 300))
