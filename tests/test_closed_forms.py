"""Closed forms of every kind, on models that have an exact posterior and models that have none."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import ppl_estimation as pe

COUNTS = np.array([3, 9, 4, 0, 14])
METHODS = pytest.mark.parametrize("method", ["auto", "density"])


def check(model, closed_form, **options):
    return pe.check(model, closed_form, seed=0, sample=False, **options)


@pytest.fixture(scope="module")
def rate():
    """The posterior is gamma with shape 1522 and rate 54.1."""
    with pm.Model() as model:
        pm.Poisson("y", 27 * pm.Gamma("rate", 2, np.float64(0.1)), observed=[750, 770])
    return model


@pytest.fixture(scope="module")
def shares():
    with pm.Model() as model:
        pm.Multinomial("y", 30, pm.Dirichlet("w", np.ones(5)), observed=COUNTS)
    return model


@pytest.fixture(scope="module")
def hierarchy():
    """The marginal of top is a unit Laplace, and it depends on all else."""
    with pm.Model() as model:
        top = pm.Laplace("top", 0, 1)
        pm.StudentT("rest", nu=5, mu=top, sigma=2, shape=4)
        pm.Deterministic("twice", 2 * top)
    return model


@METHODS
def test_the_parameter_that_is_off_is_named(rate, method):
    verdict = check(rate, {"rate": stats.gamma(1522, scale=1 / 54)}, method=method)
    assert verdict.notes[0].endswith("gamma with shape 1522 and rate 54.1; you wrote rate 54.")
    assert verdict.findings[0].size == pytest.approx((54.1 / 54 - 1) * 1522**0.5, rel=0.01)
    far = check(rate, {"rate": stats.gamma(1520, scale=54.1)}, method=method)
    assert "shape 1522 and rate 54.1; you wrote shape 1520 and rate 0.018484." in str(far)
    assert "e+" not in far.findings[-1].message


@METHODS
def test_a_wrong_family_is_called_so_and_may_still_be_tolerated(rate, method):
    laplace = {"rate": stats.norm(1521 / 54.1, 1521**0.5 / 54.1)}
    assert "The family is wrong" in str(check(rate, laplace, method=method))
    # Its mean is the mode, which is 1 / √1522 = 0.026 sd too low.
    assert check(rate, laplace, method=method, tolerance=0.1)
    narrow = {"rate": stats.norm(28.1, 0.5)}
    assert check(rate, narrow, method=method, tolerance=0.1).findings[0].aspect == "spread"
    if method == "auto":
        assert check(rate, laplace, tolerance=0.027)
        assert check(rate, laplace, tolerance=0.025).cause == "closed_form"


GAMMAS = {
    "new style": lambda a: stats.make_distribution(stats.gamma)(a=a) / 54.1,
    "PyMC": lambda a: pm.Gamma.dist(np.float64(a), 54.1),
    "PyMC, without named parameters": lambda a: pm.Truncated.dist(pm.Gamma.dist(a, 54.1), 1, 99),
    "ours": lambda a: pe.GammaPoisson(a, 54.1),
    "a function": lambda a: pe.LogDensity(lambda v: (a - 1) * np.log(v["rate"]) - 54.1 * v["rate"]),
}


@pytest.mark.parametrize("kind", GAMMAS)
def test_every_way_to_write_a_distribution(rate, kind):
    right, wrong = (GAMMAS[kind](shape) for shape in (1522, 1521))
    if kind not in ("ours", "a function"):
        right, wrong = {"rate": right}, {"rate": wrong}
    assert "joint density" in pe.testing.assert_closed_form(rate, right).summary
    assert (verdict := check(rate, wrong)).cause == "closed_form"
    assert kind not in ("PyMC", "ours") or "you wrote alpha 1521." in str(verdict)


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


@METHODS
def test_one_wrong_entry_among_independent_ones(method):
    with pm.Model(coords={"coin": list("abcde")}) as model:
        pm.Binomial("heads", 20, pm.Beta("p", 1, 1, dims="coin"), observed=COUNTS)
    tails = 21.0 - COUNTS
    assert check(model, {"p": stats.beta(1 + COUNTS, tails)}, method=method)
    tails[2] += 0.01
    verdict = check(model, {"p": stats.beta(1 + COUNTS, tails)}, method=method)
    assert {each.variables for each in verdict.findings} == {("p[c]",)}
    assert "p[c] is beta with a 5 and b 17; you wrote b 17.01." in str(verdict)


def test_a_marginal_that_no_density_settles_is_judged_by_a_reference_run(hierarchy):
    verdict = check(hierarchy, {"top": stats.laplace(), "twice": stats.laplace(0, 2)})
    assert verdict, verdict
    assert "reference run" in verdict.notes[0]
    for wrong in (stats.laplace(0.2), stats.norm(0, 2**0.5)):
        assert check(hierarchy, {"top": wrong}).cause == "closed_form"


def test_a_closed_form_of_one_mode_among_two_is_wrong():
    def f(v):
        return special.logsumexp(stats.norm.logpdf(v["x"][:, None], [0, 40]), axis=1)

    model = pe.LogDensity(f, variables={"x": ()}, vectorized=True)
    assert check(model, {"x": stats.norm()}).cause == "closed_form"
    assert check(model, {"x": stats.Mixture([stats.Normal(), stats.Normal(mu=40.0, sigma=1.0)])})


def test_the_assertion_says_what_is_wrong(rate):
    with pytest.raises(AssertionError, match="you wrote shape 1521"):
        pe.testing.assert_closed_form(rate, {"rate": stats.gamma(1521, scale=1 / 54.1)})


def test_a_random_variable_of_the_model_is_no_closed_form(rate):
    with pytest.raises(pe.InputError, match=r"from \.dist\(\)"):
        check(rate, {"rate": rate["rate"]})
