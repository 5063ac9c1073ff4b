"""A model as it was when it was read: frozen graphs, and their values at batches of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors, toposort

from ....aliases import Array, Mask, Values
from ....errors import InputError
from ....targets.variables import Axis
from ..limits import EPSILON, LARGEST_ROUNDING
from .evaluation import Tensor, batches, measure, scalar_op, vectorise


@dataclass(frozen=True, eq=False)
class Parameter:
    """A free variable. Its ``value`` is its ``input``, unless it is constrained to sum to zero."""

    name: str
    input: Tensor
    value: Tensor
    lower: Array
    upper: Array
    is_simplex: bool = False
    zero_sum: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lower.shape

    @property
    def freedom(self) -> int:
        """How many scalars it takes to fix the value."""
        return int(np.prod(self.input.type.shape)) - self.is_simplex

    @property
    def is_unbounded(self) -> bool:
        return bool(np.isinf([self.lower, self.upper]).all())

    @property
    def zero_sum_axes(self) -> Sequence[int]:
        return self.zero_sum.zerosum_axes if self.zero_sum else ()

    @cached_property
    def to_input(self) -> Callable[[Array], Array]:
        """The map from a batch of values to the inputs that give them."""
        if not self.zero_sum:
            return np.asarray
        value = pt.tensor(dtype="float64", shape=self.shape)
        function = vectorise({value: (None,)}, [self.zero_sum.forward(value)])
        return lambda values: function(values)[0]


class Observation(NamedTuple):
    """An observed variable: its log likelihood, its data, and the makings of its distribution."""

    term: Tensor
    data: Tensor
    op: Any
    arguments: list[Tensor]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The terms of a model's log density, as graphs of the parameters' inputs."""

    parameters: list[Parameter]
    priors: list[Tensor]
    potentials: list[Tensor]
    observations: dict[str, Observation]
    deterministics: dict[str, Tensor]
    axes: dict[str, list[Axis]]
    guesses: list[Array]
    has_flat_prior: bool
    has_custom_prior: bool

    @property
    def inputs(self) -> list[Tensor]:
        return [each.input for each in self.parameters]

    @property
    def is_surely_proper(self) -> bool:
        return not (self.has_flat_prior or self.has_custom_prior or self.potentials)

    @cached_property
    def total(self) -> Tensor:
        """The unnormalised log posterior density."""
        likelihood = [each.term for each in self.observations.values()]
        return pt.add(0.0, *(term.sum() for term in (*self.priors, *self.potentials, *likelihood)))

    @cached_property
    def work(self) -> int:
        """How many numbers it takes to compute the density at one point."""
        return measure(self.inputs, [self.total])[1]

    @cached_property
    def landmarks(self) -> list[Array]:
        """The numbers that the model mentions. A narrow mode is usually at one of them."""
        constants = [each.data for each in ancestors([self.total]) if isinstance(each, Constant)]
        arrays = [each.astype(float) for each in constants if isinstance(each, np.ndarray)]
        return [each[np.isfinite(each)] for each in (*self.guesses, *arrays)]

    def function(self, outputs: Sequence[Tensor]) -> Callable[[Values], list[Array]]:
        """Return a function from a batch of the inputs that the outputs need to their values."""
        needed = set(ancestors(outputs))
        inputs = [each for each in self.inputs if each in needed]
        shapes, work = measure(inputs, outputs)
        function = vectorise(dict.fromkeys(inputs, (None,)), outputs)

        def call(values: Values) -> list[Array]:
            count = len(next(iter(values.values())))
            results = [np.empty((count, *shape)) for shape in shapes]
            for batch in batches(count, work):
                parts = function(*(values[each.name][batch] for each in inputs))
                for result, part in zip(results, parts, strict=True):
                    result[batch] = part
            return results

        return call

    @cached_property
    def _density(self) -> Callable[[Values], list[Array]]:
        gammas = [n for n in toposort([self.total]) if isinstance(scalar_op(n), scalar.GammaLn)]
        magnitude = sum((abs(node.outputs[0]).sum() for node in gammas), pt.zeros(()))
        return self.function([self.total, magnitude])

    def log_density(self, inputs: Values) -> Array:
        """Return the unnormalised log density, or NaN where rounding hides it.

        That happens where huge log-gamma terms cancel, as in a Student-t with ν = 10²⁰.
        """
        total, magnitude = self._density(inputs)
        hidden = EPSILON * magnitude > np.maximum(LARGEST_ROUNDING, 1e-8 * np.abs(total))
        return np.select([np.isnan(total), hidden | (total == np.inf)], [-np.inf, np.nan], total)

    def raw_density(self, inputs: Values) -> Array:
        """Return the unnormalised log density as PyMC computes it, with −∞ for NaN."""
        return np.fmax(self._density(inputs)[0], -np.inf)

    def excludes(self, inputs: Values) -> Mask:
        """Tell which points are outside the support."""
        return np.isneginf(self.raw_density(inputs))

    def count_rows(self) -> int:
        """Return the length of the observed variables, whose first axes list the observations."""
        terms = [each.term for each in self.observations.values()]
        if not terms:
            raise InputError("the model has no observed variable")
        return max(shape[0] if shape else 1 for shape in measure(self.inputs, terms)[0])

    def first_rows(self, count: int) -> "Snapshot":
        """Keep only the first observations of each observed variable."""
        kept = {
            name: each._replace(term=pt.atleast_1d(each.term)[:count])
            for name, each in self.observations.items()
        }
        return replace(self, observations=kept)
