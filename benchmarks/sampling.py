"""The fast route against PyMC models as an analyst would write them, with one term for each row.

Both sides run 4 chains of 1,000 draws on the same cores. Run this twice, so that the caches on
disk are warm for the figure that includes compilation.
"""

import argparse
import logging
import time

import numpy as np
import nutpie
import pymc as pm
from _targets import header, report
from arviz_stats.base import array_stats

import ppl_estimation as pe


def timed(function, *args, **options):
    start = time.perf_counter()
    result = function(*args, **options)
    return result, time.perf_counter() - start


def known_noise(dim, n, rng):
    """Return a prior for the mean of correlated columns, and rows."""
    noise = 0.5 * np.eye(dim) + 0.5
    prior = pe.MvNormalMean(np.zeros(dim), 100 * np.eye(dim), noise)
    return prior, rng.multivariate_normal(np.ones(dim), noise, n)


def row_wise(prior, x):
    with pm.Model() as model:
        mu = pm.MvNormal("mu", prior.mean, prior.cov)
        pm.MvNormal("x", mu, prior.noise_cov, observed=x)
    return model


def least_ess(draws):
    return array_stats.ess(draws["posterior"]["mu"].values, chain_axis=0, draw_axis=1).min()


def effective_draws(rng):
    prior, x = known_noise(10, 100_000, rng)
    _, first = timed(pe.sample, prior, x, seed=0)
    runs = [timed(pe.sample, prior, x, seed=seed) for seed in range(5)]
    ess, seconds = np.median([(least_ess(draws), each) for draws, each in runs], axis=0)
    compiled, compiling = timed(nutpie.compile_pymc_model, row_wise(prior, x))
    draws, theirs = timed(nutpie.sample, compiled, chains=4, tune=300, seed=0, progress_bar=False)
    own_rate, rate = ess / seconds, least_ess(draws) / theirs
    report(
        "d = 10, n = 1e5: at least 1,000× the row-wise model's effective draws a second",
        f"{own_rate / rate:,.0f}× ({own_rate:,.0f} against {rate:,.1f})",
        own_rate >= 1000 * rate,
    )
    ratio = (ess / first) / (least_ess(draws) / (theirs + compiling))
    report(
        "The same, with compilation",
        f"{ratio:.0f}× ({first:.1f} s against {theirs + compiling:.0f} s)",
    )


def cost_by_rows(rng):
    prior = pe.NormalInverseWishart.noninformative(4)
    rows = [known_noise(4, n, rng)[1] for n in (1000, 1_000_000)]
    pe.sample(prior, rows[0], seed=0)
    for given, data in [("rows", rows), ("statistics", [*map(pe.GaussianStats.from_data, rows)])]:
        seconds = [[timed(pe.sample, prior, x, seed=seed)[1] for x in data] for seed in range(15)]
        few, many = np.median(seconds, axis=0)
        report(
            f"From {given}, n = 1e6 costs at most 1.5× n = 1e3 (mean and covariance, d = 4)",
            f"{many / few:.2f}× ({many * 1e3:.0f} ms against {few * 1e3:.0f} ms)",
            many <= 1.5 * few,
        )


def refit(rng):
    def rebuild(prior, x):
        return pm.sample(model=row_wise(prior, x), chains=4, random_seed=0, progressbar=False)

    problems = [known_noise(4, 200, rng) for _ in range(6)]
    seconds = [[timed(fit, *each)[1] for fit in (pe.sample, rebuild)] for each in problems]
    own, theirs = np.median(seconds[1:], axis=0)
    report(
        "A refit at least 30× faster than rebuilding and `pm.sample` (mean, d = 4, n = 200)",
        f"{theirs / own:.0f}× ({own * 1e3:.0f} ms against {theirs:.1f} s)",
        theirs >= 30 * own,
    )


def main():
    parts = {part.__name__: part for part in (effective_draws, cost_by_rows, refit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    header()
    for name in options.only or parts:
        parts[name](np.random.default_rng(0))


if __name__ == "__main__":
    main()
