"""Mistakes that show in a model before any fitting."""

import numpy as np
import pymc as pm
import pytest

import ppl_estimation as pe

X = np.linspace(-1, 1, 12)
DRAWS = np.random.default_rng(0).normal(size=(4, 1000))


@pytest.mark.parametrize("kind", ["custom", "potential"])
def test_a_likelihood_with_more_terms_than_data_is_pointed_out(kind):
    with pm.Model() as model:
        mean = pm.Normal("slope") * X
        if kind == "custom":
            pm.CustomDist("y", mean, logp=lambda y, mu: -((y - mu) ** 2) / 2, observed=X[:, None])
        else:
            pm.Potential("y", pm.math.sum(-((X[:, None] - mean) ** 2) / 2))
    with pytest.warns(pe.EstimationWarning, match=r"\(12, 12\).*\(12, 1\)"):
        verdict = pe.check(model, draws={"slope": DRAWS * (1 + 12 * X @ X) ** -0.5})
    assert (verdict.status, verdict.cause) == ("disagree", "model")
    assert "broadcast" in verdict.findings[0].message


@pytest.mark.filterwarnings("error::ppl_estimation.EstimationWarning")
@pytest.mark.parametrize("is_shared", [False, True])
def test_a_broadcast_that_some_versions_of_pymc_reject_is_named_either_way(is_shared):
    with pm.Model() as model:
        x, y = (pm.Data("x", X), pm.Data("data", X[:, None])) if is_shared else (X, X[:, None])
        pm.Normal("y", pm.Normal("slope") * x, 1, observed=y)
    with pytest.raises((pe.InputError, pe.EstimationWarning), match=r"12, 1.*broadcast"):
        pe.check(model, draws={"slope": DRAWS})


@pytest.mark.filterwarnings("error::ppl_estimation.EstimationWarning")
def test_a_table_of_data_is_no_broadcast():
    with pm.Model() as model:
        mean = pm.Normal("slope") * X
        pm.Normal("y", mean, 1, observed=np.zeros((12, 12)))
        pm.Potential("more", pm.logp(pm.Normal.dist(mean, 1), np.zeros((12, 12))))
    assert pe.check(model, draws={"slope": DRAWS * (1 + 24 * X @ X) ** -0.5})


GENERATORS = {
    "right": lambda mu, sd, rng, size: rng.normal(mu, sd, size),
    "a variance for an sd": lambda mu, sd, rng, size: rng.normal(mu, sd**2, size),
    "no mean": lambda mu, sd, rng, size: rng.normal(0, sd, size),
    "other tails": lambda mu, sd, rng, size: rng.laplace(mu, sd / 2**0.5, size),
}


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_generator_that_belies_its_density_is_the_models_fault(generator):
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Normal("mu"),
            2.0,
            logp=lambda y, mu, sd: pm.logp(pm.Normal.dist(mu, sd), y),
            random=lambda *args, rng, size: GENERATORS[generator](*args, rng, size),
            observed=X,
        )
    verdict = pe.check(model, draws={"mu": DRAWS / 2})
    assert verdict.cause == (None if generator == "right" else "model"), verdict
    assert generator == "right" or verdict.findings[0].variables == ("y",)


@pytest.mark.parametrize(("offset", "cause"), [(0, None), (1, "model")])
def test_a_generator_of_counts_that_is_off_by_one(offset, cause):
    with pm.Model() as model:
        pm.CustomDist(
            "y",
            pm.Beta("p", 2, 2),
            logp=lambda y, p: pm.logp(pm.Geometric.dist(p), y),
            random=lambda p, rng, size: rng.geometric(p, size) - offset,
            observed=[2, 3],
            dtype="int64",
        )
    draws = np.random.default_rng(0).beta(4, 5, (4, 1000))
    assert pe.check(model, draws={"p": draws}).cause == cause
