import arviz
import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppl_estimation as pe

PROPER = ["normal", "mv_normal", "inverse_gamma", "inverse_wishart", "regression"]


def uncompiled():
    """Options that save compiling. Each call needs its own, because PyMC 5 alters them."""
    return {"compile_kwargs": {"mode": "FAST_COMPILE"}}


def as_trace(draws):
    """Hold draws as this version of PyMC does."""
    if pm.__version__.startswith("5."):
        return arviz.from_dict(posterior=draws)
    return arviz.from_dict({"posterior": draws})


def posterior_draws(model, prior, exact):
    """Give exact draws of the model's free variables, which spares sampling it uncompiled."""
    draws = exact.sample(300, 0)
    if "cov" in draws:
        bartlett = np.linalg.solve(np.linalg.cholesky(draws["cov"]), np.linalg.cholesky(prior.psi))
        draws["bartlett_squares"] = np.diagonal(bartlett, axis1=1, axis2=2) ** 2
        draws["bartlett_lower"] = bartlett[:, 1, :1]
    free = {variable.name: draws[variable.name] for variable in model.free_RVs}
    return as_trace({name: x.reshape(2, 150, *x.shape[1:]) for name, x in free.items()})


@pytest.mark.parametrize("name", PROPER)
def test_the_usual_pymc_workflow(name, cases):
    prior, data, *_ = cases[name]
    with pe.build_model(prior, data) as model:
        gradient = model.compile_dlogp(mode="FAST_COMPILE")(model.initial_point())
        assert np.isfinite(gradient).all()
        few = posterior_draws(model, prior, prior.update(data))
        pm.compute_log_likelihood(few, progressbar=False, **uncompiled())
        new = pm.sample_posterior_predictive(few, random_seed=0, progressbar=False, **uncompiled())

    observed = model.observed_RVs[0].name
    assert new["posterior_predictive"][observed].dims[:3] == ("chain", "draw", "row")

    def held_out(at):
        rest = np.arange(12) != at
        if name == "regression":
            design, y = data
            return prior.update((design[rest], y[rest])).predictive(design[at]).logpdf(y[at])
        return prior.update(data[rest]).predictive().logpdf(data[at])

    # The Monte Carlo error of the sum is about 0.2. A missing row would change it by more than 1.
    loo = arviz_stats.loo(few.to_datatree() if hasattr(few, "to_datatree") else few)
    assert loo.elpd == pytest.approx(sum(map(held_out, range(12))), abs=0.8)


@pytest.mark.parametrize("name", PROPER)
def test_the_prior_predictive_draws_from_the_prior(name, cases):
    prior, data, *_ = cases[name]
    drawn = pm.sample_prior_predictive(
        1500, model=pe.build_model(prior, data), random_seed=0, **uncompiled()
    )
    assert pe.validate(dict(drawn["prior"].data_vars), prior, alpha=0.001)
    assert not pe.validate(dict(drawn["prior"].data_vars), prior.update(data), alpha=0.001)


def test_nuts_moves_through_the_bartlett_factor(cases):
    options = {"random_seed": 0, "chains": 1, "progressbar": False, **uncompiled()}
    with pe.build_model(*cases["inverse_wishart"][:2]):
        step = pm.NUTS(max_treedepth=2, early_max_treedepth=2, **uncompiled())
        trace = pm.sample(10, tune=20, step=step, compute_convergence_checks=False, **options)
    assert np.ptp(trace["posterior"]["cov"].values, axis=1).all()


def test_the_wishart_scale_is_not_taken_for_its_inverse():
    psi = np.array([[4.0, 3.0], [3.0, 9.0]])
    model = pe.build_model(pe.NormalInverseWishart([0, 0], 1, 10, psi), [[0.1, 0.2]])
    draws = pm.draw(model["cov"], 2000, random_seed=0, mode="FAST_COMPILE")
    assert (np.abs(draws.mean(axis=0) - psi / 7) < 4 * stats.sem(draws)).all()


def test_dimensions_carry_the_names_of_the_columns(cases):
    prior, rows, *_ = cases["inverse_wishart"]
    model = pe.build_model(prior, pd.DataFrame(rows, columns=["a/b", "<i>"]))
    assert model.coords["column"] == ("a/b", "<i>")
    assert tuple(model.named_vars_to_dims["cov"]) == ("column", "column_bis")
    assert tuple(model.named_vars_to_dims["x"]) == ("row", "column")


def test_statistics_are_refused(cases):
    prior, rows, *_ = cases["inverse_wishart"]
    with pytest.raises(pe.InputError, match="needs the rows"):
        pe.build_model(prior, pe.GaussianStats.from_data(rows))
