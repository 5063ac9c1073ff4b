"""Sampling a user's model many times, from one compilation."""

import logging
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
import xarray as xr
from pytensor.gradient import NullTypeGradError

from ..errors import InputError
from .model_functions import compile_for_nutpie

Arrays = dict[str, np.ndarray]
"""Arrays by name, each with the axes (chain, draw, ...)."""

_STATISTICS = ("diverging", "energy")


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

    def tree(self, draws: int, seed: int) -> xr.DataTree:
        """Run four chains, and label them with the model's dimensions."""
        posterior, statistics = self.arrays(draws, seed, chains=4, tune=1000)
        variables = {
            name: (("chain", "draw", *self._dims(name, array.ndim - 2)), array)
            for name, array in posterior.items()
        }
        used = {dim for dims, _ in variables.values() for dim in dims}
        runs = {"chain": np.arange(4), "draw": np.arange(draws)}
        coords = {
            dim: _storable(labels)
            for dim, labels in self._model.coords.items()
            if dim in used and labels is not None
        }
        stats = {name: (("chain", "draw"), array) for name, array in statistics.items()}
        return xr.DataTree.from_dict(
            {
                "posterior": xr.Dataset(variables, runs | coords),
                "sample_stats": xr.Dataset(stats, runs),
            }
        )

    def arrays(
        self,
        draws: int,
        seed: int,
        *,
        chains: int,
        tune: int,
        cores: int | None = None,
        data: Mapping[str, np.ndarray] | None = None,
    ) -> tuple[Arrays, Arrays]:
        """Return the draws and the sampler's statistics.

        ``data`` repeats, by name, the model's shared variables that changed since compilation.
        """
        try:
            if self._compiled is None:
                return self._by_steps(draws, seed, chains, tune)
            compiled = self._compiled.with_data(**data) if data else self._compiled
            # A blocking call would swallow Ctrl-C, and return the draws so far as if complete.
            running = nutpie.sample(
                compiled,
                draws=draws,
                tune=tune,
                chains=chains,
                cores=cores,
                seed=seed,
                progress_bar=False,
                return_raw_trace=True,
                blocking=False,
            )
            values, stats = running.wait().get_arrow_trace()
        except RuntimeError as error:
            raise InputError(f"the sampler failed: {' '.join(str(error).split())}") from error
        return (
            {name: _stack(values, name, draws, compiled.shapes[name]) for name in self._names},
            {name: _stack(stats, name, draws, ()) for name in _STATISTICS},
        )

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

    def _by_steps(self, draws: int, seed: int, chains: int, tune: int) -> tuple[Arrays, Arrays]:
        step, untuned = self._steps
        step.sampling_state = untuned
        logger = logging.getLogger("pymc")
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            trace = pm.sample(
                draws,
                tune=tune,
                chains=chains,
                cores=1,
                step=step,
                model=self._model,
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
            )
        finally:
            logger.setLevel(level)
        posterior, stats = (
            {name: trace[group][name].values for name in names if name in trace[group]}
            for group, names in (("posterior", self._names), ("sample_stats", _STATISTICS))
        )
        if posterior[self._names[0]].shape[:2] != (chains, draws):
            raise KeyboardInterrupt  # PyMC returns what it has when it is interrupted.
        return posterior, stats

    def _dims(self, name: str, count: int) -> list[str]:
        given = [*(self._model.named_vars_to_dims.get(name) or ()), *[None] * count]
        return [
            dim if dim and dim not in given[:axis] else f"{name}_dim_{axis}"
            for axis, dim in enumerate(given[:count])
        ]


def _stack(chains: list[Any], name: str, draws: int, shape: tuple[int, ...]) -> np.ndarray:
    """Take one column of nutpie's tables, one to a chain, without the rows of warm-up."""
    columns = [pa.array(chain.column(name))[-draws:] for chain in chains]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.array([each.to_numpy(zero_copy_only=False).reshape(draws, *shape) for each in flat])


def _storable(labels: tuple[Any, ...]) -> np.ndarray:
    """Keep labels that are numbers, and write any others as text, which netCDF can hold."""
    numeric = all(isinstance(label, int | float | np.number) for label in labels)
    return np.array(labels if numeric else [str(label) for label in labels])
