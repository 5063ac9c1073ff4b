"""Slips that show in a model before any fitting, and right models that only look like them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.checking.model_check import _generators
from ppl_estimation.pymc_backend.model import read_model
from ppl_estimation.targets.model import Broadcast

pytestmark = pytest.mark.both_stacks

X, Y = np.linspace(-1, 1, 12), np.sin(np.arange(12))


def squares(y, mean):
    return -((y - mean) ** 2) / 2


def broadcasts(likelihood):
    with pm.Model() as model:
        likelihood(pm.Normal("slope"))
    return read_model(model).broadcasts()


BROADCAST = {
    "custom": lambda b: pm.CustomDist("y", b * X, logp=squares, observed=Y[:, None]),
    "potential": lambda b: pm.Potential("y", squares(Y[:, None], b * X).sum()),
    "logp": lambda b: pm.Potential("y", pm.logp(pm.Normal.dist(b * X, pt.exp(b)), Y[:, None])),
    "design": lambda b: pm.Potential("y", squares(Y[:, None], np.vander(X, 2) @ (b * pt.ones(2)))),
}


@pytest.mark.parametrize("kind", BROADCAST)
def test_a_column_against_a_vector_is_found(kind):
    assert broadcasts(BROADCAST[kind]) == [Broadcast("y", (12, 12), (12, 1), 12)]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_broadcast_that_some_versions_of_pymc_reject_is_named_either_way(is_shared):
    with pm.Model() as model:
        x, y = (pm.Data("x", X), pm.Data("data", Y[:, None])) if is_shared else (X, Y[:, None])
        pm.Normal("y", pm.Normal("slope") * x, 1, observed=y)
    read = read_model(model)
    if found := read.broadcasts():
        assert found == [Broadcast("y", (12, 12), (12, 1), 12)]
    else:
        with pytest.raises(pe.InputError, match=r"12, 1.*broadcast"):
            read.density()


SOUND = {
    "a table": lambda b: pm.Normal("y", b * X, 1, observed=np.outer(Y, X)),
    "a table in a potential": lambda b: pm.Potential("y", squares(np.outer(Y, X), b * X)),
    "a soft constraint": lambda b: pm.Normal("y", b * X - Y, 1, observed=[0]),
    "the ones trick": lambda b: pm.Bernoulli("y", logit_p=b * X, observed=[1]),
    "terms to be summed": lambda b: pm.CustomDist(
        "y", b, logp=lambda y, b: squares(y[:, None], b * np.arange(3.0)), observed=Y
    ),
    "a ranking": lambda b: pm.Potential("y", -pt.softplus((b * X)[:, None] - b * X).sum()),
    "two samples": lambda b: pm.Potential("y", -pt.softplus((b * Y)[:, None] - b * X).sum()),
    "distances": lambda b: pm.Potential("y", b * squares(pm.Data("x", X)[:, None], X)),
    "a series": lambda b: pm.GaussianRandomWalk("y", b, init_dist=pm.Normal.dist(), observed=Y),
}


@pytest.mark.parametrize("kind", SOUND)
def test_what_is_meant_is_no_broadcast(kind):
    assert broadcasts(SOUND[kind]) == []


def normal(y, mu):
    return pm.logp(pm.Normal.dist(mu, 2), y)


def dirichlet(y, a):
    return pm.logp(pm.Dirichlet.dist(pt.exp(a) * np.arange(2.0, 5)), y)


def shares(a, rng, size, factor=1):
    return rng.dirichlet(factor * np.exp(a.reshape(-1, 3)[0]) * np.arange(2.0, 5), size)


def counts(y, a):
    return pm.logp(pm.Geometric.dist(pt.sigmoid(a)), y)


def directions(a, rng, size):
    return stats.vonmises_fisher([0, 0, 1], np.exp(np.ravel(a)[0])).rvs(size, rng)


ROWS = {"signature": "(k)->(k)", "observed": np.array([[0.2, 0.3, 0.5], [0.1, 0.1, 0.8]])}
SCALARS, WHOLE = {"observed": Y}, {"observed": [2, 3], "dtype": "int64"}

# A log density, a generator, further arguments, and whether they contradict each other.
CUSTOM = {
    "right": (normal, lambda a, rng, size: rng.normal(a, 2, size), SCALARS, False),
    "a variance": (normal, lambda a, rng, size: rng.normal(a, 4, size), SCALARS, True),
    "no mean": (normal, lambda a, rng, size: rng.normal(0, 2, size), SCALARS, True),
    "other tails": (normal, lambda a, rng, size: rng.laplace(a, 2**0.5, size), SCALARS, True),
    "weighted": (
        lambda y, a: np.arange(2, 14) * normal(y, a),
        lambda a, rng, size: rng.normal(a, 2, size),
        SCALARS,
        False,
    ),
    "weighted, with no mean": (
        lambda y, a: np.arange(2, 14) * normal(y, a),
        lambda a, rng, size: rng.normal(0, 2, size),
        SCALARS,
        True,
    ),
    "a lost half": (
        lambda y, a: 2 * squares(y, a),
        lambda a, rng, size: rng.normal(a, 1, size),
        SCALARS,
        True,
    ),
    "counts": (
        counts,
        lambda a, rng, size: rng.geometric(stats.logistic.cdf(a), size),
        WHOLE,
        False,
    ),
    "counts from 0": (
        counts,
        lambda a, rng, size: rng.geometric(stats.logistic.cdf(a), size) - 1,
        WHOLE,
        True,
    ),
    "a simplex": (dirichlet, shares, ROWS, False),
    "another simplex": (dirichlet, lambda a, rng, size: shares(a, rng, size, 2), ROWS, True),
    "a sphere": (lambda y, a: pt.exp(a[..., 0]) * y[..., 2], directions, ROWS, False),
}


@pytest.mark.parametrize("kind", CUSTOM)
def test_a_generator_is_held_to_its_own_density(kind):
    logp, generate, options, is_wrong = CUSTOM[kind]
    with pm.Model() as model:
        random = lambda a, rng, size: generate(a, rng, size)  # noqa: E731
        pm.CustomDist(
            "y",
            pm.Normal("a", shape=3 if options is ROWS else ()),
            logp=logp,
            random=random,
            **options,
        )
    verdict = _generators(read_model(model), seed=0)
    assert (verdict is not None) == is_wrong, verdict
    assert not is_wrong or (verdict.cause, verdict.findings[0].variables) == ("model", ("y",))
