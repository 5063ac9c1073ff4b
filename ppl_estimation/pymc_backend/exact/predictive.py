"""The distribution of a new observation, averaged over the posterior by quadrature."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import rewrite_graph
from pytensor.graph.traversal import toposort

from ...aliases import Array
from ...errors import InputError, NoExactPosterior
from ...validation import as_count, as_floats
from ..graph.evaluator import Batch, Evaluator, evaluate, measure
from ..graph.nodes import Tensor, entry, inner_graph, name_of, rebuild
from .analysis.snapshot import Snapshot
from .limits import LARGEST_ERROR
from .quadrature.grid import PanelGrid
from .quadrature.integration import Quadrature


class Predictive:
    """The posterior predictive distribution of one new observation.

    Attributes
    ----------
    name : str
        The observed variable.
    observed : ndarray
        Its data.
    discrete : bool
        Whether it counts, so that ``pmf`` is the natural name for ``pdf``.
    """

    def __init__(
        self,
        model: Snapshot,
        quadrature: Callable[[], Quadrature],
        name: str | None,
        row: int | None,
    ) -> None:
        names = list(model.observations)
        if name is None and len(names) == 1:
            name = names[0]
        if name is None or name not in names:
            raise InputError(f"name must be one of the observed variables {names}, not {name!r}")
        observation = model.observations[name]
        if not _is_one_by_one(observation.op):
            raise InputError(
                f"{name} is multivariate or a series; draw from its predictive distribution with "
                "pm.sample_posterior_predictive"
            )
        self.name, self._model, self._op = name, model, observation.op
        self.observed = evaluate([observation.data])[0]
        rv = observation.op.make_node(*observation.arguments).default_output()
        self.discrete = not rv.dtype.startswith("float")

        self._rv, self._value = _smallest(rv, list(self.observed.shape), model), pt.dscalar()
        (shape,) = measure([*model.inputs, self._value], [self._graph(pm.logp)]).shapes
        if row is None and np.prod(shape) > 1:
            raise InputError(f"the rows of {name} differ in distribution; choose one with row=")
        if row is not None and as_count(row, "row", least=0) >= self.observed.size:
            raise InputError(f"row must be less than {self.observed.size}, not {row}")
        position = np.unravel_index(row or 0, self.observed.shape)
        self._position = tuple(int(at) % size for at, size in zip(position, shape, strict=True))
        self._quadrature = quadrature()
        self._grid = self._quadrature.layout.grid

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density at each value, or its probability if the variable is discrete."""
        values = as_floats(x, "x")
        density = _at_each(
            self._density, np.where(self.discrete & (values % 1 > 0), np.nan, values)
        )
        return np.where(self.discrete & (values % 1 > 0), 0.0, density)[()]

    pmf = pdf

    def cdf(self, x: ArrayLike) -> Array:
        """Return the probability of a new observation at or below each value."""
        values = as_floats(x, "x")
        return _at_each(self._probability, np.floor(values) if self.discrete else values)

    def _graph(self, function: Callable[..., Tensor]) -> Tensor:
        value = pt.shape_padleft(self._value.astype(self._rv.dtype), self._rv.ndim)
        (graph,) = rebuild([function(self._rv, value, warn_rvs=False)], {})
        # A mixture's density asks its components for their shapes, which must not need a draw.
        return rewrite_graph(graph, include=("ShapeOpt", "canonicalize"), clone=False)

    def _compile(self, function: Callable[..., Tensor]) -> Callable[..., Array]:
        inputs, graph = self._model.inputs, entry(self._graph(function), self._position)
        axes: dict[Tensor, Batch] = dict.fromkeys(inputs, (None,))
        evaluator = Evaluator(axes | {self._value: ()}, [graph], may_compile=False)

        def log_factor(t: Array, x: float) -> Array:
            values = self._quadrature.layout.values(t)
            (result,) = evaluator(*(values[each.name] for each in inputs), np.asarray(x, float))
            return np.fmax(result, -np.inf)

        return log_factor

    @cached_property
    def _log_pdf(self) -> Callable[..., Array]:
        return self._compile(pm.logp)

    @cached_property
    def _log_cdf(self) -> Callable[..., Array] | None:
        try:
            return self._compile(pm.logcdf)
        except NotImplementedError:
            return None

    def _probability(self, x: float) -> float:
        if self._log_cdf is None:
            raise InputError(f"PyMC has no distribution function for {self.name}")
        product = self._grid.times(partial(self._log_cdf, x=x))
        return min(self._average(self._refined(product), x, negligible=1e-7), 1.0)

    def _density(self, x: float) -> float:
        """Integrate the posterior times the likelihood of one more observation.

        A likelihood that is narrow can hide between the nodes. Its distribution function is then a
        step, which cannot, so that shows where nodes are needed.
        """
        factor = partial(self._log_pdf, x=x)
        product = self._grid.times(factor)
        is_plain = type(self._op).__name__ != "MixtureRV" and not _is_custom(self._op)
        if not (self._is_settled(product) and is_plain):
            if self._log_cdf is not None:
                product = self._resolving(x).times(factor)
            elif _is_custom(self._op) and not np.isfinite(product.log_total):
                raise InputError(
                    f"the density of {self.name} at {x:g} is zero at every node, and without a "
                    "`logcdf` it cannot be shown to be zero between them"
                )
        return self._average(self._refined(product), x, negligible=0)

    def _resolving(self, x: float) -> PanelGrid:
        """Return the posterior on nodes that follow the smaller tail probability of ``x``."""
        assert self._log_cdf is not None
        below = partial(self._log_cdf, x=x)
        at_nodes = below(self._grid.points())
        is_high = np.vdot(np.exp(at_nodes), self._grid.values * self._grid.weights) > 0.5

        def tail(logs: Array) -> Array:
            return np.log(np.abs(np.expm1(logs) if is_high else np.exp(logs)) + 1e-9)

        product = self._grid.times(lambda t: tail(below(t)), tail(at_nodes))
        return self._grid.on(self._refined(product).axes)

    def _is_settled(self, product: PanelGrid) -> bool:
        return (
            product.error < 30 * max(self._quadrature.error, 1e-9) and product.error < LARGEST_ERROR
        )

    def _refined(self, product: PanelGrid) -> PanelGrid:
        if self._is_settled(product) or not np.isfinite(product.log_total):
            return product
        return product.refined(self._quadrature.work)

    def _average(self, product: PanelGrid, x: float, negligible: float) -> float:
        average = float(np.nan_to_num(np.exp(product.log_total - self._grid.log_total)))
        if average > negligible and not product.error < LARGEST_ERROR:
            raise NoExactPosterior(
                f"the predictive distribution of {self.name} at {x:g} did not converge; draw from "
                "it with pm.sample_posterior_predictive"
            )
        return average


