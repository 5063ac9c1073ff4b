"""Fitted approximations and Bambi's models. The posteriors here are known in closed form."""

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppl_estimation as pe

pytestmark = pytest.mark.both_stacks

CORRELATION = 0.8
SDS, MEANS = np.array([1.0, 5.0]), np.array([2.0, -3.0])
COV = np.outer(SDS, SDS) * [[1, CORRELATION], [CORRELATION, 1]]


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        pm.MvNormal("x", MEANS, COV)
    return model


def test_mean_field_is_too_narrow_by_the_known_factor(model):
    shrunk = np.sqrt(1 - CORRELATION**2)
    fitted = pm.variational.MeanField(
        model=model, start={"x": MEANS}, start_sigma={"x": SDS * shrunk}
    )
    verdict = pe.check(model, draws=fitted, seed=0, method="density", tolerance=0.2)
    assert [each.aspect for each in verdict.findings] == ["spread", "spread"]
    assert verdict.findings[0].size == pytest.approx(shrunk - 1, abs=0.04)
    # The ratio of the densities has a Pareto tail whose shape is the correlation.
    assert verdict.diagnostics["pareto_k"] == pytest.approx(CORRELATION, abs=0.3)
    assert pe.check(model, draws=fitted, seed=0, tolerance=0.5)
    assert pe.check(model, draws=fitted, seed=0, tolerance=0.4).status == "inconclusive"


def test_a_full_rank_fit_is_read_with_its_correlation(model):
    fitted = pm.variational.FullRank(model=model, start={"x": MEANS})
    root = np.linalg.cholesky(COV)
    root[np.diag_indices(2)] = np.log(np.expm1(root.diagonal()))
    fitted.groups[0].params_dict["L_tril"].set_value(root[np.tril_indices(2)])
    verdict = pe.check(model, draws=fitted, seed=0, method="density")
    assert verdict
    assert (verdict.diagnostics.get("pareto_k") or 0) < 0.5


def test_an_approximation_of_another_model_is_refused(model):
    with pm.Model() as other:
        pm.Normal("z")
    with pytest.raises(pe.InputError, match="model that it was fitted to"):
        pe.check(model, draws=pm.variational.MeanField(model=other))


def test_bambi_is_judged_in_the_variables_that_it_reports():
    rng, subjects = np.random.default_rng(0), np.repeat(list("abcdef"), 8)
    data = pd.DataFrame({"Subject": subjects, "x": rng.normal(30, 2, 48)})
    data["y"] = data.x + np.repeat(rng.normal(0, 1, 6), 8) + rng.normal(0, 2, 48)
    model = bambi.Model("y ~ x + (1|Subject)", data)
    fit = model.fit(
        inference_method="nutpie", chains=4, target_accept=0.9, random_seed=0, progressbar=False
    )
    assert (verdict := pe.check(model, draws=fit, seed=0)), verdict
    draws = {name: each.to_numpy().copy() for name, each in fit.posterior.data_vars.items()}
    draws["1|Subject_sigma"] *= 1.5
    assert pe.check(model, draws=draws, seed=0).findings[0].variables == ("1|Subject_sigma",)
    with pytest.raises(pe.InputError, match="pass the Bambi model itself"):
        pe.check(model.backend.model, draws=fit)
