"""Every distribution that PyMC ships is right as a prior, or refused. So are common likelihoods.

Those with point masses are in test_atoms.py.
"""

import numpy as np
import pymc as pm
import pytest
from pytensor.compile import Mode
from scipy import special, stats

import ppl_estimation as pe

normal, Y, K = pm.Normal.dist, np.array([0.4, 1.3, 0.9]), np.array([0, 3, 1])
LINE = np.linspace(0, 2, 5)

# Each likelihood takes a probability p, with SciPy's probability of the data given p.
LIKELIHOODS = [
    (lambda p: pm.Bernoulli("y", p, observed=K > 0), lambda p: stats.bernoulli.pmf(K > 0, p)),
    (lambda p: pm.Binomial("y", 4, p, observed=K), lambda p: stats.binom.pmf(K, 4, p)),
    (lambda p: pm.Poisson("y", 3 * p, observed=K), lambda p: stats.poisson.pmf(K, 3 * p)),
    (lambda p: pm.Geometric("y", p, observed=K + 1), lambda p: stats.geom.pmf(K + 1, p)),
    (
        lambda p: pm.NegativeBinomial("y", n=2, p=p, observed=K),
        lambda p: stats.nbinom.pmf(K, 2, p),
    ),
    (
        lambda p: pm.BetaBinomial("y", n=4, alpha=p, beta=2, observed=K),
        lambda p: stats.betabinom.pmf(K, 4, p, 2),
    ),
    (
        lambda p: pm.Categorical("y", [p / 2, 1 - p, p / 2], observed=[0, 1]),
        lambda p: np.hstack([p / 2, 1 - p]),
    ),
    (
        lambda p: pm.ZeroInflatedPoisson("y", p, 2, observed=K),
        lambda p: p * stats.poisson.pmf(K, 2) + (1 - p) * (K == 0),
    ),
    (
        lambda p: pm.HurdleGamma("y", p, alpha=2, beta=1, observed=1.0 * K),
        lambda p: np.where(K == 0, 1 - p, p * stats.gamma.pdf(K, 2)),
    ),
    (
        lambda p: pm.OrderedLogistic("y", p, np.array([0.0, 1]), observed=[0, 2]),
        lambda p: np.hstack([stats.logistic.cdf(0, p), stats.logistic.sf(1, p)]),
    ),
    (lambda p: pm.Normal("y", 0, p, observed=Y), lambda p: stats.norm.pdf(Y, 0, p)),
    (lambda p: pm.StudentT("y", 3, mu=p, observed=Y), lambda p: stats.t.pdf(Y, 3, p)),
    (lambda p: pm.Cauchy("y", p, 0.5, observed=Y), lambda p: stats.cauchy.pdf(Y, p, 0.5)),
    (lambda p: pm.Laplace("y", 0, p, observed=Y), lambda p: stats.laplace.pdf(Y, 0, p)),
    (lambda p: pm.Exponential("y", p, observed=Y), lambda p: stats.expon.pdf(Y, 0, 1 / p)),
    (lambda p: pm.Gamma("y", 4 * p, 2, observed=Y), lambda p: stats.gamma.pdf(Y, 4 * p, 0, 0.5)),
    (lambda p: pm.LogNormal("y", 0, p, observed=Y), lambda p: stats.lognorm.pdf(Y, p)),
    (lambda p: pm.Weibull("y", 3 * p, 1, observed=Y), lambda p: stats.weibull_min.pdf(Y, 3 * p)),
    (lambda p: pm.Beta("y", 3 * p, 2, observed=Y / 2), lambda p: stats.beta.pdf(Y / 2, 3 * p, 2)),
    (
        lambda p: pm.Censored("y", normal(p), upper=1.3, observed=Y),
        lambda p: np.where(Y < 1.3, stats.norm.pdf(Y, p), stats.norm.sf(Y, p)),
    ),
]

