"""Which of four checks catches each of some realistic mistakes, on the same 4 × 1,000 draws.

- Ours catches a mistake if ``pe.check`` says "disagree", or warns of the model or its gradient.
- Diagnostics do if any R-hat exceeds 1.01 or any transition diverged.
- Pareto k̂ does if it exceeds 0.7. Only an approximation with a known density has one.
- The tolerance of PyMC's own sampler tests does if a mean or a variance is off by more than 10%
  plus 0.05. It is given the analyst's closed form, or else the exact posterior, if there is one.
"""

import argparse
import runpy
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from arviz_stats.base import array_stats
from scipy import stats

import ppl_estimation as pe
from ppl_estimation.checking.examination import examine
from ppl_estimation.pymc_backend.model.sampling import ModelSampler
from ppl_estimation.targets.exact import variables_of
from ppl_estimation.verdict.draws import as_arrays, as_draws, divergent
from ppl_estimation.verdict.exact.marginals import as_reference

MODELS = Path(__file__).parents[1] / "models"
CHAINS, DRAWS, WARM_UP = 4, 1000, 200
X = np.random.default_rng(0).normal(3, 2, size=12)
COUNTS = np.random.default_rng(0).poisson(4, size=30)
PRIOR = pe.NormalInverseGamma(mean=0, kappa=1, alpha=3, beta=4)
POSTERIOR = PRIOR.update(X)
LEAST_MISTAKES = 12


class Case(NamedTuple):
    model: pm.Model
    closed_form: Any = None
    sampler: Any = None
    """A function of a seed. By default it is NUTS."""
    method: str = "auto"


def from_file(name):
    names = runpy.run_path(MODELS / f"{name}.py")
    return Case(names["model"], names.get("closed_form"))


@cache
def mean_model(noise_sd=2.0, column=False):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5)
        residuals = (X[:, None] if column else X) - mu * np.ones(len(X))
        pm.Potential("x", pm.logp(pm.Normal.dist(0, noise_sd), residuals))
    return model


def mean_posterior(noise_sd=2.0, prior_precision=1 / 25, power=0.5):
    precision = prior_precision + len(X) / noise_sd**2
    return {"mu": stats.norm(X.sum() / noise_sd**2 / precision, precision**-power)}


def rate_model(rate):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, rate), observed=COUNTS)
    return Case(model, {"rate": stats.gamma(2 + COUNTS.sum(), scale=1 / (0.5 + len(COUNTS)))})


@cache
def variance_model():
    return pe.build_model(PRIOR, X)


def gibbs(seed, *, extra_shape=0.5, stale=False, keep_warm_up=False):
    """Alternate between the two conditionals of the variance model."""
    rng, kappa = np.random.default_rng(seed), PRIOR.kappa + len(X)
    mu, sigma2, rows = np.full(CHAINS, 30.0), np.ones(CHAINS), []
    for _ in range(WARM_UP + DRAWS):
        squares = ((X[:, None] - mu) ** 2).sum(axis=0) + PRIOR.kappa * mu**2
        shape = PRIOR.alpha + len(X) / 2 + extra_shape
        old, sigma2 = sigma2, (PRIOR.beta + squares / 2) / rng.gamma(shape, size=CHAINS)
        mu = rng.normal(X.sum() / kappa, np.sqrt((old if stale else sigma2) / kappa))
        rows.append((mu, sigma2))
    kept = rows[:DRAWS] if keep_warm_up else rows[WARM_UP:]
    return dict(zip(("mu", "sigma2"), np.transpose(kept, (1, 2, 0)), strict=True))


def metropolis(seed, *, jacobian=1):
    """Walk in the logarithm of the rate model's parameter."""
    rng, at, rows = np.random.default_rng(seed), np.ones(CHAINS), []

    def log_density(log_rate):
        return (1 + COUNTS.sum() + jacobian) * log_rate - (0.5 + len(COUNTS)) * np.exp(log_rate)

    for _ in range(WARM_UP + DRAWS):
        to = at + rng.normal(0, 0.2, CHAINS)
        at = np.where(np.log(rng.random(CHAINS)) < log_density(to) - log_density(at), to, at)
        rows.append(np.exp(at))
    return {"rate": np.transpose(rows[WARM_UP:])}


def langevin(seed):
    """Follow the mean model's gradient, with noise and with no accept step."""
    rng, target = np.random.default_rng(seed), mean_posterior()["mu"]
    mean, step, at, rows = target.mean(), 0.4 * target.var(), np.zeros(CHAINS), []
    for _ in range(WARM_UP + DRAWS):
        at = at - 0.4 * (at - mean) + rng.normal(0, np.sqrt(2 * step), CHAINS)
        rows.append(at)
    return {"mu": np.transpose(rows[WARM_UP:])}


