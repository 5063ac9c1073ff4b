"""The adapter's log density, against SciPy's."""

import warnings

import numpy as np
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from scipy import sparse, special, stats

import ppl_estimation as pe
from ppl_estimation.pymc_backend.model import read_model
from ppl_estimation.pymc_backend.model.density import ModelDensity

pytestmark = pytest.mark.both_stacks

X = np.array([[1.0, 0, 2], [0, -1, 0], [0.5, 0, 0], [0, 3, 1]])
Y, GROUP = np.array([1.0, -0.5, 0.3, 2]), np.array([0, 2, 2, 1])
COV = np.array([[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 1]])
normal = stats.norm.logpdf


# Each builds a model, and returns its log density at one point, up to a constant.
def hierarchy():
    tau = pm.HalfNormal("tau", 2)
    pm.StudentT("y", nu=5, mu=pm.Normal("a", 1, tau, shape=3)[GROUP], observed=Y)
    return lambda tau, a: (
        normal(tau, 0, 2) + normal(a, 1, tau).sum() + stats.t.logpdf(Y, 5, a[GROUP]).sum()
    )


def simplex():
    pm.Multinomial("y", 6, pm.Dirichlet("w", [2, 0.7, 4]), observed=[1, 0, 5])
    return lambda w: stats.dirichlet.logpdf(w, [3, 0.7, 9])


def zero_sum_with_a_learnt_scale():
    z = pm.ZeroSumNormal("z", pm.HalfNormal("s"), shape=4)
    pm.Bernoulli("y", logit_p=z, observed=Y > 0)
    return lambda s, z: (
        normal(s) - 3 * np.log(s) - z @ z / s**2 / 2 + special.log_expit(z * np.sign(Y)).sum()
    )


def a_bound_that_is_a_parameter():
    pm.Uniform("x", 0, pm.Gamma("top", 6, 2))
    return lambda top, x: stats.gamma.logpdf(top, 6, scale=0.5) - np.log(top)


def multivariate():
    pm.MvNormal("y", pm.Normal("m", shape=3), pm.LogNormal("s") * COV, observed=X)
    return lambda m, s: (
        normal(m).sum()
        + stats.lognorm.logpdf(s, 1)
        + stats.multivariate_normal(m, s * COV).logpdf(X).sum()
    )


def random_walk():
    pm.GaussianRandomWalk("w", 0, pm.HalfNormal("s"), init_dist=pm.Normal.dist(), steps=3)
    return lambda s, w: normal(s) + normal(w[0]) + normal(np.diff(w), 0, s).sum()


def mixture_and_potential():
    m = pm.Normal("m", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    pm.NormalMixture("y", [0.3, 0.7], m, 1, observed=Y)
    pm.Potential("tilt", m[0] ** 3 / 9)
    return lambda m: (
        normal(m).sum() + np.log(stats.norm.pdf(Y[:, None], m) @ [0.3, 0.7]).sum() + m[0] ** 3 / 9
    )


def imputed():
    with warnings.catch_warnings(action="ignore"):
        pm.Normal("y", pm.Flat("mu"), 1, observed=np.array([1.0, np.nan, 3.0]))
    return lambda mu, y_unobserved: normal([1, 3, *y_unobserved], mu).sum()


def vague_inverse_gamma():
    variance = pm.InverseGamma("variance", 1e-3, 1e-3, initval=1.0)
    pm.Normal("b", 0, pt.sqrt(variance), shape=3)
    return lambda variance, b: (
        stats.invgamma.logpdf(variance, 1e-3, scale=1e-3) + normal(b, 0, variance**0.5).sum()
    )


def regression(b):
    return normal(b).sum() + normal(Y, X @ b).sum()


def sparse_design():
    b = pm.Normal("b", shape=3)
    pm.Normal(
        "y", pytensor.sparse.structured_dot(sparse.csr_matrix(X), b[:, None])[:, 0], observed=Y
    )
    return regression


def named_dimensions():
    with warnings.catch_warnings(action="ignore"):
        import pymc.dims as pmd
    pm.modelcontext(None).add_coords({"row": range(4), "term": list("abc")})
    b, s = pmd.Normal("b", 0, 1, dims="term"), pmd.HalfNormal("s", 1)
    mean = pmd.Deterministic("mean", (pmd.Data("x", X, dims=("row", "term")) * b).sum("term"))
    pmd.Normal("y", mean, s, observed=pmd.as_xtensor(Y, dims=("row",)))
    return lambda b, s: normal(b).sum() + normal(s) + normal(Y, X @ b, s).sum()


def a_loop():
    rate = pm.Beta("rate", 2, 2)
    level = pytensor.scan(
        lambda last, level, rate: level + rate * (last - level),
        sequences=[pt.as_tensor(Y[:-1].astype(rate.dtype))],
        outputs_info=[pt.zeros((), rate.dtype)],
        non_sequences=[rate],
        return_updates=False,
    )
    pm.Normal("y", level, 1, observed=Y[1:])

    def by_hand(rate):
        levels = [0]
        for last in Y[:-1]:
            levels.append(levels[-1] + rate * (last - levels[-1]))
        return stats.beta.logpdf(rate, 2, 2) + normal(Y[1:], levels[1:]).sum()

    return by_hand


def assert_reads(model, by_scipy, tolerance=1e-8):
    read, rng = read_model(model), np.random.default_rng(0)
    density = read.density()
    points = rng.normal(0, 0.5, (5, len(density.discrete)))
    values = density.constrain(points)
    truth = [by_scipy(**{name: each[at] for name, each in values.items()}) for at in range(5)]
    assert np.ptp(density.of_values(values) - truth) < tolerance
    np.testing.assert_allclose(density.unconstrain(values), points, atol=tolerance)
    step = 1e-3 * rng.normal(size=points.shape)
    rise = (density.log_density(points + step) - density.log_density(points - step)) / 2
    np.testing.assert_allclose(np.vecdot(density.gradient(points), step), rise, 1e-3, 1e-5)
    assert np.isfinite(density.dispersed(20, rng)).all()
    assert not read.broadcasts()
    assert not read.structure.point_masses


@pytest.mark.parametrize(
    "build",
    [
        hierarchy,
        simplex,
        zero_sum_with_a_learnt_scale,
        a_bound_that_is_a_parameter,
        multivariate,
        random_walk,
        mixture_and_potential,
        imputed,
        vague_inverse_gamma,
        sparse_design,
        named_dimensions,
    ],
)
def test_the_density_is_scipys(build):
    with pm.Model() as model:
        by_scipy = build()
    assert_reads(model, by_scipy)


def logistic():
    pm.Bernoulli("y", logit_p=X.astype("float32") @ pm.Normal("b", shape=3), observed=Y > 0)
    return lambda b: normal(b).sum() + special.log_expit(X @ b * np.sign(Y)).sum()


@pytest.mark.parametrize("build", [logistic, hierarchy, multivariate, a_loop])
def test_single_precision(build):
    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            by_scipy = build()
        assert_reads(model, by_scipy, 1e-5)


def test_a_wrong_density_is_seen():
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("b", 0, 1.01, shape=3), observed=Y)
    with pytest.raises(AssertionError):
        assert_reads(model, regression)