# The arguments of a prior, and its density by SciPy.
SCALARS = {
    "AsymmetricLaplace": ({"kappa": 2, "mu": 1, "b": 1}, stats.laplace_asymmetric(2, 1).pdf),
    "Beta": ({"alpha": 2, "beta": 3}, stats.beta(2, 3).pdf),
    "Cauchy": ({"alpha": 1, "beta": 2}, stats.cauchy(1, 2).pdf),
    "ChiSquared": ({"nu": 4}, stats.chi2(4).pdf),
    "CustomDist": (
        {"dist": lambda size: pm.math.exp(normal(0, 0.5, size=size))},
        stats.lognorm(0.5).pdf,
    ),
    "ExGaussian": ({"mu": 0, "sigma": 1, "nu": 2}, stats.exponnorm(2).pdf),
    "Exponential": ({"lam": 2}, stats.expon(0, 0.5).pdf),
    "Flat": ({}, np.ones_like),
    "Gamma": ({"alpha": 3, "beta": 2}, stats.gamma(3, 0, 0.5).pdf),
    "Gumbel": ({"mu": 1, "beta": 2}, stats.gumbel_r(1, 2).pdf),
    "HalfCauchy": ({"beta": 2}, stats.halfcauchy(0, 2).pdf),
    "HalfFlat": ({}, lambda x: x > 0),
    "HalfNormal": ({"sigma": 2}, stats.halfnorm(0, 2).pdf),
    "HalfStudentT": ({"nu": 3, "sigma": 2}, lambda x: 2 * (x > 0) * stats.t.pdf(x, 3, 0, 2)),
    "Interpolated": ({"x_points": LINE, "pdf_points": LINE}, stats.triang(1, 0, 2).pdf),
    "InverseGamma": ({"alpha": 3, "beta": 2}, stats.invgamma(3, 0, 2).pdf),
    "Kumaraswamy": ({"a": 2, "b": 3}, lambda x: 2 * x * (x > 0) * stats.beta.pdf(x**2, 1, 3)),
    "Laplace": ({"mu": 1, "b": 2}, stats.laplace(1, 2).pdf),
    "LogNormal": ({"mu": 0, "sigma": 0.5}, stats.lognorm(0.5).pdf),
    "Logistic": ({"mu": 1, "s": 2}, stats.logistic(1, 2).pdf),
    "LogitNormal": ({"mu": 0, "sigma": 0.5}, stats.johnsonsb(0, 2).pdf),
    "Mixture": (
        {"w": [0.5, 0.5], "comp_dists": [pm.Gamma.dist(3, 2), pm.LogNormal.dist(0, 0.5)]},
        lambda x: (stats.gamma.pdf(x, 3, 0, 0.5) + stats.lognorm.pdf(x, 0.5)) / 2,
    ),
    "Moyal": ({"mu": 1, "sigma": 2}, stats.moyal(1, 2).pdf),
    "Normal": ({"mu": 1, "sigma": 2}, stats.norm(1, 2).pdf),
    "NormalMixture": (
        {"w": [0.25, 0.75], "mu": [-1, 2], "sigma": 1},
        lambda x: (stats.norm.pdf(x, -1) + 3 * stats.norm.pdf(x, 2)) / 4,
    ),
    "Pareto": ({"alpha": 3, "m": 1}, stats.pareto(3).pdf),
    "Rice": ({"nu": 2, "sigma": 1}, stats.rice(2).pdf),
    "SkewNormal": ({"mu": 1, "sigma": 2, "alpha": 3}, stats.skewnorm(3, 1, 2).pdf),
    "SkewStudentT": ({"a": 2, "b": 3, "mu": 0, "sigma": 1}, stats.jf_skew_t(2, 3).pdf),
    "StudentT": ({"nu": 3, "mu": 1, "sigma": 2}, stats.t(3, 1, 2).pdf),
    "Triangular": ({"lower": 0, "c": 1, "upper": 4}, stats.triang(0.25, 0, 4).pdf),
    "Truncated": (
        {"dist": pm.Exponential.dist(1), "upper": 2},
        stats.truncexpon(2).pdf,
    ),
    "TruncatedNormal": ({"lower": -1, "upper": 2}, stats.truncnorm(-1, 2).pdf),
    "Uniform": ({"lower": -1, "upper": 2}, stats.uniform(-1, 3).pdf),
    "VonMises": ({"mu": 0, "kappa": 8}, stats.vonmises_line(8).pdf),
    "Wald": ({"mu": 2, "lam": 1}, stats.invgauss(2).pdf),
    "Weibull": ({"alpha": 2, "beta": 3}, stats.weibull_min(2, 0, 3).pdf),
}


