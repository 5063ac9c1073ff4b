"""Any PyMC model as a log density of flat points, on its sampler's own scale."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from ..aliases import Array, Values
from ..errors import InputError
from ..targets.log_density import Density, slices_of
from .batching import Batched, Tensor
from .broadcasts import ADVICE
from .exact.graph.evaluation import rebuild
from .functions import INTERPRETED, initial_point, model_variables, unconstrained


class ModelDensity(Density):
    """The model's own log density, with its Jacobians and its data as they are now."""

    def __init__(self, model: pm.Model) -> None:
        self._model, names = model, [each.name for each in model.free_RVs]
        values = [model.rvs_to_values[each] for each in model.free_RVs]
        start = initial_point(model)
        shapes = [start[each.name].shape[1:] for each in values]
        self.slices = slices_of(dict(zip(names, shapes, strict=True)))
        self.variables = model_variables(model)
        self._start = np.concatenate([start[each.name].ravel() for each in values], dtype=float)
        is_whole = [not each.dtype.startswith("float") for each in values]
        self.discrete = np.repeat(is_whole, [math.prod(shape) for shape in shapes])

        self._inputs = [pt.tensor(dtype="float64", shape=shape) for shape in shapes]
        self._stand_ins = {
            value: _standing_for(value, each)
            for value, each in zip(values, self._inputs, strict=True)
        }
        try:
            (height,) = self._graphs([model.logp()])
        except (NotImplementedError, RuntimeError, ValueError) as error:
            raise _unreadable(error) from error
        if any(isinstance(each.type, RandomType) for each in ancestors([height])):
            raise InputError(
                "the model's log density is itself random, as it is with minibatches or a "
                "simulator; check the draws against the model with all of its data"
            )
        height = pm.pytensorf.rewrite_pregrad(height)
        slopes = _slopes(height, self._inputs, is_whole)
        self.has_gradient = slopes is not None
        self._height = Batched(self._inputs, [height])
        self._slopes = None if slopes is None else Batched(self._inputs, slopes)
        if self._slopes and slopes and self._slopes.is_compiled:
            self._height = self._slopes = Batched(self._inputs, [height, *slopes])
        self.cost = (self._slopes or self._height).cost
        whole = [each for each, is_it in zip(model.free_RVs, is_whole, strict=True) if is_it]
        self._gates = [Batched(self._inputs, self._graphs([model.logp(each)])) for each in whole]

    def _graphs(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        return rebuild([_plain(each) for each in outputs], self._stand_ins)

    def _split(self, points: Array) -> list[Array]:
        return [
            points[:, part].reshape(len(points), *each.type.shape)
            for each, part in zip(self._inputs, self.slices.values(), strict=True)
        ]

    def log_density(self, points: Array) -> Array:
        rows = np.flatnonzero(np.isfinite(points).all(axis=1))
        # A whole number may be an index, so its own prior must allow it before it is used.
        for gate in self._gates:
            rows = rows[gate(*self._split(points[rows]))[0] > -np.inf]
        heights = np.full(len(points), -np.inf)
        try:
            heights[rows] = self._height(*self._split(points[rows]))[0]
        except ValueError as error:
            raise _unreadable(error) from error
        return np.where(heights < np.inf, heights, -np.inf)

    def gradient(self, points: Array) -> Array:
        assert self._slopes is not None
        gradients, rows = np.full(points.shape, np.nan), np.isfinite(points).all(axis=1)
        parts = self._slopes(*self._split(points[rows]))[-len(self._inputs) :]
        gradients[rows] = _joined(parts)
        return gradients

    @cached_property
    def _constrain(self) -> Batched:
        values = self._model.replace_rvs_by_values(self._model.free_RVs)
        return Batched(self._inputs, self._graphs(values))

    def constrain(self, points: Array) -> dict[str, Array]:
        return dict(zip(self.slices, self._constrain(*self._split(points)), strict=True))

    @cached_property
    def _unconstrain(self) -> Batched:
        model = self._model
        inputs = [pt.tensor(dtype="float64", shape=shape) for shape in self.variables.values()]
        stand_ins = {
            variable: _standing_for(variable, each)
            for variable, each in zip(model.free_RVs, inputs, strict=True)
        }
        observed = {each: model.rvs_to_values[each] for each in model.observed_RVs}
        stand_ins |= dict(zip(observed, rebuild(list(observed.values()), {}), strict=True))
        return Batched(inputs, rebuild([_plain(each) for each in unconstrained(model)], stand_ins))

    def unconstrain(self, values: Values) -> Array:
        return _joined(self._unconstrain(*(values[name] for name in self.slices)))

    @cached_property
    def _jacobians(self) -> Batched:
        model = self._model
        terms = [
            transform.log_jac_det(model.rvs_to_values[variable], *variable.owner.inputs).sum()
            for variable in model.free_RVs
            if (transform := model.rvs_to_transforms.get(variable)) is not None
        ]
        total = model.replace_rvs_by_values([sum(terms, pt.zeros((), "float64"))])
        return Batched(self._inputs, self._graphs(total))

    def of_values(self, values: Values) -> Array:
        points = self.unconstrain(values)
        heights = self.log_density(points) - self._jacobians(*self._split(points))[0]
        for name, back in self.constrain(points).items():
            given = values[name].reshape(len(points), -1)
            gaps = np.abs(back.reshape(given.shape) - given).max(axis=1)
            heights[~(gaps <= 1e-9 * np.abs(given).max(axis=1) + 1e-12 * np.ptp(given))] = -np.inf
        return np.where(heights < np.inf, heights, -np.inf)

    def named(self, names: Collection[str], points: Array) -> dict[str, Array]:
        graphs = self._model.replace_rvs_by_values([self._model[name] for name in names])
        arrays = Batched(self._inputs, self._graphs(graphs))(*self._split(points))
        return dict(zip(names, arrays, strict=True))

    def dispersed(self, count: int, rng: np.random.Generator) -> Array:
        """Return draws from the prior, where it has any, and points around the initial one."""
        points = self._start + rng.uniform(-2, 2, (count, len(self._start))) * ~self.discrete
        points[0] = self._start
        # Flat priors, and custom ones with no generator, cannot be drawn from.
        with suppress(NotImplementedError, ValueError, TypeError):
            draws = pm.draw(self._model.free_RVs, max(count // 2, 2), rng, mode=INTERPRETED)
            values = {
                name: each.astype(float) for name, each in zip(self.slices, draws, strict=True)
            }
            drawn = self.unconstrain(values)[: count - 1]
            drawn = drawn[np.isfinite(drawn).all(axis=1)]
            points[count - len(drawn) :] = drawn
        return points


def _unreadable(error: Exception) -> InputError:
    reason = str(error).partition("\n")[0].rstrip(".")
    advice = f" {ADVICE}" * ("shape" in reason)
    return InputError(f"PyMC cannot give the model's log density: {reason}.{advice}")


def _standing_for(variable: Tensor, values: Tensor) -> Tensor:
    """Give real values the type of a variable. Floats of any width stay doubles."""
    return values if variable.dtype.startswith("float") else values.astype(variable.dtype)


def _plain(graph: Tensor) -> Tensor:
    if not isinstance(graph.type, pt.TensorType):
        raise InputError("variables of the experimental `pymc.dims` module cannot be read")
    return graph


def _joined(parts: Sequence[Array]) -> Array:
    return np.hstack([each.reshape(len(each), math.prod(each.shape[1:])) for each in parts])


def _slopes(height: Tensor, inputs: list[Tensor], is_whole: list[bool]) -> list[Tensor] | None:
    """Return the gradient, which is 0 for whole numbers, or None if there is none."""
    if all(is_whole):
        return None
    free = [each for each, is_it in zip(inputs, is_whole, strict=True) if not is_it]
    try:
        found = dict(zip(free, pt.grad(height, free, disconnected_inputs="ignore"), strict=True))
    except (NotImplementedError, NullTypeGradError):
        return None
    return [found.get(each, pt.zeros_like(each)) for each in inputs]
