"""The fast route: NUTS on sufficient statistics, compiled once for each shape."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import xarray as xr
from arviz_base import from_dict

from ..conjugate.family import Conjugate
from ..errors import InputError
from ..gaussian.arrays import Array, Seed, as_count
from ..gaussian.threads import one_thread_if_narrow
from .labels import dimensions, prepare
from .model_functions import compile_for_nutpie
from .standardised import Layout, Standardised, factors

Chains = dict[str, Any]
"""Arrays of shape (chain, draw, ...), by name."""

_STATISTICS = ("diverging", "energy", "n_steps")
_compiled: dict[Layout, Any] = {}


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
    with one_thread_if_narrow(getattr(prior, "dim", 1)):
        summary, columns = prepare(prior, x)
    posterior, statistics = sample_arrays(
        prior, summary, draws=draws, chains=chains, tune=tune, seed=seed, sampler=sampler
    )
    return as_tree(prior, columns, posterior, statistics)


def as_tree(
    prior: Conjugate, columns: tuple[str, ...] | None, posterior: Chains, statistics: Chains
) -> xr.DataTree:
    """Label the results of ``sample_arrays`` as ArviZ expects."""
    dims, coords = dimensions(prior, columns)
    groups = {"posterior": posterior, "sample_stats": statistics}
    return from_dict(groups, dims=dims, coords=coords, check_conventions=False)


def sample_arrays(
    prior: Conjugate,
    x: Any,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 300,
    seed: Seed = None,
    sampler: str = "nutpie",
) -> tuple[Chains, Chains]:
    """Do the work of ``sample``, and return the draws and the sampler's statistics as arrays."""
    if sampler not in _SAMPLERS:
        raise InputError(f"sampler must be one of {list(_SAMPLERS)}, not {sampler!r}")
    settings = {
        "draws": as_count(draws, "draws"),
        "chains": as_count(chains, "chains"),
        "tune": as_count(tune, "tune", least=10),
    }
    with one_thread_if_narrow(prior.dim):
        summary = prior._summarise(x)
        prior.update(summary)._require_proper()
        problem = Standardised.of(factors(prior, summary))
        points, statistics = _SAMPLERS[sampler](
            problem, int(np.random.default_rng(seed).integers(1, 2**31)), settings
        )
        # A family has its coefficients first, and then its noise if that is unknown.
        posterior = {
            name: values.reshape(chains, draws, *shape)
            for (name, shape), values in zip(
                prior.variables.items(), problem.to_natural(points), strict=False
            )
        }
    return posterior, statistics


def _by_nutpie(problem: Standardised, seed: int, settings: dict[str, int]) -> tuple[Array, Chains]:
    if problem.layout not in _compiled:
        _compiled[problem.layout] = compile_for_nutpie(problem.model())
    compiled = _compiled[problem.layout].with_data(numbers=problem.numbers())
    running = nutpie.sample(
        compiled, seed=seed, progress_bar=False, return_raw_trace=True, blocking=False, **settings
    )
    try:
        trace = running.wait()
    except KeyboardInterrupt:
        # Left to itself, nutpie would return the draws so far as if they were all.
        running.cancel()
        raise
    points, statistics = trace.get_arrow_trace()

    def column(batches: Any, name: str) -> Array:
        cells = [pa.array(batch.column(name))[settings["tune"] :] for batch in batches]
        cells = [cell.flatten() if hasattr(cell, "flatten") else cell for cell in cells]
        return np.stack([cell.to_numpy(zero_copy_only=False) for cell in cells])

    vectors = column(points, "standardised").reshape(settings["chains"], settings["draws"], -1)
    return vectors, {name: column(statistics, name) for name in _STATISTICS}


def _by_pymc(problem: Standardised, seed: int, settings: dict[str, int]) -> tuple[Array, Chains]:
    with _quiet():
        trace = pm.sample(
            model=problem.model(),
            nuts_sampler="pymc",
            random_seed=seed,
            cores=1,
            progressbar=False,
            compute_convergence_checks=False,
            **settings,
        )
    statistics = {name: trace["sample_stats"][name].values for name in _STATISTICS}
    return trace["posterior"]["standardised"].values, statistics


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


_SAMPLERS: dict[str, Callable[..., tuple[Array, Chains]]] = {"nutpie": _by_nutpie, "pymc": _by_pymc}
