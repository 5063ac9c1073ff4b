import dask.array
import numpy as np
import pandas as pd
import pytest

import ppl_estimation as pe
from ppl_estimation.conjugate.operations import find_conflict
from tests.conjugate.families import FAMILIES

EYE = np.eye(2)
WISHART = pe.NormalInverseWishart([0, 0], 1, 4, EYE)
REGRESSION = pe.ConjugateRegression([0, 0], EYE, 1, 1)
LINE = pd.DataFrame({"a": [1.0, 2.0, 3.0, 5.0], "b": [3.0, 5.0, 7.0, 11.0]})


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pe.NormalMean(0, 0, 1), "sd must be positive"),
        (lambda: pe.NormalMean(0, np.inf, 1), "sd must be finite"),
        (lambda: pe.NormalMean([0, 1], 1, 1), "mean must have shape"),
        (lambda: pe.NormalMean("0", 1, 1), "mean must hold real numbers"),
        (lambda: pe.NormalMean(1j, 1, 1), "mean must hold real numbers"),
        (lambda: pe.NormalMean(10**400, 1, 1), "mean"),
        (lambda: pe.NormalMean.noninformative(1, dim=2), "one column"),
        (lambda: pe.NormalInverseGamma(0, 0, 1, 1), "kappa must be positive"),
        (lambda: pe.NormalInverseGamma(0, 1, -0.5, 1), "alpha must be positive"),
        (lambda: pe.MvNormalMean([0, 0], [[1, 2], [2, 1]], EYE), "cov is not positive definite"),
        (lambda: pe.MvNormalMean([0, 0], EYE, [[1, 0.5], [0, 1]]), "noise_cov is not symmetric"),
        (lambda: pe.MvNormalMean([0, 0], np.eye(3), EYE), r"cov must have shape \(2, 2\)"),
        (lambda: pe.MvNormalMean([], EYE, EYE), "mean must be a vector"),
        (lambda: pe.MvNormalMean.noninformative(EYE, dim=-1), "dim"),
        (lambda: pe.NormalInverseWishart([0, 0], 1, 1, EYE), "nu must be above 1"),
        (lambda: pe.NormalInverseWishart([0, 0], 1, 4, -EYE), "psi is not positive definite"),
        (lambda: pe.NormalInverseWishart.noninformative(2.5), "dim must be a whole number"),
        (lambda: pe.ConjugateRegression([0, 0], 0 * EYE, 1, 1), "precision is not positive"),
        (lambda: WISHART.update(np.zeros((5, 3))), r"3 column\(s\), but 2"),
        (lambda: WISHART.update(np.zeros((5, 2, 2))), "table of rows"),
        (lambda: WISHART.update([[1, 2], [np.nan, 3]]), "column 0 has 1 missing"),
        (lambda: WISHART.update(LINE.assign(b="text")), "column 'b' of x is not numeric"),
        (lambda: WISHART.update(LINE[["a", "a"]]), "'a' appears 2 times"),
        (lambda: WISHART.update([[1e200, 0], [-1e200, 0]]), "too large"),
        (lambda: WISHART.update([[1e200, 0]]), "too far"),
        (lambda: pe.NormalInverseGamma(0, 1, 1, 1).update(1e200), "too far"),
        (lambda: pe.NormalMean(0, 1, 1).update(1e200), "too far"),
        (lambda: WISHART.marginal("sigma2"), r"there are \['mu', 'cov'\]"),
        (lambda: WISHART.sample(0), "size"),
        (lambda: WISHART.log_density({"mu": [0], "cov": EYE}), r"mu must end in \(2,\)"),
        (lambda: WISHART.log_density({"mu": EYE, "cov": EYE}), "differ in their numbers"),
        (lambda: REGRESSION.update(np.zeros((5, 2))), r"pair \(X, y\)"),
        (lambda: REGRESSION.update(LINE, [1, 2]), "each of the 4 row"),
        (lambda: REGRESSION.update(LINE, [1, 2, np.nan, 4]), "y must be finite"),
        (lambda: REGRESSION.predictive([[1, np.nan]]), "X must be finite"),
    ],
)
def test_bad_arguments_are_named(make, words):
    with pytest.raises(pe.InputError, match=words):
        make()


def test_no_rows_and_infinite_values_are_refused(gaussian):
    rows = gaussian.rows()
    with pytest.raises(pe.InputError, match="no rows"):
        gaussian.prior.update(gaussian.data(rows[:0]))
    rows[5, 0] = np.inf
    with pytest.raises(pe.InputError, match=r"column 0 has 1 infinite.*row index 5"):
        gaussian.prior.update(gaussian.data(rows))


@pytest.mark.parametrize(
    ("prior", "data", "words"),
    [
        (pe.NormalInverseGamma.noninformative(), [1.0], "at least 2 row"),
        (pe.NormalInverseGamma.noninformative(), LINE["a"] * 0 + 0.1, "'a' is constant"),
        (pe.NormalInverseWishart.noninformative(2), LINE[:2], "at least 3 row"),
        (pe.NormalInverseWishart.noninformative(2), LINE * 1e-9, "'b' is a linear function"),
        (pe.NormalInverseWishart.noninformative(2), LINE.assign(a=0.1), "'a' is constant"),
        (REGRESSION._flat(), (LINE.assign(b=LINE.a / 3), [1, 0, 4, 2]), "'b' is a linear function"),
        (REGRESSION._flat(), (LINE, LINE.a - LINE.b / 3), "fit y to within rounding"),
    ],
)
def test_data_that_leave_a_noninformative_prior_improper(prior, data, words):
    posterior = prior.update(data)
    assert not posterior.is_proper
    with pytest.raises(pe.InputError, match=words):
        posterior.mode()


def test_a_proper_prior_copes_with_collinear_columns():
    assert WISHART.update(LINE).is_proper
    assert REGRESSION.update(LINE.assign(b=LINE.a), LINE.a).is_proper


def test_the_density_outside_the_support_is_zero():
    assert WISHART.log_density({"mu": [0, 0], "cov": [[1, 2], [2, 1]]}) == -np.inf
    assert REGRESSION.log_density({"coef": [0, 0], "sigma2": -1}) == -np.inf


def test_arguments_are_copied_and_cannot_be_changed():
    mean = np.zeros(2)
    prior = pe.MvNormalMean(mean, EYE, EYE)
    mean[0] = 1
    assert prior.mean[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        prior.update(LINE).mean[0] = 1


@pytest.mark.parametrize("name", ["MvNormalMean", "NormalInverseWishart"])
def test_a_dask_array_counts_as_its_rows(name):
    prior, rows = FAMILIES[name].prior, FAMILIES[name].rows()
    lazy = prior.update(dask.array.from_array(rows, chunks=(5, 3)))
    assert lazy.log_evidence == pytest.approx(prior.update(rows).log_evidence)


def test_a_prior_in_other_units_is_a_conflict(gaussian):
    rows = gaussian.rows(200)
    rows[:, -1] = gaussian.rows(200, seed=1)[:, 0] / 2 + 2
    assert find_conflict(gaussian.prior, gaussian.data(rows)) is None
    rows[:, -1] = 4000 + 800 * rows[:, -1]
    assert "Check the prior's units" in find_conflict(gaussian.prior, gaussian.data(rows))
    assert find_conflict(gaussian.flat, gaussian.data(rows)) is None
