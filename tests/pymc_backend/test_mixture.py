import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_estimation as pe
from tests.pymc_backend.conjugate.test_densities import as_function

PSI = np.array([[2, 0.6], [0.6, 1.5]])
PRIORS = {
    "mean": pe.NormalMean(mean=0.5, sd=3, noise_sd=0.8),
    "gamma": pe.NormalInverseGamma(mean=0.5, kappa=0.2, alpha=3, beta=2),
    "vector": pe.MvNormalMean(mean=[0.5, 0], cov=4 * PSI, noise_cov=[[1, -0.3], [-0.3, 0.5]]),
    "wishart": pe.NormalInverseWishart(mean=[0.5, 0], kappa=0.2, nu=6.5, psi=PSI),
}
ROWS = 0.7 * np.random.default_rng(0).normal(size=(12, 2)) + [[-2, 1], [2, -1], [2, -1]] * 4
POINTS = np.array([[-2.0, 1], [-1, 0.5], [0, 0], [2, -1], [3, 0]])


def cells(prior, rows):
    return rows if prior.dim == 2 else rows[:, 0]


def evidence_over_assignments(x, k, alpha):
    """Under PRIORS["mean"] the rows are jointly Gaussian, once it is known which share a mean."""
    total = 0
    for labels in map(np.array, itertools.product(range(k), repeat=len(x))):
        chance = np.prod([(alpha + np.sum(labels[:i] == labels[i])) for i in range(len(x))])
        cov = 3**2 * (labels[:, None] == labels) + 0.8**2 * np.eye(len(x))
        total += chance * stats.multivariate_normal.pdf(x, np.full(len(x), 0.5), cov)
    return total / np.prod(k * alpha + np.arange(len(x)))


@pytest.mark.parametrize(("k", "alpha"), [(1, 1), (2, 0.5), (3, 2)])
def test_the_exact_density_is_a_ratio_of_sums_over_assignments(k, alpha):
    x, points = ROWS[:4, 0], [-2, 0.3]
    joint = [evidence_over_assignments(np.r_[x, point], k, alpha) for point in points]
    density = pe.exact_mixture_density(PRIORS["mean"], x, k, points=points, concentration=alpha)
    assert_allclose(density, np.divide(joint, evidence_over_assignments(x, k, alpha)))


def test_the_exact_density_is_that_of_weighting_draws_from_the_prior():
    rng, rows, shape = np.random.default_rng(0), ROWS[:3], (20, 5000, 2)
    precisions = np.linalg.inv(stats.invwishart(6.5, PSI).rvs(shape, rng))
    roots = np.linalg.cholesky(precisions).mT
    means = [0.5, 0] + np.linalg.solve(roots, rng.normal(size=(*shape, 2, 1)))[..., 0] / 0.2**0.5
    peaks = rng.dirichlet([1, 1], shape[:2]) * np.linalg.det(roots) / (2 * np.pi)

    def mixed(row):
        white = np.einsum("...ij,...j", roots, row - means)
        return np.sum(peaks * np.exp(-np.sum(white**2, axis=-1) / 2), axis=-1)

    likelihood = np.prod([mixed(row) for row in rows], axis=0)
    weighted = np.array([np.mean(likelihood * mixed(point), axis=1) for point in POINTS])

    def worst_gap(prior):
        exact = pe.exact_mixture_density(prior, rows, 2, points=POINTS)
        gaps = weighted - np.outer(exact, likelihood.mean(axis=1))
        return np.max(np.abs(gaps.mean(axis=1)) / stats.sem(gaps, axis=1))

    assert worst_gap(PRIORS["wishart"]) < 4.5
    assert worst_gap(pe.NormalInverseWishart(mean=[0.5, 0], kappa=0.2, nu=4.5, psi=PSI)) > 4.5


