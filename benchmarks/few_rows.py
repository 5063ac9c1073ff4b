"""Held-out log-loss and accuracy of the default classifier when each class has few rows.

The peers are GaussianNB, LDA and LDA with automatic shrinkage. For each data set and size, the
best of the three is taken with hindsight, separately for log-loss and for accuracy.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import ppl_estimation as pe

SIZES = (5, 10, 20)
MODELS = (
    pe.GaussianClassifier(),
    GaussianNB(),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
)


def bundled():
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)


def simulated(classes, dim, *, unequal, mixing=1.0, df=np.inf):
    rng = np.random.default_rng(1)

    def jumble(amount):
        return np.eye(dim) + amount * rng.normal(size=(dim, dim)) / np.sqrt(dim)

    y = np.repeat(np.arange(classes), 200)
    noise = rng.standard_t(min(df, 1e9), size=(classes, 200, dim))
    x = np.vstack([z @ jumble(unequal) + rng.normal(size=dim) * 2.5 / np.sqrt(dim) for z in noise])
    return x @ jumble(mixing), y


def others(folder):
    yield "unequal covariances", *simulated(3, 8, unequal=1.0)
    yield "equal covariances", *simulated(3, 20, unequal=0.0)
    yield "independent columns", *simulated(2, 30, unequal=0.0, mixing=0.0)
    yield "Student t(3) noise", *simulated(4, 10, unequal=0.3, df=3)
    if folder:
        penguins = pd.read_csv(folder / "penguins.csv").filter(regex="species|_mm|_g").dropna()
        yield (
            "penguins",
            penguins.drop(columns="species").to_numpy(),
            penguins["species"].to_numpy(),
        )
        vowel = pd.concat(pd.read_csv(folder / f"vowel_{part}.csv") for part in ("train", "test"))
        yield "vowel", vowel.filter(like="x").to_numpy(), vowel["y"].to_numpy()


def measure(x, y, size, splits):
    """Return the mean log-loss and accuracy of each model, as an array (2, models)."""
    scores = []
    for split in range(splits):
        rng = np.random.default_rng(split)
        train = np.hstack([rng.permutation(np.flatnonzero(y == c))[:size] for c in np.unique(y)])
        test = np.setdiff1d(np.arange(len(y)), train)
        for model in MODELS:
            fitted = clone(model).fit(x[train], y[train])
            probabilities = fitted.predict_proba(x[test])
            right = fitted.classes_[probabilities.argmax(axis=1)] == y[test]
            scores.append((log_loss(y[test], probabilities), right.mean()))
    return np.reshape(scores, (splits, len(MODELS), 2)).mean(axis=0).T


def compare(data, splits):
    """Print a row for each data set. Return the overall ratio and the gap in points."""
    print("| Data | Log-loss ratio at 5, 10, 20 rows | Accuracy, points | ")
    print("|---|---|---|")
    ratios, gaps = [], []
    for name, x, y in data:
        loss, accuracy = np.stack([measure(x, y, size, splits) for size in SIZES], axis=1)
        ratios.append(loss[:, 0] / loss[:, 1:].min(axis=1))
        gaps.append(100 * (accuracy[:, 0] - accuracy[:, 1:].max(axis=1)).mean())
        print(f"| {name} | {', '.join(f'{r:.2f}' for r in ratios[-1])} | {gaps[-1]:+.1f} |")
    return np.exp(np.log(ratios).mean()), np.mean(gaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--data", type=Path, help="a folder with penguins.csv and vowel_*.csv")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ratio, gap = compare(bundled(), options.splits)
    print("\n| Target | Measured | |\n|---|---|---|")
    print(f"| Log-loss at most 0.7× the best peer | {ratio:.3f} | {verdict(ratio <= 0.7)} |")
    print(f"| Accuracy within one point | {gap:+.2f} | {verdict(gap >= -1)} |\n")
    ratio, gap = compare(others(options.data), options.splits)
    print(
        f"\nOn these other data: log-loss {ratio:.3f}× the best peer, accuracy {gap:+.2f} points."
    )


def verdict(met):
    return "met" if met else "missed"


if __name__ == "__main__":
    main()
