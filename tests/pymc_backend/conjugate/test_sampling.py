import numpy as np
import nutpie
import pandas as pd
import pytest
import xarray as xr

import ppl_estimation as pe

# Some forty right runs are judged here, so each has a small share of the false-alarm rate.
ALPHA = 0.0002


def verdict(prior, data, **options):
    return pe.validate(pe.sample(prior, data, seed=0, **options), prior.update(data), ALPHA)


def test_every_family_agrees(case):
    assert verdict(case.prior, case.data).status == "agree"


def test_pymc_can_do_the_sampling(cases):
    prior, data, *_ = cases["gamma"]
    assert verdict(prior, data, sampler="pymc", chains=2, tune=100).status == "agree"


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e8), (0, 1e-8), (1e9, [1e-3, 1e8])])
def test_units_and_origin_do_not_matter(offset, scale, cases):
    rows = cases["inverse_wishart"].data * scale + offset
    scales = np.broadcast_to(scale, 2).astype(float)
    noise = np.diag(scales**2)
    for prior, data in [
        (pe.NormalMean(offset, 2 * scales[0], scales[0]), rows[:, 0]),
        (pe.MvNormalMean([offset, offset], 9 * noise, noise), rows),
        (pe.NormalInverseGamma.noninformative(), rows[:, 0]),
        (pe.NormalInverseWishart([offset, offset], 0.5, 4.5, noise), rows),
        (pe.ConjugateRegression.noninformative(2), (np.c_[np.ones(12), rows[:, 1]], rows[:, 0])),
    ]:
        assert verdict(prior, data).status == "agree", prior


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_billion_rows(offset):
    summary = pe.GaussianStats(1e9, [offset, -offset], 1e9 * np.array([[4.0, 3.0], [3.0, 9.0]]))
    assert verdict(pe.NormalInverseWishart.noninformative(2), summary).status == "agree"


@pytest.mark.parametrize("counts", [{0: 20}, {0: 1e9, 1: 3}, {0: 4e8, 1: 1e8, 2: 2e8, 3: 3e8}])
def test_no_events_and_a_billion_of_them(counts):
    for prior in pe.GammaPoisson.noninformative(), pe.DirichletCategorical.noninformative(range(4)):
        assert verdict(prior, counts).status == "agree", prior


def test_a_wrong_update_formula_gets_disagree(cases, monkeypatch):
    """The sampler never sees the update, so a slip in it cannot hide on both sides."""
    prior, rows, *_ = cases["inverse_wishart"]
    right = type(prior)._condition

    def without_the_shift_of_the_mean(self, summary):
        return right(self, summary)._with(psi=self.psi + summary.scatter)

    monkeypatch.setattr(type(prior), "_condition", without_the_shift_of_the_mean)
    found = verdict(prior, rows)
    assert found.status == "disagree"
    assert found.findings[0].variables[0].startswith("cov[0")


def test_one_compilation_serves_other_data_and_priors(cases, monkeypatch):
    pe.sample(*cases["inverse_wishart"][:2], draws=10)
    monkeypatch.delattr(nutpie, "compile_pymc_model")
    rows = np.random.default_rng(3).normal(50, 4, size=(500, 2))
    assert verdict(pe.NormalInverseWishart.noninformative(2), rows).status == "agree"


def test_the_result_is_a_labelled_tree_that_follows_the_seed(cases):
    prior, rows, *_ = cases["inverse_wishart"]
    frame = pd.DataFrame(rows, columns=["a", "b"])
    first, again, other = (pe.sample(prior, frame, draws=20, chains=3, seed=s) for s in (1, 1, 2))
    assert isinstance(first, xr.DataTree)
    assert first["posterior"]["cov"].sel(column="a", column_bis="b").shape == (3, 20)
    assert first["sample_stats"]["diverging"].shape == (3, 20)
    assert first["posterior"].equals(again["posterior"])
    assert not first["posterior"].equals(other["posterior"])


def test_a_prior_in_other_units_is_warned_of(cases):
    with pytest.warns(pe.EstimationWarning, match="prior's units"):
        pe.sample(pe.NormalInverseGamma(0, 1, 3, 1), 4000 + cases["normal"].data * 800, draws=10)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"draws": 0}, "draws"), ({"chains": 1.5}, "chains"), ({"sampler": "stan"}, "sampler")],
)
def test_bad_settings_are_named(options, message, cases):
    with pytest.raises(pe.InputError, match=message):
        pe.sample(*cases["normal"][:2], **options)


def test_too_few_rows_are_refused():
    with pytest.raises(pe.InputError, match="at least 3 row"):
        pe.sample(pe.NormalInverseWishart.noninformative(2), [[1, 2], [3, 5]])