def test_the_jacobian_is_included_and_the_support_is_kept():
    with pm.Model() as model:
        pm.Gamma("rate", 3, 2)
        pm.Exponential("bare", 1, default_transform=None)
    points = np.array([[0.3, 1], [-1, 2], [0, -1], [np.nan, 1]])
    expected = stats.loggamma.logpdf(points[:2, 0] + np.log(2), 3) - points[:2, 1]
    found = read_model(model).density().log_density(points)
    np.testing.assert_allclose(found, [*expected, -np.inf, -np.inf])


def test_an_index_outside_its_prior_is_not_used():
    with pm.Model() as model:
        pm.Normal("x", pt.constant([-1.0, 0, 2])[pm.Categorical("which", [0.2, 0.3, 0.5])])
    density = read_model(model).density()
    assert density.discrete.tolist() == [True, False]
    found = density.log_density(np.array([[2, 1.0], [3, 1], [-1, 1]]))
    np.testing.assert_allclose(found, [np.log(0.5) + normal(1, 2), -np.inf, -np.inf])


class Standardised(pm.distributions.transforms.Transform):
    name = "standardised"

    def forward(self, value, rng, size, mean, sd):
        return (value - mean) / sd

    def backward(self, value, rng, size, mean, sd):
        return mean + sd * value

    def log_jac_det(self, value, rng, size, mean, sd):
        return pt.log(sd) + 0 * value


def test_other_transforms_give_the_same_model_and_leave_it_alone():
    with pm.Model() as model:
        by_scipy = hierarchy()
        model.set_initval(model["a"], np.ones(3))
    density = ModelDensity(read_model(model).density().fit, {"a": Standardised()})
    values = {"tau": np.array([0.5, 2]), "a": np.array([[1.0, 2, 0], [3, 1, -1]])}
    np.testing.assert_allclose(density.unconstrain(values)[:, 1:], [[0, 2, -2], [1, 0, -1]])
    truth = list(map(by_scipy, *values.values()))
    np.testing.assert_allclose(density.of_values(values), np.add(truth, np.log(2)))
    assert [each.name for each in model.value_vars] == ["tau_log__", "a"]


def test_25000_scalars_are_read():
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(pm.Normal("a", shape=25_000)), observed=np.ones(25_000))
    points = np.random.default_rng(0).normal(size=(3, 25_000))
    gradient = read_model(model).density().gradient(points)
    np.testing.assert_allclose(gradient, 1 - points - np.exp(points), atol=1e-12)


def test_a_random_density_is_refused():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=pm.Minibatch(Y, batch_size=2), total_size=4)
    with pytest.raises(pe.InputError, match="itself random"):
        read_model(model).density()
