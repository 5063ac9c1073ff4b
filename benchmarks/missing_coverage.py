"""How often the classifier's 90% intervals hold the true class means, with 30% of cells missing.

Cells go missing either completely at random, or at random given the first column, which is always
there. Beside ours are the intervals that count cells filled in by EM as if they had been seen.
"""

import argparse
import warnings

import numpy as np
from _targets import header, report
from scipy import special, stats

import ppl_estimation as pe

MISSING, LEVEL, CLASSES = 0.3, 0.9, 2
SIZES = (2, 60), (4, 20), (4, 100), (8, 50)


def draw(shape, dim, rows, by_first, rng):
    y, means = np.arange(CLASSES * rows) % CLASSES, rng.normal(size=(CLASSES, dim))
    correlations = {"full": [0.7, 0.4], "shared": [0.6, 0.6], "diagonal": [0, 0]}[shape]
    common = np.array(correlations)[y, None]
    noise = np.sqrt(common) * rng.normal(size=(len(y), 1))
    noise = noise + np.sqrt(1 - common) * rng.normal(size=(len(y), dim))
    x = means[y] + noise * (1 if shape == "shared" else 1 + 0.5 * y[:, None])
    chance = np.full(x.shape, MISSING)
    if by_first:
        # The mean of Φ(a + z) over standard normal z is Φ(a / √2).
        offset = np.sqrt(2) * special.ndtri(MISSING * dim / (dim - 1))
        chance[:] = special.ndtr(offset + noise[:, :1])
        chance[:, 0] = 0
    return np.where(rng.random(x.shape) < chance, np.nan, x), y, means


def coverage(shape, dim, rows, by_first, repeats):
    hits = []
    for rng in np.random.default_rng(0).spawn(repeats):
        x, y, means = draw(shape, dim, rows, by_first, rng)
        model = pe.GaussianClassifier(shape).fit(x, y)
        lower, upper = model.mean_intervals(LEVEL)
        sds = np.sqrt(np.einsum("kii->ki", model.covariances_) / rows)
        as_if_seen = np.abs(model.means_ - means) < stats.t.ppf(0.5 + LEVEL / 2, rows - 1) * sds
        holed = np.isnan(x).any(axis=0)
        hits.append(
            [((lower < means) & (means < upper))[:, holed].mean(), as_if_seen[:, holed].mean()]
        )
    return np.mean(hits, axis=0), stats.sem(hits)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pe.EstimationWarning)
    header()
    for shape in "full", "shared", "diagonal":
        for by_first in False, True:
            for dim, rows in SIZES:
                (ours, naive), error = coverage(shape, dim, rows, by_first, options.repeats)
                how = "given a column" if by_first else "completely"
                report(
                    f"{shape}, {dim} columns, {rows} rows a class, at random {how}: 87–93%",
                    f"{ours:.1%} ± {error:.1%} (as if seen: {naive:.1%})",
                    0.87 <= ours <= 0.93,
                )


if __name__ == "__main__":
    main()
