"""A model's own density, at points that suit a claimed closed form and in its variables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from scipy import optimize

from ..aliases import Array, Values
from ..targets.exact import ExactPosterior, variables_of
from ..verdict.exact.closed_form import DensityProbe
from .functions import INTERPRETED, initial_point, model_variables, pointwise, unconstrained

_POOL, _TYPICAL, _MOST_EXTREMES = 5000, 24, 100
"""Points are picked from a pool that the closed form generates: some typical, some extreme."""


def probe_density(model: pm.Model, claimed: ExactPosterior) -> DensityProbe | None:
    """Evaluate the model, or return None if the closed form's variables do not determine it."""
    if model.discrete_value_vars:
        return None
    pool = claimed.sample(_POOL, seed=0)
    if set(claimed.variables) == {variable.name for variable in model.free_RVs}:
        return _in_free_variables(model, claimed, pool)
    start = {name: value[0, ...] for name, value in initial_point(model).items()}
    if len(variables_of(claimed).elements()) != sum(value.size for value in start.values()):
        return None
    try:
        return _ChangeOfVariables(model, claimed, start).probe(pool)
    except (NotImplementedError, NullTypeGradError, np.linalg.LinAlgError):
        return None


def _in_free_variables(model: pm.Model, claimed: ExactPosterior, pool: Values) -> DensityProbe:
    points, names = _pick(claimed, pool), [variable.name for variable in model.free_RVs]
    shapes = model_variables(model)
    shaped = {name: points[name].reshape(-1, *shapes[name]) for name in names}
    free = pointwise(model.free_RVs, unconstrained(model), INTERPRETED)(shaped)
    outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values(model.free_RVs)]
    log_density, *reached = pointwise(model.value_vars, outputs, INTERPRETED)(
        {variable.name: value for variable, value in zip(model.value_vars, free, strict=True)}
    )
    # The round trip through a transform moves the last digits, and gives NaN outside its range.
    values = {}
    for name, value in zip(names, reached, strict=True):
        value = value.reshape(points[name].shape)
        log_density[np.isnan(value).reshape(len(value), -1).any(axis=1)] = -np.inf
        values[name] = np.where(np.isnan(value), points[name], value)
    return DensityProbe(values, log_density)


def _pick(claimed: ExactPosterior, pool: Values) -> dict[str, Array]:
    """Take typical points, each scalar's extremes, and a point just beyond each finite edge."""
    elements = variables_of(claimed).elements()[:_MOST_EXTREMES]
    edges = {name: claimed.marginal(name).support() for name in claimed.variables}
    inside = np.ones(_POOL, dtype=bool)
    beyond = []
    for element in elements:
        name, column = element.variable, element.of(pool)
        step = 1e-3 * np.subtract(*np.quantile(column, [0.75, 0.25]))
        for edge, sign in zip(edges[name], (-1, 1), strict=True):
            edge = np.broadcast_to(edge, claimed.variables[name])[element.position]
            # On an edge, whether a density is zero is a matter of convention.
            inside &= ~np.isclose(column, edge, rtol=1e-9, atol=1e-100)
            if np.isfinite(edge):
                beyond.append((element, edge + sign * step))
    rows = np.flatnonzero(inside)
    extremes = [
        rows[pick(each.of(pool)[rows])] for each in elements for pick in (np.argmin, np.argmax)
    ]
    chosen = [*rows[:1].repeat(len(beyond)), *rows[:_TYPICAL], *extremes]
    points = {name: values[chosen] for name, values in pool.items()}
    for row, (element, value) in enumerate(beyond):
        points[element.variable][(row, *element.position)] = value
    return points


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
            pointwise([vector], each, INTERPRETED) for each in (outputs, [scalars])
        )
        self._rows: Callable[[Values], list[Array]] = pointwise(
            [vector, weights], [row], INTERPRETED
        )

    def _jacobian(self, vector: Array) -> Array:
        size = len(vector)
        return self._rows({"vector": np.tile(vector, (size, 1)), "weights": np.eye(size)})[0]

    def probe(self, pool: Values) -> DensityProbe:
        """Walk to the closed form's bulk, and step from there towards some of its draws.

        Neither need be precise, since right densities are proportional everywhere.
        """
        targets = np.column_stack([element.of(pool) for element in self._elements])
        scale = np.subtract(*np.quantile(targets, [0.75, 0.25], axis=0))
        distance = np.abs((targets - np.median(targets, axis=0)) / scale).max(axis=1)
        centre = targets[distance.argmin()]
        with np.errstate(all="ignore"):
            found = optimize.least_squares(
                lambda vector: (self._scalars({"vector": vector[None]})[0][0] - centre) / scale,
                self._start,
                lambda vector: self._jacobian(vector) / scale[:, None],
                x_scale="jac",
                max_nfev=200,
            )
        steps = (targets[:_TYPICAL] - centre) / scale
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / 2, 1)
        vectors = found.x + np.linalg.solve(found.jac, steps.T).T
        log_density, *values = self._evaluate({"vector": vectors})
        stretch = np.array([np.linalg.slogdet(self._jacobian(each))[1] for each in vectors])
        if not np.isfinite(stretch).all():
            raise np.linalg.LinAlgError("the variables do not determine the model's")
        named = dict(zip(self._claimed.variables, values, strict=True))
        return DensityProbe(named, log_density - stretch)
