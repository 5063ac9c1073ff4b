"""The ML, MAP and Bayes rules against published figures and independent computations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

import ppl_estimation as pe

PSI = np.array([[4.0, 1.0, 0.5], [1.0, 3.0, -1.0], [0.5, -1.0, 2.0]])
NIW = pe.NormalInverseWishart([0.5, 0.0, -1.0], 0.7, 5.5, PSI)


def class_densities(model, x):
    return model.predict_joint_log_proba(x) - np.log(model.class_priors_)


def test_the_worked_example_of_wikipedias_naive_bayes():
    men = [[6, 180, 12], [5.92, 190, 11], [5.58, 170, 12], [5.92, 165, 10]]
    women = [[5, 100, 6], [5.5, 150, 8], [5.42, 130, 7], [5.75, 150, 9]]
    sex = ["male"] * 4 + ["female"] * 4
    model = pe.GaussianClassifier("diagonal", "ml", ddof=1).fit(men + women, sex)
    assert model.classes_.tolist() == ["female", "male"]
    joint = np.exp(model.predict_joint_log_proba([[6, 130, 8]]))
    assert_allclose(joint, [[5.3778e-4, 6.1984e-9]], 5e-4)


@pytest.mark.parametrize("shape", ["shared", "full"])
def test_discriminant_analysis_misses_the_three_well_known_irises(public_data, shape):
    flowers = pd.read_csv(public_data / "iris.csv")
    species = flowers.pop("Species")
    predicted = pe.GaussianClassifier(shape, "ml").fit(flowers, species).predict(flowers)
    assert (np.flatnonzero(predicted != species) + 1).tolist() == [71, 84, 134]


def test_three_classes_with_a_shared_variance():
    model = pe.GaussianClassifier("shared", "ml").fit([[-1], [1], [0], [2], [1], [3]], [*"aabbcc"])
    assert_allclose(model.predict_proba([[1]]), [[0.27407, 0.45186, 0.27407]], atol=5e-6)


@pytest.mark.parametrize(
    ("shape", "peer"),
    [("diagonal", GaussianNB(var_smoothing=0)), ("shared", LinearDiscriminantAnalysis("lsqr"))],
)
def test_ml_equals_scikit_learn(blobs, shape, peer):
    x, y = blobs(30_000)
    model = pe.GaussianClassifier(shape, "ml").fit(x, y)
    assert_allclose(model.predict_proba(x), peer.fit(x, y).predict_proba(x), atol=1e-10)
    assert_array_equal(model.predict(x), peer.predict(x))


@pytest.mark.parametrize("ddof", [0, 1])
def test_ml_with_full_covariances_equals_scipy(blobs, ddof):
    x, y = blobs()
    model = pe.GaussianClassifier("full", "ml", ddof=ddof).fit(x, y)
    for k in range(3):
        mean, cov = x[y == k].mean(axis=0), np.cov(x[y == k].T, ddof=ddof)
        assert_allclose(model.means_[k], mean)
        assert_allclose(model.covariances_[k], cov)
        expected = stats.multivariate_normal(mean, cov).logpdf(x)
        assert_allclose(class_densities(model, x)[:, k], expected)


def log_joint(shape, x, y, means, covs):
    """The log of prior times likelihood under ``NIW``, from SciPy's densities."""
    if shape == "diagonal":
        marginal = stats.invgamma((NIW.nu - 2) / 2, scale=np.diagonal(PSI) / 2)
        total = sum(marginal.logpdf(np.diagonal(cov)).sum() for cov in covs)
    else:
        free = covs[:1] if shape == "shared" else covs
        total = sum(stats.invwishart.logpdf(cov, NIW.nu, PSI) for cov in free)
    for k, (mean, cov) in enumerate(zip(means, covs, strict=True)):
        total += stats.multivariate_normal.logpdf(mean, NIW.mean, cov / NIW.kappa)
        total += stats.multivariate_normal.logpdf(x[y == k], mean, cov).sum()
    return total


def test_map_is_the_peak_of_prior_times_likelihood(blobs, shape):
    x, y = blobs(16)

    def slopes(rule):
        model = pe.GaussianClassifier(shape, rule, NIW).fit(x, y)
        for a, b in np.random.default_rng(0).normal(size=(3, 2, 3, 3)):
            means, covs = model.means_, model.covariances_
            b = np.diag(np.diagonal(b)) if shape == "diagonal" else b + b.T
            up, down = (log_joint(shape, x, y, means + h * a, covs + h * b) for h in (1e-6, -1e-6))
            yield abs(up - down) / 2e-6

    assert max(slopes("map")) < 1e-5 < 1 < max(slopes("ml"))


