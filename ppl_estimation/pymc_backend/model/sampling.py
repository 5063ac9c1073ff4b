"""Sampling a user's model many times, from one compilation."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import xarray as xr
from pytensor.gradient import NullTypeGradError

from ...aliases import Values
from ...errors import InputError
from ...mcmc.nuts import STATISTICS, can_start, run_nutpie
from ...progress import log_level
from ...targets.model import REFIT_CHAINS, Chains
from ..graph.evaluator import evaluate
from .variables import initial_point, with_transforms

_REFIT_TUNE = 400
"""Tuning draws for each simulated data set: nutpie's own default."""


def compile_for_nutpie(model: pm.Model, **options: Any) -> Any:
    """Compile a model with strict arithmetic, so that a seed fixes its draws.

    With fast math, freshly compiled code rounds differently from code read from the disk cache.
    """
    with pytensor.config.change_flags(numba__fastmath=False):
        return nutpie.compile_pymc_model(model, **options)


def require_model(model: Any) -> None:
    """Refuse anything but a PyMC model with something to infer."""
    if not isinstance(model, pm.Model):
        raise InputError(f"model must be a pm.Model, not {type(model).__name__}")
    if not model.free_RVs:
        raise InputError("model has no free variables, so there is no posterior to check")


class ModelSampler:
    """Draws by nutpie's NUTS, or by PyMC's step methods where the model has no gradient.

    The model is compiled on first use.
    """

    def __init__(self, model: pm.Model, *, deterministics: bool = True) -> None:
        self._model = model
        kept = model.free_RVs + (model.deterministics if deterministics else [])
        self._names = [variable.name for variable in kept]

    def arrays(
        self, *, data: Values | None = None, cores: int | None = None, **settings: int
    ) -> Chains:
        """Sample with some ``draws``, ``chains``, ``tune`` and ``seed``.

        ``data`` repeats, by name, the model's shared variables that changed since compilation.
        """
        if self._compiled is None:
            step, untuned = self._steps
            step.sampling_state = untuned
            return run_steps(self._model, self._names, step, **settings)
        compiled = self._compiled.with_data(**data) if data else self._compiled
        if not can_start(compiled, settings["seed"]):
            raise InputError(f"no chain can start: {_why_no_start(self._model)}")
        return run_nutpie(compiled, self._names, cores=cores, **settings)

    @cached_property
    def _compiled(self) -> Any:
        if self._model.discrete_value_vars:
            return None
        try:
            return compile_for_nutpie(self._model, var_names=self._names)
        except (NotImplementedError, NullTypeGradError):
            return None

    @cached_property
    def _steps(self) -> tuple[Any, Any]:
        """Return the step methods that PyMC would choose, and their state before any tuning."""
        mcmc = pm.sampling.mcmc
        step = mcmc.instantiate_steppers(self._model, *mcmc.assign_step_methods(self._model))
        step = pm.CompoundStep(step) if isinstance(step, list) else step
        return step, step.sampling_state


def _why_no_start(model: pm.Model) -> str:
    """Name the terms of the density, or else of its gradient, that are not finite at the start."""
    start, terms = initial_point(model), model.basic_RVs + model.potentials
    found = zip(terms, evaluate(model.logp(terms, sum=False), start), strict=True)
    if names := [each.name for each, logp in found if not np.isfinite(logp).all()]:
        return (
            f"the log density of {', '.join(names)} is not finite at the initial point, or near "
            "it. Look for data outside a distribution's support or a parameter outside its range, "
            "or set initval"
        )
    values = [model.rvs_to_values[each] for each in model.free_RVs]
    logp = pm.pytensorf.rewrite_pregrad(model.logp())
    gradients = evaluate(pytensor.grad(logp, values, disconnected_inputs="ignore"), start)
    found = zip(model.free_RVs, gradients, strict=True)
    if names := [each.name for each, gradient in found if not np.isfinite(gradient).all()]:
        return (
            f"the gradient with respect to {', '.join(names)} is not finite at the initial point, "
            "or near it. Look for a power, a root or a log of 0, also in a branch that a switch "
            "does not take"
        )
    return (
        "the log density is finite at the initial point, but the sampler can use no point near "
        "it. Give each bounded variable a transform that keeps it within its bounds"
    )


class Refitter:
    """Fits a model to one data set after another, which its sampler reads from shared variables."""

    def __init__(self, model: pm.Model, observed: Values) -> None:
        self._slots = {n: pytensor.shared(x, name=f"simulated {n}") for n, x in observed.items()}
        twin = with_transforms(model, {})
        for variable in twin.observed_RVs:
            slot = variable.type.filter_variable(self._slots[variable.name])
            twin.rvs_to_values[variable], twin.values_to_rvs[slot] = slot, variable
        self._sampler = ModelSampler(twin, deterministics=False)

    def fit(self, data: Values, draws: int, seed: int) -> Chains:
        """Run short chains, one after the other."""
        for name, slot in self._slots.items():
            slot.set_value(data[name])
        changed = {slot.name: data[name] for name, slot in self._slots.items()}
        return self._sampler.arrays(
            draws=draws, seed=seed, chains=REFIT_CHAINS, tune=_REFIT_TUNE, cores=1, data=changed
        )


def labelled(model: pm.Model, chains: Chains) -> xr.DataTree:
    """Give draws the model's dimensions and coordinates."""
    variables = {
        name: (("chain", "draw", *_dims(model, name, array.ndim - 2)), array)
        for name, array in chains.posterior.items()
    }
    used = {dim for dims, _ in variables.values() for dim in dims}
    count, length, *_ = next(iter(chains.posterior.values())).shape
    runs = {"chain": np.arange(count), "draw": np.arange(length)}
    coords = {
        dim: _storable(labels)
        for dim, labels in model.coords.items()
        if dim in used and labels is not None
    }
    stats = {name: (("chain", "draw"), array) for name, array in chains.sample_stats.items()}
    return xr.DataTree.from_dict(
        {"posterior": xr.Dataset(variables, runs | coords), "sample_stats": xr.Dataset(stats, runs)}
    )


def _dims(model: pm.Model, name: str, count: int) -> list[str]:
    given = [*(model.named_vars_to_dims.get(name) or ()), *[None] * count]
    return [
        dim if dim and dim not in given[:axis] else f"{name}_dim_{axis}"
        for axis, dim in enumerate(given[:count])
    ]


def run_steps(
    model: pm.Model, names: Sequence[str], step: Any, *, seed: int, **settings: int
) -> Chains:
    """Sample with PyMC's own step methods: those given, or else its NUTS."""
    try:
        with log_level("pymc", logging.ERROR):
            trace = pm.sample(
                model=model,
                step=step,
                nuts_sampler="pymc",
                cores=1,
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
                **settings,
            )
    except RuntimeError as error:
        raise InputError(f"the sampler failed: {' '.join(str(error).split())}") from error
    posterior, statistics = (
        {name: trace[group][name].values for name in wanted if name in trace[group]}
        for group, wanted in (("posterior", names), ("sample_stats", STATISTICS))
    )
    if posterior[names[0]].shape[:2] != (settings["chains"], settings["draws"]):
        raise KeyboardInterrupt  # PyMC returns what it has when it is interrupted.
    return Chains(posterior, statistics)


def _storable(labels: tuple[Any, ...]) -> np.ndarray:
    """Keep labels that are numbers, and write any others as text, which netCDF can hold."""
    numeric = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels if numeric else [str(label) for label in labels])
