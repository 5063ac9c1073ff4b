import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

import ppl_estimation as pe
from ppl_estimation.estimators.auto_prior import STRENGTHS, Rows, Shrinkage
from ppl_estimation.gaussian.shapes import get_shape


def test_the_closed_form_equals_leaving_each_row_out(blobs, shape):
    x, y = blobs(16)
    groups = [pe.GaussianStats.from_data(x[y == k]) for k in range(3)]
    rows, share = Rows(x, y, np.ones(16)), 0.3
    model = Shrinkage(groups, get_shape(shape), rows)
    diagonal, expected = get_shape(shape).join(model.diagonal), np.zeros(len(STRENGTHS))
    for out, (at, strength) in ((i, pair) for i in range(16) for pair in enumerate(STRENGTHS)):
        classes = [x[(y == k) & (np.arange(16) != out)] for k in range(3)]
        scatters = np.array([np.cov(each.T, ddof=0) * len(each) for each in classes])
        target = (1 - share) * scatters.sum(axis=0) / (16 - 3) + share * diagonal
        logs = np.log(np.bincount(y))
        for k, (own, scatter) in enumerate(zip(classes, scatters, strict=True)):
            gained, scatter = (12, sum(scatters)) if shape == "shared" else (len(own) - 1, scatter)
            df, mean = strength + 2 + gained, own.mean(axis=0)
            spread = (strength * target + scatter) * (1 + 1 / len(own)) / df
            if shape == "diagonal":
                logs[k] += stats.t.logpdf(x[out], df, mean, np.sqrt(np.diagonal(spread))).sum()
            else:
                logs[k] += stats.multivariate_t.logpdf(x[out], mean, spread, df)
        expected[at] += special.log_softmax(logs)[y[out]]
    assert_allclose(model.left_out_score(share, rows), expected, rtol=1e-8)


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
