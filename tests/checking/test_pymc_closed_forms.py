"""Closed forms where PyMC is the point: its distributions, its transforms and its graphs."""

from functools import cache

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.pymc_backend.model import read_model
from tests.numpy_model import draws_of

pytestmark = pytest.mark.pymc

X = np.array([1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08])
COUNTS = np.array([3, 9, 4, 0, 14])
NIG = pe.NormalInverseGamma(mean=1.9, kappa=2, alpha=3, beta=0.05)


def check(model, closed_form, **options):
    return pe.check(model, closed_form, seed=0, sample=False, **options)


@pytest.fixture(scope="module")
def coin():
    with pm.Model() as model:
        theta = pm.Beta("theta", 1, 1)
        pm.Deterministic("odds", theta / (1 - theta))
        pm.Binomial("heads", 10, theta, observed=2)
    return model


@pytest.fixture(scope="module")
def midge():
    """Read once, and solved once: its quadrature takes longer than any check of it."""
    with pm.Model() as model:
        precision = pm.Gamma("precision", 3, 0.05)
        pm.Deterministic("sigma2", 1 / precision)
        pm.Normal("x", pm.Normal("mu", 1.9, tau=2 * precision), tau=precision, observed=X)
    read = read_model(model)
    read.exact = cache(read.exact)
    return read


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
    read = read_model(coin)
    first, second = (pe.check(read, seed=1) for _ in range(2))
    assert first.status == "agree"
    assert first == second
    assert list(coin.named_vars) == names


@pytest.fixture(scope="module")
def shares():
    with pm.Model() as model:
        pm.Multinomial("y", 30, pm.Dirichlet("w", np.ones(5)), observed=COUNTS)
    return model


@pytest.mark.parametrize("kind", [stats.dirichlet, pm.Dirichlet.dist])
def test_a_dirichlet(shares, kind):
    assert check(shares, {"w": kind(COUNTS + 1.0)})
    assert "[4, 10, 5, 1, 15]; you wrote" in str(check(shares, {"w": kind(COUNTS + 1.1)}))


def test_draws_are_judged_jointly_beside_a_closed_form_that_has_no_joint_scores(shares):
    right = stats.dirichlet(COUNTS + 1)
    verdict = pe.check(shares, {"w": right}, {"w": right.rvs((4, 1000), random_state=0)})
    assert (verdict.status, verdict.basis) == ("agree", "density")


def test_a_matrix_and_whole_numbers():
    rows = np.array([[1, 0.5], [0.5, 2]])
    with pm.Model() as model:
        pm.MatrixNormal("m", np.zeros((2, 3)), rowcov=rows, colcov=np.eye(3))
        pm.Binomial("seen", pm.Poisson("n", 8), 0.25, observed=0)
    right = {"m": stats.matrix_normal(None, rows, np.eye(3)), "n": stats.poisson(6)}
    assert check(model, right)
    assert "poisson with mu 6; you wrote mu 6.1." in str(check(model, {"n": stats.poisson(6.1)}))
    wrong = right | {"m": stats.matrix_normal(None, rows + 0.01, np.eye(3))}
    assert check(model, wrong).findings[-1].variables == ("m",)


def test_a_random_variable_of_the_model_is_no_closed_form(coin):
    with pytest.raises(pe.InputError, match=r"from \.dist\(\)"):
        check(coin, {"theta": coin["theta"]})


def test_a_closed_form_may_be_written_with_pymc(coin):
    assert (
        "joint density"
        in pe.testing.assert_closed_form(coin, {"theta": pm.Beta.dist(3, 9)}).summary
    )
    assert "you wrote alpha 2." in str(check(coin, {"theta": pm.Beta.dist(2, 9)}))
    # This one has no named parameters.
    right, wrong = (pm.Truncated.dist(pm.Beta.dist(a, 9), 1e-12, 1 - 1e-12) for a in (3, 2))
    assert check(coin, {"theta": right})
    assert check(coin, {"theta": wrong}).cause == "closed_form"


def test_a_name_that_the_model_lacks_is_refused(coin):
    with pytest.raises(pe.InputError, match=r"variable 'p'.*theta"):
        check(coin, {"p": stats.beta(3, 9)})
