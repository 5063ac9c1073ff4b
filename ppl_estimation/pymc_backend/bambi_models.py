"""A Bambi model, whose fits hold other variables than the PyMC model behind it.

Bambi samples an intercept for centred predictors and standardised group effects. It reports the
intercept for the predictors as they were given, and the effects on their own scale.
"""

import sys
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from ..aliases import Array, Values
from ..targets.variables import Variables
from .functions import axes_of
from .log_density import ModelDensity

_OFFSET = "_offset"


def is_bambi(model: Any) -> bool:
    """Tell whether this is a Bambi model, without importing Bambi."""
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


def backend_of(model: Any) -> pm.Model:
    """Return the PyMC model behind a Bambi one."""
    if not model.built:
        model.build()
    return model.backend.model


class BambiDensity(ModelDensity):
    """The density of the PyMC model, with the variables that Bambi reports."""

    def __init__(self, model: Any) -> None:
        backend = backend_of(model)
        self._inner = ModelDensity(backend)
        vars(self).update(vars(self._inner))
        self._scales: dict[str, str] = {}
        for name in self.slices:
            if name.endswith(_OFFSET) and (effect := name.removesuffix(_OFFSET)) in backend:
                parents = ancestors([backend[effect]], blockers=backend.free_RVs)
                (scale,) = (
                    each for each in parents if each in backend.free_RVs and each.name != name
                )
                self._scales[name] = scale.name
        self._centring: dict[str, tuple[list[str], Array]] = {}
        for part in model.backend.distributional_components.values():
            intercept, terms = part.component.intercept_term, part.component.common_terms.values()
            if intercept and terms and model.center_predictors:
                means = np.asarray(part.design_matrix_without_intercept).mean(axis=0)
                names = [each.alias or each.name for each in terms]
                self._centring[intercept.alias or intercept.name] = names, means
        self._names = {n: n.removesuffix(_OFFSET) if n in self._scales else n for n in self.slices}
        self.slices = {self._names[name]: part for name, part in self._inner.slices.items()}
        shapes = {self._names[name]: shape for name, shape in self._inner.variables.items()}
        self.variables = Variables(shapes, axes_of(backend))

    def _converted(self, values: Values, sign: int) -> dict[str, Array]:
        """Go from Bambi's values to the model's if ``sign`` is 1, and back if it is −1."""
        converted = dict(values)
        for name, scale in self._scales.items():
            # Transposed, the axis of draws stays first while the scale's own axes align at the end.
            by_draw = np.moveaxis(values[name], 0, -1) / np.moveaxis(values[scale], 0, -1) ** sign
            converted[name] = np.moveaxis(by_draw, -1, 0)
        for name, (terms, means) in self._centring.items():
            count, *levels = values[name].shape
            slopes = [values[term].reshape(count, -1, *levels) for term in terms]
            converted[name] = values[name] + sign * np.tensordot(means, np.hstack(slopes), (0, 1))
        return converted

    def to_model(self, values: Values) -> dict[str, Array]:
        """Turn the variables of a fit into those of the PyMC model."""
        return self._converted({own: values[name] for own, name in self._names.items()}, 1)

    def from_model(self, values: Values) -> dict[str, Array]:
        """Invert ``to_model``."""
        converted = self._converted(values, -1)
        return {name: converted[own] for own, name in self._names.items()}

    def constrain(self, points: Array) -> dict[str, Array]:
        return self.from_model(self._inner.constrain(points))

    def unconstrain(self, values: Values) -> Array:
        return self._inner.unconstrain(self.to_model(values))

    def dispersed(self, count: int, rng: np.random.Generator) -> Array:
        return self._inner.dispersed(count, rng)
