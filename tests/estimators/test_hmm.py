import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import ppl_estimation as pe

SHAPES = ["full", "shared", "diagonal"]
NILE_PATH = [1] * 28 + [0] * 72
quiet = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")


@pytest.fixture
def nile(public_data):
    return pd.read_csv(public_data / "nile.csv")["flow"].astype(float)


def stated(start, moves, means, covs):
    model = pe.GaussianHMM(len(start))
    model.startprob_, model.transmat_, model.means_, model.covariances_ = (
        np.array(each, dtype=float) for each in (start, moves, means, covs)
    )
    return model


def sticky():
    covs = [[[1, 0.5], [0.5, 1]], [[0.5, 0], [0, 2]]]
    return stated([0.7, 0.3], [[0.9, 0.1], [0.3, 0.7]], [[0, 0], [3, -2]], covs)


def sequence(seed, steps=200, missing=0.0):
    x, _ = sticky().sample(steps, seed)
    x[np.random.default_rng([seed, 1]).random(x.shape) < missing] = np.nan
    return x


def every_path(model, x):
    """List each path with its log joint density."""
    k = len(model.means_)
    logs = np.zeros((len(x), k))
    for (t, row), state in itertools.product(enumerate(x), range(k)):
        if (has := ~np.isnan(row)).any():
            mean, cov = model.means_[state, has], model.covariances_[state][np.ix_(has, has)]
            logs[t, state] = stats.multivariate_normal.logpdf(row[has], mean, cov)
    paths = np.array(list(itertools.product(range(k), repeat=len(x))))
    with np.errstate(divide="ignore"):
        joint = np.log(model.startprob_[paths[:, 0]])
        joint += np.log(model.transmat_[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    return paths, joint + logs[np.arange(len(x)), paths].sum(axis=1)


@given(st.integers(0, 10**6), st.integers(1, 6), st.booleans(), st.sampled_from([0, 300]))
def test_inference_matches_a_sum_over_every_path(seed, steps, left_to_right, outlier):
    rng = np.random.default_rng(seed)
    moves = rng.random((3, 3)) * (np.tri(3).T if left_to_right else 1)
    start = [1, 0, 0] if left_to_right else rng.dirichlet([1, 1, 1])
    covs = stats.wishart(5, np.eye(2) / 5).rvs(3, rng)
    model = stated(start, moves / moves.sum(axis=1)[:, None], rng.normal(size=(3, 2)), covs)
    x = np.where(rng.random((steps, 2)) < 0.3, np.nan, rng.normal(size=(steps, 2)))
    x[rng.integers(steps), 0] += outlier

    paths, joint = every_path(model, x)
    assert model.score(x) == pytest.approx(special.logsumexp(joint), abs=1e-9, rel=1e-11)
    smoothed = np.tensordot(special.softmax(joint), np.eye(3)[paths], axes=1)
    assert_allclose(model.predict_proba(x), smoothed, atol=1e-8)
    best, path = model.decode(x)
    assert best == pytest.approx(joint.max(), abs=1e-9, rel=1e-11)
    assert joint[(paths == path).all(axis=1)] == pytest.approx(best, abs=1e-9, rel=1e-11)


def test_stacked_sequences_are_independent():
    model, parts = sticky(), [sequence(seed, steps) for seed, steps in enumerate([5, 1, 9])]
    x, lengths = np.vstack(parts), [5, 1, 9]
    assert model.score(x, lengths) == pytest.approx(sum(map(model.score, parts)))
    assert model.score(x, lengths) != pytest.approx(model.score(x))
    assert_allclose(model.predict_proba(x, lengths), np.vstack([*map(model.predict_proba, parts)]))
    assert_array_equal(model.predict(x, lengths), np.hstack([*map(model.predict, parts)]))


def test_baum_welch_ends_at_a_peak_of_the_sum_over_every_path():
    parts = [sequence(seed, 6, missing=0.2) for seed in range(15)]
    model = pe.GaussianHMM(2, random_state=0, tol=1e-18).fit(np.vstack(parts), [6] * 15)
    fitted = model.startprob_, model.transmat_, model.means_, model.covariances_

    def total(parameters):
        return sum(special.logsumexp(every_path(stated(*parameters), x)[1]) for x in parts)

    def slope(parameters):
        means, covs = [[1, 2], [-3, 1]], [[[1, 2], [2, 1]], [[2, -1], [-1, 3]]]
        direction = [1, -1], [[2, -2], [-1, 1]], means, covs
        up, down = (
            total([at + step * np.array(by) for at, by in zip(parameters, direction, strict=True)])
            for step in (1e-6, -1e-6)
        )
        return abs(up - down) / 2e-6

    assert model.log_likelihood_ == pytest.approx(total(fitted))
    assert slope(fitted) < 1e-4
    assert slope([fitted[0], np.full((2, 2), 0.5), *fitted[2:]]) > 1


def test_the_nile_switches_once_after_1898(nile):
    model = pe.GaussianHMM(random_state=0, max_states=3).fit(nile)
    assert (model.n_states_, model.status_) == (2, "converged")
    assert model.score(nile) == pytest.approx(-629.8045, abs=1e-4)
    assert model.bic(nile) == pytest.approx(model.bics_[2])
    assert_array_equal(model.predict(nile), NILE_PATH)


@pytest.mark.parametrize("value", [1e4, -1e6, 1e160])
def test_one_extreme_outlier_does_not_ruin_a_sequence(nile, value):
    clean = pe.GaussianHMM(2, random_state=0).fit(nile)
    nile[80] = value
    with pytest.warns(pe.EstimationWarning, match="'flow' has the extreme value .* step 81"):
        model = pe.GaussianHMM(2, random_state=0).fit(nile)
    assert_allclose(model.means_, clean.means_, rtol=0.005)
    with pytest.warns(pe.EstimationWarning, match="extreme value"):
        assert_array_equal(clean.predict(nile), NILE_PATH)
    assert -np.inf < clean.score(nile) < clean.log_likelihood_ - 1000
    clean.set_params(skip_outliers=False)
    assert_allclose(clean.predict_proba(nile).sum(axis=1), 1)


def test_one_visit_to_a_known_state_is_no_outlier():
    model = stated([1, 0], [[0.99, 0.01], [0.5, 0.5]], [[0], [100]], np.ones((2, 1, 1)))
    x = np.random.default_rng(0).normal(size=50) + 100 * (np.arange(50) == 30)
    assert_array_equal(model.predict(x), np.arange(50) == 30)


def test_a_state_that_is_never_left_has_transitions_and_a_warning():
    with pytest.warns(pe.EstimationWarning) as caught:
        model = pe.GaussianHMM(2, random_state=0).fit([0, 0.1, -0.1, 0.2, -0.2, 0, 0.1, -0.1, 50])
    assert any("never left" in str(each.message) for each in caught)
    assert_allclose(model.transmat_.sum(axis=1), 1)


def test_running_out_of_iterations_is_not_convergence():
    with pytest.warns(pe.EstimationWarning, match="not converged"):
        assert pe.GaussianHMM(2, max_iter=1).fit(sequence(0)).status_ == "out_of_iterations"


@quiet
@given(
    st.integers(0, 10**6),
    st.integers(1, 3),
    st.sampled_from(SHAPES),
    st.sampled_from(["ml", "map"]),
)
def test_the_objective_never_falls(seed, k, covariance, rule):
    model = pe.GaussianHMM(k, covariance, seed, rule=rule, n_init=1, max_iter=30)
    assert np.diff(model.fit(sequence(seed, missing=0.2), [120, 80]).history_).min() > -1e-9


@given(st.integers(0, 10**6), st.sampled_from([(1e9, 1), (0, 1e8), (0, 1e-8)]))
def test_units_and_origin_leave_the_states_unchanged(seed, change):
    x = sequence(seed, missing=0.1)
    moved = x * [change[1], 1] + [change[0], 0]
    model = pe.GaussianHMM(2, random_state=seed, n_init=2)
    assert_allclose(model.fit(moved).predict_proba(moved), model.fit(x).predict_proba(x), atol=1e-5)


def test_a_long_sample_gives_its_model_back():
    truth = sticky()
    x, states = truth.sample(20_000, 0)
    model = pe.GaussianHMM(2, random_state=0, n_init=1).fit(x)
    # Four standard errors, for the 5,000 steps in the rarer state.
    assert_allclose(model.transmat_, truth.transmat_, atol=0.03)
    assert_allclose(model.means_, truth.means_, atol=0.08)
    assert_allclose(model.covariances_, truth.covariances_, atol=0.16)
    assert np.mean(model.predict(x) == states) > 0.98


@pytest.mark.parametrize("lengths", [[3, 3], [10, 0], [11, -1], [5.0, 5.0], [], [[5, 5]]])
def test_lengths_must_cover_the_rows(lengths):
    with pytest.raises(pe.InputError, match="lengths"):
        sticky().score(sequence(0, 10), lengths)


@quiet
def test_a_pipelines_target_is_not_taken_for_lengths():
    x, y, lengths = sequence(0, 60), np.arange(60) % 3, [20, 1, 39]
    model = pe.GaussianHMM(2, random_state=0, n_init=1)
    pipeline = make_pipeline(clone(model))
    whole, parts = model.fit(x).score(x), model.fit(x, lengths).score(x, lengths)
    assert whole != pytest.approx(parts)
    assert model.fit(x, lengths=lengths).score(x, lengths=lengths) == parts
    assert pipeline.fit(x, y).score(x, y) == whole
    assert pipeline.fit(x, y, gaussianhmm__lengths=lengths)[0].score(x, lengths) == parts


def test_an_entry_for_each_row_is_lengths_only_if_it_can_be():
    model, x = sticky(), sequence(0, 4)
    assert model.score(x, [1, 1, 1, 1]) == pytest.approx(sum(model.score([row]) for row in x))
    for call in (
        partial(model.score, x, lengths=[1, 1, 2, 2]),
        partial(model.bic, x, [1, 1, 2, 2]),
    ):
        with pytest.raises(pe.InputError, match="sum to the 4 rows"):
            call()
    with pytest.raises(pe.InputError, match="y must have an entry for each"):
        model.score(x, [2, 2], lengths=[1, 3])


def test_stated_parameters_are_checked():
    model = sticky()
    with pytest.raises(pe.InputError, match="1 column"):
        model.score([1.0, 2.0])
    model.transmat_ = model.transmat_.T
    with pytest.raises(pe.InputError, match="transmat_"):
        model.score(sequence(0))
