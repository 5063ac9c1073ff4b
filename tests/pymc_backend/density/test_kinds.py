"""Every kind of model gets a verdict from its density.

Right draws come from generators or from brute force, which share no code with a log density.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op
from scipy import special, stats

import ppl_estimation as pe

SIZE = (4, 1000)


def check(model, draws, **options):
    return pe.check(model, draws=draws, seed=0, method="density", **options)


def prior_draws(model):
    values = pm.draw(model.free_RVs, np.prod(SIZE), random_seed=0, mode="FAST_COMPILE")
    pairs = zip(model.free_RVs, values, strict=True)
    return {each.name: value.reshape(*SIZE, *value.shape[1:]) for each, value in pairs}


def gaussian_process(k):
    scale = pm.LogNormal("scale", 0, 0.2)
    kernel = pm.gp.cov.Matern32(1, ls=scale * k)
    pm.gp.Latent(cov_func=kernel).prior("f", np.arange(4.0)[:, None], reparameterize=False)


def mixed(k):
    which = pm.Categorical("which", [0.2, 0.3, 0.5])
    pm.Normal("x", pt.constant([-1.0, 0, k])[which], 1)


# Each takes a number that is 1 for the model, and 1.5 for the wrong draws.
PRIORS = {
    "simplex": lambda k: pm.Dirichlet("w", [2 * k, 0.7, 4]),
    "zero-sum": lambda k: pm.ZeroSumNormal("z", k, shape=(3, 2), n_zerosum_axes=2),
    "covariance": lambda k: pm.LKJCholeskyCov(
        "chol", n=3, eta=2 * k**3, sd_dist=pm.Gamma.dist(5, 5, shape=3)
    ),
    "a bound that is a parameter": lambda k: pm.Uniform("x", 0, k * pm.Gamma("top", 6, 2)),
    "circular": lambda k: pm.VonMises("angle", 3, k**2),
    "no transform": lambda k: pm.Exponential("x", k, default_transform=None),
    "random walk": lambda k: pm.GaussianRandomWalk("w", 0, k, init_dist=pm.Normal.dist(), steps=5),
    "Gaussian process": gaussian_process,
    "counts": lambda k: pm.Poisson("n", [2 * k, 400]),
    "counts with a fixed sum": lambda k: pm.Multinomial("n", 12, special.softmax([k, 1, 0])),
    "indicators": lambda k: pm.Bernoulli("on", pm.Beta("p", 2 * k, 4), shape=4),
    "a discrete index": mixed,
}


@pytest.mark.parametrize("kind", PRIORS)
def test_a_model_without_data(kind):
    with pm.Model() as model:
        PRIORS[kind](1.0)
    with pm.Model() as other:
        PRIORS[kind](1.5)
    right, wrong = (check(model, prior_draws(each)) for each in (model, other))
    assert (right.status, right.basis) == ("agree", "density"), right
    assert (wrong.status, wrong.cause) == ("disagree", "draws"), wrong


def from_grid(log_density, lowest, highest):
    edges, rng = np.linspace(lowest, highest, 20_001), np.random.default_rng(0)
    chances = special.softmax(log_density((edges[1:] + edges[:-1]) / 2))
    return rng.choice(edges[:-1], SIZE, p=chances) + rng.uniform(0, edges[1] - edges[0], SIZE)


def test_a_potential_with_a_jump_and_a_wall():
    with pm.Model() as model:
        x = pm.Normal("x", initval=0.5)
        pm.Potential("step", pt.switch(x > 0.3, np.log(3), pt.switch(x < -1, -np.inf, 0)))
    stepped = from_grid(lambda x: stats.norm.logpdf(x) + np.log(3) * (x > 0.3), -1, 7)
    assert check(model, {"x": stepped})
    assert check(model, {"x": from_grid(stats.norm.logpdf, -1, 7)}).status == "disagree"
    assert check(model, {"x": stepped - 0.01}).findings[0].aspect == "support"


def test_an_ordered_pair_is_not_a_sorted_one():
    y, ordered = np.array([1.0, -1.0]), pm.distributions.transforms.ordered
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m", shape=2, transform=ordered, initval=[-1, 1]), observed=y)
    free = np.random.default_rng(0).normal(y / 2, 0.5**0.5, (40_000, 2))
    assert check(model, {"m": free[free[:, 0] < free[:, 1]][:4000].reshape(*SIZE, 2)})
    assert check(model, {"m": np.sort(free[:4000]).reshape(*SIZE, 2)}).status == "disagree"


@pytest.mark.filterwarnings("ignore:.*imputed")
def test_imputed_values():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1, observed=np.array([1.0, np.nan, 3.0]))
    rng = np.random.default_rng(0)
    mu = rng.normal(2, 0.5**0.5, SIZE)
    noise = rng.normal(size=(*SIZE, 1))
    assert check(model, {"mu": mu, "y_unobserved": mu[..., None] + noise})
    assert check(model, {"mu": mu, "y_unobserved": 2 + noise * 1.5**0.5}).findings[0].variables == (
        "mu",
        "y_unobserved[0]",
    )


class BlackBox(Op):
    """The log density of N(1, 1), whose gradient is absent or has the given factor."""

    def __init__(self, factor):
        self.factor = factor

    def make_node(self, x):
        return Apply(self, [x], [pt.dscalar()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(-((inputs[0] - 1) ** 2) / 2)

    def grad(self, inputs, upstream):
        if self.factor is None:
            raise NotImplementedError
        return [self.factor * (1 - inputs[0]) * upstream[0]]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("factor", [None, 1, 2])
def test_an_operation_with_no_gradient_or_a_wrong_one(factor):
    with pm.Model() as model:
        pm.Potential("y", BlackBox(factor)(pm.Flat("x")))
    draws = np.random.default_rng(0).normal(1, 1, SIZE)
    assert (verdict := check(model, {"x": draws}))
    assert ("The gradient for x is not that of the log density" in str(verdict)) == (factor == 2)
    assert check(model, {"x": draws * 0.8}).status == "disagree"


def test_an_unknown_number_of_trials():
    seen, counts, rng = np.array([3, 5, 4]), np.arange(5, 21), np.random.default_rng(0)
    with pm.Model() as model:
        pm.Binomial("seen", pm.DiscreteUniform("n", 5, 20), 0.5, observed=seen)
    heights = stats.binom.logpmf(seen[:, None], counts, 0.5).sum(axis=0)
    assert pe.check(model, draws={"n": rng.choice(counts, SIZE, p=special.softmax(heights))})
    low = rng.choice(counts, SIZE, p=special.softmax(heights - 0.15 * counts))
    assert "too low" in pe.check(model, draws={"n": low}).findings[0].message


def test_a_finding_has_the_users_label_and_the_size_in_sd():
    with pm.Model(coords={"town": ["Ely", "Rye", "Wick"]}) as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1, dims="town"), observed=[10, 30, 90])
    truth = stats.gamma([12, 32, 92], scale=0.5)
    draws = truth.rvs((*SIZE, 3), random_state=0) + [0, 0.4, 0] * truth.std()
    (finding,) = check(model, {"rate": draws}).findings
    assert (finding.variables, finding.aspect) == (("rate[Rye]",), "centre")
    assert finding.size == pytest.approx(0.4, abs=4 * np.sqrt(2 / 4000))


def test_too_many_scalars_are_refused():
    with pm.Model() as model:
        pm.Laplace("x", 0, 1, shape=25_001)
    with pytest.raises(pe.InputError, match=r"25,001 scalars.*at most 25,000"):
        pe.check(model)


def test_a_prior_with_an_atom_is_not_judged():
    with pm.Model() as model:
        pm.HurdleGamma("x", psi=0.5, alpha=2, beta=1)
    verdict = pe.check(model, draws={"x": stats.gamma(2).rvs(SIZE, random_state=0)})
    assert verdict.status == "inconclusive"
    assert "point mass" in str(verdict)


def test_a_broadcast_likelihood_is_the_models_fault():
    x = np.linspace(-1, 1, 12)
    with pm.Model() as model:
        pm.Potential("y", -((x[:, None] ** 2 - pm.Normal("slope") * x) ** 2).sum() / 2)
    draws = np.random.default_rng(0).normal(0, (1 + 12 * x @ x) ** -0.5, SIZE)
    with pytest.warns(pe.EstimationWarning, match=r"\(12, 12\).*\(12, 1\)"):
        verdict = pe.check(model, draws={"slope": draws})
    assert (verdict.status, verdict.cause) == ("disagree", "model")
