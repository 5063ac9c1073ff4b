"""Priors that put probability on single points."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import ppl_estimation as pe
from ppl_estimation.pymc_backend.model.atoms import atoms

pytestmark = pytest.mark.both_stacks

normal = pm.Normal.dist


def spike(**options):
    return pm.Mixture.dist([0.5, 0.5], [pm.DiracDelta.dist(0.0), normal()], **options)


def drawn(how):
    return pm.CustomDist("x", dist=lambda size: how(normal(size=size)))


def positive_part(size):
    return pt.clip(normal(size=size), 0, np.inf)


def spike_by_hand(x):
    return np.log(0.5) + pt.switch(pt.eq(x, 0), 0.0, pm.logp(normal(), x))


ATOMIC = {
    "hurdle": lambda: pm.HurdleGamma("x", psi=0.5, alpha=2, beta=1),
    "log-normal hurdle": lambda: pm.HurdleLogNormal("x", psi=pm.Beta("p", 1, 1), mu=0, sigma=1),
    "censored": lambda: pm.Censored("x", normal(), lower=0),
    "constant": lambda: pm.DiracDelta("x", 1.5),
    "spike and slab": lambda: pm.Mixture("x", [0.5, 0.5], [pm.DiracDelta.dist(0.0), normal()]),
    "nested": lambda: pm.Mixture("x", [0.5, 0.5], [spike(), normal(3)]),
    "truncated": lambda: pm.Truncated("x", pm.CustomDist.dist(dist=positive_part), upper=2),
    "steps": lambda: pm.RandomWalk("x", init_dist=normal(), innovation_dist=spike(), steps=2),
    "clipped": lambda: drawn(lambda z: pt.exp(pt.clip(z, -1, 1))),
    "rounded": lambda: drawn(pt.round),
    "switched off": lambda: drawn(lambda z: pt.switch(pm.Bernoulli.dist(0.5), z, 0)),
    "scaled count": lambda: pm.CustomDist("x", dist=lambda size: 0.5 * pm.Poisson.dist(3)),
    "by hand": lambda: pm.CustomDist("x", logp=spike_by_hand),
}

DIFFUSE = {
    "clipped parameter": lambda: pm.Normal("x", pt.clip(pm.Normal("m"), 0, 1)),
    "discrete parent": lambda: pm.Normal("x", pm.Poisson("k", 3)),
    "censored data": lambda: pm.Censored("y", normal(pm.Normal("x")), lower=0, observed=[0, 1.0]),
    "mixture": lambda: pm.NormalMixture("x", [0.5, 0.5], [0, 1], 1, shape=3),
    "truncated": lambda: pm.Truncated("x", pm.Gamma.dist(2, 1), upper=2),
    "walk": lambda: pm.GaussianRandomWalk("x", init_dist=normal(), steps=3),
    "transformed": lambda: drawn(lambda z: 1 + 2 * pt.exp(z)),
    "either of two": lambda: drawn(lambda z: pt.switch(pm.Bernoulli.dist(0.5), z, normal(3))),
    "largest of three": lambda: pm.CustomDist("x", dist=lambda size: normal(size=3).max()),
    "by hand": lambda: pm.CustomDist("x", logp=lambda x: pm.logp(pm.Gamma.dist(2, 1), x)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ATOMIC)
def test_a_prior_with_an_atom_is_named_and_refused(kind):
    with pm.Model() as model:
        pm.Normal("child", ATOMIC[kind]().sum())
    assert atoms(model) == ["x"]
    with pytest.raises(pe.NoExactPosterior, match="prior of x has a point mass"):
        pe.exact_posterior(model)


@pytest.mark.parametrize("kind", DIFFUSE)
def test_a_prior_without_one_is_not(kind):
    with pm.Model() as model:
        DIFFUSE[kind]()
    assert atoms(model) == []
