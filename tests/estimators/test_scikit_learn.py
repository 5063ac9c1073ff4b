"""scikit-learn's own checks of its conventions."""

import pytest
from sklearn.utils import estimator_checks

import ppl_estimation as pe

pytestmark = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")

OF_INDEPENDENT_ROWS = [
    pe.GaussianClassifier(),
    pe.GaussianClassifier("shared", "map"),
    pe.GaussianClassifier("diagonal"),
    pe.GibbsClassifier(),
    pe.PCA(),
    pe.FisherDiscriminant(),
    pe.GaussianMixture(2, n_init=2),
]


@estimator_checks.parametrize_with_checks(OF_INDEPENDENT_ROWS)
def test_the_common_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("estimator", [*OF_INDEPENDENT_ROWS, pe.GaussianHMM(2, n_init=1)], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_fit_score_takes_y,
    ],
)
def test_column_names_and_the_place_of_y(estimator, check):
    check(type(estimator).__name__, estimator)
