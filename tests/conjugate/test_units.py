"""Results do not depend on units or origin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ppl_estimation as pe
from tests.conjugate.families import MEAN, NOISE, SPREAD

ROWS = np.random.default_rng(0).integers(-64, 64, (20, 3)) / 16
"""Multiples of 1/16, to which an offset of 1e9 can be added without rounding."""

PRIORS = {
    "NormalMean": lambda at, by: pe.NormalMean(at[0] + by[0] / 2, 2 * by[0], by[0]),
    "NormalInverseGamma": lambda at, by: pe.NormalInverseGamma(at[0], 1, 2, 3 * by[0] ** 2),
    "MvNormalMean": lambda at, by: pe.MvNormalMean(
        at + by * MEAN, SPREAD * np.outer(by, by), NOISE * np.outer(by, by)
    ),
    "NormalInverseWishart": lambda at, by: pe.NormalInverseWishart(
        at + by * MEAN, 1, 5, SPREAD * np.outer(by, by)
    ),
}
CHANGES = [(1e9, 1), (0, 1e-8), (0, 1e8), (0, [1e-8, 1, 1e8]), (0, 1e-100)]


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize(("origin", "unit"), CHANGES)
@pytest.mark.parametrize("flat", [False, True])
def test_means_and_covariances(name, origin, unit, flat):
    dim = PRIORS[name](np.zeros(3), np.ones(3)).dim
    results = []
    for at, by in ((np.zeros(3), np.ones(3)), (np.full(3, origin), np.ones(3) * unit)):
        prior = PRIORS[name](at, by)
        rows, at, by = (at + by * ROWS)[:, :dim], at[:dim], by[:dim]
        posterior = (prior._flat() if flat else prior).update(rows[:7]).update(rows[7:])
        mu, jacobian = posterior.marginal("mu"), np.log(by).sum()
        results.append(
            np.hstack(
                [
                    (mu.mean() - at) / by,
                    mu.std() / by,
                    posterior.predictive().logpdf(rows[0]) + jacobian,
                    0 if flat else posterior.log_evidence + len(rows) * jacobian,
                    *posterior.scores(posterior.sample(2, seed=0)).values(),
                ]
            )
        )
    assert_allclose(*results, atol=1e-5 if origin else 1e-9, rtol=0)


@pytest.mark.parametrize(("origin", "unit"), CHANGES)
def test_regression(origin, unit):
    results = []
    for at, by in ((0, np.ones(3)), (origin, np.ones(3) * unit)):
        rows = at + by * ROWS
        design = np.column_stack([np.ones(20), rows[:, :2]])
        posterior = pe.ConjugateRegression.noninformative(3).update(design, rows[:, 2])
        slopes, new = posterior.marginal("coef"), posterior.predictive(design[:3])
        per_unit = by[:2] / by[2]
        results.append(
            np.hstack(
                [
                    slopes.mean()[1:] * per_unit,
                    slopes.std()[1:] * per_unit,
                    (new.mean() - at) / by[2],
                    new.std() / by[2],
                ]
            )
        )
    assert_allclose(*results, atol=1e-5 if origin else 1e-9, rtol=0)


def test_a_billion_rows_far_from_zero_still_pass_their_own_check(gaussian):
    family = gaussian
    mean, scatter = np.full(family.width, 1e9), 1e9 * (np.eye(family.width) + 0.5)
    if family.width == 4:
        mean[0], scatter[0], scatter[:, 0] = 1, 0, 0
        mean[1:3] = 0
    posterior = family.flat.update(pe.GaussianStats(1e9, mean, scatter))
    draws = {
        name: values.reshape(4, 1000, *values.shape[1:])
        for name, values in posterior.sample(4000, seed=0).items()
    }
    assert pe.validate(draws, posterior).status == "agree"
