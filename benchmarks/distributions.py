"""Every distribution and transform that PyMC lists, read by the adapter and by PyMC itself.

Each is a free variable whose parameters depend on another. The log density, its gradient and the
variables' values are held against PyMC's own functions, and the round trip against the start.
Names given on the command line select some cases.
"""

import sys
import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from _targets import header, report
from pymc.distributions import transforms

from ppl_estimation.pymc_backend.model import read_model

PATH = np.eye(4, k=1, dtype=int) + np.eye(4, k=-1, dtype=int)
COV, CUTS = np.array([[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 1]]), np.array([-1.0, 0.5])
ONES, SHARES = np.ones(3), np.array([0.2, 0.3, 0.5])


def chance(s):
    return s / (1 + s)


def series(**options):
    return {"init_dist": pm.Normal.dist(), "steps": 4, **options}


def vector_series(**options):
    return series(mu=ONES, init_dist=pm.MvNormal.dist(ONES, COV), **options)


def normals(s):
    return [pm.Normal.dist(-1, s), pm.Normal.dist(s, 1)]


# From a positive variable to the arguments of some distributions.
ARGUMENTS = {
    "Normal Cauchy Gumbel Laplace Logistic LogitNormal LogNormal Lognormal Moyal VonMises Gamma "
    "InverseGamma Beta Kumaraswamy Weibull Pareto Wald NegativeBinomial PolyaGamma": lambda s: (
        (s + 1, s),
        {"shape": 2},
    ),
    "HalfNormal HalfCauchy Exponential ChiSquared Poisson": lambda s: ((s,), {"shape": 2}),
    "Bernoulli Geometric": lambda s: ((chance(s),), {"shape": 2}),
    "Flat HalfFlat": lambda s: ((), {"shape": 2}),
    "Uniform": lambda s: ((-s, 2 * s), {}),
    "Triangular": lambda s: ((-s, 2 * s, s / 2), {}),
    "TruncatedNormal": lambda s: ((s, s), {"lower": -s, "upper": 3}),
    "StudentT": lambda s: ((s + 1,), {"mu": s, "sigma": s}),
    "HalfStudentT": lambda s: ((s + 1, s), {}),
    "SkewStudentT": lambda s: ((s + 1, s + 2), {"mu": s, "sigma": s}),
    "SkewNormal": lambda s: ((), {"alpha": s, "mu": s, "sigma": s}),
    "ExGaussian": lambda s: ((), {"mu": s, "sigma": s, "nu": s}),
    "AsymmetricLaplace": lambda s: ((), {"kappa": s, "mu": s, "b": s}),
    "Rice": lambda s: ((), {"nu": s, "sigma": s + 1}),
    "Interpolated": lambda s: ((np.linspace(0, 1, 9), np.linspace(1, 2, 9)), {}),
    "Binomial": lambda s: ((9, chance(s)), {}),
    "BetaBinomial": lambda s: ((), {"n": 9, "alpha": s, "beta": 2}),
    "DiscreteUniform": lambda s: ((0, 9), {}),
    "DiscreteWeibull": lambda s: ((chance(s), s), {}),
    "HyperGeometric": lambda s: ((20, 9, 6), {}),
    "Categorical": lambda s: ((pm.math.softmax(s * SHARES),), {}),
    "OrderedLogistic OrderedProbit": lambda s: ((s, CUTS), {}),
    "OrderedMultinomial": lambda s: ((s, CUTS, 6), {}),
    "DiracDelta": lambda s: ((2,), {}),
    "ZeroInflatedPoisson HurdlePoisson": lambda s: ((chance(s), s), {}),
    "ZeroInflatedBinomial": lambda s: ((chance(s), 9, chance(s)), {}),
    "ZeroInflatedNegativeBinomial HurdleNegativeBinomial HurdleGamma HurdleLogNormal": lambda s: (
        (chance(s), s + 1, s),
        {"initval": 1},
    ),
    "Mixture": lambda s: (([0.3, 0.7], normals(s)), {}),
    "NormalMixture": lambda s: ((SHARES, s * SHARES, s), {}),
    "Censored": lambda s: ((pm.Normal.dist(s, s), -4, 6), {}),
    "Truncated": lambda s: ((pm.Gamma.dist(s + 1, s), 0.1, 6), {}),
    "CustomDist": lambda s: ((s,), {"dist": lambda s, size: pt.exp(pm.Normal.dist(s, size=size))}),
    "DensityDist": lambda s: ((s,), {"logp": lambda x, s: -pt.cosh(x - s)}),
    "Dirichlet": lambda s: ((s * ONES,), {}),
    "StickBreakingWeights": lambda s: ((s, 3), {}),
    "Multinomial": lambda s: ((6, pm.math.softmax(s * SHARES)), {}),
    "DirichletMultinomial": lambda s: ((6, s * ONES), {}),
    "MvNormal": lambda s: ((s * ONES, s * COV), {}),
    "MvStudentT": lambda s: ((s + 2,), {"mu": s * ONES, "scale": s * COV}),
    "MatrixNormal": lambda s: ((s * COV,), {"rowcov": s * COV, "colcov": COV}),
    "KroneckerNormal": lambda s: ((s * np.ones(9),), {"covs": [s * COV, COV], "sigma": s}),
    "ZeroSumNormal": lambda s: ((s,), {"shape": (2, 3), "n_zerosum_axes": 2}),
    "CAR": lambda s: ((s * np.ones(4), PATH, chance(s), s), {}),
    "ICAR": lambda s: ((PATH, s), {}),
    "LKJCholeskyCov": lambda s: ((), {"n": 3, "eta": 2, "sd_dist": pm.HalfNormal.dist(s, shape=3)}),
    "LKJCorr": lambda s: ((), {"n": 3, "eta": 2}),
    "Wishart": lambda s: ((5, COV), {}),
    "WishartBartlett": lambda s: ((), {"S": COV, "nu": 5}),
    "GaussianRandomWalk": lambda s: ((s, s), series()),
    "RandomWalk": lambda s: ((), series(innovation_dist=pm.Laplace.dist(s, s))),
    "MvGaussianRandomWalk": lambda s: ((), vector_series(cov=s * COV)),
    "MvStudentTRandomWalk": lambda s: ((), vector_series(nu=4, scale=s * COV)),
    "AR": lambda s: ((pt.stack([chance(s)]), s), series()),
    "GARCH11": lambda s: ((s, 0.3, 0.3, 1.0), {"steps": 4}),
    "EulerMaruyama": lambda s: ((0.1, lambda x, s: (-s * x, s), (s,)), series()),
}
CASES = {name: make for names, make in ARGUMENTS.items() for name in names.split()}
WITHOUT_DENSITY = {"Simulator", "Continuous", "Discrete", "Distribution", "SymbolicRandomVariable"}

