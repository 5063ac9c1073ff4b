"""The cost of ``check`` on long tables, on many scalars, and on two awkward posteriors.

Each model is sampled by ``pm.sample`` and then judged, each in a fresh process with an empty
compilation cache. Times are processor times, and memory is the judging process's peak.
"""

import argparse
import os
import pickle
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _targets import header, report
from scipy import special

import ppl_estimation as pe


def logistic(pm, rng, rows):
    x = rng.normal(size=(rows, 10))
    y = rng.random(rows) < special.expit(x @ rng.normal(0, 0.5, 10))
    pm.Bernoulli("y", logit_p=pm.Normal("a", 0, 2) + x @ pm.Normal("b", shape=10), observed=y)


def groups(pm, rng, count):
    y = rng.binomial(40, special.expit(rng.normal(size=count - 2)))
    effect = pm.Normal("effect", pm.Normal("mu"), pm.HalfNormal("tau"), shape=len(y))
    pm.Binomial("y", 40, logit_p=effect, observed=y)


def dirichlet(pm, rng):
    pm.Multinomial("y", 18, pm.Dirichlet("w", np.full(8, 0.01)), observed=[10, 5, 3, 0, 0, 0, 0, 0])


def random_walk(pm, rng):
    step, start = pm.HalfNormal("step", 0.3), pm.Normal.dist(0, 2)
    level = pm.GaussianRandomWalk("level", sigma=step, init_dist=start, steps=30)
    pm.StudentT("y", nu=5, mu=level, sigma=pm.HalfNormal("sigma"), observed=rng.normal(size=31))


MODELS = {
    "20,000 rows": partial(logistic, rows=20_000),
    "5,000 scalars": partial(groups, count=5000),
    "25,000 scalars": partial(groups, count=25_000),
    "sparse Dirichlet": dirichlet,
    "random walk": random_walk,
}


def sample(pm, model, path):
    fit = pm.sample(chains=4, cores=1, model=model, random_seed=1, progressbar=False)
    kept = {"posterior": fit["posterior"], "sample_stats": fit["sample_stats"]}
    with path.open("wb") as file:
        pickle.dump({name: each.to_dataset() for name, each in kept.items()}, file, protocol=5)


def check(pm, model, path):
    import xarray as xr

    with path.open("rb") as file:
        draws = xr.DataTree.from_dict(pickle.load(file))
    return pe.check(model, draws=draws, seed=1, method="density").status


def measured(work, name, path, cache):
    os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={cache}")
    import pymc as pm

    with pm.Model() as model:
        MODELS[name](pm, np.random.default_rng(0))
    start, result = sum(os.times()[:4]), work(pm, model, path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return result, sum(os.times()[:4]) - start, peak


def afresh(*arguments):
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(measured, *arguments, cache).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    header()
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "draws.pickle")
            _, sampling, _ = afresh(sample, name, path)
            status, checking, peak = afresh(check, name, path)
        times = f"{checking:.1f} s against {sampling:.1f} s, {checking / sampling:.2f}×"
        report(name, f"{status}, {times}, {peak:.2f} GB")


if __name__ == "__main__":
    main()
