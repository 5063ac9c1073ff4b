"""Exact posteriors within a budget, and the progress of those without one."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppl_estimation as pe
from ppl_estimation import progress
from ppl_estimation.pymc_backend.exact import affordable_posterior, cost, solver


def coin():
    with pm.Model() as model:
        pm.Binomial("heads", 10, pm.Beta("p", 1, 1), observed=2)
    return model


def test_a_cheap_posterior_is_the_exact_one(assert_same_law):
    assert_same_law(affordable_posterior(coin()).marginal("p"), stats.beta(3, 9))


X = np.random.default_rng(0).normal(size=(3000, 30))
DEAR = {
    "quadrature": lambda: pm.Bernoulli(
        "y", logit_p=X[:, :3] @ pm.Normal("b", shape=3), observed=X[:, 3] > 0
    ),
    "linear algebra": lambda: pm.Normal("y", pm.Normal("z", shape=3000).cumsum(), observed=X[:, 0]),
    "both": lambda: pm.Normal(
        "y", X @ pm.Normal("b", shape=30), pm.HalfNormal("s"), observed=X.sum(axis=1)
    ),
}


@pytest.mark.parametrize("kind", DEAR)
def test_a_dear_posterior_is_refused_before_any_work(kind, monkeypatch):
    for worker in ("integrate", "LinearGaussian"):
        monkeypatch.delattr(solver, worker)
    with pm.Model() as model:
        DEAR[kind]()
    with pytest.raises(pe.NoExactPosterior, match=r"no cheap exact posterior.*numbers"):
        affordable_posterior(model)


def test_work_that_overruns_its_estimate_is_given_up(monkeypatch):
    monkeypatch.setattr(cost, "_OVERRUN", 1e-3)
    with pytest.raises(pe.NoExactPosterior, match="unusually many points"):
        affordable_posterior(coin())


def test_long_quadrature_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_FIRST_WAIT", 0.0)
    pe.exact_posterior(coin())
    assert "Integrating the posterior" in capsys.readouterr().err
