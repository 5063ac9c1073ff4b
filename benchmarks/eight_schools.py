"""Verdicts on the centred and the non-centred eight schools, over many seeds.

Each seed's 4 × 1,000 draws are judged by the exact posterior and by the density, as with
``check --draws``. The third row is what ``check`` says when it samples, since it then confirms
anything but "agree" on longer chains.
"""

import argparse
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.pymc_backend.model.sampling import ModelSampler
from ppl_estimation.verdict.confirmation import confirm
from ppl_estimation.verdict.exact.basis import ExactBasis

MODELS = Path(__file__).parents[1] / "models"
STATUSES = ("agree", "inconclusive", "disagree")
TARGETS = {"centered": ("agree", 0), "noncentered": ("disagree", 2 / 50)}


def measure(form, seeds):
    model = runpy.run_path(MODELS / f"eight_schools_{form}.py")["model"]
    exact, sample = pe.exact_posterior(model), ModelSampler(model).tree
    tau, (unwanted, share) = exact.marginal("tau"), TARGETS[form]
    runs = [sample(1000, seed) for seed in seeds]
    verdicts = {
        "exact": [pe.validate(draws, exact) for draws in runs],
        "density": [pe.check(model, draws=draws, method="density") for draws in runs],
        "confirmed": [confirm(sample, ExactBasis(exact), seed=seed)[1].verdict for seed in seeds],
    }
    for name, found in verdicts.items():
        counts, most = Counter(each.status for each in found), int(share * len(seeds))
        print(
            f"{form + ', ' + name:<30}{''.join(f'{counts[each]:>14}' for each in STATUSES)}   "
            f"target: {unwanted} in at most {most}: "
            f"{'met' if counts[unwanted] <= most else 'MISSED'}"
        )
    errors = [(draws.posterior["tau"].values.mean() - tau.mean()) / tau.std() for draws in runs]
    print(f"  error in the mean of tau: {np.mean(errors):+.3f} ± {stats.sem(errors):.3f} sd")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    seeds = range(1, 1 + parser.parse_args().seeds)
    print(f"{'':<30}{''.join(f'{each:>14}' for each in STATUSES)}")
    for form in TARGETS:
        measure(form, seeds)


if __name__ == "__main__":
    main()
