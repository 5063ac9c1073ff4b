"""The fast route: NUTS on sufficient statistics, compiled once for each shape."""

from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
import xarray as xr
from arviz_base import from_dict

from ...aliases import Columns, Seed
from ...conjugate.dirichlet_categorical import DirichletCategorical
from ...conjugate.family import Conjugate
from ...conjugate.gamma_poisson import GammaPoisson
from ...conjugate.operations import sufficient_statistics
from ...errors import InputError
from ...gaussian.threads import one_thread_if_narrow
from ...mcmc.nuts import run_nutpie
from ...targets.model import Chains
from ...validation import as_count
from ..model.sampling import compile_for_nutpie, run_steps
from .discrete import Proportions, Rate
from .labels import dimensions, prepare
from .standardised import Standardised, factors

Coordinates = Standardised | Proportions | Rate

_compiled: dict[Hashable, Any] = {}


def sample(
    prior: Conjugate,
    x: Any,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 300,
    seed: Seed = None,
    sampler: Literal["nutpie", "pymc"] = "nutpie",
) -> xr.DataTree:
    """Draw from the posterior by NUTS, at a cost that does not depend on the number of rows.

    The model is prior times likelihood, with the density of ``build_model(prior, x)``, in
    standardised coordinates. nutpie compiles it once for each number of columns, and reuses it for
    other data and priors.

    Parameters
    ----------
    prior : one of the conjugate families
    x : array, data frame or GaussianStats; (X, y) for a regression
        Labels and counts are a column, or {value: number of rows}.
    draws, chains, tune : int
        Each chain takes ``tune`` steps that are discarded, and then ``draws``.
    seed : int, optional
        The same seed gives the same draws, with the same versions of the libraries.
    sampler : {"nutpie", "pymc"}
        "pymc" is PyMC's own NUTS, which is slower.

    Returns
    -------
    xarray.DataTree
        With the groups ``posterior`` and ``sample_stats``.

    Warns
    -----
    EstimationWarning
        If the prior conflicts with the data.
    """
    summary, columns = prepare(prior, x)
    run = sample_arrays(
        prior, summary, draws=draws, chains=chains, tune=tune, seed=seed, sampler=sampler
    )
    return as_tree(prior, columns, run)


def as_tree(prior: Conjugate, columns: Columns | None, run: Chains) -> xr.DataTree:
    """Label the results of ``sample_arrays`` as ArviZ expects."""
    dims, coords = dimensions(prior, columns)
    return from_dict(run._asdict(), dims=dims, coords=coords, check_conventions=False)


def sample_arrays(
    prior: Conjugate,
    x: Any,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 300,
    seed: Seed = None,
    sampler: str = "nutpie",
) -> Chains:
    """Do the work of ``sample``, and return the draws and the sampler's statistics as arrays."""
    if sampler not in _SAMPLERS:
        raise InputError(f"sampler must be one of {list(_SAMPLERS)}, not {sampler!r}")
    settings = {
        "draws": as_count(draws, "draws"),
        "chains": as_count(chains, "chains"),
        "tune": as_count(tune, "tune", least=10),
        "seed": int(np.random.default_rng(seed).integers(1, 2**31)),
    }
    with one_thread_if_narrow(prior.dim):
        problem = coordinates(prior, sufficient_statistics(prior, x))
        run = _SAMPLERS[sampler](problem, **settings)
        points = run.posterior["standardised"]
        # A family has its coefficients first, and then its noise if that is unknown.
        posterior = {
            name: values.reshape(chains, draws, *shape)
            for (name, shape), values in zip(
                prior.variables.items(), problem.to_natural(points), strict=False
            )
        }
    return Chains(posterior, run.sample_stats)


def coordinates(prior: Conjugate, summary: Any) -> Coordinates:
    """Write a family and its data as a model in coordinates of unit scale."""
    if isinstance(prior, DirichletCategorical):
        return Proportions.of(prior, summary)
    if isinstance(prior, GammaPoisson):
        return Rate.of(prior, summary)
    return Standardised.of(factors(prior, summary))


def _by_nutpie(problem: Coordinates, **settings: int) -> Chains:
    if problem.layout not in _compiled:
        _compiled[problem.layout] = compile_for_nutpie(problem.model())
    compiled = _compiled[problem.layout].with_data(numbers=problem.numbers())
    return run_nutpie(compiled, ["standardised"], **settings)


def _by_pymc(problem: Coordinates, **settings: int) -> Chains:
    return run_steps(problem.model(), ["standardised"], None, **settings)


_SAMPLERS = {"nutpie": _by_nutpie, "pymc": _by_pymc}
