"""Time for each replicate of calibration, against simuk on the same models.

Both run on one core, and simuk is given our chains, warm-up and draws. Our time is that of a whole
call with the default 500 replicates, so it includes compilation. Both are run once beforehand, to
fill PyTensor's cache. With --false-alarms, count the verdicts on a right sampler instead.
"""

import argparse
import runpy
import time
from pathlib import Path

import simuk
from scipy import stats

import ppl_estimation as pe

MODELS = Path(__file__).parents[1] / "models"
SAME_WORK = {"chains": 2, "tune": 400, "draws": 300, "cores": 1}
TARGET = 30


def ours(model, replicates):
    verdict = pe.calibrate(model, replicates=replicates, seed=0, progress=False)
    return f"{verdict.status}, {len(verdict.failures)} failed"


def theirs(model, replicates):
    options = {"sample_kwargs": dict(SAME_WORK), "seed": 0, "progress_bar": False}
    simuk.SBC(model, num_simulations=replicates, **options).run_simulations()


def seconds_each(run, model, replicates):
    run(model, 2)
    start = time.process_time()
    result = run(model, replicates)
    return (time.process_time() - start) / replicates, result


def speed():
    for name in ("midge", "logistic", "eight_schools_noncentered"):
        model = runpy.run_path(MODELS / f"{name}.py")["model"]
        (own, status), (peer, _) = seconds_each(ours, model, 500), seconds_each(theirs, model, 10)
        print(
            f"{name}: {1000 * own:.0f} ms a replicate ({status}), simuk {1000 * peer:,.0f} ms: "
            f"{peer / own:.0f}× faster, target {TARGET}×: "
            f"{'met' if peer >= TARGET * own else 'MISSED'}"
        )


def false_alarms(runs):
    prior = pe.NormalInverseGamma(mean=1, kappa=2, alpha=3, beta=4)

    def exact(x, seed):
        return {name: each[None] for name, each in prior.update(x).sample(100, seed).items()}

    options = {"sampler": exact, "replicates": 100, "progress": False}
    alarms = sum(bool(pe.calibrate(prior, seed=seed, **options).findings) for seed in range(runs))
    met = alarms <= stats.binom.ppf(0.99, runs, 0.01)
    print(f"{alarms} false alarms in {runs} runs, target 1%: {'met' if met else 'MISSED'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--false-alarms", type=int, metavar="RUNS")
    if runs := parser.parse_args().false_alarms:
        false_alarms(runs)
    else:
        speed()


if __name__ == "__main__":
    main()
