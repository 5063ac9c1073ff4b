"""A Bambi model, whose fits hold other variables than the PyMC model behind it.

Bambi samples an intercept for centred predictors and standardised group effects. It reports the
intercept for the predictors as they were given, and the effects on their own scale.
"""

import sys
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors

from ...aliases import Array, Values
from .variables import FitVariables

_OFFSET = "_offset"


def is_bambi(model: Any) -> bool:
    """Tell whether this is a Bambi model, without importing Bambi."""
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


class BambiVariables(FitVariables):
    """The variables that Bambi reports."""

    def __init__(self, model: Any) -> None:
        if not model.built:
            model.build()
        super().__init__(backend := model.backend.model)
        self._scales: dict[str, str] = {}
        for name in self.own:
            if name.endswith(_OFFSET) and (effect := name.removesuffix(_OFFSET)) in backend:
                parents = ancestors([backend[effect]], blockers=backend.free_RVs)
                (scale,) = (
                    each for each in parents if each in backend.free_RVs and each.name != name
                )
                self._scales[name], self.names[name] = scale.name, effect
        self._centring: dict[str, tuple[list[str], Array]] = {}
        for part in model.backend.distributional_components.values():
            intercept, terms = part.component.intercept_term, part.component.common_terms.values()
            if intercept and terms and model.center_predictors:
                means = np.asarray(part.design_matrix_without_intercept).mean(axis=0)
                names = [each.alias or each.name for each in terms]
                self._centring[intercept.alias or intercept.name] = names, means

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
        return self._converted({own: values[name] for own, name in self.names.items()}, 1)

    def from_model(self, values: Values) -> dict[str, Array]:
        converted = self._converted(values, -1)
        return {name: converted[own] for own, name in self.names.items()}
