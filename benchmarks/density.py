"""How often the verdict from a log density flags right draws and wrong ones.

Every case has 4 chains of 1,000 draws, and is judged at alpha = 0.01. Draws are a function of
normal noise, so that they can be given any autocorrelation and stay exact.
"""

import argparse
from collections import Counter
from functools import partial
from itertools import product

import numpy as np
from scipy import signal, special, stats

import ppl_estimation as pe

CHAINS, DRAWS, ALPHA = 4, 1000, 0.01


def noise(rng, dim, lag_one=0.0, draws=DRAWS):
    fresh = rng.standard_normal((CHAINS, draws, dim))
    fresh[:, 1:] *= np.sqrt(1 - lag_one**2)
    return signal.lfilter([1], [1, -lag_one], fresh, axis=1)


def target(f, gradient=None):
    slope = gradient and (lambda v: {"x": gradient(v["x"])})
    return pe.LogDensity(lambda v: f(v["x"]), slope, vectorized=True)


def gaussian(dim, correlation=0.6):
    """Return the dimension of the noise, the map from noise to draws, and the target."""
    lags = np.abs(np.subtract.outer(*[np.arange(dim)] * 2))
    cov = correlation**lags
    root, precision = np.linalg.cholesky(cov), np.linalg.inv(cov)
    density = target(lambda x: -np.vecdot(x @ precision, x) / 2, lambda x: -x @ precision)
    return dim, lambda z: z @ root.T, density


def funnel_density(x):
    v, squares = x[:, 0], np.sum(x[:, 1:] ** 2, axis=1)
    return -(v**2) / 4.5 - 1.5 * v - squares * np.exp(-v) / 2


def funnel_gradient(x):
    v, rest = x[:, :1], x[:, 1:]
    of_v = -v / 2.25 - 1.5 + np.sum(rest**2, axis=1, keepdims=True) * np.exp(-v) / 2
    return np.hstack([of_v, -rest * np.exp(-v)])


RATES = np.array([0.7, 4, 30])
TARGETS = {
    "Gaussian, 4 dimensions": gaussian(4),
    "t(3)": (
        2,
        lambda z: special.stdtrit(3, special.ndtr(z)),
        target(lambda x: -2 * np.log1p(x**2 / 3).sum(axis=1), lambda x: -4 * x / (3 + x**2)),
    ),
    "skewed": (
        2,
        lambda z: np.log(-special.log_ndtr(z)),
        target(lambda x: (x - np.exp(x)).sum(axis=1), lambda x: 1 - np.exp(x)),
    ),
    "edge": (
        2,
        lambda z: -special.log_ndtr(z),
        target(lambda x: np.where(x > 0, -x, -np.inf).sum(axis=1), lambda x: -np.ones_like(x)),
    ),
    "discrete": (
        3,
        lambda z: stats.poisson.ppf(special.ndtr(z), RATES),
        target(lambda x: (x * np.log(RATES) - special.gammaln(x + 1)).sum(axis=1)),
    ),
    "funnel": (
        4,
        lambda z: np.dstack([1.5 * z[..., 0], z[..., 1:] * np.exp(0.75 * z[..., :1])]),
        target(funnel_density, funnel_gradient),
    ),
    "Gaussian, 200 dimensions": gaussian(200),
}


def right(dim, to_draws, density, lag_one, rng):
    return to_draws(noise(rng, dim, lag_one)), density


def spoilt(change, correlation=0.6):
    """Return a case in which one coordinate of right Gaussian draws is ``change(draws)``."""
    dim, to_draws, density = gaussian(4, correlation)

    def case(rng):
        x = to_draws(noise(rng, dim, 0.3))
        x[..., 0] = change(x, density)
        return x, density

    return case


def stated(x, density):
    return pe.validate({"x": x}, density).detectable_error


def missed_mode(rng):
    def parts(x):
        return np.log([0.7, 0.3]) - np.sum((x[:, None] - [[0], [8]]) ** 2, axis=2) / 2

    def gradient(x):
        return 8 * special.softmax(parts(x), axis=1)[:, 1:] - x

    return noise(rng, 2, 0.3), target(lambda x: np.logaddexp(*parts(x).T), gradient)


WRONG = {
    "a mean off by 0.15 sd": spoilt(lambda x, _: x[..., 0] + 0.15),
    "an sd 10% too small": spoilt(lambda x, _: x[..., 0] * 0.9),
    "an sd 10% too large": spoilt(lambda x, _: x[..., 0] * 1.1),
    "a stray correlation of 0.15": spoilt(lambda x, _: x[..., :2] @ [0.9775**0.5, 0.15], 0),
    "the lowest 2% cut off": spoilt(
        lambda x, _: special.ndtri(0.02 + 0.98 * special.ndtr(x[..., 0])), 0
    ),
    "a missed mode with 30% of the mass": missed_mode,
    "a mean off by detectable_error": spoilt(lambda x, f: x[..., 0] + stated(x, f)),
    "an sd off by detectable_error": spoilt(lambda x, f: x[..., 0] * (1 + stated(x, f))),
}


def tally(case, runs, rng):
    pairs = (case(rng) for _ in range(runs))
    return Counter(pe.validate({"x": x}, density, ALPHA).status for x, density in pairs)


def show(name, counts, goal, met):
    cells = f"{counts.total():>6}{counts['disagree']:>10}{counts['inconclusive']:>14}"
    print(f"{name:<44}{cells}  {goal}: {'met' if met else 'MISSED'}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for each case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the cases' names")
    options = parser.parse_args()
    streams = iter(np.random.default_rng(options.seed).spawn(2 * len(TARGETS) + len(WRONG)))
    print(f"{'':<44}{'runs':>6}{'disagree':>10}{'inconclusive':>14}")
    most = stats.binom.ppf(0.99, options.runs, ALPHA)
    for name, lag_one in product(TARGETS, (0, 0.5)):
        label, rng = f"right: {name}, lag-1 {lag_one}", next(streams)
        if any(part in label for part in options.only):
            counts = tally(partial(right, *TARGETS[name], lag_one), options.runs, rng)
            show(label, counts, f"at most {most:.0f}", counts["disagree"] <= most)
    for (name, case), rng in zip(WRONG.items(), streams, strict=True):
        if any(part in f"wrong: {name}" for part in options.only):
            counts = tally(case, options.runs, rng)
            show(f"wrong: {name}", counts, "90%", counts["disagree"] >= 0.9 * options.runs)


if __name__ == "__main__":
    main()
