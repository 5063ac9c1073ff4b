import numpy as np
import pytest
from scipy import linalg, special, stats
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import ppl_estimation as pe
from ppl_estimation.estimators.auto_prior import STRENGTHS, Shrinkage, WeightedRows
from ppl_estimation.gaussian.shapes import get_shape


def precision_grid(df, psi):
    """Lay a grid over an inverse Wishart's Bartlett factor, with the log weight of each node."""
    logs, dim = np.arange(-9, 4.5, 0.3), len(psi)
    axes = [np.exp(logs / 2)] * dim + [np.arange(-6, 6, 0.3)] * (dim - 1)
    weights = [stats.chi2.logpdf(np.exp(logs), df - at) + logs for at in range(dim)]
    weights += [stats.norm.logpdf(axis) for axis in axes[dim:]]
    factors = np.zeros((np.prod([*map(len, axes)]), dim, dim))
    for (i, j), values in zip([(0, 0), (1, 1), (1, 0)], np.meshgrid(*axes), strict=False):
        factors[:, i, j] = values.ravel()
    roots = np.linalg.cholesky(np.linalg.inv(psi)) @ factors
    return roots, sum(np.meshgrid(*weights)).ravel()


def log_likelihoods(rows, roots):
    """The rows' density under each root of a precision, with a flat mean integrated out.

    What is left of n rows is n − 1 orthonormal contrasts, which are independent and have mean 0.
    """
    (n, dim), contrasts = rows.shape, linalg.helmert(len(rows)) @ rows
    white = np.tensordot(contrasts, roots, (1, 1))
    log_scale = np.log(np.einsum("nii->in", roots)).sum(axis=0) - dim * np.log(2 * np.pi) / 2
    return (n - 1) * log_scale - np.einsum("cni,cni->n", white, white) / 2 - dim * np.log(n) / 2


def log_evidence(x, y, grid, shared):
    roots, log_weights = grid
    logs = np.array([log_likelihoods(x[y == k], roots) for k in np.unique(y)])
    logs = logs.sum(axis=0, keepdims=True) if shared else logs
    return special.logsumexp(logs + log_weights, axis=1).sum()


@pytest.mark.parametrize("at", [0, 2], ids=["weak", "strong"])
def test_left_out_probabilities_are_those_of_integrating_over_the_prior(blobs, shape, at):
    x, y = blobs(7, dim=2)
    y = np.minimum(y, 1)
    rows, share, strength = WeightedRows(x, y, np.ones(7)), 0.3, STRENGTHS[at]
    model = Shrinkage(
        [pe.GaussianStats.from_data(x[y == k]) for k in (0, 1)], get_shape(shape), rows
    )
    diagonal, expected = get_shape(shape).join(model.diagonal), 0
    for out in range(7):
        rest, labels = np.delete(x, out, axis=0), np.delete(y, out)
        residuals = np.vstack([rest[labels == k] - rest[labels == k].mean(axis=0) for k in (0, 1)])
        target = (1 - share) * residuals.T @ residuals / (7 - 2) + share * diagonal
        logs = np.log(np.bincount(y))
        for block in [[0], [1]] if shape == "diagonal" else [[0, 1]]:
            grid = precision_grid(len(block) + 1 + strength, strength * target[block][:, block])
            for k in (0, 1):
                guess = np.insert(labels, out, k)
                logs[k] += log_evidence(x[:, block], guess, grid, shape == "shared")
        expected += special.log_softmax(logs)[y[out]]
    assert model.left_out_score(share, rows)[at] == pytest.approx(expected, abs=1e-4)


def test_few_rows_give_better_probabilities_than_shrunk_lda():
    x, y = load_wine(return_X_y=True)
    losses = []
    for rng in np.random.default_rng(0).spawn(10):
        train = np.hstack([rng.permutation(np.flatnonzero(y == k))[:5] for k in range(3)])
        test = np.setdiff1d(range(len(y)), train)
        models = pe.GaussianClassifier(), LinearDiscriminantAnalysis("lsqr", "auto")
        fitted = [model.fit(x[train], y[train]) for model in models]
        losses.append([log_loss(y[test], model.predict_proba(x[test])) for model in fitted])
    ours, theirs = np.mean(losses, axis=0)
    assert ours < 0.8 * theirs


def test_classes_that_differ_only_in_spread_are_not_pooled():
    y = np.arange(2040) % 2
    x = np.random.default_rng(0).normal(size=(2040, 4)) * (1 + 4 * y[:, None])
    assert pe.GaussianClassifier().fit(x[:40], y[:40]).score(x[40:], y[40:]) > 0.9


def test_many_rows_outweigh_the_prior(blobs, shape):
    x, y = blobs(40_000)
    bayes, ml = (pe.GaussianClassifier(shape, rule).fit(x, y) for rule in ("bayes", "ml"))
    assert log_loss(y, bayes.predict_proba(x)) == pytest.approx(
        log_loss(y, ml.predict_proba(x)), rel=0.01
    )