@pytest.mark.parametrize(("index", "name"), list(enumerate(SCALARS)))
def test_a_scalar_prior_with_a_likelihood(index, name, assert_matches):
    (arguments, prior), (observe, likelihood) = SCALARS[name], LIKELIHOODS[index % len(LIKELIHOODS)]
    with pm.Model() as model:
        x = getattr(pm, name)("x", **arguments)
        observe(0.125 + 0.75 * pm.math.sigmoid(x))
        pm.Normal("near", x, 2, observed=1)

    @np.errstate(all="ignore")
    def density(x):
        rows = likelihood(0.125 + 0.75 * special.expit(x[:, None]))
        return np.log(prior(x) * rows.prod(axis=1) * stats.norm.pdf(1, x, 2))

    posterior = pe.exact_posterior(model)
    assert_matches(posterior, density, (-12, 14, 13_000), tolerance=1e-5)
    assert (posterior.log_evidence is None) == name.endswith("Flat")


COV, PAIR = np.array([[2, 0.6], [0.6, 1]]), np.array([[0, 1], [1, 0]])
START = {"init_dist": pm.MvNormal.dist(np.zeros(2), COV), "mu": np.ones(2), "steps": 1}
VECTORS = {
    "AR": {"rho": [0.5], "init_dist": normal(), "steps": 2},
    "Dirichlet": {"a": [2, 3]},
    "EulerMaruyama": {
        "dt": 0.5,
        "sde_fn": lambda x, a: (-a * x, 1.0),
        "sde_pars": [0.5],
        "init_dist": normal(),
        "steps": 1,
    },
    "GARCH11": {"omega": 1.0, "alpha_1": 0.3, "beta_1": 0.2, "initial_vol": 1.0, "steps": 1},
    "GaussianRandomWalk": {"mu": 1, "init_dist": normal(), "steps": 2},
    "KroneckerNormal": {"mu": np.zeros(4), "covs": [COV, COV]},
    "LKJCorr": {"n": 2, "eta": 3},
    "MatrixNormal": {"mu": np.zeros((2, 2)), "rowcov": COV, "colcov": COV},
    "MvGaussianRandomWalk": {"cov": COV, **START},
    "MvNormal": {"mu": np.ones(2), "cov": COV},
    "MvStudentT": {"nu": 5, "mu": np.ones(1), "scale": COV[:1, :1]},
    "RandomWalk": {"init_dist": normal(), "innovation_dist": normal(1, 2), "steps": 2},
    "StickBreakingWeights": {"alpha": 2, "K": 1},
    "ZeroSumNormal": {"sigma": 2, "shape": 3},
}


@pytest.mark.parametrize("name", VECTORS)
def test_a_prior_on_several_scalars_against_its_own_draws(name):
    """Weighted draws of the prior owe nothing to its log density."""
    prior, arguments, count = getattr(pm, name), VECTORS[name], 20_000
    with pm.Model() as model:
        x = prior("x", **arguments)
        pm.Normal("y", x.ravel()[::2].sum(), 1.5, observed=0.3)
    posterior = pe.exact_posterior(model)
    many = pm.distributions.shape_utils.change_dist_size(x, count, expand=True)
    draws = pm.draw(many, random_seed=0, mode=Mode("py", "fast_compile")).reshape(count, -1)
    weights = stats.norm.pdf(0.3, draws[:, ::2].sum(axis=1), 1.5)
    mean, variance = (np.ravel(each) for each in posterior.marginal("x").stats())
    for excess in (draws - mean, (draws - mean) ** 2 - variance):
        weighted = weights[:, None] * excess
        assert (np.abs(weighted.mean(axis=0)) <= 4.5 * weighted.std(axis=0) / count**0.5).all()
    if posterior.log_evidence is not None:
        error = 4.5 * stats.sem(weights)
        assert np.exp(posterior.log_evidence) == pytest.approx(weights.mean(), abs=error)


def test_a_conditional_autoregression(assert_same_law):
    """PyMC's draws of this prior do not follow its density, so they are no witness."""
    with pm.Model() as model:
        x = pm.CAR("x", mu=np.zeros(2), W=PAIR, alpha=0.5, tau=2)
        pm.Normal("y", x[0], 1, observed=0.3)
    cov = np.linalg.inv(2 * (np.eye(2) - 0.5 * PAIR) + np.diag([1, 0]))
    expected = stats.norm(0.3 * cov[0], np.diag(cov) ** 0.5)
    assert_same_law(pe.exact_posterior(model).marginal("x"), expected)


