"""A model's own density of the variables of a closed form, where those are derived ones."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from scipy import optimize

from ...aliases import Array, Values
from ...targets.exact import ExactPosterior, variables_of
from ..graph.evaluator import Evaluator
from ..graph.nodes import rebuild
from .variables import initial_point

_TYPICAL = 40
"""The draws that are probed, each for a whole Jacobian: plenty to show that a ratio varies."""


def density_of_derived(
    model: pm.Model, claimed: ExactPosterior, pool: Values
) -> tuple[Values, Array] | None:
    """Evaluate the model, or return None if the closed form's variables do not determine it."""
    start = {each.name: value for each, value in initial_point(model).items()}
    size = sum(value.size for value in start.values())
    if model.discrete_value_vars or len(variables_of(claimed).elements()) != size:
        return None
    try:
        return _ChangeOfVariables(model, claimed, start).probe(pool)
    except (NotImplementedError, NullTypeGradError, np.linalg.LinAlgError):
        return None


class _ChangeOfVariables:
    """The map from the sampler's flat vector to a closed form's scalars, which may be derived.

    The model's density of those scalars is its density of the vector, over the determinant.
    """

    def __init__(self, model: pm.Model, claimed: ExactPosterior, start: dict[str, Any]) -> None:
        self._claimed, self._elements = claimed, variables_of(claimed).elements()
        graphs = model.replace_rvs_by_values([model[name] for name in claimed.variables])
        named = {
            name: graph.reshape(shape) if graph.ndim != len(shape) else graph
            for (name, shape), graph in zip(claimed.variables.items(), graphs, strict=True)
        }
        outputs, vector = pm.pytensorf.join_nonshared_inputs(
            start, [model.logp(), *named.values()], model.value_vars
        )
        scalars = pt.concatenate(
            [
                output.ravel()[
                    [
                        np.ravel_multi_index(e.position, shape)
                        for e in variables_of(claimed).elements(name)
                    ]
                ]
                for (name, shape), output in zip(
                    claimed.variables.items(), outputs[1:], strict=True
                )
            ]
        )
        vector.name, weights = "vector", pt.vector("weights")
        row = pt.grad(scalars @ weights, vector, disconnected_inputs="ignore")
        self._start = np.concatenate([start[value.name].ravel() for value in model.value_vars])
        self._evaluate, self._scalars = (
            Evaluator([vector], rebuild(each, {}), [self._start]) for each in (outputs, [scalars])
        )
        self._rows = Evaluator([vector, weights], rebuild([row], {}), [self._start, self._start])

    def _jacobian(self, vector: Array) -> Array:
        size = len(vector)
        return self._rows(np.tile(vector, (size, 1)), np.eye(size))[0]

    def probe(self, pool: Values) -> tuple[Values, Array]:
        """Walk to the closed form's bulk, and step from there towards some of its draws.

        Neither need be precise, since right densities are proportional everywhere.
        """
        targets = np.column_stack([element.of(pool) for element in self._elements])
        scale = np.subtract(*np.quantile(targets, [0.75, 0.25], axis=0))
        distance = np.abs((targets - np.median(targets, axis=0)) / scale).max(axis=1)
        centre = targets[distance.argmin()]
        with np.errstate(all="ignore"):
            found = optimize.least_squares(
                lambda vector: (self._scalars(vector[None])[0][0] - centre) / scale,
                self._start,
                lambda vector: self._jacobian(vector) / scale[:, None],
                x_scale="jac",
                max_nfev=200,
            )
        steps = (targets[:_TYPICAL] - centre) / scale
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 2, 1)
        vectors = found.x + np.linalg.solve(found.jac, steps.T).T
        log_density, *values = self._evaluate(vectors)
        stretch = np.array([np.linalg.slogdet(self._jacobian(each))[1] for each in vectors])
        if not np.isfinite(stretch).all():
            raise np.linalg.LinAlgError("the variables do not determine the model's")
        named = dict(zip(self._claimed.variables, values, strict=True))
        return named, log_density - stretch
