"""Bambi's models, in the variables that Bambi reports."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.checking.model_check import _generators
from ppl_estimation.pymc_backend.model import read_model

pytestmark = [pytest.mark.both_stacks, pytest.mark.filterwarnings("ignore:::bambi")]

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"y": RNG.normal(size=12), "x": RNG.normal(10, 1, 12), "g": list("abc") * 4, "w": [1, 4] * 6}
)
X, Y = DATA.x.to_numpy(), DATA.y.to_numpy()


def assert_likelihood(read, mean_of):
    """Hold the likelihood to the predictors as they were given, and not as Bambi centres them."""
    density = read.density()
    points = np.random.default_rng(1).normal(size=(3, len(density.discrete)))
    values = density.constrain(points)
    np.testing.assert_allclose(density.unconstrain(values), points, atol=1e-10)
    columns = {name: each.reshape(3, -1) for name, each in values.items()}
    expected = stats.norm.logpdf(Y, mean_of(columns), columns["sigma"])
    np.testing.assert_allclose(read.pointwise_log_likelihood(values)["y"], expected)


def test_the_intercept_and_group_effects_are_as_reported():
    read = read_model(bambi.Model("y ~ x + (1|g)", DATA))
    assert set(read.variables) == {"sigma", "Intercept", "x", "1|g_sigma", "1|g"}
    assert_likelihood(read, lambda v: v["Intercept"] + v["x"] * X + np.tile(v["1|g"], 4))


def test_a_slope_with_a_horseshoe_prior():
    read = read_model(bambi.Model("y ~ x", DATA, priors={"x": bambi.Prior("Horseshoe")}))
    assert "x" in read.deterministics

    def mean_of(v):
        # Versions of Bambi make the slope from its parts in different ways.
        slope = read.derive(["x"], {name: each[:, 0] for name, each in v.items()})["x"]
        return v["Intercept"] + slope[:, None] * X

    assert_likelihood(read, mean_of)


def test_weights_are_no_contradiction():
    read = read_model(bambi.Model("weighted(y, w) ~ 1", DATA, priors={"sigma": 1.0}))
    assert _generators(read, seed=0) is None
    (terms,) = read.pointwise_log_likelihood({"Intercept": np.array([0.5])}).values()
    np.testing.assert_allclose(terms[0], DATA.w * stats.norm.logpdf(Y, 0.5))


def test_draws_of_the_model_behind_are_uncentred_and_bambis_own_are_not():
    model = bambi.Model("y ~ x", DATA)
    read = read_model(model)
    fitted = pm.variational.MeanField(model=model.backend.model)
    behind = fitted.sample(20, random_seed=0)
    centred, slope = (behind.posterior[name].values.copy() for name in ("Intercept", "x"))
    accepted = read.accept_draws(behind, seed=0)
    np.testing.assert_allclose(accepted["posterior"]["Intercept"], centred - slope * X.mean())
    np.testing.assert_equal(behind.posterior["Intercept"].values, centred)
    behind.posterior.attrs["modeling_interface"] = "bambi"
    assert read.accept_draws(behind, seed=0) is behind
    with pytest.raises(pe.InputError, match="pass the Bambi model itself"):
        read_model(model.backend.model).accept_draws(behind, seed=0)
