"""Each improper density has a proper twin, and which is which is known from theory."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import ppl_estimation as pe
from ppl_estimation.targets.log_density import FunctionDensity
from ppl_estimation.targets.variables import Variables
from ppl_estimation.verdict.propriety import propriety_verdict

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 30))
Y = 1 + 2 * X + NOISE
GROUP = np.arange(30) % 3


def normal(y, mean, log_sd=0.0):
    return np.sum(-(((y - mean) * np.exp(-log_sd)) ** 2) / 2 - log_sd, axis=1)


def bernoulli(y, logit):
    return -np.logaddexp(0, np.where(y, -logit, logit)).sum(axis=1)


def cauchy(x):
    return -np.log1p(x**2).sum(axis=1)


def hierarchy(y, log_prior):
    """One observation of each group, with a flat prior on their mean."""
    return lambda s, mu, theta: normal(y, theta) + normal(theta, mu, s) + log_prior(s[:, 0])


def student(log_nu):
    nu = np.exp(log_nu)
    terms = special.gammaln((nu + 1) / 2) - special.gammaln(nu / 2) - np.log(nu) / 2
    return np.sum(terms - (nu + 1) / 2 * np.log1p(NOISE**2 / nu), axis=1)


def mixture(a, b):
    y = NOISE + 6 * (X > 0)
    return np.logaddexp(-((y - a) ** 2) / 2, -((y - b) ** 2) / 2).sum(axis=1)


def dummies(a, b):
    return a + b @ (np.arange(1, 3)[:, None] == GROUP)


def judge(f, flat=False, seed=0, start=0.0, **sizes):
    """Judge a function of arrays (point, size), with no gradient, from arbitrary starts."""
    names = f.__code__.co_varnames[: f.__code__.co_argcount]
    variables = Variables({name: (sizes.get(name, 1),) for name in names})
    density = FunctionDensity(pe.LogDensity(lambda v: f(**v), vectorized=True), variables, ())
    starts = start + np.random.default_rng(seed).uniform(0, 2, (8, len(density.discrete)))
    return propriety_verdict(density, starts, flat=names if flat else ())


IMPROPER = {
    "unused": (lambda a, b: normal(Y, a), {}, "b"),
    "a tail like 1/t": (lambda a: cauchy(a) / 2, {}, "a"),
    "sum": (lambda a, b, s: normal(Y, a + b, s), {}, "ab"),
    "sum in odd units": (lambda a, b: normal(Y, 1e-7 * a + 3e5 * b), {}, "ab"),
    "dummy trap": (lambda a, b: normal(Y, a + b[:, GROUP]), {"b": 3}, "ab"),
    "product": (lambda a, b: normal(Y, a * b * X), {}, "ab"),
    "product with one prior": (lambda a, b: normal(Y, a * b * X) + normal(b, 0), {}, "a"),
    "separation": (lambda a, b: bernoulli(X > 0, a + b * X), {}, "ab"),
    "separation away from 0": (lambda a, b: bernoulli(X > 0, a + b * (X + 50)), {}, "ab"),
    "no event in the base level": (
        lambda a, b: bernoulli((GROUP > 0) & (X > 0), dummies(a, b)),
        {"b": 2},
        "ab",
    ),
    "empty component": (mixture, {}, "ab"),
    "flat degrees of freedom": (lambda s: student(s) + s[:, 0], {"flat": True}, "s"),
    "log-flat scale": (hierarchy(3 + 4 * X[:6], np.zeros_like), {"theta": 6, "flat": True}, "s"),
    "two groups": (hierarchy(4 * X[:2], np.positive), {"theta": 2, "flat": True}, "s"),
    "as many rows as parameters": (
        lambda a, b, s: normal(Y[:3], a + b * X[:3], s) + s[:, 0],
        {"flat": True},
        "s",
    ),
    "1/sd on its own scale": (
        lambda s, z: normal(4 * X[:4], s * z) + normal(z, 0) - np.log(s[:, 0]),
        {"z": 4},
        "s",
    ),
}

PROPER = {
    "regression": (lambda a, b, s: normal(Y, a + b * X, s) + s[:, 0], {"flat": True}),
    "far from the origin": (lambda a, b: normal(Y, a + b * (X + 1e8)), {"flat": True}),
    "a scale far from the origin": (lambda a, s: normal(Y + 1e12, a, s) + s[:, 0], {"flat": True}),
    "large units": (lambda a, s: normal(1e12 * Y, a, s) + s[:, 0], {"flat": True}),
    "small units": (lambda a, s: normal(1e-12 * Y, a, s) + s[:, 0], {"flat": True}),
    "a tail like t^-1.01": (lambda a: 0.505 * cauchy(a), {}),
    "a very vague prior": (lambda a, b: normal(Y, a) + normal(b, 0, 60), {}),
    "sum with one vague prior": (lambda a, b: normal(Y, a + b) + normal(b, 0, 20), {}),
    "sum with a heavy tail": (lambda a, b: normal(Y, a + b) + cauchy(b), {}),
    "sum in a box": (lambda a, b: normal(Y, a + b) + np.log(np.abs(b[:, 0]) < 1e6), {}),
    "product with vague priors": (
        lambda a, b: normal(Y, a * b * X) + cauchy(np.c_[a, b] / 1e4),
        {},
    ),
    "all but separated": (lambda a, b: bernoulli(np.r_[X > 0, 0], a + b * np.r_[X, X.max()]), {}),
    "separation with a prior": (lambda b: bernoulli(X > 0, b * X) + cauchy(b), {}),
    "a plateau with an edge": (
        lambda s: normal(3 * X, 0, np.logaddexp(0, s)) + np.log(np.abs(s[:, 0]) < 10),
        {},
    ),
    "gamma(0.001) on a scale": (
        hierarchy(4 * X[:6], lambda s: 0.001 * (s - np.exp(s))),
        {"theta": 6},
    ),
    "three groups": (hierarchy(4 * X[:3], np.positive), {"theta": 3, "flat": True}),
    "a number for −∞": (lambda a: np.where(np.abs(a[:, 0]) < 5, normal(a, 0), -1e10), {}),
    "a huge number for −∞": (lambda a: np.where(np.abs(a[:, 0]) < 50, 0, -1e300), {}),
    "a floor under the density": (lambda a: np.log(np.exp(normal(a, 0)) + 1e-300), {}),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_posterior_is_found_and_its_variables_are_named(case):
    f, options, blamed = IMPROPER[case]
    for seed in range(2):
        verdict = judge(f, seed=seed, **options)
        assert verdict is not None
        assert (verdict.status, verdict.cause) == ("disagree", "model")
        assert {label[0] for label in verdict.findings[0].variables} <= set(blamed)


@pytest.mark.parametrize("case", PROPER)
def test_a_proper_posterior_is_left_alone(case):
    f, options = PROPER[case]
    assert judge(f, **options) is None


def test_a_prior_that_could_end_beyond_the_reach_of_floating_point_leaves_a_doubt():
    verdict = judge(hierarchy(3 + 4 * X[:6], lambda s: np.log(np.abs(s) < 100)), theta=6)
    assert (verdict.status, verdict.cause) == ("inconclusive", None)
    assert "may be improper" in verdict.summary


@settings(max_examples=12)
@given(units=st.lists(st.integers(-8, 8), min_size=3, max_size=3), is_full=st.booleans())
def test_a_flat_regression_is_proper_just_if_its_design_has_full_rank(units, is_full):
    design = np.array([np.ones(30), X, X**2 if is_full else 3 - X]) * 10.0 ** np.c_[units]
    verdict = judge(lambda b: normal(Y, b @ design), flat=True, b=3)
    assert (verdict is None) == is_full
