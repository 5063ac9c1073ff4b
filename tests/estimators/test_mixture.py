import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import mixture

import ppl_estimation as pe

SHAPES = ["full", "shared", "diagonal"]
quiet = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")


@pytest.fixture(scope="module")
def faithful(public_data):
    return pd.read_csv(public_data / "faithful.csv")


def humps(seed, n=150, missing=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]]
    x[: n // 3] = 0.7 * x[: n // 3] + [4, -2, 1]
    x[:, 1:][rng.random((n, 2)) < missing] = np.nan
    return x


def log_joint(x, weights, means, covs):
    logs, present = np.tile(np.log(weights), (len(x), 1)), ~np.isnan(x)
    for has in np.unique(present[present.any(axis=1)], axis=0):
        rows = (present == has).all(axis=1)
        for k, (mean, cov) in enumerate(zip(means, covs, strict=True)):
            density = stats.multivariate_normal(mean[has], cov[np.ix_(has, has)])
            logs[rows, k] += density.logpdf(x[np.ix_(rows, has)])
    return logs


def log_likelihood(x, *parameters):
    return special.logsumexp(log_joint(x, *parameters), axis=1).sum()


def steepest_slope(objective, model):
    """Differentiate numerically along random directions that keep the covariances' shape."""
    rng, slopes = np.random.default_rng(0), []
    for _ in range(4):
        weights, means = rng.normal(size=2), rng.normal(size=(2, 3))
        covs = rng.normal(size=(1 if model.covariance == "shared" else 2, 3, 3))
        covs = covs * np.eye(3) if model.covariance == "diagonal" else covs + covs.mT
        up, down = (
            objective(
                model.weights_ + step * (weights - weights.mean()),
                model.means_ + step * means,
                model.covariances_ + step * covs,
            )
            for step in (1e-6, -1e-6)
        )
        slopes.append(abs(up - down) / 2e-6)
    return max(slopes)


def test_old_faithful_has_two_kinds_of_eruption(faithful):
    model = pe.GaussianMixture(random_state=0).fit(faithful)
    assert (model.n_components_, model.status_, model.rule_) == (2, "converged", "ml")
    assert model.log_likelihood_ == pytest.approx(-1130.264, abs=5e-4)
    assert model.score(faithful) * 272 == pytest.approx(model.log_likelihood_)
    assert model.bic(faithful) == pytest.approx(min(model.bics_.values()))


@pytest.mark.parametrize(("ours", "theirs"), [*zip(SHAPES, ["full", "tied", "diag"], strict=True)])
def test_each_shape_matches_scikit_learn(ours, theirs):
    x = humps(0)
    model = pe.GaussianMixture(2, ours, 0, tol=1e-14).fit(x)
    peer = mixture.GaussianMixture(2, covariance_type=theirs, tol=1e-13, reg_covar=0)
    order = np.argsort(peer.set_params(random_state=0, max_iter=1000).fit(x).means_[:, 0])
    assert_allclose(model.means_, peer.means_[order], atol=1e-5)
    assert_allclose(model.predict_proba(x), peer.predict_proba(x)[:, order], atol=1e-5)
    assert model.bic(x) == pytest.approx(peer.bic(x))


@pytest.mark.parametrize("covariance", SHAPES)
def test_with_missing_cells_the_fit_is_a_peak_of_scipys_likelihood(covariance):
    x = humps(1, n=700, missing=0.25)

    def objective(*parameters):
        return log_likelihood(x, *parameters)

    model = pe.GaussianMixture(2, covariance, 0, tol=1e-18).fit(x)
    parameters = model.weights_, model.means_, model.covariances_
    assert model.log_likelihood_ == pytest.approx(objective(*parameters))
    assert_allclose(model.predict_proba(x), special.softmax(log_joint(x, *parameters), axis=1))
    assert steepest_slope(objective, model) < 1e-3
    model.fit(x[~np.isnan(x).any(axis=1)])
    assert steepest_slope(objective, model) > 1


def test_map_is_the_mode_under_the_stated_prior():
    x = humps(2, n=41)
    centre = np.median(x, axis=0)
    scale = np.array([1.4826 * np.median(gaps[gaps > 0]) for gaps in np.abs(x - centre).T])
    wishart = stats.wishart(3 + 2, np.diag(2 ** (2 / 3) / scale**2))

    def objective(weights, means, covs):
        prior = stats.dirichlet([2, 2]).logpdf(weights)
        for mean, cov in zip(means, covs, strict=True):
            prior += wishart.logpdf(np.linalg.inv(cov))
            prior += stats.multivariate_normal(centre, cov / 0.01).logpdf(mean)
        return prior + log_likelihood(x, weights, means, covs)

    model = pe.GaussianMixture(2, random_state=0, rule="map", tol=1e-18)
    assert steepest_slope(objective, model.fit(x)) < 1e-4
    assert steepest_slope(objective, model.set_params(rule="ml").fit(x)) > 1


@quiet
@given(
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.sampled_from(SHAPES),
    st.sampled_from(["ml", "map"]),
    st.sampled_from([0, 0.3]),
)
def test_the_objective_never_falls(seed, k, covariance, rule, missing):
    model = pe.GaussianMixture(k, covariance, seed, rule=rule, n_init=1, max_iter=30)
    assert np.diff(model.fit(humps(seed, missing=missing)).history_).min() > -1e-9


@given(
    st.integers(0, 10**6),
    st.integers(0, 2),
    st.sampled_from([(1e9, 1), (0, 1e8), (0, 1e-8)]),
    st.sampled_from(SHAPES),
    st.sampled_from(["auto", "map"]),
)
def test_units_and_origin_leave_the_memberships_unchanged(seed, column, change, covariance, rule):
    x = humps(seed, missing=0.1)
    moved = x.copy()
    moved[:, column] = x[:, column] * change[1] + change[0]
    model = pe.GaussianMixture(2, covariance, seed, rule=rule, n_init=2)
    assert_allclose(model.fit(moved).predict_proba(moved), model.fit(x).predict_proba(x), atol=1e-5)


def test_a_large_offset_leaves_the_covariances_unchanged(faithful):
    near, far = (pe.GaussianMixture(2, random_state=0).fit(faithful + by) for by in (0, 1e9))
    assert_allclose(far.covariances_, near.covariances_, rtol=1e-5)


def test_components_have_one_order_whatever_the_seed(faithful):
    for seed in range(4):
        model = pe.GaussianMixture(2, random_state=seed, n_init=1).fit(faithful)
        assert_allclose(model.means_[:, 1], [54.48, 79.97], atol=0.01)


def test_running_out_of_iterations_is_not_convergence():
    with pytest.warns(pe.EstimationWarning, match="not converged after 1 ") as caught:
        model = pe.GaussianMixture(2, random_state=0, max_iter=1).fit(humps(0))
    assert (model.status_, model.converged_, model.n_iter_) == ("out_of_iterations", False, 1)
    assert caught[0].filename == __file__


def test_a_repeated_value_collapses_ml_but_not_map():
    x = np.r_[np.random.default_rng(0).normal(size=40), np.full(10, 6.0)][:, None]
    with pytest.warns(pe.EstimationWarning, match="degenerate.*repeated value"):
        assert pe.GaussianMixture(2, random_state=0, rule="ml").fit(x).status_ == "degenerate"
    with pytest.warns(pe.EstimationWarning, match="the MAP estimate is given"):
        model = pe.GaussianMixture(2, random_state=0).fit(x)
    assert (model.status_, model.rule_) == ("converged", "map")
    assert model.covariances_.min() > 0.01
    assert_array_equal(model.predict(x), [0] * 40 + [1] * 10)


def test_bic_warns_of_a_component_on_a_few_rows():
    x = np.r_[np.random.default_rng(0).normal(size=40), 9, 9.1, 9.3][:, None]
    with pytest.warns(pe.EstimationWarning, match="mean 9.133 rests on about 3 row"):
        pe.GaussianMixture(random_state=0, max_components=3, n_init=2).fit(x)


def test_bic_warns_when_it_is_stopped_by_the_limit():
    with pytest.warns(pe.EstimationWarning, match="limit of 2 components"):
        pe.GaussianMixture(random_state=0, max_components=2).fit(humps(0))


def test_a_constant_column_is_named_and_changes_nothing(faithful):
    wider = faithful.assign(site=7.0)
    with pytest.warns(pe.EstimationWarning, match="'site' is constant"):
        model = pe.GaussianMixture(2, random_state=0).fit(wider)
    assert model.log_likelihood_ == pytest.approx(-1130.264, abs=5e-4)
    assert model.score_samples(wider).sum() == pytest.approx(model.log_likelihood_)
    assert_array_equal(model.sample(5)[0][:, 2], 7)


def test_a_dependent_column_is_named(faithful):
    with pytest.warns(pe.EstimationWarning, match="'total' is a linear function"):
        pe.GaussianMixture(2, random_state=0).fit(faithful.assign(total=faithful.sum(axis=1)))


def test_a_row_with_no_values_is_left_out_and_gets_the_weights():
    x = np.vstack([humps(0), [np.nan] * 3])
    with pytest.warns(pe.EstimationWarning, match="1 row.* no values"):
        model = pe.GaussianMixture(2, random_state=0).fit(x)
    assert model.bics_ == pytest.approx(pe.GaussianMixture(2, random_state=0).fit(x[:-1]).bics_)
    assert_allclose(model.predict_proba(x)[-1], model.weights_)


@pytest.mark.parametrize("covariance", SHAPES)
def test_a_far_query_gets_probabilities(covariance):
    model = pe.GaussianMixture(2, covariance, 0, n_init=1).fit(humps(0))
    assert_allclose(model.predict_proba([[1e160, 0, 0], [0, np.nan, -1e300]]).sum(axis=1), 1)


def test_samples_follow_the_fit():
    model = pe.GaussianMixture(2, random_state=0).fit(humps(0))
    rows, labels = model.sample(20_000)
    assert stats.binomtest(labels.sum(), len(labels), model.weights_[1]).pvalue > 1e-3
    for k, (mean, cov) in enumerate(zip(model.means_, model.covariances_, strict=True)):
        gaps = rows[labels == k] - mean
        distances = np.sum(gaps @ np.linalg.inv(cov) * gaps, axis=1)
        assert stats.kstest(distances, stats.chi2(3).cdf).pvalue > 1e-3
    assert not np.array_equal(model.sample(5, random_state=1)[0], model.sample(5)[0])


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": np.nan}), {}, "'b' has no values"),
        ([[1], [2], [np.inf]], {}, "infinite"),
        ([[1], [2], [3], [1e200]], {}, "too large"),
        ([[1], [1], [1]], {}, "no column varies"),
        ([[1], [2]], {"n_components": 3}, "at least 3 rows"),
        ([[1], [2]], {"n_components": 1.5}, "n_components"),
        ([[1], [2]], {"max_components": 0}, "max_components"),
        ([[1], [2]], {"covariance": "tied"}, "covariance"),
        ([[1], [2]], {"rule": "bayes"}, "rule"),
        ([[1], [2]], {"n_init": 0}, "n_init"),
        ([[1], [2]], {"tol": -1}, "tol"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.GaussianMixture(**options).fit(x)
