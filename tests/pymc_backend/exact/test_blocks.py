"""Posteriors that factorise into independent blocks."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.pymc_backend.exact.analysis.reading import take_snapshot
from ppl_estimation.pymc_backend.exact.blocks import factorise


def test_four_proportions(assert_same_law, look_standard, rng):
    n, k = np.array([10, 20, 5, 400]), np.array([2, 11, 5, 31])
    with pm.Model(coords={"arm": list("abcd")}) as model:
        pm.Binomial("k", n, pm.Beta("p", 2, 3, dims="arm"), observed=k)
    posterior, truth = pe.exact_posterior(model), stats.beta(2 + k, 3 + n - k)
    assert_same_law(posterior.marginal("p"), truth)
    assert posterior.log_evidence == pytest.approx(stats.betabinom(n, 2, 3).logpmf(k).sum())
    draws = truth.rvs((4000, 4), random_state=rng)
    assert list(scores := posterior.scores({"p": draws})) == ["p[a]", "p[b]", "p[c]", "p[d]"]
    assert look_standard(scores)
    assert not look_standard(posterior.scores({"p": np.sort(draws, axis=0)}))
    first = stats.beta([4, 13, 2, 2], [11, 12, 3, 3])
    assert_same_law(posterior.after(2).marginal("p"), first)


def test_groups_with_their_own_mean_and_variance(rng, look_standard):
    group = rng.permutation(np.repeat(np.arange(6), [3, 4, 5, 6, 7, 8]))
    y = rng.normal(group, 1 + group)
    with pm.Model() as model:
        sigma = pm.InverseGamma("sigma2", 3, 2, shape=6) ** 0.5
        pm.Normal("y", pm.Normal("mu", 1, sigma)[group], sigma[group], observed=y)
    posterior, prior = pe.exact_posterior(model), pe.NormalInverseGamma(1, 1, 3, 2)
    each = [prior.update(y[group == number]) for number in range(6)]
    for name in ("mu", "sigma2"):
        expected = np.transpose([one.marginal(name).stats() for one in each])
        np.testing.assert_allclose(posterior.marginal(name).stats(), expected, rtol=1e-5)
    assert posterior.log_evidence == pytest.approx(sum(one.log_evidence for one in each))
    draws = posterior.sample(2000, seed=0)
    assert look_standard(each[4].scores({name: x[:, 4] for name, x in draws.items()}))
    assert look_standard(posterior.scores(draws))


def test_blocks_of_different_kinds(assert_same_law):
    counts = np.array([[3, 1], [0, 7], [2, 2]])
    with pm.Model() as model:
        pm.Multinomial("y", counts.sum(axis=1), pm.Dirichlet("p", np.ones((3, 2))), observed=counts)
        z = pm.Normal("z", 1, 2, shape=9)
        pm.Deterministic("total", z.sum())
    posterior = pe.exact_posterior(model)
    assert posterior.method == "quadrature; linear-Gaussian"
    assert_same_law(posterior.marginal("p"), stats.beta(1 + counts, 1 + counts[:, ::-1]))
    assert_same_law(posterior.marginal("total"), stats.norm(9, 6))


def test_a_block_costs_only_its_own_rows(rng):
    group = rng.permutation(np.repeat(np.arange(50), 20))
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, shape=50)[group], observed=rng.poisson(3, 1000))
    whole = take_snapshot(model)
    (family,) = factorise(whole, gaussian=[])
    assert family.model.work < whole.work / 10


ONE_HOT = np.eye(4)[[0, 0, 1, 2, 3]]
MEANS = {
    "indexing": (lambda x: x[np.array([3, 3, 1, 0])], [[0], [1], [2], [3]]),
    "indicators": (lambda x: ONE_HOT @ x, [[0], [1], [2], [3]]),
    "a mask": (lambda x: x[0] * ONE_HOT[:, 0] + x[1] * ONE_HOT[:, 2], [[0], [1], [2], [3]]),
    "neighbours": (lambda x: x[:1] - x[1:2], [[0, 1], [2], [3]]),
    "rows": (lambda x: x.reshape((2, 2)).sum(axis=1), [[0, 1], [2, 3]]),
    "columns": (lambda x: pt.special.softmax(x.reshape((2, 2)), axis=0), [[0, 2], [1, 3]]),
    "a stack": (lambda x: pt.stack([x[0], x[3]]) * x[1:3], [[0, 1], [2, 3]]),
    "an increment": (lambda x: x[:2][np.array([0])].inc(x[2]), [[0, 1, 2], [3]]),
    "a condition": (lambda x: pt.switch(x[0] > 0, x[1:3], 0), [[0, 1, 2], [3]]),
    "a random index": (lambda x: x[:2][(x[3] > 0).astype(int)], [[0, 1, 3], [2]]),
    "a chain": (pt.cumsum, [[0, 1, 2, 3]]),
    "sorting": (pt.sort, [[0, 1, 2, 3]]),
}


@pytest.mark.parametrize("kind", MEANS)
def test_scalars_that_meet_in_a_term_share_a_block(kind):
    mean, expected = MEANS[kind]
    with pm.Model() as model:
        pm.Potential("fit", pm.logp(pm.Cauchy.dist(mean(pm.Laplace("x", 0, 1, shape=4)), 1), 0.5))
    families = factorise(take_snapshot(model), gaussian=[])
    assert sorted(at["x"].tolist() for each in families for _, at in each.members) == expected
