"""Odd units, degenerate columns and classes, and input that must be refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ppl_estimation as pe
from ppl_estimation.estimators import class_stats

GIBBS = [{"draw": "once"}, {"n_draws": 3}, {"draw": "per_row"}, {"draw": "label"}]


def model_of(shape, kind):
    if isinstance(kind, str):
        return pe.GaussianClassifier(shape, kind)
    return pe.GibbsClassifier(shape, random_state=0, **kind)


def assert_probabilities(found):
    assert found.min() >= 0
    assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("kind", ["ml", "map", "bayes", *GIBBS[::2]], ids=str)
@given(
    seed=st.integers(0, 1000),
    shape=st.sampled_from(["full", "shared", "diagonal"]),
    changes=st.lists(st.sampled_from([(1, 1e9), (1e8, 0), (1e-8, 0)]), min_size=3, max_size=3),
    missing=st.sampled_from([0, 0, 0.05]),
)
def test_units_and_origin_change_nothing(blobs, kind, seed, shape, changes, missing):
    x, y = blobs(80, seed=seed, missing=missing)
    scale, shift = np.transpose(changes)
    before, after = (
        model_of(shape, kind).fit(each, y).predict_proba(each) for each in (x, x * scale + shift)
    )
    assert_allclose(after, before, atol=1e-4)


@pytest.mark.parametrize("rule", ["map", "bayes"])
def test_no_variance_floor_depends_on_units(shape, rule):
    x = np.array([[1, -1], [2, 0], [3, 1], [11, -1], [12, 0], [13, 1]])
    before, after = (
        pe.GaussianClassifier(shape, rule).fit(x * by, [*"AAABBB"]).predict_log_proba([by * [3, 0]])
        for by in np.array([[1, 1], [1e-3, 1e5]])
    )
    assert_allclose(after, before, atol=1e-9)
    assert before[0, 0] > np.log(0.9)


def test_naive_bayes_has_no_variance_floor():
    x = np.array([[1, -1], [2, 0], [3, 1], [11, -1], [12, 0], [13, 1]]) * [1e-3, 1e5]
    model = pe.GaussianClassifier("diagonal", "ml").fit(x, [*"AAABBB"])
    assert model.decision_function([[3e-3, 0]]) == pytest.approx(-60)


def test_no_rank_test_depends_on_units(iris):
    x, y = iris
    before, after = (
        pe.GaussianClassifier(rule="ml").fit(each, y).predict_proba(each) for each in (x, x / 100)
    )
    assert_allclose(after, before, atol=1e-12)


def test_a_constant_column_is_named_and_changes_nothing(iris, shape, rule):
    x, y = iris
    frame, model = pd.DataFrame(x, columns=[*"abcd"]), pe.GaussianClassifier(shape, rule)
    expected = model.fit(frame, y).predict_proba(frame)
    with pytest.warns(pe.EstimationWarning, match="one value in every row: column 'flat'"):
        model.fit(frame.assign(flat=0.1), y)
    assert_allclose(model.predict_proba(frame.assign(flat=7.0)), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["ml", "bayes", *GIBBS], ids=str)
def test_with_only_constant_columns_the_priors_decide(kind):
    with pytest.warns(pe.EstimationWarning, match="one value"):
        model = model_of("full", kind).fit([[3]] * 4, [0, 1, 1, 1])
    assert_allclose(model.predict_proba([[3], [5]]), [[0.25, 0.75]] * 2)


def awkward(name):
    x = np.random.default_rng(0).normal(size=(20, 30 if name == "wide" else 2))
    y = np.repeat(["a", "b"], 10)
    x[10:] += 8
    if name == "duplicate":
        x = x[:, [0, 1, 1]]
    elif name == "line":
        x[10:, 1] = x[10:, 0]
    elif name == "flat class":
        x[10:, 1] = 8.1
    return (x[:11], y[:11]) if name == "one row" else (x, y)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wide", r"class 'a' is singular: 10 row\(s\) are too few for 30 column"),
        ("duplicate", "class 'a' is singular: column 2 is a linear function"),
        ("line", "class 'b' is singular: column 1 is a linear function"),
        ("flat class", "class 'b' is singular: column 1 is constant"),
        ("one row", r"class 'b' is singular: 1 row\(s\) are too few"),
    ],
)
def test_the_default_copes_where_ml_names_the_class_and_the_remedy(name, message):
    x, y = awkward(name)
    for shape in ("full", "shared", "diagonal"):
        model = pe.GaussianClassifier(shape).fit(x, y)
        assert_probabilities(model.predict_proba(x))
        assert_array_equal(model.predict(x), y)
    with pytest.raises(pe.InputError, match=f"{message}.*use rule='bayes'"):
        model.set_params(covariance="full", rule="ml").fit(x, y)
    assert not hasattr(model, "classes_")


def test_one_row_in_every_class(shape):
    model = pe.GaussianClassifier(shape).fit([[0, 0], [4, 1]], ["a", "b"])
    assert model.predict([[1, 0], [5, 1]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("kind", ["ml", "map", "bayes", *GIBBS], ids=str)
def test_a_far_outlier_gets_probabilities(iris, shape, kind):
    far = [[1e160] * 4, [5, 3, -1e160, 1], [1e308, -1e308, np.nan, 1], [1e20, 3, 1, 1]]
    assert_probabilities(model_of(shape, kind).fit(*iris).predict_proba(far))


def test_a_far_class_does_not_blur_the_near_ones(blobs, shape):
    x, y = blobs()
    model = pe.GaussianClassifier(shape, "ml")
    near, far = (
        model.fit(x + gap * (y == 0)[:, None], y).predict_proba(x[y > 0]) for gap in (1e2, 1e9)
    )
    assert_allclose(far, near, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": "tied"}, "covariance must be one of"),
        ({"rule": "gibbs"}, "rule must be one of"),
        ({"prior": "flat"}, "prior must be 'auto' or"),
        ({"prior": pe.NormalMean(0, 1, 1)}, r"prior has 1 column\(s\), but X has 4"),
        ({"class_priors": [0.5, 0.5]}, "class_priors"),
        ({"class_priors": [0.5, 0.5, 0.5]}, "add up to 1"),
        ({"class_priors": {0: 0.5, 7: 0.5}}, "class_priors has the classes"),
        ({"ddof": -1}, "ddof must not be negative"),
    ],
)
def test_bad_arguments(iris, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.GaussianClassifier(**options).fit(*iris)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 6, "more than one class is needed"),
        (["a", "b", None, "a", "b", "a"], "missing label .* row index 2"),
        (np.array(["a", 1] * 3, object), "all be text, or all numbers"),
        (np.linspace(0, 1, 6), "continuous"),
        ([0, 1], "X has 6 rows, but y has 2"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(pe.InputError, match=message):
        pe.GaussianClassifier().fit(np.arange(6.0)[:, None], y)


@pytest.mark.parametrize("kind", ["ml", "bayes", *GIBBS[1:3]], ids=str)
def test_an_infinite_cell_is_named(iris, shape, kind):
    x, y = iris
    model = model_of(shape, kind).fit(x, y)
    x[7, 2], x[7, 0] = np.inf, np.nan
    for call in (lambda: model.predict(x), lambda: model.fit(x, y)):
        with pytest.raises(pe.InputError, match="column 2"):
            call()


def test_too_many_classes_or_patterns_are_refused(blobs, monkeypatch):
    with pytest.raises(pe.InputError, match="300 classes of 1,000 columns are too many"):
        pe.GaussianClassifier().fit(np.zeros((300, 1000)), np.arange(300))
    monkeypatch.setattr(class_stats, "_MOST_PATTERN_CELLS", 500)
    with pytest.raises(pe.InputError, match="patterns of missing cells"):
        pe.GaussianClassifier().fit(*blobs(missing=0.4))
