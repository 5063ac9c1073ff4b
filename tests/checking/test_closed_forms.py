"""Closed forms of every kind, on models that have an exact posterior and models that have none."""

import numpy as np
import pytest
from scipy import special, stats

import ppl_estimation as pe
from ppl_estimation.targets.variables import Axis
from ppl_estimation.verdict.closed_form import target
from ppl_estimation.verdict.moments import Reference
from tests.numpy_model import NumpyModel

COUNTS = np.array([3, 9, 4, 0, 14])
METHODS = pytest.mark.parametrize("method", ["auto", "density"])


def check(model, closed_form, **options):
    return pe.check(model, closed_form, seed=0, sample=False, **options)


@pytest.fixture
def rate():
    prior, posterior = stats.gamma(2, scale=10), stats.gamma(1522, scale=1 / 54.1)
    return NumpyModel(
        {"rate": prior}, lambda rate: stats.poisson(27 * rate), [750, 770], {"rate": posterior}
    )


@pytest.fixture
def hierarchy():
    """The marginal of top is a unit Laplace, and it depends on all else."""

    def f(v):
        squares = (v["rest"] - v["top"][:, None]) ** 2
        return -np.abs(v["top"]) - 3 * np.log1p(squares / 20).sum(axis=1)

    # These independent priors give only the shapes and the starting points.
    model = NumpyModel(
        {"top": stats.laplace(), "rest": stats.t(5, np.zeros(4), 2)},
        None,
        [],
        None,
        {"twice": lambda v: 2 * v["top"]},
    )
    model.log_priors, model.log_likelihood = lambda v: {"all": f(v)}, lambda v, data: 0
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
    assert kind != "ours" or "you wrote alpha 1521." in str(verdict)


@METHODS
def test_one_wrong_entry_among_independent_ones(method):
    tails, axes = 21.0 - COUNTS, {"p": [Axis("coin", list("abcde"))]}
    prior, posterior = stats.beta(np.ones(5), 1), stats.beta(1 + COUNTS, 21 - COUNTS)
    model = NumpyModel(
        {"p": prior}, lambda p: stats.binom(20, p), COUNTS, {"p": posterior}, axes=axes
    )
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


def funnel(v):
    """Neal's funnel, in which the marginal of top is N(0, 3)."""
    top = v["top"]
    return -(top**2) / 18 - 2 * top - np.exp(-top) * np.sum(v["rest"] ** 2, axis=1) / 2


@pytest.mark.slow
def test_a_reference_run_in_a_funnel_does_not_condemn_the_right_marginal():
    model = NumpyModel({"top": stats.norm(0, 3), "rest": stats.norm(np.zeros(4))}, None, [])
    model.log_priors, model.log_likelihood = lambda v: {"all": funnel(v)}, lambda v, data: 0
    assert check(model, {"top": stats.norm(0, 3)}).status != "disagree"


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_a_reference_run_that_failed_its_own_check_condemns_nothing(
    hierarchy, monkeypatch, tolerance
):
    points = np.random.default_rng(0).normal(-5, 1, (4000, 5))
    failed = Reference(points.reshape(4, -1, 5), doubts=["It was still drifting."])
    monkeypatch.setattr(target, "reference_from", lambda *_: (failed, points))
    verdict = check(hierarchy, {"top": stats.laplace()}, tolerance=tolerance)
    assert (verdict.status, verdict.notes) == ("inconclusive", ("It was still drifting.",))
