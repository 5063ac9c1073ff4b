"""Time and memory of the classifiers and PCA, beside scikit-learn's fastest solver.

Both sides run in turn in one process, with the same threads. Each time is the least of several.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.naive_bayes import GaussianNB

import ppl_estimation as pe

# The solver that is slowest by far, LDA's "svd", is not tried.
PEERS = {
    "diagonal": [GaussianNB()],
    "shared": [LDA(solver="lsqr"), LDA(solver="eigen")],
    "full": [QDA(solver="eigen") if "solver" in QDA().get_params() else QDA()],
}
SPEED_UPS = {"diagonal": (2.5, 8), "shared": (3.5, 1.5), "full": (2, 2.3)}


def data(rows, dim=50, classes=10):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    x = rng.standard_normal((rows, dim))
    x += 0.3 * rng.standard_normal((classes, dim))[y]
    return x, y


def fastest(calls, options):
    """Run the calls in turn, several times over, and return the least time of each."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    times = np.empty((options.repeats, len(calls)))
    for repeat, index in np.ndindex(times.shape):
        start = clock()
        calls[index]()
        times[repeat, index] = clock() - start
    return times.min(axis=0)


def time_models(models, x, y, options):
    fits = fastest([partial(model.fit, x, y) for model in models], options)
    return fits, fastest([partial(model.predict_proba, x) for model in models], options)


def working_memory(model, x, y):
    """Return the peak megabytes of fitting and predicting, beyond the input and the output."""
    tracemalloc.start()
    model.fit(x, y)
    fitting = tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    output = model.predict_proba(x).nbytes
    predicting = tracemalloc.get_traced_memory()[1] - output
    tracemalloc.stop()
    return max(fitting, predicting) / 1e6


def show(target, measured, met):
    print(f"| {target} | {measured} | {'met' if met else 'missed'} |", flush=True)


def against_peers(x, y, options):
    for shape, peers in PEERS.items():
        models = [pe.GaussianClassifier(shape, "ml"), pe.GaussianClassifier(shape), *peers]
        timings = time_models(models, x, y, options)
        for step, times, wanted in zip(
            ("fit", "predict_proba"), timings, SPEED_UPS[shape], strict=True
        ):
            ml, bayes, peer = times[0], times[1], times[2:].min()
            measured = f"{peer / ml:.2f}× ({1e3 * ml:.0f} ms against {1e3 * peer:.0f})"
            show(f"{shape}, ML {step}: {wanted}× faster", measured, peer / ml >= wanted)
            show(f"{shape}, Bayes {step}: at most 2× ML", f"{bayes / ml:.2f}×", bayes <= 2 * ml)
    models = [pe.PCA(), PCA(svd_solver="covariance_eigh")]
    for step in ("fit", "fit_transform"):
        ours, peer = fastest([partial(getattr(model, step), x) for model in models], options)
        show(f"PCA {step}: at most 1.25× the time", f"{ours / peer:.2f}×", ours <= 1.25 * peer)


def scaling(options):
    small, large = data(options.rows), data(10 * options.rows)
    model = pe.GaussianClassifier(rule="ml")
    before, after = (np.ravel(time_models([model], *each, options)) for each in (small, large))
    for step, ratio in zip(("fit", "predict_proba"), after / before, strict=True):
        show(f"full, {step}: about 10× the time at 10× the rows", f"{ratio:.1f}×", ratio < 13)
    for shape in PEERS:
        model = pe.GaussianClassifier(shape)
        before, after = (working_memory(model, *each) for each in (small, large))
        measured = f"{before:.1f} MB, then {after:.1f} MB"
        show(f"{shape}: the same working memory at 10× the rows", measured, after < 1.2 * before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine, with one thread"
    )
    options = parser.parse_args()
    print("| Target | Measured | |\n|---|---|---|")
    against_peers(*data(options.rows), options)
    scaling(options)


if __name__ == "__main__":
    main()