DISCRETE = {
    "Bernoulli": [0.5],
    "BetaBinomial": [1, 1, 3],
    "Binomial": [3, 0.5],
    "Categorical": [[0.5, 0.5]],
    "DirichletMultinomial": [3, [1, 1]],
    "DiscreteUniform": [0, 3],
    "DiscreteWeibull": [0.5, 1],
    "Geometric": [0.5],
    "HurdleNegativeBinomial": [0.5, 2, 1],
    "HurdlePoisson": [0.5, 2],
    "HyperGeometric": [9, 4, 3],
    "Multinomial": [3, [0.5, 0.5]],
    "NegativeBinomial": [2, 1],
    "OrderedLogistic": [0, [0, 1]],
    "OrderedMultinomial": [0, [0, 1], 3],
    "OrderedProbit": [0, [0, 1]],
    "Poisson": [2],
    "ZeroInflatedBinomial": [0.5, 3, 0.5],
    "ZeroInflatedNegativeBinomial": [0.5, 2, 1],
    "ZeroInflatedPoisson": [0.5, 2],
}
REFUSED = {
    **{
        name: (lambda name=name: getattr(pm, name)("x", *DISCRETE[name]), "discrete parameters")
        for name in DISCRETE
    },
    "ICAR": (lambda: pm.ICAR("x", W=PAIR, sigma=pm.HalfFlat("s")), "improper"),
    "LKJCholeskyCov": (
        lambda: pm.LKJCholeskyCov("x", n=3, eta=2, sd_dist=pm.Exponential.dist(1)),
        "scalar parameters",
    ),
    "MvStudentTRandomWalk": (
        lambda: pm.MvStudentTRandomWalk("x", nu=4, scale=COV, **START),
        "scalar parameters",
    ),
    "PolyaGamma": (lambda: pm.PolyaGamma("x"), "not known"),
    "Simulator": (
        lambda: pm.Simulator("x", lambda rng, m, size: rng.normal(m, size=size), 0.0),
        "not known",
    ),
    "Wishart": (lambda: pm.Wishart("x", nu=4, V=COV), "not known"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", REFUSED)
def test_any_other_prior_is_refused(name):
    build, reason = REFUSED[name]
    with pm.Model() as model:
        build()
    with pytest.raises(pe.NoExactPosterior, match=reason):
        pe.exact_posterior(model)


def test_one_correlation_is_one_scalar(rng):
    y = np.array([[0.5, 0.9], [-1.2, -0.4], [0.3, -0.6], [1.4, 1.0]])
    with pm.Model() as model:
        x = pm.LKJCorr("x", n=2, eta=2)
        matrix = x @ x.T if x.ndim == 2 else np.eye(2) + PAIR * x
        pm.MvNormal("y", np.zeros(2), matrix, observed=y)
    posterior, r = pe.exact_posterior(model), np.linspace(-1, 1, 20_001)[1:-1, None]
    conditionals = stats.norm.pdf(y[:, 1], r * y[:, 0], np.sqrt(1 - r**2)).prod(axis=1)

    def status(prior):
        cdf = (prior.pdf(r[:, 0]) * conditionals).cumsum()
        drawn = np.interp(rng.random((4, 1000)), cdf / cdf[-1], r[:, 0])[..., None]
        factor = np.stack([1 + 0 * drawn, 0 * drawn, drawn, np.sqrt(1 - drawn**2)], axis=-1)
        draws = factor.reshape(4, 1000, 2, 2) if x.ndim == 2 else drawn
        return pe.validate({"x": draws}, posterior).status

    assert status(stats.beta(2, 2, -1, 2)) == "agree"
    assert status(stats.uniform(-1, 2)) == "disagree"


def test_a_scalar_after_a_correlation_keeps_its_own_column():
    with pm.Model() as model:
        pm.LKJCorr("x", n=2, eta=2)
        pm.Normal("mu", 10, 1)
    posterior = pe.exact_posterior(model)
    values = posterior.sample(5, seed=0)
    correlation = values["x"][:, 1, 0] if values["x"].ndim == 3 else values["x"][:, 0]
    assert posterior.variables.stack(values).tolist() == np.c_[correlation, values["mu"]].tolist()
