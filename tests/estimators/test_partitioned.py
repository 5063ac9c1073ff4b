import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import ppl_estimation as pe

Y = pd.Series(np.tile(["p", "q", "r"], 20))
X = pd.DataFrame(np.random.default_rng(0).normal(np.arange(60)[:, None] % 3, 1, (60, 2)))
X.columns = ["a", "b"]
LAZY_X, LAZY_Y = (dd.from_pandas(each, npartitions=4) for each in (X, Y))


@pytest.mark.parametrize(
    ("estimator", "methods"),
    [
        (pe.GaussianClassifier(), "predict predict_proba decision_function"),
        (pe.GaussianClassifier(), "predict_log_proba predict_joint_log_proba"),
        (pe.GibbsClassifier(random_state=0), "predict predict_proba"),
        (pe.GaussianMixture(1), "predict predict_proba score_samples"),
        (pe.PCA(1), "transform"),
        (pe.FisherDiscriminant(), "transform"),
    ],
)
def test_partitions_give_what_the_whole_gives(estimator, methods):
    estimator.fit(X, Y)
    for name in methods.split():
        method = getattr(estimator, name)
        # This empties the second partition.
        result = method(LAZY_X.map_partitions(lambda part: part[part.index // 15 != 1]))
        expected = method(X.drop(range(15, 30)))
        assert isinstance(result, da.Array)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        pd.testing.assert_frame_equal(pd.DataFrame(result.compute()), pd.DataFrame(expected))


def test_an_array_gives_a_numpy_array():
    pca = pe.PCA().fit(X.values)
    result = pca.transform(da.from_array(X.values, chunks=(25, 1)))
    assert type(result) is np.ndarray
    np.testing.assert_allclose(result, pca.transform(X.values))


def test_a_pipeline_is_fitted_and_scored():
    pipeline = make_pipeline(pe.PCA(1), pe.GaussianClassifier())
    assert pipeline.fit(LAZY_X, LAZY_Y).score(LAZY_X, LAZY_Y) == pipeline.fit(X, Y).score(X, Y)


def test_a_lazy_result_is_of_the_fit_that_made_it():
    pca = pe.PCA()
    result = pca.fit_transform(LAZY_X)
    pca.fit(X + 5)
    np.testing.assert_allclose(result.compute(), pe.PCA().fit_transform(X), atol=1e-12)


def test_wrong_columns_are_refused_at_once_and_a_bad_cell_by_its_partition():
    classifier = pe.GaussianClassifier().fit(X, Y)
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(LAZY_X[["b", "a"]])
    with pytest.raises(pe.InputError, match="table of rows"):
        classifier.predict(LAZY_X["a"])
    spoilt = dd.from_pandas(X.assign(b=X["b"].mask(X.index == 40, np.inf)), npartitions=4)
    with pytest.raises(pe.InputError, match="partition 2, column 'b'"):
        classifier.predict(spoilt).compute()


@pytest.mark.parametrize(
    "call",
    [
        pe.maximum_likelihood,
        pe.GaussianMixture(1).fit,
        pe.GaussianHMM(1).fit,
        lambda x: pe.maximum_likelihood(x["a"]),
        lambda x: pe.GibbsClassifier(draw="per_row").fit(X, Y).predict(x),
        lambda x: pe.ConjugateRegression.noninformative(1).update(x[["a"]], x["b"]),
    ],
)
def test_what_needs_every_row_at_once_says_so(call):
    with pytest.raises(pe.InputError, match=r"Dask .* compute\(\)"):
        call(LAZY_X)