# Each transform of a normal vector, with a value in its range.
TRANSFORMS = {
    "log": (transforms.log, SHARES),
    "log_exp_m1": (transforms.log_exp_m1, SHARES),
    "logodds": (transforms.logodds, SHARES),
    "circular": (transforms.circular, SHARES),
    "ordered": (transforms.ordered, SHARES),
    "simplex": (transforms.simplex, SHARES),
    "sum_to_1": (transforms.sum_to_1, SHARES),
    "Interval": (transforms.Interval(-1, 2), SHARES),
    "Chain": (transforms.Chain([transforms.log, transforms.ordered]), SHARES),
    "ZeroSumTransform": (transforms.ZeroSumTransform([-1]), SHARES - 1 / 3),
    "CholeskyCovPacked": (transforms.CholeskyCovPacked(2), SHARES),
}


def build(name):
    with pm.Model() as model:
        s = pm.LogNormal("s", 0, 0.3)
        if name in TRANSFORMS:
            transform, start = TRANSFORMS[name]
            pm.Normal("x", s, shape=3, transform=transform, initval=start)
        else:
            arguments, options = CASES[name](s)
            getattr(pm, name)("x", *arguments, **options)
    return model


def by_pymc(model, rng):
    """Return points near the start, and at each the log density, gradient and values."""
    values, start = [model.rvs_to_values[each] for each in model.free_RVs], model.initial_point(0)
    real = [each for each in values if each.dtype.startswith("float")]
    logp = model.logp()
    try:
        gradient = pm.pytensorf.gradient(pm.pytensorf.rewrite_pregrad(logp), real)
    except NotImplementedError:
        gradient = pt.zeros(0)
    outputs = [logp, gradient, *model.replace_rvs_by_values(model.free_RVs)]
    function = pm.compile(values, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
    points = [
        [start[v.name] + (v in real) * rng.normal(0, 0.2, start[v.name].shape) for v in values]
        for _ in range(5)
    ]
    rows = [
        function(*(np.asarray(x, v.dtype) for x, v in zip(p, values, strict=True))) for p in points
    ]
    flat = np.array([np.concatenate([np.ravel(each) for each in point]) for point in points])
    return flat, *map(np.array, zip(*rows, strict=True))


def compare(model, points, logp, gradient, *values):
    read = read_model(model)
    density = read.density()
    np.testing.assert_allclose(density.log_density(points), logp, rtol=1e-6, atol=1e-6)
    assert density.has_gradient == bool(gradient.size)
    if gradient.size:
        ours = density.gradient(points)[:, ~density.discrete]
        np.testing.assert_allclose(ours, gradient, rtol=1e-5, atol=1e-5)
    constrained = density.constrain(points)
    for ours, theirs in zip(constrained.values(), values, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    np.testing.assert_allclose(density.unconstrain(constrained), points, atol=1e-7)
    assert np.array_equal(np.isfinite(density.of_values(constrained)), np.isfinite(logp))
    assert density.dispersed(4, np.random.default_rng(0)).shape == (4, points.shape[1])
    assert not read.structure.observed
    assert not read.broadcasts()


def main():
    warnings.simplefilter("ignore")
    listed = [name for name in pm.distributions.__all__ if name not in WITHOUT_DENSITY]
    wrong, beyond_pymc, names = [], [], sys.argv[1:] or [*listed, *TRANSFORMS]
    for name in names:
        if name not in CASES | TRANSFORMS:
            wrong.append(f"{name} (no case is written)")
            continue
        try:
            model = build(name)
            truth = by_pymc(model, np.random.default_rng(0))
        except Exception as error:
            beyond_pymc.append(f"{name} ({type(error).__name__})")
            continue
        try:
            compare(model, *truth)
        except Exception as error:
            wrong.append(f"{name} ({type(error).__name__}: {' '.join(str(error).split())[:200]})")
    header()
    tried = len(names) - len(beyond_pymc)
    report("Read as PyMC reads them", f"{tried - len(wrong)} of {tried}", not wrong)
    report("Read wrongly, or not at all", ", ".join(wrong) or "none")
    report("PyMC itself cannot evaluate", ", ".join(beyond_pymc) or "none")


if __name__ == "__main__":
    main()
