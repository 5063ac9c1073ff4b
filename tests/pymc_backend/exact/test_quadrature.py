"""Models of up to three scalars, against closed forms and brute force."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import ppl_estimation as pe

Y = np.array([-0.6, 0.1, 0.4, 0.9, 1.3, 1.4, 2.2, 5.0])


@settings(max_examples=12)
@given(st.floats(0.5, 50), st.floats(0.5, 50), st.integers(1, 10**6), st.floats(0, 0.99))
def test_beta_binomial(assert_same_law, a, b, n, share):
    k = int(n * share)
    with pm.Model() as model:
        pm.Binomial("k", n, pm.Beta("p", a, b), observed=k)
    posterior = pe.exact_posterior(model)
    assert posterior.method == "quadrature"
    assert posterior.numerical_error < 1e-6
    assert_same_law(posterior.marginal("p"), stats.beta(a + k, b + n - k))
    assert posterior.log_evidence == pytest.approx(stats.betabinom(n, a, b).logpmf(k), abs=1e-7)


def test_gamma_poisson_with_its_predictive_and_sharpening(assert_same_law):
    counts = np.array([3, 0, 5, 2, 2, 7])
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 0.5), observed=counts)
    posterior = pe.exact_posterior(model)
    assert posterior.observations == 6
    for n in (0, 1, 3, 6):
        expected = stats.gamma(2 + counts[:n].sum(), scale=1 / (0.5 + n))
        assert_same_law(posterior.after(n).marginal("rate"), expected)
    new, k = stats.nbinom(21, 6.5 / 7.5), np.array([-1, 0, 2.5, 4, 30])
    np.testing.assert_allclose(posterior.predictive().pmf(k), new.pmf(k), rtol=1e-7)
    np.testing.assert_allclose(posterior.predictive().cdf(k), new.cdf(k), rtol=1e-7)


def test_the_uniform_example_has_an_edge(assert_same_law):
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.Uniform("theta", 0, 10), observed=[4, 7, 2, 8])
    posterior = pe.exact_posterior(model)
    theta = posterior.marginal("theta")
    assert theta.mean() == pytest.approx(8.852459, abs=5e-7)
    assert_same_law(theta, stats.truncpareto(3, 10 / 8, scale=8))
    np.testing.assert_allclose(theta.support(), [8, 10], rtol=1e-8)
    assert_same_law(posterior.after(2).marginal("theta"), stats.truncpareto(1, 10 / 7, scale=7))
    assert posterior.sample(20_000, seed=0)["theta"].min() >= 8
    outside = np.isnan(posterior.scores({"theta": np.array([7.999, 8.001, 10.001])})["theta"])
    assert outside.tolist() == [True, False, True]

    at_nine = (9.0**-4 - 10.0**-4) / 4 / ((8.0**-3 - 10.0**-3) / 3)
    density = posterior.predictive().pdf([-1, 0.5, 7.9, 9, 11])
    np.testing.assert_allclose(density, [0, 0.113422, 0.113422, at_nine, 0], atol=5e-7)


def test_student_t_with_unknown_location_and_scale(assert_matches):
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 3), pm.HalfNormal("sigma", 2)
        pm.StudentT("y", nu=3, mu=mu, sigma=sigma, observed=Y)

    def density(mu, sigma):
        prior = stats.norm.logpdf(mu, 0, 3) + stats.halfnorm.logpdf(sigma, 0, 2)
        return prior + sum(stats.t.logpdf(y, 3, mu, sigma) for y in Y)

    assert_matches(pe.exact_posterior(model), density, (-12, 12, 400), (0, 12, 400))


def test_logistic_regression_with_three_correlated_coefficients(rng, assert_matches, look_standard):
    x = rng.normal(size=(20, 2)) + np.array([2, 0])
    y = rng.random(20) < special.expit(x @ [1, -1] - 2)
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 1, shape=2)
        pm.Bernoulli("y", logit_p=a + x @ b, observed=y)
    posterior = pe.exact_posterior(model)

    def density(a, b0, b1):
        terms = (
            special.log_expit(s * (a + u * b0 + v * b1))
            for s, (u, v) in zip(2 * y - 1, x, strict=True)
        )
        return (
            sum(terms) + stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(b0) + stats.norm.logpdf(b1)
        )

    assert_matches(posterior, density, (-10, 8, 70), (-5, 5, 70), (-6, 5, 70), tolerance=1e-5)
    draws = posterior.sample(4000, seed=0)
    assert look_standard(posterior.scores(draws))
    chances = special.expit(draws["a"] + draws["b"] @ x[3])
    assert posterior.predictive(row=3).pmf(1) == pytest.approx(
        chances.mean(), abs=4 * stats.sem(chances)
    )


def test_dirichlet_multinomial(rng, assert_same_law, look_standard):
    prior, counts = np.array([1, 2, 0.7]), np.array([5, 0, 9])
    with pm.Model() as model:
        pm.Multinomial("counts", 14, pm.Dirichlet("p", prior), observed=counts)
    posterior, alpha = pe.exact_posterior(model), prior + counts
    assert_same_law(posterior.marginal("p"), stats.beta(alpha, alpha.sum() - alpha))
    assert posterior.log_evidence == pytest.approx(
        stats.dirichlet_multinomial.logpmf(counts, prior, 14)
    )
    assert look_standard(posterior.scores({"p": rng.dirichlet(alpha, 4000)}))
    assert not look_standard(posterior.scores({"p": rng.dirichlet(alpha * 1.5, 4000)}))


@pytest.mark.parametrize("alpha", [0.7, 1.5, 2.5])
def test_a_moment_that_does_not_exist_is_not_finite(alpha, assert_same_law):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.InverseGamma("variance", alpha - 0.5, 2) ** 0.5, observed=2.0)
    assert_same_law(pe.exact_posterior(model).marginal("variance"), stats.invgamma(alpha, scale=4))


NEARLY_GAUSSIAN = {
    "student": (
        lambda mu: pm.StudentT("y", nu=200, mu=mu, sigma=1, observed=Y),
        lambda mu, y: stats.t.logpdf(y, 200, mu),
    ),
    "laplace": (
        lambda mu: pm.Laplace("y", mu, 1, observed=Y),
        lambda mu, y: stats.laplace.logpdf(y, mu),
    ),
    "truncated": (
        lambda mu: pm.TruncatedNormal("y", mu, 1, upper=5.5, observed=Y),
        lambda mu, y: stats.truncnorm.logpdf(y, -np.inf, 5.5 - mu, mu),
    ),
    "wall": (
        lambda mu: (
            pm.Normal("y", mu, observed=Y),
            pm.Potential("wall", pm.math.switch((mu > 3).any(), -np.inf, 0)),
        ),
        lambda mu, y: np.where(mu > 3, -np.inf, stats.norm.logpdf(y, mu)),
    ),
}


@pytest.mark.parametrize("kind", NEARLY_GAUSSIAN)
def test_a_nearly_gaussian_model_goes_to_quadrature_or_is_refused(kind, assert_matches):
    observe, log_likelihood = NEARLY_GAUSSIAN[kind]
    with pm.Model() as small:
        observe(pm.Normal("mu", 0, 2))
    posterior = pe.exact_posterior(small)
    assert posterior.method == "quadrature"

    def density(mu):
        return stats.norm.logpdf(mu, 0, 2) + sum(log_likelihood(mu, y) for y in Y)

    assert_matches(posterior, density, (-5, 7, 120_000), tolerance=1e-7)
    with pm.Model() as large:
        observe(pm.Normal("mu", 0, 2, shape=8).cumsum())
    with pytest.raises(pe.NoExactPosterior, match=r"mu.* not linear-Gaussian"):
        pe.exact_posterior(large)


def test_the_stated_error_covers_the_true_one():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", [0.6, 3, 40], 1), observed=[0, 9, 30])
    posterior = pe.exact_posterior(model)
    found, expected = posterior.marginal("rate"), stats.gamma([0.6, 12, 70], scale=0.5)
    levels = np.linspace(0.025, 0.975, 200)[:, None]
    quantiles = found.ppf(levels) - expected.ppf(levels)
    errors = np.vstack([found.mean() - expected.mean(), found.std() - expected.std(), quantiles])
    assert np.abs(errors / expected.std()).max() < posterior.numerical_error < 1e-4
