"""Calibration where PyMC is the point: the built-in sampler, and what cannot be simulated."""

from functools import partial

import numpy as np
import nutpie
import pymc as pm
import pytest

import ppl_estimation as pe

pytestmark = pytest.mark.pymc

calibrate = partial(pe.calibrate, seed=0, progress=False)


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        rate = pm.Gamma("rate", 3, 1, dims="side")
        pm.Poisson("count", rate, observed=pm.Data("counts", np.zeros((4, 2), dtype=int)))
    return model


def test_the_built_in_sampler_of_a_family_is_calibrated():
    assert calibrate(pe.NormalInverseGamma(1, 2, 3, 4), replicates=60)


def test_a_model_is_compiled_once_and_gives_the_same_ranks_on_any_workers(model, monkeypatch):
    compiled, original = [], nutpie.compile_pymc_model
    monkeypatch.setattr(
        nutpie, "compile_pymc_model", lambda *a, **k: compiled.append(1) or original(*a, **k)
    )
    verdict = calibrate(model, replicates=50)
    assert (verdict.status, len(compiled)) == ("agree", 1)
    assert list(verdict.ranks) == ["rate[left]", "rate[right]", "log-likelihood"]
    assert not model["counts"].get_value().any()
    in_parallel = calibrate(model, replicates=6, n_jobs=2)
    for name, ranks in in_parallel.ranks.items():
        np.testing.assert_array_equal(ranks, verdict.ranks[name][:6])


def test_discrete_parameters_are_sampled_reproducibly():
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("k", 4), 2, observed=0.0)
    longer, shorter = calibrate(model, replicates=12), calibrate(model, replicates=3)
    assert not longer.failures
    assert not longer.findings
    np.testing.assert_array_equal(shorter.ranks["k"], longer.ranks["k"][:3])


def test_prior_draws_that_a_transform_excludes_are_failures():
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
        pm.Normal("y", mu, observed=[0, 0])
    verdict = calibrate(model, sampler=lambda data, seed: 1 / 0, replicates=20)
    assert any("transform excludes" in reason for reason in verdict.failures.values())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pm.Normal("y", pm.Flat("mu"), observed=0), "'mu' needs a proper"),
        (lambda: pm.Potential("p", pm.Normal("y", pm.Normal("mu"), observed=0)), "potential 'p'"),
        (lambda: pm.Normal("mu"), "no observed"),
        (lambda: pm.Normal("y", observed=0), "no free"),
        (
            lambda: pm.CustomDist("y", pm.Normal("mu"), logp=lambda y, mu: y * mu, observed=0.0),
            "cannot simulate",
        ),
    ],
)
def test_models_that_are_not_generative_are_refused(build, message):
    with pm.Model() as model:
        build()
    with pytest.raises(pe.InputError, match=message):
        calibrate(model)


def test_what_is_no_model_is_refused():
    with pytest.raises(pe.InputError, match=r"pm\.Model"):
        calibrate("model")
