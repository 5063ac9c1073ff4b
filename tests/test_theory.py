import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.spatial.distance import mahalanobis

import ppl_estimation as pe

theory = pe.theory
COVS = np.array([[[2, 0.6], [0.6, 1]], [[1, -0.3], [-0.3, 3]]])
MEANS = np.array([[0.0, 1], [2, -1]])


def overlap(classes, priors=(0.5, 0.5)):
    """Integrate the smaller of two weighted densities, which is the Bayes error."""
    x = np.linspace(-40, 40, 400_001)
    return integrate.trapezoid(
        np.min([p * c.pdf(x) for c, p in zip(classes, priors, strict=True)], 0), x
    )


def test_two_one_or_no_boundary_points():
    assert_allclose(theory.boundary_points([0, 2], [1, 2]), [-2.570917, 1.237584], atol=5e-7)
    assert_allclose(theory.boundary_points([0, 2], [3, 3]), [1])
    assert theory.boundary_points([0, 0.5], [1, 2], [0.1, 0.9]).size == 0


@pytest.mark.parametrize("excess", [1e-9, 1e-12, -1e-15])
def test_nearly_equal_variances_lose_no_digits(excess):
    points = theory.boundary_points([0, 2], [1, 1 + excess])
    assert np.abs(points - 1).min() < abs(excess) + 1e-15


@given(st.floats(-3, 3), st.floats(1.2, 5), st.floats(0.05, 0.95))
def test_the_boundary_points_are_where_the_winner_changes(mean, sd, prior):
    def log_odds(x):
        return np.log(prior / (1 - prior)) + stats.norm.logpdf(x) - stats.norm.logpdf(x, mean, sd)

    x = np.linspace(-50, 50, 100_000)
    changes = x[np.flatnonzero(np.diff(np.sign(log_odds(x))))]
    assert_allclose(
        theory.boundary_points([0, mean], [1, sd], [prior, 1 - prior]), changes, atol=2e-3
    )


@pytest.mark.parametrize("origin", [0, 1e9])
def test_the_quadric_is_the_log_odds(origin):
    x = np.random.default_rng(0).normal(size=(20, 2))
    first, second = (
        stats.multivariate_normal.logpdf(x, *each) for each in zip(MEANS, COVS, strict=True)
    )
    quadric = theory.boundary_quadric(MEANS + origin, COVS, [0.2, 0.8], origin=[origin + 1, origin])
    assert_allclose(quadric(x + origin), first - second + np.log(0.25), atol=1e-6)


@pytest.mark.parametrize("priors", [(0.5, 0.5), (0.1, 0.9)])
def test_the_bayes_error_is_the_overlap(priors):
    expected = overlap([stats.norm(1, 2), stats.norm(4, 2)], priors)
    assert theory.bayes_error([1, 4], 4, priors) == pytest.approx(expected, abs=1e-8)


def test_contributions_add_up_to_scipys_distance():
    distance = mahalanobis(*MEANS, np.linalg.inv(COVS[0]))
    assert theory.mahalanobis_distance(MEANS, COVS[0]) == pytest.approx(distance)
    assert_allclose(theory.feature_contributions(MEANS, COVS[0]), [2, distance**2 - 2])


def test_peaking_matches_a_simulation_and_the_known_figures():
    mean = 1 / np.sqrt(np.arange(1, 1001))
    curve = theory.peaking_curve([mean, -mean], 1, n=10)
    estimates = np.random.default_rng(0).normal(mean, 10**-0.5, (4000, 1000))
    for dim, known in {1: 0.160, 20: 0.065, 100: 0.093, 1000: 0.236}.items():
        own = estimates[:, :dim]
        errors = stats.norm.cdf(-own @ mean[:dim] / np.linalg.norm(own, axis=1))
        assert abs(curve.trained_error[dim - 1] - errors.mean()) < 4 * stats.sem(errors)
        assert curve.trained_error[dim - 1] == pytest.approx(known, abs=0.001)
    assert (np.diff(curve.bayes_error) < 0).all()


def test_the_error_split_for_a_truth_that_is_not_gaussian():
    truth = [stats.laplace(0, 1), stats.logistic(2, 2)]
    split = theory.error_split(
        pe.GaussianClassifier("shared", "ml"), truth, 10, repeats=100, seed=0
    )
    errors = split.standard_errors
    assert abs(split.bayes - overlap(truth)) < 4 * errors["bayes"]
    # With unlimited rows, a shared variance puts the boundary midway between the means.
    midway = (truth[0].sf(1) + truth[1].cdf(1)) / 2
    assert abs(split.bayes + split.model - midway) < 4 * (errors["bayes"] + errors["model"])
    assert split.estimation > 4 * errors["estimation"]


def test_the_right_family_has_no_model_error():
    truth = [stats.multivariate_normal(*each) for each in zip(MEANS, COVS, strict=True)]
    split = theory.error_split(pe.GaussianClassifier(rule="ml"), truth, 20, repeats=5, seed=0)
    assert 0 <= split.model < 1e-4 < split.estimation


def two_classes(dim):
    """Only the first feature tells them apart."""
    y = np.arange(3000) % 2
    x = np.random.default_rng(0).normal(size=(3000, dim))
    x[:, 0] += 2 * y
    return x, y


def test_all_four_rules_learn_their_way_to_the_bayes_error():
    curve = theory.learning_curve(*two_classes(3), [10, 1000], repeats=4, seed=0)
    least = stats.norm.cdf(-1)
    for errors in curve.error.values():
        few, many = errors.mean(axis=0)
        assert abs(many - least) < 4 * np.sqrt(least * (1 - least) / 2000) < few - least


def test_useless_features_harm_ml_more_than_bayes():
    curve = theory.feature_curve(*two_classes(30), 40, [1, 15, 30], repeats=4, seed=0)
    ml, bayes = (curve.error[rule].mean(axis=0) for rule in ("ml", "bayes"))
    assert ml[1] > bayes[1] > bayes[0]
    assert np.isnan(ml[2])