def test_relabelling_moves_all_of_a_components_parameters_together():
    model = pe.build_mixture_model(PRIORS["wishart"], ROWS, 2)
    options = {"random_seed": 0, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    drawn = pm.sample_prior_predictive(60, model=model, **options)["prior"]
    relabelled = pe.relabel_mixture(drawn)
    is_kept = (relabelled["mu"] == drawn["mu"]).all(("component", "column"))
    assert 0 < is_kept.mean() < 1
    assert (drawn["mu"].diff("component")[..., 0] > 0).all()
    for name in ("mu", "cov", "weights"):
        swapped = drawn[name].copy(data=drawn[name].values[:, :, ::-1])
        assert_allclose(relabelled[name], drawn[name].where(is_kept, swapped))


def test_the_wishart_model_is_the_prior_times_the_mixture_likelihood():
    """Its free variables are Bartlett factors, so a numerical Jacobian carries its density over."""
    model = pe.build_mixture_model(PRIORS["wishart"], ROWS, 2, points=ROWS)
    outputs = [model[name] for name in ("weights", "mu", "cov", "density")]
    evaluate, size = as_function(model, outputs)

    def distinct(vector):
        _, weights, mu, cov, _ = evaluate(vector)
        return np.hstack([weights[0], mu.ravel(), cov[:, *np.tril_indices(2)].ravel()])

    vector = np.random.default_rng(0).normal(size=size)
    logp, weights, mu, cov, density = evaluate(vector)
    jacobian = [(distinct(vector + h) - distinct(vector - h)) / 2e-5 for h in np.eye(size) / 1e5]
    expected, mixed = stats.dirichlet.logpdf(weights, [1, 1]), 0
    for weight, mean, spread in zip(weights, mu, cov, strict=True):
        expected += stats.invwishart.logpdf(spread, 6.5, PSI)
        expected += stats.multivariate_normal.logpdf(mean, [0.5, 0], spread / 0.2)
        mixed += weight * stats.multivariate_normal.pdf(ROWS, mean, spread)
    assert_allclose(density, mixed)
    carried = logp - np.linalg.slogdet(jacobian)[1]
    assert carried == pytest.approx(expected + np.log(mixed).sum(), abs=1e-6)
    assert np.isfinite(model.compile_dlogp(mode="FAST_COMPILE")(model.initial_point())).all()


@pytest.mark.parametrize("name", ["mean", "gamma", "vector"])
def test_the_model_is_the_prior_times_the_mixture_likelihood(name):
    prior, weights, sigma2 = PRIORS[name], np.array([0.3, 0.7]), np.array([0.5, 1.5])
    x, mu = cells(prior, ROWS), cells(prior, np.array([[1.0, -1], [-2, 0.5]]))
    point = {"weights_unordered": weights, "mu_unordered": mu}
    expected = stats.dirichlet.logpdf(weights, [2, 2])
    if name == "vector":
        expected += stats.multivariate_normal.logpdf(mu, prior.mean, prior.cov).sum()
        logs = stats.multivariate_normal.logpdf(x[:, None] - mu, cov=prior.noise_cov)
    elif name == "gamma":
        point["sigma2_unordered"] = sigma2
        expected += stats.normal_inverse_gamma.logpdf(mu, sigma2, 0.5, 0.2, 3, 2).sum()
        logs = stats.norm.logpdf(x[:, None], mu, np.sqrt(sigma2))
    else:
        expected += stats.norm.logpdf(mu, 0.5, 3).sum()
        logs = stats.norm.logpdf(x[:, None], mu, 0.8)
    expected += special.logsumexp(logs, axis=1, b=weights).sum()

    model = pe.build_mixture_model(prior, x, 2, points=x, concentration=2)
    model = pm.model.transform.conditioning.remove_value_transforms(model)
    outputs = [model.logp(), *model.replace_rvs_by_values([model["density"], model["weights"]])]
    logp, density, ordered = model.compile_fn(outputs, mode="FAST_COMPILE")(point)
    assert logp == pytest.approx(expected)
    assert_allclose(density, np.exp(logs) @ weights)
    assert_allclose(ordered, weights[::-1])


def test_two_switched_chains_are_never_averaged():
    noise = np.random.default_rng(0).normal(size=(2, 200, 2))
    draws = pe.relabel_mixture({"mu": noise + np.array([[[55, 80]], [[80, 55]]])})
    assert_allclose(draws["mu"].mean(("chain", "draw")), [55, 80], atol=0.2)


@given(st.integers(0, 10**6), st.integers(2, 5), st.sampled_from([1, 1e-8]))
def test_components_that_share_their_first_column_are_told_apart(seed, k, scale):
    rng = np.random.default_rng(seed)
    mu = (rng.normal(size=(2, 50, k, 2)) + np.outer(np.arange(k), [0, 30])) * [1, scale]
    labels = rng.permuted(np.tile(np.arange(k), (2, 50, 1)), axis=2)
    dims = ("chain", "draw", "component", "column")
    draws = xr.Dataset({"mu": (dims, np.take_along_axis(mu, labels[..., None], axis=2))})
    found = pe.relabel_mixture(draws)["mu"].values
    assert_allclose(found[:, :, np.argsort(found[0, 0, :, 1])], mu)


def test_points_are_matched_to_the_rows_by_column_name():
    rows, points = (pd.DataFrame(each, columns=["a", "b"]) for each in (ROWS[:3], POINTS))
    in_order, swapped = (
        pe.exact_mixture_density(PRIORS["vector"], rows, 2, points=points[list(names)])
        for names in ("ab", "ba")
    )
    assert_allclose(swapped, in_order)


@pytest.mark.parametrize("function", [pe.build_mixture_model, pe.exact_mixture_density])
@pytest.mark.parametrize(
    ("prior", "x", "k", "message"),
    [
        (pe.NormalInverseGamma.noninformative(), [1, 2, 3], 2, "proper"),
        ("normal", [1, 2, 3], 2, "prior must be"),
        (PRIORS["mean"], [1, np.nan], 2, "missing"),
        (PRIORS["mean"], [1, 2], 0, "n_components"),
        (PRIORS["mean"], ROWS, 2, "column"),
    ],
)
def test_bad_input_is_named(function, prior, x, k, message):
    with pytest.raises(pe.InputError, match=message):
        function(prior, x, k, points=[0.0])


def test_the_exact_sum_refuses_many_rows():
    with pytest.raises(pe.InputError, match="limited to 14"):
        pe.exact_mixture_density(PRIORS["mean"], np.arange(15.0), 2, points=[0.0])


def test_relabelling_names_what_it_lacks():
    with pytest.raises(pe.InputError, match="theta"):
        pe.relabel_mixture({"theta": np.zeros((2, 5, 2))})
    with pytest.raises(pe.InputError, match="component"):
        pe.relabel_mixture({"mu": np.zeros((2, 5))})
