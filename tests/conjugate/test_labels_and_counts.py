"""What is particular to DirichletCategorical and GammaPoisson. The contract holds the rest."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_estimation as pe

COIN = pe.DirichletCategorical([1, 1], ["no", "yes"])
RATE = pe.GammaPoisson(2, 0.5)


def test_placenta_previa():
    """Gelman and others, section 2.4: 437 girls in 980 births."""
    girls = pe.DirichletCategorical([1, 1], ["girl", "boy"]).update({"girl": 437, "boy": 543})
    assert_allclose(girls.summary().loc["p[girl]"], [0.446, 0.016, 0.415, 0.477], atol=5e-4)


def test_predictives_are_the_beta_binomial_and_the_mixture_of_poissons():
    new = COIN.update(["yes", "yes", "no"]).predictive(5)
    assert new.pmf([1, 4]) == pytest.approx(stats.betabinom(5, 3, 2).pmf(4))
    mixed = stats.gamma(9, scale=1 / 3.5).expect(lambda rate: stats.poisson.pmf(2, rate))
    assert RATE.update([3, 0, 4]).predictive().pmf(2) == pytest.approx(mixed)


@pytest.mark.parametrize("prior", [pe.DirichletCategorical([1, 2, 3]), RATE])
def test_every_container_gives_the_same(prior):
    values = [2, 0, 2, 1, 2]
    series = pd.Series(values)
    for data in (
        np.array(values, dtype=float),
        np.array(values)[:, None],
        series.astype("category"),
        series.astype("Int64"),
        dd.from_pandas(series, npartitions=2),
        {0: 1, 1: 1, np.int64(2): 3},
    ):
        found, expected = prior.update(data), prior.update(values)
        assert (repr(found), found.n) == (repr(expected), 5)
        assert found.log_evidence == pytest.approx(expected.log_evidence)


@pytest.mark.parametrize("categories", [[False, True], [0, 1], ["0", "1"], [0.0, 1.0]])
def test_categories_keep_their_type_when_saved(categories, tmp_path):
    posterior = pe.DirichletCategorical([1, 1], np.array(categories)).update([1, 1, 0])
    posterior.save(tmp_path / "saved.json")
    assert repr(pe.load(tmp_path / "saved.json").categories) == repr(tuple(categories))
    assert posterior.alpha.tolist() == [2, 3]


def test_draws_off_the_simplex_are_outside_the_support():
    values = {"p": np.array([[0.3, 0.7], [0.3, 0.6], [-0.1, 1.1]])}
    assert np.isfinite(COIN.log_density(values)).tolist() == [True, False, False]
    assert np.isnan(COIN.scores(values)["p[no]"]).tolist() == [False, True, True]


@pytest.mark.parametrize("alpha", [[3, 5], [0.5, 0.5, 40], [1e9, 0.5, 3], [0.05, 2, 0.05]])
def test_the_verdict_tells_right_draws_from_wrong(alpha):
    posterior, rng = pe.DirichletCategorical(alpha), np.random.default_rng(0)
    assert pe.validate({"p": rng.dirichlet(alpha, (4, 1000))}, posterior).status == "agree"
    wrong = {"p": rng.dirichlet(np.add(alpha, 1), (4, 1000))}
    assert pe.validate(wrong, posterior).status == "disagree"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: pe.DirichletCategorical([1]), "at least two"),
        (lambda: pe.DirichletCategorical([1, 0]), "alpha must be positive"),
        (lambda: pe.DirichletCategorical([1, 1], "ab"), "list of labels"),
        (lambda: pe.DirichletCategorical([1, 1], ["a"]), "2 entries, but there are 1"),
        (lambda: pe.DirichletCategorical([1, 1], [1, "1"]), "must differ"),
        (lambda: pe.DirichletCategorical([1, 1], ["a", None]), "text or a finite number"),
        (lambda: COIN.update(["yes", "maybe"]), "'maybe'"),
        (lambda: COIN.update(["yes", None]), "1 missing value.*row index 1"),
        (lambda: COIN.update([]), "no rows"),
        (lambda: COIN.update({"yes": -1}), "negative"),
        (lambda: COIN.update([["yes", "no"]]), "2 column"),
        (COIN.mode, "no single mode"),
        (lambda: pe.GammaPoisson(1, 0), "beta must be positive"),
        (lambda: RATE.update([1, 2.5]), "2.5"),
        (lambda: RATE.update(pd.Series([-1], name="calls")), "'calls' has -1"),
        (lambda: RATE.update([np.inf]), "inf"),
        (lambda: RATE.update(["3"]), "'3'"),
        (lambda: RATE.update([1, np.nan]), "missing"),
        (lambda: RATE.update(pe.GaussianStats.from_data([1.0])), "values themselves"),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(pe.InputError, match=words):
        make()
