"""What calibration needs of a model: to simulate data, to fit them, and their likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

from ...conjugate.family import Conjugate
from ...conjugate.protocol import ExactPosterior, Values
from ...conjugate.regression import ConjugateRegression
from ...errors import InputError
from ...gaussian.arrays import Array, as_count, as_finite
from ...verdict.reference import as_reference
from ..model_functions import INTERPRETED, pointwise, shapes_of, unconstrained
from ..model_sampling import Arrays, ModelSampler, require_model
from ..sampling import sample_arrays

CHAINS = 2
_TUNE = 400
_DEFAULT_ROWS = 20

Simulator = Callable[[], tuple[Values, Any]]
"""Each call returns true values from the prior, and data that were simulated from them."""


class Experiment(ABC):
    """A generative model. It is small until it is used, so that it can be sent to a worker."""

    layout: ExactPosterior
    """Has the shapes and the labels of the variables. Its distribution means nothing."""

    @abstractmethod
    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        """Start a stream of simulations."""

    @abstractmethod
    def fit(self, data: Any, draws: int, seed: int) -> tuple[Arrays, Arrays]:
        """Return the built-in sampler's draws and statistics."""

    @abstractmethod
    def log_likelihood(self, values: Values, data: Any) -> Array:
        """Return the log-likelihood at each draw, up to a constant."""

    def labels(self) -> list[str]:
        """Name the scalars of the variables."""
        return [element.label for element in self.layout._elements()]


def as_experiment(model: Any, rows: Any) -> Experiment:
    """Check the arguments of ``calibrate`` that say what to simulate."""
    if isinstance(model, Conjugate):
        return _OfFamily(model, rows)
    require_model(model)
    if rows is not None:
        raise InputError("rows is for the conjugate families; a pm.Model has its own shapes")
    return _OfModel(model)


class _OfFamily(Experiment):
    def __init__(self, prior: Conjugate, rows: Any) -> None:
        if not prior.is_proper:
            raise InputError("calibration draws from the prior, so the prior must be proper")
        self.layout = self._prior = prior
        self._design = None
        if isinstance(prior, ConjugateRegression):
            if np.ndim(rows) == 0:
                raise InputError("to calibrate a regression, give its matrix X as rows")
            self._design = as_finite(prior._rows(rows, "rows")[0], "rows")
            rows = len(self._design)
        self._rows = as_count(_DEFAULT_ROWS if rows is None else rows, "rows")

    def _moments(self, values: Values) -> tuple[Array, Array]:
        """Return the rows' means (draw, 1 or n, d), and a root (draw, d, d) of their covariance."""
        if self._design is not None:
            mean = (values["coef"] @ self._design.T)[..., None]
        else:
            mean = values["mu"].reshape(-1, 1, self._prior.dim)
        known = vars(self._prior) | dict(values)
        name = next(key for key in ("noise_sd", "noise_cov", "sigma2", "cov") if key in known)
        cov = np.square(known[name]) if name == "noise_sd" else known[name]
        return mean, np.linalg.cholesky(np.reshape(cov, (-1, mean.shape[-1], mean.shape[-1])))

    def simulator(self, seed: np.random.SeedSequence) -> Simulator:
        rng = np.random.default_rng(seed)

        def simulate() -> tuple[Values, Any]:
            truth = self._prior.sample(1, rng)
            (mean,), (root,) = self._moments(truth)
            rows = mean + rng.standard_normal((self._rows, len(root))) @ root.T
            x = rows if np.ndim(truth.get("mu", 0)) == 2 else rows[:, 0]
            return truth, x if self._design is None else (self._design, x)

        return simulate

    def fit(self, data: Any, draws: int, seed: int) -> tuple[Arrays, Arrays]:
        return sample_arrays(self._prior, data, draws=draws, chains=CHAINS, seed=seed)

    def log_likelihood(self, values: Values, data: Any) -> Array:
        rows = np.reshape(data if self._design is None else data[1], (self._rows, -1))
        mean, root = self._moments(values)
        white = (rows - mean) @ np.linalg.inv(root).mT
        log_scale = np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
        return -np.sum(white**2, axis=(1, 2)) / 2 - self._rows * log_scale


class _OfModel(Experiment):
    def __init__(self, model: pm.Model) -> None:
        if not model.observed_RVs:
            raise InputError("model has no observed variable, so it cannot simulate data")
        if model.potentials:
            raise InputError(
                f"simulation would ignore the potential {model.potentials[0].name!r}; to "
                "calibrate, write it as a distribution"
            )
        for variable in model.free_RVs:
            if isinstance(variable.owner.op, pm.Flat.rv_type | pm.HalfFlat.rv_type):
                raise InputError(
                    f"calibration draws from the prior, so {variable.name!r} needs a proper one"
                )
        # PyMC cannot copy a model that has initial values, nor joblib pickle any.
        self._pickled = cloudpickle.dumps(model)
        shapes = shapes_of(model)
        self.layout = as_reference({name: stats.norm(np.zeros(shapes[name])) for name in shapes})

    def labels(self) -> list[str]:
        """Name the scalars by the model's coordinates, where it has any."""
        model, labels = self._copy(), []
        for _, name, position in self.layout._elements():
            dims = model.named_vars_to_dims.get(name) or [None] * len(position)
            axes = [model.coords.get(dim) for dim in dims]
            parts = [str(axis[i] if axis else i) for axis, i in zip(axes, position, strict=True)]
            labels.append(f"{name}[{', '.join(parts)}]" if parts else name)
        return labels if len(set(labels)) == len(labels) else super().labels()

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

    def fit(self, data: Any, draws: int, seed: int) -> tuple[Arrays, Arrays]:
        changed = self._observe(data)
        return self._sampler.arrays(draws, seed, chains=CHAINS, tune=_TUNE, cores=1, data=changed)

    def log_likelihood(self, values: Values, data: Any) -> Array:
        self._observe(data)
        return self._likelihood(values)[0]
