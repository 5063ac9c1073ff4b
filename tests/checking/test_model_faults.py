"""Faults that are the model's, and data that changed after sampling."""

import json

import numpy as np
import pytest
from scipy import special, stats

import ppl_estimation as pe
from ppl_estimation.targets.model import Broadcast
from tests.numpy_model import NumpyModel, coin, draws_of, tree_of

RIGHT, WRONG = (draws_of({"theta": stats.beta(a, 9)}) for a in (3, 6))
X = np.array([-3.0, -2, -1, 1, 2, 3])


def test_an_improper_posterior_is_the_models_fault_whatever_the_draws(tmp_path, undrawn):
    model = NumpyModel({"b": None}, lambda b: stats.bernoulli(special.expit(b * X)), X > 0)
    for draws in (None, draws_of({"b": stats.norm(9, 2)}), {"b": np.full((2, 9), np.nan)}):
        verdict = pe.check(model, draws=draws)
        assert (verdict.status, verdict.cause) == ("disagree", "model")
        assert "improper" in verdict.summary
    assert "as b increases" in verdict.report(tmp_path).read_text()
    assert json.loads((tmp_path / "result.json").read_text())["cause"] == "model"


def test_a_flat_prior_alone_is_no_fault():
    model = NumpyModel({"mu": None}, lambda mu: stats.norm(mu), X)
    assert pe.check(model, draws=draws_of({"mu": stats.norm(0, 6**-0.5)}))


def test_a_function_that_cannot_be_integrated_is_blamed_too():
    function = pe.LogDensity(lambda v: -((v["a"] + v["b"]) ** 2), vectorized=True)
    draws = draws_of({"a": stats.norm(), "b": stats.norm()}, 200)
    assert pe.check(function, draws=draws).cause == pe.validate(draws, function).cause == "model"


def test_a_broadcast_likelihood_is_blamed_although_the_draws_follow_it():
    with pytest.warns(pe.EstimationWarning, match="broadcast"):
        verdict = pe.check(coin(broadcasts=[Broadcast("y", (5, 5), (5, 1), 5)]), draws=RIGHT)
    assert (verdict.status, verdict.cause, verdict.findings[0].variables) == (
        "disagree",
        "model",
        ("y",),
    )
    assert 'get "agree"' in str(verdict)


@pytest.mark.parametrize("saved", [[1.0, 2.5], [1.0, 2.0, 3.0]])
def test_draws_from_before_the_data_changed_are_not_blamed(saved, tmp_path, undrawn):
    model = coin(data={"dose": np.array([1.0, 2.0])}, fitted_to=("dose",))
    tree_of(WRONG, constant_data={"dose": saved}).to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    verdict = pe.check(model, draws=pe.read_draws(tmp_path / "fit.nc"))
    assert (verdict.status, verdict.cause) == ("inconclusive", None)
    assert "values of dose" in verdict.report(tmp_path).read_text()
    # A change that leaves the posterior as it was does no harm.
    assert pe.check(model, draws=tree_of(RIGHT, constant_data={"dose": saved}))


def test_data_that_are_the_same_or_have_no_bearing_excuse_nothing():
    data = {"dose": np.array([0.1, np.nan]), "new": np.array(3)}
    saved = {"dose": data["dose"].astype(np.float32), "new": [4]}
    draws = tree_of(WRONG, constant_data=saved, observed_data={"y": [2]})
    verdict = pe.check(coin(data=data, fitted_to=("dose",)), draws=draws)
    assert verdict.cause == "draws"
    assert "values of" not in str(verdict)


def test_draws_of_other_observations_are_called_so():
    verdict = pe.check(coin(), draws=tree_of(WRONG, observed_data={"y": [5]}))
    assert verdict.cause == "draws"
    assert "fitted to other values of y" in verdict.notes[0]
