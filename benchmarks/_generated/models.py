"""Small models drawn by Hypothesis, each in several forms, with its posterior by brute force.

The references use NumPy and SciPy alone. They work with logs of positive quantities, so they stay
right where the models' own arithmetic gives out.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import hypothesis
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from hypothesis import strategies as st
from scipy import special, stats

from .reference import Truth, by_grid, given_scale


class Case(NamedTuple):
    """Ways to write one model, each of which names the quantities of ``truth`` alike."""

    recipe: str
    forms: dict[str, Callable[[], object]]
    truth: Callable[[], Truth]

    def __repr__(self):
        return self.recipe


def sizes(low, high):
    return st.integers(4 * low, 4 * high).map(lambda quarter: 10 ** (quarter / 4))


# Priors on a positive quantity with shape a and scale s, and the log density of u = log(x / s).
POSITIVE = {
    "gamma": (
        lambda a, s: pm.Gamma.dist(a, 1 / s),
        lambda u, a: a * u - np.exp(u) - special.gammaln(a),
    ),
    "inverse gamma": (
        lambda a, s: pm.InverseGamma.dist(a, s),
        lambda u, a: -a * u - np.exp(-u) - special.gammaln(a),
    ),
    "log-normal": (
        lambda a, s: pm.LogNormal.dist(np.log(s), a**-0.5),
        lambda u, a: stats.norm.logpdf(u, 0, a**-0.5),
    ),
    "half-normal": (
        lambda a, s: pm.HalfNormal.dist(s),
        lambda u, a: u + stats.halfnorm.logpdf(np.exp(u)),
    ),
    "half-Cauchy": (
        lambda a, s: pm.HalfCauchy.dist(s),
        lambda u, a: np.log(2 / np.pi) - np.logaddexp(u, -u),
    ),
    "exponential": (lambda a, s: pm.Exponential.dist(1 / s), lambda u, a: u - np.exp(u)),
}
# Families with a location and a scale.
SHIFTED = {
    "normal": (pm.Normal, stats.norm),
    "Student": (lambda name, m, s, **rest: pm.StudentT(name, 4, mu=m, sigma=s, **rest), stats.t(4)),
    "Cauchy": (pm.Cauchy, stats.cauchy),
    "logistic": (pm.Logistic, stats.logistic),
    "Gumbel": (pm.Gumbel, stats.gumbel_r),
}
shapes, shifted = sizes(-2, 2), st.sampled_from(list(SHIFTED))
positive = st.sampled_from(list(POSITIVE))


def positive_variable(prior, a, s, form):
    """Write a positive variable "s" as itself, in other units, or by its log."""
    make, model = POSITIVE[prior][0], pm.modelcontext(None)
    if form == "log":
        log = pm.CustomDist("log_s", logp=lambda u: pm.logp(make(a, s), pt.exp(u)) + u)
        return pm.Deterministic("s", pt.exp(log))
    if form == "rescaled":
        value = pm.Deterministic("s", model.register_rv(make(a, 1e7 * s), "big") / 1e7)
    else:
        value = model.register_rv(make(a, s), "s")
    pm.Deterministic("log_s", pt.log(value))
    return value


def log_prior(prior, a, s, u):
    return POSITIVE[prior][1](u - np.log(s), a)


def in_forms(build, *forms):
    return {form: partial(build, form) for form in forms}


def rate(rng, prior, a, s, rows, level):
    """Counts with one rate, which may all be zero."""
    y = rng.poisson(level, rows)

    def build(form):
        pm.Poisson("y", positive_variable(prior, a, s, form), observed=y)

    def density(u):
        likelihood = y.sum() * u - rows * np.exp(u) - special.gammaln(y + 1).sum()
        return log_prior(prior, a, s, u) + likelihood

    forms = in_forms(build, "plain", "log", "rescaled")
    return forms, lambda: by_grid(density, {"log_s": lambda u: u}, reach=[3e4])


def proportions(rng, a, b, trials, groups, chance):
    """Independent Beta-binomials, on the scale of the probability or of the log-odds."""
    k = rng.binomial(trials, chance ** rng.uniform(0.5, 2, groups))

    def build(form):
        if form == "logit":
            logit = pm.CustomDist(
                "logit",
                logp=lambda u: a * u - (a + b) * pt.softplus(u) - special.betaln(a, b),
                shape=groups,
            )
            pm.Binomial("k", trials, logit_p=logit, observed=k)
        else:
            pm.Binomial("k", trials, pm.Beta("p", a, b, shape=groups), observed=k)

    def truth():
        both = np.array([a + k, b + trials - k])
        logit = np.subtract(*special.digamma(both)), special.polygamma(1, both).sum(axis=0) ** 0.5
        moments = {"p": (stats.beta.mean(*both), stats.beta.std(*both)), "logit": logit}
        return Truth(stats.betabinom.logpmf(k, trials, a, b).sum(), moments)

    return in_forms(build, "plain", "logit"), truth


CURVES = {
    "line": (lambda x: x,) * 2,
    "square": (lambda x: x**2,) * 2,
    "cube": (lambda x: x**3 - 3 * x,) * 2,
    "kink": (abs, abs),
    "saturating": (pt.tanh, np.tanh),
    "sine": (pt.sin, np.sin),
    "hinge": (lambda x: pt.maximum(x, 0), lambda x: np.maximum(x, 0)),
}


def curve(rng, prior, width, kind, noise, sd, rows):
    """One location seen through a curve, which may give several modes or a plateau."""
    (symbolic, numeric), (observe, errors) = CURVES[kind], SHIFTED[noise]
    y = numeric(width * rng.normal()) + sd * errors.rvs(size=rows, random_state=rng)

    def build(form):
        origin, unit = (0, 1) if form == "plain" else (3e-2, 1e-6)
        x = SHIFTED[prior][0]("raw", origin, unit * width)
        observe("y", symbolic(pm.Deterministic("x", (x - origin) / unit)), sd, observed=y)

    def density(x):
        residuals = (y - numeric(x)[..., None]) / sd
        likelihood = errors.logpdf(residuals).sum(axis=-1) - rows * np.log(sd)
        return SHIFTED[prior][1].logpdf(x / width) - np.log(width) + likelihood

    forms = in_forms(build, "plain", "rescaled")
    return forms, lambda: by_grid(density, {"x": lambda x: x}, reach=[40 * width], cells=2**15)


def location_and_scale(rng, prior, a, s, noise, rows, width):
    observe, errors = SHIFTED[noise]
    y = rng.normal() + errors.rvs(size=rows, random_state=rng)

    def build(form):
        observe("y", pm.Normal("m", 0, width), positive_variable(prior, a, s, form), observed=y)

    def density(m, u):
        likelihood = sum(errors.logpdf((each - m) * np.exp(-u)) - u for each in y)
        return stats.norm.logpdf(m, 0, width) + log_prior(prior, a, s, u) + likelihood

    quantities = {"m": lambda m, u: m, "log_s": lambda m, u: u}
    forms = in_forms(build, "plain", "log")
    return forms, lambda: by_grid(density, quantities, reach=[8 * width, 40], cells=300)


def logistic(rng, rows, width, offset):
    """A logistic regression whose classes may be separated, and its coefficients correlated."""
    x = rng.normal(offset, 1, rows)
    y = rng.random(rows) < special.expit(2 * (x - offset))

    def build(form):
        unit = 1 if form == "plain" else 1e5
        slope = pm.Deterministic("b", unit * pm.Normal("raw", 0, width / unit))
        pm.Bernoulli("y", logit_p=pm.Normal("a", 0, width) + slope * x, observed=y)

    def density(a, b):
        terms = (special.log_expit((2 * k - 1) * (a + b * t)) for t, k in zip(x, y, strict=True))
        return stats.norm.logpdf(a, 0, width) + stats.norm.logpdf(b, 0, width) + sum(terms)

    quantities = {"a": lambda a, b: a, "b": lambda a, b: b}
    forms = in_forms(build, "plain", "rescaled")
    return forms, lambda: by_grid(density, quantities, reach=[9 * width] * 2, cells=300)


def hierarchy(rng, prior, a, s, groups, spread, width):
    """A normal hierarchy whose groups may differ by much less, or more, than their errors."""
    sd = rng.uniform(0.5, 2, groups)
    y = rng.normal(1, np.hypot(sd, spread))

    def build(form):
        m, tau = pm.Normal("m", 0, width), positive_variable(prior, a, s, form.split()[0])
        if form.endswith("non-centred"):
            theta = m + tau * pm.Normal("z", shape=groups)
        else:
            theta = pm.Normal("theta", m, tau, shape=groups)
        pm.Normal("y", theta, sd, observed=y)

    def variances(u):
        return sd**2 + np.exp(2 * u)[:, None]

    forms = in_forms(build, "plain", "non-centred", "log", "log non-centred")
    scale = partial(log_prior, prior, a, s)
    return forms, lambda: given_scale(scale, variances, np.ones((groups, 1)), y, width)


OPERATIONS = {
    "cumsum": (pt.cumsum, np.cumsum),
    "reverse": (lambda x: x[::-1],) * 2,
    "pick": (lambda x: x[np.array([0, 0, -1])],) * 2,
    "centre": (lambda x: x - x.mean() / 2,) * 2,
    "join": (lambda x: pt.concatenate([x, -x[:1]]), lambda x: np.concatenate([x, -x[:1]])),
    "repeat": (lambda x: pt.repeat(x, 2), lambda x: np.repeat(x, 2)),
    "roll": (lambda x: pt.roll(x, 1), lambda x: np.roll(x, 1)),
    "table": (lambda x: (x[:, None] - 2 * x[:2]).ravel(),) * 2,
    "cumprod": (pt.cumprod, np.cumprod),
    "product": (lambda x: x + x.prod(),) * 2,
    "largest": (lambda x: x + x.max(),) * 2,
}
LINEAR = list(OPERATIONS)[:-3]


def chain(operations, side, x):
    for each in operations:
        x = OPERATIONS[each][side](x)
    return x


def regression(rng, prior, a, s, operations, size, width):
    """Coefficients under a chain of linear operations, with an unknown noise."""
    design = np.transpose([chain(operations, 1, unit) for unit in np.eye(size)])
    y = rng.normal(design @ rng.normal(size=size), 1, (3, len(design)))

    def build(form):
        m = pm.Normal("m", 0, width, shape=size)
        mean = design @ m if form == "log" else chain(operations, 0, m)
        pm.Normal("y", mean, positive_variable(prior, a, s, form), observed=y)

    def variances(u):
        return np.exp(2 * u)[:, None] + np.zeros(y.size)

    scale, stacked = partial(log_prior, prior, a, s), np.tile(design, (3, 1))
    forms = in_forms(build, "plain", "log")
    return forms, lambda: given_scale(scale, variances, stacked, y.ravel(), width)


def pair(rng, operations, sd):
    """Two scalars under operations that may or may not be linear."""
    y = rng.normal(chain(operations, 1, rng.normal(1, 0.5, 2)), sd)

    def build(form):
        x = pm.Normal("x", 1, 0.5, shape=2)
        pm.Normal("y", chain(operations, 0, x), sd, observed=y)

    def density(u, v):
        points = np.stack(np.broadcast_arrays(u, v), axis=-1)
        means = np.apply_along_axis(partial(chain, operations, 1), -1, points)
        return stats.norm.logpdf(points, 1, 0.5).sum(-1) + stats.norm.logpdf(y, means, sd).sum(-1)

    quantities = {"x": lambda u, v: np.stack(np.broadcast_arrays(u, v))}
    return in_forms(build, "plain"), lambda: by_grid(density, quantities, reach=[5, 5], cells=64)


def cases(kind, /, **options):
    def make(seed, **chosen):
        recipe = f"{kind.__name__}(default_rng({seed}), **{chosen})"
        return Case(recipe, *kind(np.random.default_rng(seed), **chosen))

    return st.builds(make, st.integers(0, 2**16), **options)


def chains(names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=3)


SCALE = {"prior": positive, "a": shapes, "s": sizes(-2, 2)}
KINDS = {
    "rate": cases(rate, **SCALE | {"a": sizes(-3, 2)}, rows=st.integers(1, 30), level=sizes(-2, 4)),
    "proportions": cases(
        proportions,
        a=shapes,
        b=shapes,
        trials=st.sampled_from([1, 5, 40, 10_000]),
        groups=st.sampled_from([1, 4, 5]),
        chance=st.sampled_from([1e-3, 0.3, 0.8, 0.999]),
    ),
    "curve": cases(
        curve,
        prior=st.sampled_from(["normal", "logistic", "Gumbel"]),
        width=sizes(-1, 1),
        kind=st.sampled_from(list(CURVES)),
        noise=shifted,
        sd=sizes(-1, 1),
        rows=st.integers(1, 6),
    ),
    "location and scale": cases(
        location_and_scale, **SCALE, noise=shifted, rows=st.integers(4, 9), width=sizes(-1, 1)
    ),
    "logistic": cases(logistic, rows=st.integers(2, 12), width=sizes(0, 1), offset=sizes(-1, 1)),
    "hierarchy": cases(
        hierarchy, **SCALE, groups=st.integers(2, 9), spread=sizes(-1, 2), width=sizes(0, 2)
    ),
    "regression": cases(
        regression, **SCALE, operations=chains(LINEAR), size=st.integers(2, 5), width=sizes(-1, 2)
    ),
    "pair": cases(pair, operations=chains(list(OPERATIONS)), sd=sizes(0, 1)),
}


def draw(kind, count, seed):
    """Return distinct problems. Hypothesis starts with simple ones, so more are drawn and mixed."""
    found = {}

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=30 + 4 * count, database=None, deadline=None)
    @hypothesis.given(KINDS[kind])
    def collect(case):
        found[case.recipe] = case

    collect()
    return [found[each] for each in np.random.default_rng(seed).permutation(list(found))[:count]]
