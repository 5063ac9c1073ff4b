"""One EM iteration against scikit-learn's and hmmlearn's, and its growth with the rows.

An iteration is timed as the difference between a long fit and a short one, so that no library is
charged for its start. All run in this process with the same threads, in turns, and the least
time of each counts.
"""

import argparse
import logging
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from _targets import header, report
from hmmlearn import hmm
from sklearn import mixture
from threadpoolctl import threadpool_limits

import ppl_estimation as pe

SHORT = 2
OURS = {"rule": "ml", "n_init": 1, "tol": 0, "random_state": 0}


def mixture_rows(n, rng):
    return rng.normal(size=(8, 10))[rng.integers(8, size=n)] + rng.normal(size=(n, 10))


def sequence(n, rng):
    states = np.repeat(rng.integers(4, size=n // 10), 10)
    return 1.5 * rng.normal(size=(4, 3))[states] + rng.normal(size=(n, 3))


def our_mixture(x, iterations):
    assert pe.GaussianMixture(8, max_iter=iterations, **OURS).fit(x).n_iter_ == iterations


def their_mixture(x, iterations):
    peer = mixture.GaussianMixture(8, max_iter=iterations, tol=0, random_state=0)
    assert peer.set_params(init_params="k-means++").fit(x).n_iter_ == iterations


def our_hmm(x, iterations):
    assert pe.GaussianHMM(4, max_iter=iterations, **OURS).fit(x).n_iter_ == iterations


def their_hmm(implementation, x, iterations):
    peer = hmm.GaussianHMM(
        4, "full", n_iter=iterations, tol=-np.inf, init_params="stc", implementation=implementation
    )
    peer.means_ = x[:: len(x) // 4][:4].copy()
    assert peer.set_params(random_state=0).fit(x).monitor_.iter == iterations


def seconds_per_iteration(cases, repeats):
    """Time each (fit, rows, iterations)."""
    best = np.full((len(cases), 2), np.inf)
    for fit, x, _ in cases:
        fit(x[:2000], SHORT)
    for _ in range(repeats):
        for row, (fit, x, iterations) in zip(best, cases, strict=True):
            for column, count in enumerate([SHORT, SHORT + iterations]):
                start = time.perf_counter()
                fit(x, count)
                row[column] = min(row[column], time.perf_counter() - start)
    return (best[:, 1] - best[:, 0]) / [iterations for *_, iterations in cases]


def peak_megabytes(fit, x):
    tracemalloc.start()
    fit(x, SHORT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, help="default: as many as the libraries choose")
    options = parser.parse_args()
    threadpool_limits(options.threads)
    warnings.simplefilter("ignore")
    logging.disable()
    hmm_peers = {f"hmmlearn ({name})": partial(their_hmm, name) for name in ("log", "scaling")}

    header()
    for name, make, ours, peers, goal in [
        ("Mixture", mixture_rows, our_mixture, {"scikit-learn": their_mixture}, 3),
        ("Baum-Welch", sequence, our_hmm, hmm_peers, 4),
    ]:
        small, large = (make(size * options.rows, np.random.default_rng(0)) for size in (1, 10))
        cases = [(ours, small, 40), (ours, large, 10), *((f, small, 10) for f in peers.values())]
        own, tenfold, *others = seconds_per_iteration(cases, options.repeats)
        other, peer = min(zip(others, peers, strict=True))
        report(
            f"{name} iteration at least {goal}× faster than {peer}",
            f"{other / own:.1f}× ({own * 1e3:.1f} ms against {other * 1e3:.1f} ms)",
            other / own >= goal,
        )
        # Linear is 10×. The margin is for rows that no longer fit the processor's cache.
        report(
            f"{name} time at 10× the rows at most 15×",
            f"{tenfold / own:.1f}× ({tenfold * 1e3:.0f} ms)",
            tenfold / own <= 15,
        )
        less, more = peak_megabytes(ours, small), peak_megabytes(ours, large)
        report(
            f"{name} memory at 10× the rows at most 11×",
            f"{more / less:.1f}× ({less:.0f} MB to {more:.0f} MB)",
            more / less <= 11,
        )


if __name__ == "__main__":
    main()
