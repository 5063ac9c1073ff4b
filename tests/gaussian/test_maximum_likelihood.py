import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ppl_estimation as pe

nan = np.nan


def holed(seed, n=60, d=3, share=0.2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d)) @ (np.eye(d) + 0.5 * np.triu(np.ones((d, d)), 1))
    x[:, 1:][rng.random((n, d - 1)) < share] = nan
    return x


def observed_log_likelihood(x, mean, cov):
    present = ~np.isnan(x)
    return sum(
        stats.multivariate_normal.logpdf(
            x[(present == has).all(axis=1)][:, has], mean[has], cov[np.ix_(has, has)]
        ).sum()
        for has in np.unique(present, axis=0)
    )


def test_cholesterol_matches_schafer(public_data):
    fit = pe.maximum_likelihood(pd.read_csv(public_data / "cholesterol.csv"))
    assert_allclose(fit.mean, [253.9286, 230.6429, 222.2371], rtol=2e-6)
    assert fit.cov[2, 2] == pytest.approx(1952.22, rel=2e-5)
    assert (fit.n, fit.status, fit.columns) == (28, "converged", ("Y1", "Y2", "Y3"))


def test_the_four_row_example():
    fit = pe.maximum_likelihood([[0, 2], [1, 0], [2, 2], [nan, 4]], covariance="diagonal")
    assert_allclose(fit.mean, [1, 2])
    assert_allclose(fit.cov, np.diag([2 / 3, 2]), rtol=1e-9)


@pytest.mark.parametrize("ddof", [0, 1])
def test_complete_rows_need_no_iteration(ddof):
    x = holed(0, share=0)
    fit = pe.maximum_likelihood(x, ddof=ddof)
    assert_allclose(fit.cov, np.cov(x.T, ddof=ddof))
    assert fit.log_likelihood == pytest.approx(observed_log_likelihood(x, fit.mean, fit.cov))
    assert fit.history.size == 0
    assert_allclose(pe.maximum_likelihood(pe.GaussianStats.from_data(x), ddof=ddof).cov, fit.cov)


def test_em_finds_what_a_general_optimiser_finds():
    x = holed(1, share=0.35)

    def unpack(values):
        root = np.zeros((3, 3))
        root[np.tril_indices(3)] = values[3:]
        return values[:3], root @ root.T

    start = np.r_[np.zeros(3), np.eye(3)[np.tril_indices(3)]]
    best = optimize.minimize(lambda values: -observed_log_likelihood(x, *unpack(values)), start)
    fit = pe.maximum_likelihood(x)
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-7)
    assert_allclose(fit.mean, unpack(best.x)[0], atol=1e-4)
    assert_allclose(fit.cov, unpack(best.x)[1], atol=1e-4)


def test_values_missing_at_random_do_not_bias_it_as_they_do_complete_rows():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    x[x[:, 0] > 0, 1] = nan
    assert np.nanmean(x[:, 1]) < -0.6
    assert pe.maximum_likelihood(x).mean[1] == pytest.approx(0, abs=0.05)  # The sd is 0.012.


@given(st.integers(0, 10**6), st.sampled_from(["full", "diagonal"]))
def test_the_likelihood_never_falls(seed, covariance):
    x = holed(seed)
    fit = pe.maximum_likelihood(x, covariance)
    assert np.diff(fit.history).min() > -1e-10
    assert fit.history[-1] == pytest.approx(observed_log_likelihood(x, fit.mean, fit.cov))


@given(st.integers(0, 10**6), st.sampled_from([(1e9, 1), (0, 1e8), (0, 1e-8)]))
def test_units_and_origin_change_nothing(seed, change):
    x, shift, scale = holed(seed), np.array([0, change[0], 0]), np.array([1, change[1], 1])
    fit, moved = pe.maximum_likelihood(x), pe.maximum_likelihood(x * scale + shift)
    assert_allclose((moved.mean - shift) / scale, fit.mean, atol=1e-6)
    assert_allclose(moved.cov / np.outer(scale, scale), fit.cov, atol=1e-6)


def test_imputation_is_the_regression_on_the_cells_that_are_present():
    x = holed(2, share=0)
    design = np.c_[np.ones(len(x)), x[:, [0, 2]]]
    coefficients, (residual,), *_ = np.linalg.lstsq(design, x[:, 1])
    fit = pe.maximum_likelihood(x)
    filled, variance = fit.impute([[0.5, nan, -1], [nan, nan, nan]])
    assert_allclose(filled, [[0.5, coefficients @ [1, 0.5, -1], -1], x.mean(axis=0)])
    assert_allclose(variance, [[0, residual / len(x), 0], x.var(axis=0)])


def test_imputation_matches_columns_by_name():
    frame = pd.DataFrame(holed(3), columns=list("abc"))
    fit = pe.maximum_likelihood(frame)
    assert_allclose(fit.impute(frame[list("cba")])[0], fit.impute(frame)[0][:, ::-1])


def test_a_row_with_no_values_is_left_out_with_a_warning():
    x = holed(4)
    with pytest.warns(pe.EstimationWarning, match="1 row.* no values"):
        fit = pe.maximum_likelihood(np.vstack([x, [nan] * 3]))
    assert fit.n == len(x)
    assert_allclose(fit.cov, pe.maximum_likelihood(x).cov)


def test_running_out_of_iterations_is_not_convergence():
    with pytest.warns(pe.EstimationWarning, match="not converged"):
        assert pe.maximum_likelihood(holed(5), max_iter=1).status == "out_of_iterations"


@pytest.mark.parametrize(
    ("slopes", "cause"), [([0, 0], "'c' is constant"), ([1, 2], "'c' is a linear function")]
)
def test_a_degenerate_fit_names_the_column_and_still_estimates_the_others(slopes, cause):
    pair = holed(6, d=2)
    frame = pd.DataFrame(np.c_[pair, 3 + pair @ slopes], columns=list("abc"))
    with pytest.warns(pe.EstimationWarning, match=cause):
        fit = pe.maximum_likelihood(frame)
    assert (fit.status, fit.log_likelihood) == ("degenerate", np.inf)
    assert_allclose(fit.cov[:2, :2], pe.maximum_likelihood(pair).cov, rtol=1e-5)


def test_columns_that_are_never_seen_together_are_named():
    frame = pd.DataFrame({"a": [1, 2, 4, nan, nan, nan], "b": [nan, nan, nan, 3, 1, 7]})
    with pytest.warns(pe.EstimationWarning, match="no row has both .*'a' and .*'b'"):
        pe.maximum_likelihood(frame)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [nan, nan]}), {}, "'b' has no values"),
        ([[nan, nan]], {}, "no values"),
        ([[1, nan], [np.inf, 2]], {}, "infinite"),
        (holed(0), {"ddof": 1}, "ddof"),
        (holed(0), {"covariance": "tied"}, "covariance"),
        (holed(0), {"max_iter": 0}, "max_iter"),
        (holed(0), {"tol": -1}, "tol"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.maximum_likelihood(x, **options)
