import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import ppl_estimation as pe


def test_a_missing_feature_is_integrated_out(blobs, shape, rule):
    model = pe.GaussianClassifier(shape, rule).fit(*blobs())
    grid = np.sinh(np.linspace(-6, 6, 2001))
    rows = np.column_stack([np.full_like(grid, 0.5), grid, np.full_like(grid, -1.0)])
    expected = integrate.simpson(np.exp(model.predict_joint_log_proba(rows)), x=grid, axis=0)
    assert_allclose(np.exp(model.predict_joint_log_proba([[0.5, np.nan, -1]])[0]), expected, 1e-6)
    assert_allclose(model.predict_proba([[np.nan] * 3])[0], model.class_priors_)


def test_ml_without_a_feature_is_ml_fitted_without_it(blobs, shape):
    x, y = blobs()
    model = pe.GaussianClassifier(shape, "ml")
    found = model.fit(x, y).predict_proba(x * [1, np.nan, 1])
    assert_allclose(found, model.fit(x[:, ::2], y).predict_proba(x[:, ::2]))


def test_fitting_by_ml_maximises_the_likelihood_of_the_present_cells(blobs, shape):
    x, y = blobs(missing=0.2)

    def log_likelihood(means, covs):
        return sum(
            stats.multivariate_normal.logpdf(row[has], means[k, has], covs[k][np.ix_(has, has)])
            for row, has, k in zip(x, ~np.isnan(x), y, strict=True)
        )

    def slopes(model):
        means, covs = model.means_, model.covariances_
        for a, b in np.random.default_rng(0).normal(size=(3, 2, 3, 3)):
            b = np.diag(np.diagonal(b)) if shape == "diagonal" else b + b.T
            up, down = (log_likelihood(means + h * a, covs + h * b) for h in (1e-7, -1e-7))
            yield abs(up - down) / 2e-7

    model, complete = pe.GaussianClassifier(shape, "ml"), ~np.isnan(x).any(axis=1)
    assert max(slopes(model.fit(x, y))) < 0.02
    assert max(slopes(model.fit(x[complete], y[complete]))) > 2


def test_cells_that_are_missing_at_random_leave_no_bias(rule):
    y = np.arange(4000) % 2
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    x[x[:, 0] > 0.5, 1] = np.nan
    model = pe.GaussianClassifier(rule=rule).fit(x + y[:, None], y)
    assert np.nanmean(x[:, 1]) < -0.3
    assert_allclose(model.means_, [[0, 0], [1, 1]], atol=0.1)


def test_with_a_known_covariance_missing_cells_are_exact():
    x = np.array([[1, 2], [3, np.nan], [np.nan, 7], [5, 5], [np.nan, 6]])
    prior = pe.MvNormalMean([0, 0], np.eye(2), np.eye(2))
    model = pe.GaussianClassifier(prior=prior).fit(x, [*"aaabb"])
    assert_allclose(model.means_, [[4 / 3, 9 / 3], [5 / 2, 11 / 3]])


def test_the_default_needs_no_complete_row(blobs, shape):
    x, y = blobs(200)
    holes = np.where(np.arange(200)[:, None] % 3 == np.arange(3), np.nan, x)
    whole, holed = (pe.GaussianClassifier(shape).fit(each, y).score(x, y) for each in (x, holes))
    assert holed > whole - 0.05


def test_rows_and_columns_without_values_are_named(blobs, rule):
    x, y = blobs()
    frame, model = pd.DataFrame(x, columns=[*"abc"]), pe.GaussianClassifier(rule=rule)
    expected = model.fit(frame[1:], y[1:]).predict_proba(frame)
    holed = frame.assign(none=np.nan, some=np.where(y == 1, np.nan, x[:, 0] ** 2))
    with pytest.warns(pe.EstimationWarning) as caught:
        model.fit(holed.where(pd.Series(range(60)) > 0, axis=0), y)
    assert [str(each.message) for each in caught] == [
        "1 row(s) of X have no values, and were left out",
        "ignored, for having no values: column 'none'",
        "ignored, for having no values in class 1: column 'some'",
    ]
    assert_allclose(model.predict_proba(holed), expected, atol=1e-6)