@np.errstate(all="ignore")
def _at_each(function: Callable[[float], float], values: Array) -> Array:
    results = [np.nan if np.isnan(x) else function(x) for x in values.flat]
    return np.reshape(results, values.shape)[()]


def _is_custom(op: Any) -> bool:
    return isinstance(op, CustomDistRV | CustomSymbolicDistRV)


def _is_one_by_one(op: Any) -> bool:
    """Tell whether the entries of a variable are independent, given the parameters."""
    steps = toposort(inner_graph(op).outputs) if isinstance(op, CustomSymbolicDistRV) else ()
    is_series = any(name_of(each) in ("Scan", "CumOp") for each in steps)
    return (
        getattr(op, "ndim_supp", None) == 0
        and not is_series
        and not isinstance(op, PartialObservedRV)
    )


def _smallest(rv: Tensor, shape: list[int], model: Snapshot) -> Tensor:
    """Shrink a variable to one entry along each axis on which its parameters do not differ."""
    for axis in range(rv.ndim):
        trial = [*shape[:axis], 1, *shape[axis + 1 :]]
        # PyMC 6 refuses a size that the parameters do not fit, and PyMC 5 broadcasts it.
        with suppress(ValueError):
            density = pm.logp(
                change_dist_size(rv, trial), pt.zeros(trial, rv.dtype), warn_rvs=False
            )
            measure(model.inputs, rebuild([density], {}))
            shape = trial
    return change_dist_size(rv, shape)