def test_the_predictive_density_is_a_ratio_of_evidences(blobs, shape):
    """p(row | data) = p(row | θ) p(θ | data) / p(θ | data, row), at any θ."""
    x, y = blobs(16)
    row, mean, cov = np.array([0.3, -1.0, 2.0]), np.array([0.1, 0.2, 0.3]), np.diag([1, 2, 1.5])

    def log_posterior(x, y):
        counts = np.bincount(y)[:, None]
        centres = np.array([x[y == k].sum(axis=0) for k in range(3)]) + NIW.kappa * NIW.mean
        centres /= counts + NIW.kappa
        gaps = np.vstack([x - centres[y], np.sqrt(NIW.kappa) * (centres - NIW.mean)])
        mine = np.hstack([y, range(3)]) == 0 if shape != "shared" else np.ones(len(gaps), bool)
        psi, nu = PSI + gaps[mine].T @ gaps[mine], NIW.nu + mine[: len(y)].sum()
        of_cov = stats.invwishart.logpdf(cov, nu, psi)
        if shape == "diagonal":
            of_cov = stats.invgamma.logpdf(np.diag(cov), (nu - 2) / 2, scale=np.diag(psi) / 2).sum()
        spread = cov / (counts[0] + NIW.kappa)
        return of_cov + stats.multivariate_normal.logpdf(mean, centres[0], spread)

    expected = stats.multivariate_normal.logpdf(row, mean, cov) + log_posterior(x, y)
    expected -= log_posterior(np.vstack([x, row]), np.append(y, 0))
    model = pe.GaussianClassifier(shape, prior=NIW).fit(x, y)
    assert class_densities(model, [row])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "prior",
    [
        NIW,
        pe.NormalInverseWishart.noninformative(dim=3),
        pe.MvNormalMean([1, 0, 0], 4 * np.eye(3), PSI),
        pe.MvNormalMean.noninformative(PSI),
    ],
)
def test_each_class_has_its_familys_predictive(blobs, prior):
    x, y = blobs()
    found = class_densities(pe.GaussianClassifier(prior=prior).fit(x, y), x)
    for k in range(3):
        assert_allclose(found[:, k], prior.update(x[y == k]).predictive().logpdf(x))


@pytest.mark.parametrize(
    "prior",
    [
        pe.NormalInverseGamma(0.5, 2, 3, 4),
        pe.NormalInverseGamma.noninformative(),
        pe.NormalMean(0.5, 2, 1.5),
    ],
)
def test_a_prior_for_one_column_serves_each_independent_column(blobs, prior):
    x, y = blobs()
    found = class_densities(pe.GaussianClassifier("diagonal", prior=prior).fit(x, y), x)
    for k in range(3):
        expected = sum(prior.update(each[y == k]).predictive().logpdf(each) for each in x.T)
        assert_allclose(found[:, k], expected)


def test_ml_keeps_a_known_covariance(blobs):
    x, y = blobs()
    model = pe.GaussianClassifier(rule="ml", prior=pe.MvNormalMean([9, 9, 9], PSI, PSI)).fit(x, y)
    assert_allclose(model.means_, pd.DataFrame(x).groupby(y).mean())
    assert_allclose(model.covariances_, [PSI] * 3)


def test_a_priors_columns_are_matched_by_name(blobs):
    x, y = blobs()
    frame = pd.DataFrame(x, columns=[*"abc"])
    prior, moved = NIW.update(frame[:5]), frame[[*"cab"]]
    first, second = (
        pe.GaussianClassifier(prior=prior).fit(each, y).predict_proba(each)
        for each in (frame, moved)
    )
    assert_allclose(first, second)


def test_class_priors(blobs):
    x, y = blobs()
    model, wanted = pe.GaussianClassifier().fit(x, y), [0.1, 0.2, 0.7]
    assert_allclose(model.class_priors_, [0.5, 0.25, 0.25])
    model = pe.GaussianClassifier(prior=NIW).fit(x, y)
    expected = special.softmax(class_densities(model, x) + np.log(wanted), axis=1)
    for given in (wanted, {2: 0.7, 0: 0.1, 1: 0.2}, pd.Series(wanted)[::-1]):
        assert_allclose(model.set_params(class_priors=given).fit(x, y).predict_proba(x), expected)
    assert set(model.set_params(class_priors=[0, 1, 0]).fit(x, y).predict(x)) == {1}
