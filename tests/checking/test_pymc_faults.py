"""Faults of a model or of its data, where what PyMC builds or saves is the point."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.checking.model_check import check_model
from ppl_estimation.pymc_backend.model import read_model
from tests.numpy_model import draws_of, tree_of

pytestmark = pytest.mark.pymc

X, NOISE = np.random.default_rng(0).normal(size=(2, 24))
GROUP = np.arange(24) % 6


def jeffreys(name, upper=None):
    scale = pm.Uniform(name, 0, upper) if upper else pm.HalfFlat(name)
    pm.Potential(f"{name}_prior", -pm.math.log(scale))
    return scale


def groups(tau, sigma):
    effects = pm.Normal("effects", pm.Flat("mu"), tau, shape=6)
    pm.Normal("y", effects[GROUP], sigma, observed=NOISE + 2 * GROUP)


def log_flat(size):
    effects = pm.Normal("effects", 0, pm.math.exp(pm.Flat("log_tau")), shape=size)
    pm.Poisson("y", pm.math.exp(effects), observed=np.arange(size) % 7)


def beta_binomial(power):
    a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
    pm.Potential("prior", -power * pm.math.log(a + b))
    pm.BetaBinomial("y", n=20, alpha=a, beta=b, observed=[3, 9, 4, 12, 7, 1])


# Gelman and others, Bayesian Data Analysis, sections 5.3 and 5.4, treat the hierarchies.
MODELS = {
    "1/sd on the groups": (lambda: groups(jeffreys("tau"), 1), {"tau"}),
    "1/sd below a bound": (lambda: groups(jeffreys("tau", 50), 1), {"tau"}),
    "1/sd on the noise": (lambda: groups(pm.HalfFlat("tau"), jeffreys("sigma")), None),
    "a log-flat scale": (lambda: log_flat(8), {"log_tau"}),
    "a log-flat scale of many groups": (lambda: log_flat(500), {"log_tau"}),
    "flat shapes of a beta": (lambda: beta_binomial(0), {"a", "b"}),
    "their usual prior": (lambda: beta_binomial(2.5), None),
    "flat degrees of freedom": (lambda: pm.StudentT("y", pm.HalfFlat("nu"), observed=X), {"nu"}),
    "an angle": (lambda: pm.Potential("p", pm.math.cos(pm.VonMises("a", 0, 1e-9)) / 1e9), None),
}


@pytest.mark.parametrize("case", MODELS)
def test_which_posteriors_are_improper(case):
    build, blamed = MODELS[case]
    with pm.Model() as model:
        build()
    verdict = check_model(read_model(model), None, 0, is_solved=False).propriety
    assert (verdict is None) == (blamed is None)
    assert blamed is None or {*verdict.findings[0].variables} <= blamed


@pytest.mark.both_stacks
def test_set_data_after_sampling_is_named_and_so_is_a_stale_deterministic():
    with pm.Model() as model:
        dose, b = pm.Data("dose", X), pm.Flat("b")
        pm.Deterministic("log_weight", b * pm.Data("new", 2.0))
        pm.Normal("y", b * dose, 1, observed=2 * X, shape=dose.shape)
    saved = xr.Dataset(pm.backends.arviz.find_constants(model) | {"dose": ("row", X)})
    draws = draws_of({"b": stats.norm(2, (X @ X) ** -0.5)})
    draws = tree_of(draws | {"log_weight": 2 * draws["b"]})
    draws["constant_data"] = saved
    assert pe.check(model, draws=draws, var_names="log_weight")
    for name, values in (("new", 3.0), ("dose", -X), ("dose", X[:5])):
        pm.set_data({name: values}, model=model)
        verdict = pe.check(model, draws=draws)
        assert (verdict.status, verdict.cause) == ("inconclusive", None)
        assert f"values of {name} are not those saved" in str(verdict)
