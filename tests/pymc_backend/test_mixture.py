import itertools

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import ppl_estimation as pe
from ppl_estimation.pymc_backend.functions import compile_for_nutpie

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


@pytest.fixture(scope="module")
def sampled():
    model = pe.build_mixture_model(PRIORS["wishart"], ROWS, 2, points=POINTS)
    compiled = compile_for_nutpie(model)
    return nutpie.sample(compiled, chains=8, draws=1000, seed=0, progress_bar=False).posterior


def test_the_sampled_predictive_density_is_the_exact_one(sampled):
    draws = sampled["density"].values
    error = array_stats.mcse(draws, chain_axis=0, draw_axis=1)

    def worst_gap(prior, rows):
        exact = pe.exact_mixture_density(prior, rows, 2, points=POINTS)
        return np.max(np.abs(draws.mean(axis=(0, 1)) - exact) / error)

    assert worst_gap(PRIORS["wishart"], ROWS) < 4
    rounded = pe.NormalInverseWishart(mean=[0.5, 0], kappa=0.2, nu=6, psi=PSI)
    assert worst_gap(rounded, ROWS) > 4


def test_summaries_survive_chains_that_disagree_on_the_labels(sampled):
    assert np.ptp(sampled["mu_unordered"].values[:, :, 0, 0].mean(axis=1)) > 2
    centres = [ROWS[ROWS[:, 0] < 0].mean(axis=0), ROWS[ROWS[:, 0] > 0].mean(axis=0)]
    for draws in (sampled, pe.relabel_mixture(sampled)):
        # The prior shrinks each mean by about 0.1.
        assert_allclose(draws["mu"].median("draw"), [centres] * 8, atol=0.25)
        assert_allclose(draws["weights"].mean(("chain", "draw")), [5 / 14, 9 / 14], atol=0.02)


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
