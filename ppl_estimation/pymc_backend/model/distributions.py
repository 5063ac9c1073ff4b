"""What ``.dist()`` returns in PyMC, with the methods of a frozen SciPy distribution."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from ...aliases import Array, Seed
from ...errors import InputError
from ...targets.variables import Shape
from ...verdict.closed_form.families import Family
from ...verdict.exact.adapters import Estimated
from ..graph.evaluator import INTERPRETED, Evaluator, evaluate
from ..graph.nodes import Tensor, rebuild

_DRAWS = 20_000
"""Draws that stand in for a distribution function, to within 0.004 (one standard error)."""


def adapted(name: str, given: Any, model: pm.Model) -> Any:
    """Adapt a distribution if it is PyMC's."""
    if not isinstance(given, pt.TensorVariable):
        return given
    if not hasattr(getattr(given.owner, "op", None), "ndim_supp") or any(
        each in model.named_vars.values() for each in ancestors([given])
    ):
        raise InputError(
            f"the closed form of {name!r} must come from .dist(), with numbers as its parameters"
        )
    graphs = _Graphs(given)
    return graphs.member(**graphs.given)


def _kind_of(op: Any) -> Any:
    """Return PyMC's class for a random operation, if it has one with a log density of its own."""
    kinds = vars(pm.distributions).values() if isinstance(op, RandomVariable) else ()
    matches = (each for each in kinds if type(getattr(each, "rv_op", None)) is type(op))
    return next((each for each in matches if "logp" in vars(each)), None)


class _Graphs:
    """A distribution's functions. Where its parameters have names, they are inputs too."""

    def __init__(self, variable: Tensor) -> None:
        self._variable, self._op = variable, variable.owner.op
        op = self._op
        self.shape = self.event = tuple(evaluate([variable.shape])[0].tolist())
        self.name = type(op).__name__
        self.given: dict[str, Array] = {}
        if kind := _kind_of(op):
            self._name_parameters(kind)
        shapes = [each.shape if op.ndim_supp else () for each in self.given.values()]
        self._inputs = [pt.tensor(shape=shape, dtype="float64") for shape in shapes]
        self.logp, self.logcdf = self._function(pm.logp), None
        with suppress(NotImplementedError):
            self.logcdf = None if op.ndim_supp else self._function(pm.logcdf)

    def _name_parameters(self, kind: Any) -> None:
        op = self._op
        values = evaluate(list(op.dist_params(self._variable.owner)))
        names = list(inspect.signature(kind.logp).parameters)[1:]
        if len(names) == len(values) and op.ndim_supp in (0, len(self.shape)):
            self.name = kind.__name__
            if not op.ndim_supp:
                self.event, values = (), [np.broadcast_to(each, self.shape) for each in values]
            self.given = {n: np.array(e, float) for n, e in zip(names, values, strict=True)}

    def _with(self, parameters: Iterable[Any], **size: Any) -> Tensor:
        return self._op(*parameters, **size) if self.given else self._variable

    def _function(self, of: Callable[..., Tensor]) -> Evaluator:
        value = pt.tensor(dtype="float64", shape=self.event)
        return Evaluator([value, *self._inputs], rebuild([of(self._with(self._inputs), value)], {}))

    def member(self, **parameters: Array) -> "_Joint":
        """Make the distribution that has these parameters."""
        return (_Joint if self._op.ndim_supp else _Univariate)(self, parameters)

    def draw(self, parameters: dict[str, Array], shape: Shape, count: int, seed: Seed) -> Array:
        one = self._with(parameters.values(), size=shape[: len(shape) - len(self.event)])
        many = change_dist_size(one, [count], expand=True)
        return pm.draw(many, random_seed=np.random.default_rng(seed), mode=INTERPRETED)


class _Joint:
    """A density and a generator."""

    def __init__(self, graphs: _Graphs, parameters: dict[str, Array]) -> None:
        self._graphs, self._parameters, self.event_shape = graphs, parameters, graphs.shape
        if parameters and not graphs.event:
            self.event_shape = np.broadcast_shapes(*map(np.shape, parameters.values()))
        self.family = Family(graphs.name, parameters, graphs.member) if parameters else None

    def _apply(self, function: Evaluator, values: Array) -> Array:
        event, parameters = self._graphs.event, self._parameters.values()
        full = np.broadcast_shapes(np.shape(values), self.event_shape)
        lead = full[: len(full) - len(event)]
        cores = [event, *(np.shape(each) if event else () for each in parameters)]
        (found,) = function(
            *(
                np.broadcast_to(each, lead + core).reshape(-1, *core).astype(float)
                for each, core in zip((values, *parameters), cores, strict=True)
            )
        )
        return found.reshape(lead + found.shape[1:])

    def logpdf(self, values: Array) -> Any:
        return self._apply(self._graphs.logp, values).sum()

    def rvs(self, size: Any, random_state: Seed) -> Array:
        count = int(np.ravel(size)[0])
        return self._graphs.draw(self._parameters, self.event_shape, count, random_state)


class _Univariate(_Joint, Estimated):
    """Adds the marginals, which are exact if PyMC has the distribution function."""

    def __init__(self, graphs: _Graphs, parameters: dict[str, Array]) -> None:
        _Joint.__init__(self, graphs, parameters)
        logcdf = graphs.logcdf
        cdf = (lambda values: np.exp(self._apply(logcdf, values))) if logcdf else None
        Estimated.__init__(self, lambda: self.rvs(_DRAWS, 0), self.event_shape, _DRAWS, cdf)

    def logpdf(self, values: Array) -> Array:
        return self._apply(self._graphs.logp, values)