def independent(marginals, seed):
    rng = np.random.default_rng(seed)
    return {name: each.rvs((CHAINS, DRAWS), random_state=rng) for name, each in marginals.items()}


def right():
    yield "NUTS, conjugate model", Case(variance_model(), POSTERIOR)
    yield "NUTS, non-centred eight schools", from_file("eight_schools_noncentered")
    yield "Gibbs", Case(variance_model(), POSTERIOR, gibbs)
    yield "Metropolis", rate_model(0.5)._replace(sampler=metropolis)


def in_models():
    yield "A variance given as an sd", Case(mean_model(4.0), mean_posterior())
    yield "A gamma prior's scale given as its rate", rate_model(2.0)
    yield "A prior on σ in place of σ²", from_file("midge_prior_on_sigma")
    yield (
        "A column of data broadcast against a row",
        Case(mean_model(column=True), mean_posterior()),
    )
    yield "A variance as an sd, with no closed form", Case(mean_model(4.0))
    yield "The same slip in model and closed form", Case(mean_model(4.0), mean_posterior(4.0))


def in_derivations():
    yield "n − 1 for n, with 500 rows", from_file("wrong_derivation")
    yield "A variance passed to SciPy as a scale", Case(mean_model(), mean_posterior(power=1))
    yield "The prior left out", Case(mean_model(), mean_posterior(prior_precision=0))
    beta = PRIOR.beta + len(X) * X.var() / 2
    lacking = pe.NormalInverseGamma(POSTERIOR.mean, POSTERIOR.kappa, POSTERIOR.alpha, beta)
    yield "The prior mean's term left out of β", Case(variance_model(), lacking)
    student = POSTERIOR.marginal("mu")
    normal = {"mu": stats.norm(student.mean(), student.std())}
    yield "A normal in place of Student's t", Case(variance_model(), normal)


def in_samplers():
    of_variance = partial(Case, variance_model(), POSTERIOR)
    marginals = {name: POSTERIOR.marginal(name) for name in POSTERIOR.variables}
    yield "NUTS in the centred funnel", from_file("eight_schools_centered")
    yield "Gibbs with a shape too small by ½", of_variance(partial(gibbs, extra_shape=0))
    yield "Gibbs that conditions on a stale value", of_variance(partial(gibbs, stale=True))
    yield "Warm-up left in", of_variance(partial(gibbs, keep_warm_up=True))
    yield "Each variable drawn from its marginal", of_variance(partial(independent, marginals))
    yield "Langevin with no accept step", Case(mean_model(), mean_posterior(), langevin)
    no_jacobian = partial(metropolis, jacobian=0)
    yield "Metropolis with no Jacobian (0.09 sd)", rate_model(0.5)._replace(sampler=no_jacobian)


def gaussian_fit(name, mean, sd, log_density, seed):
    """Draw from independent normals, and record their density beside the model's."""
    z = np.random.default_rng(seed).standard_normal((CHAINS, DRAWS, len(mean)))
    x, runs = mean + sd * z, ("chain", "draw")
    densities = {"log_q": (runs, -np.sum(z**2, axis=2) / 2), "log_p": (runs, log_density(x))}
    groups = {"posterior": {name: ((*runs, f"{name}_dim_0"), x)}, "sample_stats": densities}
    return xr.DataTree.from_dict({key: xr.Dataset(each) for key, each in groups.items()})


def mean_field(correlation):
    """The best diagonal Gaussian, in the sense of ADVI, has the conditional variances."""
    cov = [[1, correlation], [correlation, 1]]
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), cov=np.array(cov))
    density = stats.multivariate_normal(cov=cov).logpdf
    fit = partial(gaussian_fit, "x", np.zeros(2), np.sqrt(1 - correlation**2), density)
    return Case(model, sampler=fit, method="density")


def laplace():
    """The logarithm of a Gamma(5) variable has its mode at log 5, and a curvature of 5 there."""
    with pm.Model() as model:
        x = pm.Flat("x", shape=1)
        pm.Potential("density", 5 * x - pm.math.exp(x))
    fit = partial(gaussian_fit, "x", np.log([5]), 5**-0.5, lambda x: (5 * x - np.exp(x))[..., 0])
    return Case(model, sampler=fit, method="density")


