"""The posterior with missing cells, against exact cases and data augmentation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.gaussian.densities import Densities


def holed(n, seed=0):
    """Make two classes of two columns. The second is missing where the first is large."""
    rng, y = np.random.default_rng(seed), np.arange(2 * n) % 2
    x = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 2 * n)
    x[x[:, 0] + 0.5 * rng.normal(size=2 * n) > 0.3, 1] = np.nan
    return x + y[:, None], y


def augmented(x, y, shared, rng, chains=4000, steps=60):
    """Draw the means (chains, 2, 2) under a flat prior, by Tanner and Wong's data augmentation."""
    lacks, counts = np.isnan(x[:, 1]), np.bincount(y)
    rows = np.tile(np.where(np.isnan(x), np.nanmean(x), x), (chains, 1, 1))
    for _ in range(steps):
        centres = np.stack([rows[:, y == k].mean(axis=1) for k in (0, 1)], axis=1)
        gaps = rows - centres[:, y]
        scatters = np.stack([gaps[:, y == k].mT @ gaps[:, y == k] for k in (0, 1)], axis=1)
        df = len(y) - 2 if shared else counts[0] - 1
        roots = np.linalg.cholesky(scatters.sum(axis=1, keepdims=True) if shared else scatters)
        noise = rng.normal(size=(*roots.shape[:2], df, 2))
        covs = np.broadcast_to(roots @ np.linalg.inv(noise.mT @ noise) @ roots.mT, scatters.shape)
        lower = np.linalg.cholesky(covs)
        means = centres + (lower @ rng.normal(size=(chains, 2, 2, 1)))[..., 0] / counts[0] ** 0.5
        own, mean = lower[:, y[lacks]], means[:, y[lacks]]
        white = (x[lacks, 0] - mean[..., 0]) / own[..., 0, 0]
        fresh = rng.normal(size=white.shape)
        rows[:, lacks, 1] = mean[..., 1] + own[..., 1, 0] * white + own[..., 1, 1] * fresh
    return means


@pytest.mark.parametrize("shape", ["full", "shared"])
def test_intervals_and_draws_of_the_means_are_those_of_data_augmentation(shape):
    x, y = holed(60)
    flat = pe.NormalInverseWishart.noninformative(2)
    means = augmented(x, y, shape == "shared", np.random.default_rng(1), chains=1500, steps=40)
    expected, sds = np.quantile(means, [0.05, 0.95], axis=0), means.std(axis=0)
    model = pe.GibbsClassifier(shape, prior=flat).fit(x, y)
    ((_, posterior),) = model._fitted.parameters.weighted
    draws = posterior.sample(20_000, np.random.default_rng(2), nuts=False).means
    # A 5% quantile of 1,500 draws has an error of 0.055 sd, and their sd one of 1.8%.
    assert np.abs((model.mean_intervals(0.9) - expected) / sds).max() < 0.25
    assert_allclose(draws.std(axis=0), sds, rtol=0.08)
    as_if_seen = np.sqrt(posterior.mode().blocks[:, 0, 1, 1] / 60)
    assert (as_if_seen < 0.8 * sds[:, 1]).all()


def test_independent_columns_each_have_the_posterior_of_their_own_values(blobs):
    (x, y), prior = blobs(missing=0.3), pe.NormalInverseGamma(0.5, 2, 3, 2)
    model = pe.GaussianClassifier("diagonal", prior=prior).fit(x, y)
    expected, ends = np.tile(np.log(model.class_priors_), (len(x), 1)), np.empty((2, 3, 3))
    for k, j in np.ndindex(3, 3):
        posterior = prior.update(x[(y == k) & ~np.isnan(x[:, j]), j])
        expected[:, k] += np.nan_to_num(posterior.predictive().logpdf(x[:, j]))
        ends[:, k, j] = posterior.marginal("mu").interval(0.8)
    assert_allclose(model.predict_joint_log_proba(x), expected)
    assert_allclose(model.mean_intervals(0.8), ends)


def test_complete_rows_give_students_intervals(blobs):
    x, y = blobs()
    flat = pe.NormalInverseGamma.noninformative()
    found = np.array(pe.GaussianClassifier("diagonal", prior=flat).fit(x, y).mean_intervals())
    for k in range(3):
        assert_allclose(found[:, k], stats.ttest_1samp(x[y == k], 0).confidence_interval(0.9))


@pytest.mark.parametrize("prior", ["auto", pe.NormalInverseWishart([1, 0, 0], 2, 6, np.eye(3))])
@pytest.mark.parametrize("rule", ["map", "bayes"])
def test_an_incomplete_row_of_no_weight_changes_nothing(blobs, shape, rule, prior):
    x, y = blobs()
    whole, almost = (pe.GaussianClassifier(shape, rule, prior) for _ in range(2))
    almost.fit(np.vstack([x, x[0] * [1, np.nan, 1]]), [*y, y[0]], [1] * len(y) + [1e-9])
    assert_allclose(almost.predict_proba(x), whole.fit(x, y).predict_proba(x), atol=1e-6)
    assert_allclose(almost.mean_intervals(), whole.mean_intervals(), atol=1e-6)


@pytest.mark.parametrize("shape", ["full", "shared"])
def test_the_default_intervals_cover_a_mean_that_must_be_extrapolated(shape):
    hits = []
    for seed in range(50):
        lower, upper = pe.GaussianClassifier(shape).fit(*holed(60, seed)).mean_intervals(0.9)
        hits += list((lower[:, 1] < [0, 1]) & (upper[:, 1] > [0, 1]))
    assert stats.binomtest(int(sum(hits)), len(hits), 0.9).pvalue > 1e-3


@pytest.mark.parametrize("level", [0, 1, 90])
def test_a_level_is_a_share(blobs, level):
    with pytest.raises(pe.InputError, match="between 0 and 1"):
        pe.GaussianClassifier().fit(*blobs()).mean_intervals(level)


@pytest.mark.parametrize("df", [None, np.array([3.0, 9.0])])
@pytest.mark.parametrize(("rows", "dim"), [(40, 4), (600, 4), (40, 24), (120, 24)])
def test_every_route_to_a_marginal_density_gives_scipys(rows, dim, df):
    rng = np.random.default_rng(0)
    means, covs = rng.normal(size=(2, dim)), stats.wishart.rvs(dim + 2, np.eye(dim), 2, rng)
    x = rng.normal(size=(rows, dim))
    x[:, 1:][rng.random((rows, dim - 1)) < rng.random((rows, 1)) ** 2] = np.nan
    found = Densities(means, covs, df).logs(x)
    for k, i in np.ndindex(2, 40):
        has = ~np.isnan(x[i])
        own = means[k, has], covs[k][np.ix_(has, has)]
        law = stats.multivariate_normal(*own) if df is None else stats.multivariate_t(*own, df[k])
        assert found[k, i] == pytest.approx(law.logpdf(x[i, has]))
