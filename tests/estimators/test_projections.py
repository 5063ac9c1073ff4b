import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_iris

import ppl_estimation as pe

X, Y = load_iris(return_X_y=True)


def test_usarrests(public_data):
    table = pd.read_csv(public_data / "usarrests.csv").select_dtypes("number")
    sds = np.sqrt(pe.PCA(standardize=True).fit(table).explained_variance_)
    assert_allclose(sds, [1.5748783, 0.9948694, 0.5971291, 0.4164494], atol=5e-8)


def test_penguins(public_data):
    table = pd.read_csv(public_data / "penguins.csv").filter(regex="_mm|_g").dropna()
    first = pe.PCA(standardize=True).fit(table).components_[0]
    assert_allclose(first, [0.4552503, -0.4003347, 0.5760133, 0.5483502], atol=5e-8)


def test_fishers_iris(public_data):
    table = pd.read_csv(public_data / "iris.csv")
    fisher = pe.FisherDiscriminant().fit(table.iloc[:, :4], table.iloc[:, 4])
    assert_allclose(
        fisher.components_[0], [-0.8293776, -1.5344731, 2.2012117, 2.8104603], atol=5e-8
    )
    assert_allclose(fisher.explained_variance_ratio_, [0.9912, 0.0088], atol=5e-5)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_equals_scikit_learns(whiten):
    ours, theirs = (kind(2, whiten=whiten).fit(X) for kind in (pe.PCA, decomposition.PCA))
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-10)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))


def test_an_offset_cancels_nothing():
    variances = pe.PCA().fit(X + 1e8).explained_variance_
    assert_allclose(variances, [4.228, 0.243, 0.078, 0.024], atol=5e-4)


def test_a_null_direction_is_not_whitened():
    rows = np.c_[X, X[:, 0] + X[:, 1]]
    pca = pe.PCA(whiten=True).fit(rows)
    assert pca.rank_ == 4
    assert_allclose(np.cov(pca.transform(rows).T), np.eye(4), atol=1e-9)
    assert_allclose(pca.inverse_transform(pca.transform(rows)), rows)
    with pytest.raises(pe.InputError, match="rank"):
        pe.PCA(5, whiten=True).fit(rows)


def test_no_direction_separates_two_classes_better_than_fishers():
    rows, labels = X[50:], Y[50:]

    def criterion(directions):
        first, second = rows[:50] @ directions.T, rows[50:] @ directions.T
        return (first.mean(0) - second.mean(0)) ** 2 / (first.var(0) + second.var(0))

    best = pe.FisherDiscriminant().fit(rows, labels).components_
    nearby = best + np.random.default_rng(0).normal(0, 0.05, (2000, 4))
    assert criterion(nearby).max() < criterion(best)[0]


@pytest.mark.parametrize("model", [pe.PCA(standardize=True), pe.FisherDiscriminant()], ids=repr)
@given(
    powers=st.lists(st.sampled_from([-8, 0, 8]), min_size=4, max_size=4),
    origin=st.sampled_from([0, 1e9]),
    cut=st.integers(1, 149),
)
def test_units_origin_and_batches_change_nothing(model, powers, origin, cut):
    expected, rows = model.fit_transform(X, Y), (X + origin) * 10.0 ** np.array(powers)
    streamed = type(model)(**model.get_params())
    streamed.partial_fit(rows[:cut], Y[:cut]).partial_fit(rows[cut:], Y[cut:])
    assert_allclose(streamed.transform(rows), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 3, 50_000])
@pytest.mark.parametrize("n_components", [1, 2])
@pytest.mark.parametrize("cell", [np.nan, np.inf])
def test_a_bad_cell_is_refused_in_a_column_that_has_no_weight(rows, n_components, cell):
    cross = pd.DataFrame({"wide": [-2, 2, 0, 0], "narrow": [0, 0, -1, 1]})
    pca = pe.PCA(n_components).fit(cross)
    assert pca.components_[0, 1] == 0
    new = pd.DataFrame(np.ones((rows, 2)), columns=cross.columns)
    new.iloc[-1, 1] = cell
    with pytest.raises(pe.InputError, match="narrow"):
        pca.transform(new)
