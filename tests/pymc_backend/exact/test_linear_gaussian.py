"""Models whose log density is quadratic, against conditioning a joint Gaussian in NumPy."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

import ppl_estimation as pe


def condition(prior_cov, design, noise_cov, y):
    """Return mean, covariance and log evidence for x ~ N(0, prior_cov), y = design x + noise."""
    outer = design @ prior_cov @ design.T + noise_cov
    root = linalg.cholesky(outer, lower=True)
    gain = linalg.cho_solve((root, True), design @ prior_cov).T
    evidence = stats.multivariate_normal(cov=stats.Covariance.from_cholesky(root)).logpdf(y)
    return gain @ y, prior_cov - gain @ design @ prior_cov, evidence


def assert_gaussian(posterior, name, mean, cov, evidence):
    assert posterior.method == "linear-Gaussian"
    assert posterior.numerical_error < 1e-8
    np.testing.assert_allclose(posterior.marginal(name).mean(), mean, atol=1e-8)
    np.testing.assert_allclose(posterior.marginal(name).var(), np.diag(cov), rtol=1e-7)
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-7)


def test_eight_schools_with_a_known_scale(schools):
    y, sd = schools
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), 4, shape=8)
        pm.Normal("y", theta, sd, observed=y)
    posterior = pe.exact_posterior(model)
    assert posterior.log_evidence == pytest.approx(-30.992133, abs=5e-7)
    expected = condition(25 + 16 * np.eye(8), np.eye(8), np.diag(sd**2), y)
    assert_gaussian(posterior, "theta", *expected)


def test_regression_has_the_right_joint_distribution(rng, look_standard):
    x, y = rng.normal(size=(30, 4)) + 2, rng.normal(size=30)
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 3, shape=4)
        pm.Normal("y", pm.Deterministic("fit", pm.Data("x", x) @ beta), 0.7, observed=y)
    posterior = pe.exact_posterior(model)
    mean, cov, evidence = condition(9 * np.eye(4), x, 0.49 * np.eye(30), y)
    assert_gaussian(posterior, "beta", mean, cov, evidence)
    assert_gaussian(posterior, "fit", x @ mean, x @ cov @ x.T, evidence)

    truth = stats.multivariate_normal(mean, cov)
    draws = truth.rvs(4000, random_state=rng)
    np.testing.assert_allclose(posterior.log_density({"beta": draws}), truth.logpdf(draws))
    assert look_standard(posterior.scores({"beta": draws}))
    assert not look_standard(posterior.scores({"beta": rng.permuted(draws, axis=0)}))
    ours = posterior.sample(4000, seed=1)
    white = np.linalg.solve(np.linalg.cholesky(cov), (ours["beta"] - mean).T)
    assert look_standard(dict(enumerate(white)))
    np.testing.assert_allclose(ours["fit"], ours["beta"] @ x.T, atol=1e-12)


def test_a_random_walk_of_2000_steps(rng):
    y = rng.normal(size=2000).cumsum() * 0.3 + rng.normal(size=2000)
    with pm.Model() as model:
        level = pm.GaussianRandomWalk(
            "level", sigma=0.3, init_dist=pm.Normal.dist(0, 2), shape=2000
        )
        pm.Normal("y", level, 1, observed=y)
    prior = 4 + 0.09 * np.minimum.outer(np.arange(2000), np.arange(2000))
    expected = condition(prior, np.eye(2000), np.eye(2000), y)
    assert_gaussian(pe.exact_posterior(model), "level", *expected)


STEPS = np.arange(6)
KERNEL = np.exp(-0.5 * np.subtract.outer(STEPS, STEPS) ** 2) + 0.1 * np.eye(6)
START = {"init_dist": pm.Normal.dist(0, 1), "shape": 6}
PRIORS = {
    "covariance": (lambda: pm.MvNormal("x", np.zeros(6), KERNEL), KERNEL),
    "precision": (lambda: pm.MvNormal("x", np.zeros(6), tau=np.linalg.inv(KERNEL)), KERNEL),
    "autoregression": (
        lambda: pm.AR("x", rho=[0.6], sigma=0.8, **START),
        0.6 ** np.abs(np.subtract.outer(STEPS, STEPS)),
    ),
    "cumulative sum": (
        lambda: pm.Deterministic("x", pm.Normal("z", shape=6).cumsum()),
        1.0 + np.minimum.outer(STEPS, STEPS),
    ),
    "zero sum": (lambda: pm.ZeroSumNormal("x", 2, shape=6), 4 * (np.eye(6) - 1 / 6)),
    "latent process": (
        lambda: pm.gp.Latent(cov_func=pm.gp.cov.ExpQuad(1, 1)).prior(
            "x", STEPS[:, None], jitter=0.1
        ),
        KERNEL,
    ),
}


@pytest.mark.parametrize("kind", PRIORS)
def test_each_way_to_write_a_gaussian_prior(kind, rng):
    prior, cov = PRIORS[kind]
    y = rng.normal(size=6)
    with pm.Model() as model:
        pm.Normal("y", prior(), 0.5, observed=y)
    assert_gaussian(pe.exact_posterior(model), "x", *condition(cov, np.eye(6), np.eye(6) / 4, y))


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_missing_observations_are_imputed():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=np.array([1.0, np.nan, 2.0]))
    missing = pe.exact_posterior(model).marginal("y_unobserved")
    np.testing.assert_allclose([missing.mean(), missing.var()], [[1], [4 / 3]])


def test_flat_priors_give_least_squares_and_no_evidence(public_data):
    table = np.genfromtxt(public_data / "nist_longley.csv", delimiter=",", names=True)
    x = np.column_stack([table[f"x{i}"] for i in range(1, 7)])
    with pm.Model() as model:
        mean = pm.Flat("intercept") + x @ pm.Flat("beta", shape=6)
        pm.Normal("y", mean, 304.854073561965, observed=table["y"])
    posterior = pe.exact_posterior(model)
    beta, error = posterior.marginal("beta"), posterior.numerical_error
    assert posterior.log_evidence is None
    assert error < 1e-6
    assert beta.mean()[0] == pytest.approx(15.0618722713733, abs=85 * error)
    assert beta.std()[0] == pytest.approx(84.9149257747669, rel=error)


@settings(max_examples=8)
@given(st.integers(-12, 12), st.sampled_from([0, 1e3, -1e7]))
def test_units_and_origin_do_not_matter(power, origin):
    unit, y = 10.0**power, np.array([0.5, 1.5, 4.0])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", origin * unit, unit), unit, observed=(origin + y) * unit)
    posterior = pe.exact_posterior(model)
    assert posterior.marginal("mu").mean() / unit - origin == pytest.approx(1.5, abs=1e-7)
    assert posterior.marginal("mu").std() / unit == pytest.approx(0.5)
    expected = stats.multivariate_normal(cov=1 + np.eye(3)).logpdf(y) - 3 * np.log(unit)
    assert posterior.log_evidence == pytest.approx(expected, abs=1e-7)