def one_mode(distance, sd):
    with pm.Model() as model:
        x = pm.Flat("x", shape=5)
        modes = [pm.logp(pm.Normal.dist(*each), x).sum() for each in ((0, 1), (distance, sd))]
        pm.Potential("density", pm.math.logaddexp(np.log(0.7) + modes[0], np.log(0.3) + modes[1]))

    def sampler(seed):
        return {"x": np.random.default_rng(seed).standard_normal((CHAINS, DRAWS, 5))}

    return Case(model, sampler=sampler, method="density")


def custom_generator():
    with pm.Model() as model:
        pm.CustomDist(
            "x",
            pm.Normal("mu", 0, 5),
            logp=lambda x, mu: pm.logp(pm.Normal.dist(mu, 2), x),
            random=lambda mu, rng, size: rng.normal(mu, 4, size),
            observed=X,
        )
    return Case(model, method="density")


def by_density():
    of_mean = partial(independent, mean_posterior())
    mean, variance = mean_posterior()["mu"].stats()
    halved = pe.LogDensity(
        lambda v: -((v["mu"] - mean) ** 2) / (2 * variance),
        lambda v: {"mu": (mean - v["mu"]) / (2 * variance)},
        vectorized=True,
    )
    yield "A column broadcast, with no closed form", Case(mean_model(column=True), method="density")
    yield "A gradient that is half the density's", Case(halved, sampler=of_mean)
    yield "A CustomDist whose random is not its logp", custom_generator()
    yield "Mean-field, at a correlation of 0.9", mean_field(0.9)
    yield "Mean-field, at a correlation of 0.5", mean_field(0.5)
    yield "Laplace, on a skewed posterior", laplace()
    yield "A missed mode with 30% of the mass", one_mode(8, 1)
    yield "The same, 100 times narrower", one_mode(8, 0.01)


def diagnostics_object(draws):
    r_hats = [
        array_stats.rhat(each.to_numpy(), chain_axis=0, draw_axis=1)
        for each in draws.posterior.values()
    ]
    return bool(np.any(divergent(draws))) or max(map(np.max, r_hats)) > 1.01


def tolerance_objects(arrays, expected):
    return not all(
        np.allclose(getattr(expected.marginal(name), of)() ** power, sampled, rtol=0.1, atol=0.05)
        for name, each in arrays.items()
        for of, power, sampled in (("mean", 1, each.mean((0, 1))), ("std", 2, each.var((0, 1))))
    )


def tally(case, seeds):
    sample = case.sampler or partial(ModelSampler(case.model).tree, DRAWS)
    runs, counts = [sample(seed) for seed in seeds], Counter()
    check = partial(examine, case.model, case.closed_form, seed=0, method=case.method)
    # A closed form and an exact posterior do not depend on the draws, so they are made once.
    found = check(runs[0])
    for draws in runs:
        verdict, read = found.verdict, as_draws(draws, None)
        if found.reference is None:
            verdict = check(draws).verdict
        else:
            expected = as_reference(case.closed_form or found.exact)
            arrays = as_arrays(read, variables_of(expected))
            counts["tolerance"] += tolerance_objects(arrays, expected)
            if verdict.cause != "closed_form":
                verdict = pe.validate(draws, found.reference)
        is_warned = bool(found.of_model.warnings) or "The gradient for" in str(verdict)
        counts["ours"] += is_warned or verdict.status == "disagree"
        counts["inconclusive"] += verdict.status == "inconclusive"
        counts["diagnostics"] += diagnostics_object(read)
        counts["pareto_k"] += verdict.diagnostics.get("pareto_k", 0) > 0.7
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(1, 1 + parser.parse_args().seeds)
    columns = ("ours", "inconclusive", "diagnostics", "pareto_k", "tolerance")
    warnings.simplefilter("ignore", pe.EstimationWarning)
    mistakes, caught = 0, Counter()
    for cases in (by_density, in_models, in_derivations, in_samplers, right):
        title = f"{cases.__name__.replace('_', ' ').capitalize()}, of {len(seeds)} runs"
        print(f"\n{title:<44}{''.join(f'{each:>14}' for each in columns)}")
        for name, case in cases():
            counts = tally(case, seeds)
            print(f"{name:<44}{''.join(f'{counts[each]:>14}' for each in columns)}", flush=True)
            if cases is not right:
                mistakes += 1
                caught.update(each for each in columns if counts[each] > len(seeds) / 2)
    print(
        f"\nCaught in most runs: {caught['ours']} by us, {caught['diagnostics']} by "
        f"diagnostics, {caught['pareto_k']} by k̂ and {caught['tolerance']} by the tolerance, "
        f"of {mistakes} mistakes.\n"
        f"Target: a table of {LEAST_MISTAKES}: {'met' if mistakes >= LEAST_MISTAKES else 'MISSED'}"
    )


if __name__ == "__main__":
    main()
