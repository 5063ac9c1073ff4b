"""How many seeds reach the best known optimum with default settings, beside the peers' defaults."""

import argparse
import logging
import warnings
from pathlib import Path

import pandas as pd
from _targets import PUBLIC_DATA, header, report
from hmmlearn import hmm
from sklearn import mixture

import ppl_estimation as pe

SEEDS, TOLERANCE = range(20), 0.01


def our_mixture(x, seed):
    return pe.GaussianMixture(2, random_state=seed).fit(x).log_likelihood_


def their_mixture(x, seed):
    return len(x) * mixture.GaussianMixture(2, random_state=seed).fit(x).score(x)


def our_hmm(x, seed):
    return pe.GaussianHMM(2, random_state=seed).fit(x).score(x)


def their_hmm(x, seed):
    return hmm.GaussianHMM(2, random_state=seed).fit(x).score(x)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=PUBLIC_DATA, help="the folder of the files")
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    logging.disable()
    header()
    for name, columns, best, ours, theirs, peer in [
        (
            "faithful",
            ["eruptions", "waiting"],
            -1130.264,
            our_mixture,
            their_mixture,
            "scikit-learn",
        ),
        ("nile", ["flow"], -629.8045, our_hmm, their_hmm, "hmmlearn"),
    ]:
        x = pd.read_csv(folder / f"{name}.csv")[columns].to_numpy(float)
        own, other = (sum(fit(x, s) > best - TOLERANCE for s in SEEDS) for fit in (ours, theirs))
        report(
            f"{name}: at least 19 of 20 seeds reach {best}", f"{own} ({peer}: {other})", own >= 19
        )


if __name__ == "__main__":
    main()
