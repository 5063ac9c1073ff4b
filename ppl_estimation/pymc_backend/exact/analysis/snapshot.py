"""A model as it was when it was read: frozen graphs, their values in batches, and their rows."""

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
from ....errors import NoExactPosterior
from ....targets.variables import Axis
from ...graph.evaluator import Evaluator, measure, stepwise
from ...graph.nodes import Tensor, scalar_op
from ..limits import EPSILON, LARGEST_ROUNDING

_CONSTRAINT_TOLERANCE = 1e-4
"""How far a constraint may be off, relatively, as in draws that were saved with six digits."""


@dataclass(frozen=True, eq=False)
class FreeVariable:
    """A free variable. Its ``value`` is its ``input``, unless it is confined to a surface.

    Then ``inverse`` maps a value to the input. The bounds are those of the input.
    """

    name: str
    shape: tuple[int, ...]
    input: Tensor
    value: Tensor
    lower: Array
    upper: Array
    is_simplex: bool = False
    is_correlation: bool = False
    inverse: Callable[[Tensor], Tensor] | None = None

    @property
    def freedom(self) -> int:
        """How many scalars it takes to fix the value."""
        return self.lower.size - (self.lower.size // self.shape[-1] if self.is_simplex else 0)

    @property
    def is_unbounded(self) -> bool:
        return bool(np.isinf([self.lower, self.upper]).all())

    @cached_property
    def positions(self) -> list[tuple[int, ...]]:
        """The entry of the value that lends its name to each entry of the input."""
        return [(1, 0)] if self.is_correlation else list(np.ndindex(self.lower.shape))

    def to_input(self, values: Array) -> tuple[Array, Mask]:
        """Return the inputs that give a batch of values, and which values meet the constraints."""
        inputs, tests = values, [np.isfinite(values)]
        if self.inverse:
            inputs = self._invert(values)
            size = np.abs(values).sum(axis=tuple(range(1, values.ndim)), keepdims=True)
            tests.append(np.abs(self.to_value(inputs) - values) <= _CONSTRAINT_TOLERANCE * size)
        if self.is_simplex:
            tests.append(np.abs(values.sum(axis=-1) - 1) <= _CONSTRAINT_TOLERANCE)
        tests.append((inputs >= self.lower) & (inputs <= self.upper))
        return inputs, np.all([each.all(axis=tuple(range(1, each.ndim))) for each in tests], axis=0)

    @cached_property
    def to_value(self) -> Callable[[Array], Array]:
        """The map from a batch of inputs to their values."""
        return _batched(self.input, self.value) if self.inverse else np.asarray

    @cached_property
    def _invert(self) -> Callable[[Array], Array]:
        assert self.inverse
        value = pt.tensor(dtype="float64", shape=self.shape)
        return _batched(value, self.inverse(value))


def _batched(argument: Tensor, result: Tensor) -> Callable[[Array], Array]:
    function = Evaluator([argument], [result], may_compile=False)
    return lambda batch: function(batch)[0]


class Observation(NamedTuple):
    """An observed variable: its log likelihood, its data, and the makings of its distribution.

    If ``kept`` is set, the likelihood is that of only so many rows.
    """

    term: Tensor
    data: Tensor
    op: Any
    arguments: list[Tensor]
    is_rescaled: bool
    kept: int | None = None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The terms of a model's log density, as graphs of the parameters' inputs.

    The terms may also depend on scalars that are ``held``: given by name, the same throughout a
    batch, and never integrated.
    """

    parameters: list[FreeVariable]
    priors: list[Tensor]
    potentials: list[Tensor]
    observations: dict[str, Observation]
    deterministics: dict[str, Tensor]
    axes: dict[str, list[Axis]]
    guesses: list[Array]
    has_flat_prior: bool
    has_custom_prior: bool
    held: Sequence[Tensor] = ()

    @property
    def inputs(self) -> list[Tensor]:
        return [*(each.input for each in self.parameters), *self.held]

    @property
    def is_surely_proper(self) -> bool:
        return not (self.has_flat_prior or self.has_custom_prior or self.potentials)

    @property
    def terms(self) -> list[Tensor]:
        return [*self.priors, *self.potentials, *(e.term for e in self.observations.values())]

    def with_terms(self, terms: Sequence[Tensor]) -> "Snapshot":
        """Return the model with other terms, which come in the order of :attr:`terms`."""
        new = iter(terms)
        return replace(
            self,
            priors=[next(new) for _ in self.priors],
            potentials=[next(new) for _ in self.potentials],
            observations={n: e._replace(term=next(new)) for n, e in self.observations.items()},
        )

    @cached_property
    def total(self) -> Tensor:
        """The unnormalised log posterior density."""
        return pt.add(0.0, *(term.sum() for term in self.terms))

    @cached_property
    def work(self) -> int:
        """How many numbers it takes to compute the density at one point."""
        return measure(self.inputs, [self.total]).cost

    @cached_property
    def landmarks(self) -> list[Array]:
        """The numbers that the model mentions. A narrow mode is usually at one of them."""
        constants = [each.data for each in ancestors([self.total]) if isinstance(each, Constant)]
        arrays = [each.astype(float) for each in constants if isinstance(each, np.ndarray)]
        return [each[np.isfinite(each)] for each in (*self.guesses, *arrays)]

    def function(self, outputs: Sequence[Tensor]) -> Callable[[Values], list[Array]]:
        """Return a function from a batch of the inputs that the outputs need to their values."""
        needed = set(ancestors(outputs))
        inputs = {e: () if e in self.held else (None,) for e in self.inputs if e in needed}
        function = Evaluator(inputs, outputs, may_compile=False)

        def call(values: Values) -> list[Array]:
            count = len(next(iter(values.values())))
            arrays = [values[e.name] if batch else values[e.name][0] for e, batch in inputs.items()]
            return function(*arrays, count=count)

        return call

    def steps(self, point: Values) -> dict[Any, Any]:
        """Return every step of the density at one point. An input that it lacks is zero."""
        return self._steps(*(point.get(e.name, np.zeros(e.type.shape)) for e in self.inputs))

    @cached_property
    def _steps(self) -> Callable[..., dict[Any, Any]]:
        return stepwise(self.inputs, [self.total])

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


def count_rows(model: Snapshot) -> int:
    """Return the length of the observed variables, whose first axes list the observations."""
    return max((length for length, _ in _rows(model).values()), default=0)


def first_rows(model: Snapshot, count: int) -> Snapshot:
    """Keep only the first observations of each observed variable."""
    kept = {}
    for name, (length, is_separable) in _rows(model).items():
        each = model.observations[name]
        if 0 < count < length and (each.is_rescaled or not is_separable):
            reason = "is scaled by total_size" if each.is_rescaled else "has no term for each row"
            raise NoExactPosterior(
                f"the likelihood of {name} {reason}, so it cannot be cut short; build the model "
                f"again on the first {count:,} rows"
            )
        if count < length:
            each = each._replace(term=each.term[:count] if count else pt.zeros(0), kept=count)
        kept[name] = each
    return replace(model, observations=kept)


def _rows(model: Snapshot) -> dict[str, tuple[int, bool]]:
    """Return each observed variable's length, and whether its term has an entry for each row."""
    graphs = [
        pt.as_tensor(g) for each in model.observations.values() for g in (each.term, each.data)
    ]
    shapes = iter(measure(model.inputs, graphs).shapes if graphs else ())
    rows = {}
    for (name, each), term, data in zip(model.observations.items(), shapes, shapes, strict=True):
        length = data[0] if len(data) > _axes_of_one(each) else 1
        length = length if each.kept is None else each.kept
        rows[name] = length, term[:1] == (length,) and len(term) <= len(data)
    return rows


def _axes_of_one(observation: Observation) -> int:
    """Count the axes of one observation. Time is not among them, though it is for PyMC."""
    is_series = type(observation.op).__module__.endswith(".timeseries")
    return (getattr(observation.op, "ndim_supp", 0) or 0) - is_series
