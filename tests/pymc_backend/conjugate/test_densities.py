"""Both routes have the density prior × likelihood, and so have the same density."""

import numpy as np
import pytest

import ppl_estimation as pe
from ppl_estimation.pymc_backend.conjugate.sampling import model_of

pytestmark = pytest.mark.both_stacks

UNCOMPILED = {"mode": "FAST_COMPILE", "on_unused_input": "ignore"}


def as_function(model, outputs):
    """Evaluate the log density, and other outputs, at a vector of unconstrained values."""
    start = model.initial_point()
    outputs = [model.logp(), *model.replace_rvs_by_values(outputs)]
    function = model.compile_fn(outputs, inputs=model.value_vars, **UNCOMPILED)
    ends = np.cumsum([value.size for value in start.values()])

    def evaluate(vector):
        parts = zip(start.items(), np.split(vector, ends[:-1]), strict=True)
        return function({name: part.reshape(value.shape) for (name, value), part in parts})

    return evaluate, ends[-1]


def generative_route(prior, data):
    model = pe.build_model(prior, data)
    return as_function(model, [model[name] for name in prior.variables])


def fast_route(prior, data):
    problem = model_of(prior).reparameterise(prior, prior._summarise(data))
    log_density, size = as_function(problem.model(), [])

    def evaluate(vector):
        natural = zip(problem.to_natural(vector), prior.variables.values(), strict=False)
        return [*log_density(vector), *(value.reshape(shape) for value, shape in natural)]

    return evaluate, size


def differences_from_scipy(route, case):
    """Carry a route's density to the named variables, by a numerical Jacobian."""
    evaluate, size = route

    def distinct(vector):
        values = evaluate(vector)[1:]
        return np.hstack([v[np.tril_indices(len(v))] if v.ndim == 2 else v for v in values])[:size]

    for vector in np.random.default_rng(1).normal(size=(4, size)):
        log_density, *values = evaluate(vector)
        jacobian = [
            (distinct(vector + h) - distinct(vector - h)) / 2e-5 for h in np.eye(size) / 1e5
        ]
        carried = log_density - np.linalg.slogdet(jacobian)[1]
        yield carried - case.log_prior(*values) - case.log_likelihood(*values)


@pytest.mark.parametrize("route", [generative_route, fast_route])
def test_the_density_is_prior_times_likelihood(route, case):
    differences = list(differences_from_scipy(route(case.prior, case.data), case))
    assert np.ptp(differences) < 1e-6
    if route is generative_route and case.prior.is_proper:
        assert differences[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("route", [generative_route, fast_route])
def test_a_rounded_nu_would_be_noticed(route, cases):
    case = cases["inverse_wishart"]
    rounded = pe.NormalInverseWishart(case.prior.mean, case.prior.kappa, 7, case.prior.psi)
    assert np.ptp(list(differences_from_scipy(route(rounded, case.data), case))) > 0.01
