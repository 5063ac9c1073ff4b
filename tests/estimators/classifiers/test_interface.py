"""scikit-learn's contract, weights, streaming and Dask."""

import pickle
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import ppl_estimation as pe

NIW = pe.NormalInverseWishart(np.zeros(3), 1, 5, np.eye(3))


def test_in_a_pipeline_under_grid_search(iris):
    frame = pd.DataFrame(iris[0], columns=[*"abcd"])
    pipeline = make_pipeline(pe.PCA(3), pe.FisherDiscriminant(), pe.GaussianClassifier())
    grid = {"gaussianclassifier__covariance": ["full", "shared"]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid).fit(frame, iris[1])
    assert search.best_score_ > 0.95
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(frame), search.predict(frame))


@pytest.mark.parametrize(
    "labels",
    [["b", "ä", "猫"], [-5, 0, 2**60], [1.0, 2.0, 4.0], pd.Categorical(["z", "y", "x"])],
    ids=["text", "integers", "floats", "categorical"],
)
def test_any_labels(iris, labels):
    x, y = iris
    named, expected = pd.Series(labels)[y], pe.GaussianClassifier().fit(x, y).predict(x)
    found = pe.GaussianClassifier().fit(x, named).predict(x)
    assert found.tolist() == [labels[k] for k in expected]


def test_a_frame_may_have_nullable_columns_but_not_moved_ones(blobs):
    x, y = blobs(missing=0.1)
    frame = pd.DataFrame(x, columns=[*"abc"]).astype("Float64")
    model = pe.GaussianClassifier().fit(frame, y)
    assert_allclose(model.predict_proba(frame), pe.GaussianClassifier().fit(x, y).predict_proba(x))
    with pytest.raises(pe.InputError, match="feature names"):
        model.predict(frame[[*"cab"]])


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_weight_counts_as_copies(blobs, shape, rule, missing):
    x, y = blobs(80, missing=missing)
    weights, model = np.arange(80) % 4, pe.GaussianClassifier(shape, rule)
    expected = model.fit(x.repeat(weights, axis=0), y.repeat(weights)).predict_proba(x)
    assert_allclose(model.fit(x, y, sample_weight=weights).predict_proba(x), expected, atol=1e-7)


@pytest.mark.parametrize(("n", "prior"), [(60, NIW), (60, "auto"), (5000, "auto")])
def test_partial_fit_equals_fit(blobs, shape, rule, n, prior):
    x, y = blobs(n)
    x, y = x[np.argsort(-y)], -np.sort(-y)
    streamed = pe.GaussianClassifier(shape, rule, prior)
    for part in np.split(np.arange(n), [1, 7, n // 2]):
        streamed.partial_fit(x[part], y[part])
    whole = pe.GaussianClassifier(shape, rule, prior).fit(x, y)
    assert_allclose(streamed.predict_proba(x), whole.predict_proba(x), atol=1e-10)


def test_declared_classes(blobs):
    x, y = blobs()
    model = pe.GaussianClassifier().partial_fit(x[y != 1], y[y != 1], classes=[0, 1, 2])
    assert not model.predict_proba(x)[:, 1].any()
    with pytest.raises(pe.InputError, match="the class 3, which is not among classes"):
        model.partial_fit(x, y + 1)
    assert model.partial_fit(x[y == 1], y[y == 1]).class_counts_.tolist() == [30, 15, 15]


@pytest.mark.parametrize("kind", ["array", "frame", "array with local labels"])
def test_dask_collections_give_the_local_fit(blobs, shape, kind):
    x, y = blobs(3000, missing=0.05)
    x, y = x[np.argsort(y)] + 1e3, np.sort(y)
    weights = (np.arange(3000) >= 400) * (1.0 + np.arange(3000) % 3)
    if kind == "frame":
        x = pd.DataFrame(x, columns=[*"abc"])
        frame = dd.from_pandas(x.assign(y=y, w=weights), npartitions=8)
        parts = frame[[*"abc"]], frame["y"], frame["w"]
    else:
        labels = da.from_array(y, chunks=700) if kind == "array" else y
        parts = da.from_array(x, chunks=(400, 2)), labels, weights
    spread, local = (pe.GaussianClassifier(shape).fit(*each) for each in (parts, (x, y, weights)))
    assert_allclose(spread.predict_proba(x), local.predict_proba(x), atol=1e-10)


def test_working_memory_does_not_grow_with_the_rows(shape):
    def peak(n):
        x, y = np.random.default_rng(0).normal(size=(n, 12)), np.arange(n) % 3
        # Enough rows to load the compiled loops beforehand.
        model = pe.GaussianClassifier(shape).fit(x[:100_000], y[:100_000])
        model.predict(x[:1])
        tracemalloc.start()
        fitting = model.fit(x, y) and tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        output = model.predict_proba(x).nbytes
        predicting = tracemalloc.get_traced_memory()[1] - output
        tracemalloc.stop()
        return np.array([fitting, predicting])

    # Both sizes span at least two whole chunks.
    assert (peak(1_200_000) < 1.2 * peak(300_000)).all()
