"""A PyMC model as an experiment: simulating data from it, and fitting those data."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms
from pymc.variational.minibatch_rv import MinibatchRandomVariable

from ..aliases import Array, Values
from ..errors import InputError
from ..samplers import Chains
from .functions import INTERPRETED, model_variables, pointwise, unconstrained
from .sampling import ModelSampler

CHAINS = 2
_TUNE = 400

Simulator = Callable[[], tuple[Values, Any]]
"""Each call returns true values from the prior, and data that were simulated from them."""


class ModelExperiment:
    """Holds the model pickled until it is used, so that it can be sent to a worker."""

    def __init__(self, model: pm.Model) -> None:
        if not model.observed_RVs:
            raise InputError("model has no observed variable, so it cannot simulate data")
        if model.potentials:
            raise InputError(
                f"simulation would ignore the potential {model.potentials[0].name!r}; to "
                "calibrate, write it as a distribution"
            )
        for variable in model.basic_RVs:
            if isinstance(variable.owner.op, MinibatchRandomVariable):
                raise InputError(
                    f"simulation would ignore the total_size of {variable.name!r}, which scales "
                    "its log density; to calibrate, leave it out"
                )
        for variable in model.free_RVs:
            if isinstance(variable.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type):
                raise InputError(
                    f"calibration draws from the prior, so {variable.name!r} needs a proper one"
                )
        # PyMC cannot copy a model that has initial values, nor joblib pickle any.
        self._pickled = cloudpickle.dumps(model)
        self.variables = model_variables(model)

    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        model = self._copy()
        free, observed = model.free_RVs, model.observed_RVs
        outputs = [*free, *observed, *unconstrained(model)]
        draw = pm.compile([], outputs, random_seed=seed.generate_state(4), mode=INTERPRETED)

        def simulate() -> tuple[Values, Any]:
            results = iter(draw())
            truth = {variable.name: np.array(next(results))[None] for variable in free}
            data = {variable.name: np.array(next(results)) for variable in observed}
            # A transform such as `ordered` narrows the prior for the sampler, but not here.
            for name, value in zip(truth, results, strict=True):
                if np.isnan(value).any():
                    raise InputError(
                        f"the prior gave a value of {name} that its transform excludes"
                    )
            return truth, data

        try:
            with np.errstate(all="ignore"):
                draw()
        except NotImplementedError as error:
            raise InputError(f"model cannot simulate data: {error}") from error
        except ValueError:
            pass  # Particular to these values, so it is counted if it recurs in a replicate.
        return simulate

    def _copy(self) -> pm.Model:
        return cloudpickle.loads(self._pickled)

    def _reading_slots(self, model: pm.Model) -> pm.Model:
        """Make a copy of the model observe whatever the slots hold."""
        for variable in model.observed_RVs:
            slot = variable.type.filter_variable(self._slots[variable.name])
            model.rvs_to_values[variable], model.values_to_rvs[slot] = slot, variable
        return model

    @cached_property
    def _slots(self) -> dict[str, Any]:
        """A shared variable for each observed variable's data, which compiled functions read."""
        model = self._copy()
        return {
            variable.name: pytensor.shared(
                np.asarray(model.rvs_to_values[variable].eval(mode=INTERPRETED), variable.dtype),
                name=f"simulated {variable.name}",
            )
            for variable in model.observed_RVs
        }

    @cached_property
    def _sampler(self) -> ModelSampler:
        return ModelSampler(self._reading_slots(self._copy()), deterministics=False)

    @cached_property
    def _likelihood(self) -> Callable[[Values], list[Array]]:
        model = self._copy()
        for variable in model.free_RVs:
            model.set_initval(variable, None)
        model = self._reading_slots(remove_value_transforms(model))
        return pointwise(model.value_vars, [model.logp(model.observed_RVs)])

    def _observe(self, data: Any) -> dict[str, np.ndarray]:
        for name, slot in self._slots.items():
            slot.set_value(data[name])
        return {slot.name: data[name] for name, slot in self._slots.items()}

    def fit(self, data: Any, draws: int, seed: int) -> Chains:
        changed = self._observe(data)
        return self._sampler.arrays(
            draws=draws, seed=seed, chains=CHAINS, tune=_TUNE, cores=1, data=changed
        )

    def log_likelihood(self, values: Values, data: Any) -> Array:
        self._observe(data)
        return self._likelihood(values)[0]
