"""The processor time of exact posteriors in blocks, and of the choice that `check` makes."""

import runpy
import time

import numpy as np
import pymc as pm
from _targets import REAL_MODELS, header, report

import ppl_estimation as pe
from ppl_estimation.pymc_backend.exact import affordable_posterior


def timed(solve, model):
    """Return whether the model was answered, and the seconds that either outcome took."""
    start = time.process_time()
    try:
        solve(model)
    except pe.NoExactPosterior:
        return False, time.process_time() - start
    return True, time.process_time() - start


def proportions():
    with pm.Model() as model:
        pm.Binomial("k", 10, pm.Beta("p", 1, 1, shape=4), observed=[8, 2, 5, 10])
    return model


def groups(rows):
    group = np.repeat(np.arange(20), rows)
    y = np.random.default_rng(0).normal(group, 1 + group / 10)
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 0, 20, shape=20), pm.HalfNormal("sigma", 5, shape=20)
        pm.Normal("y", mu[group], sigma[group], observed=y)
    return model


def main():
    header()
    pe.exact_posterior(proportions())
    blocks = {"Four Beta-binomials": proportions()}
    blocks |= {f"Twenty groups of {rows} rows": groups(rows) for rows in (10, 100)}
    for name, model in blocks.items():
        is_answered, seconds = timed(pe.exact_posterior, model)
        report(name, f"{seconds:.1f} s", is_answered)
    paths = sorted(REAL_MODELS.glob("*/model.py"))
    results = [timed(affordable_posterior, runpy.run_path(path)["model"]()) for path in paths]
    for name, outcome, limit in (("refused", False, 1), ("solved", True, 3)):
        if times := [seconds for is_answered, seconds in results if is_answered == outcome]:
            measured = f"{len(times)} of {len(paths)}, in at most {max(times):.2f} s"
            report(f"posteriordb models {name} within {limit} s", measured, max(times) < limit)


if __name__ == "__main__":
    main()
