"""The distribution of a new observation, averaged over the posterior by quadrature."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import rewrite_graph

from ...aliases import Array
from ...errors import InputError
from ...validation import as_count, as_floats
from .graph.evaluation import Tensor, batches, entry, evaluate, measure, rebuild, vectorise
from .graph.snapshot import Snapshot
from .quadrature.grid import Grid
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
        if observation.op.ndim_supp:
            raise InputError(
                f"{name} is multivariate; draw from its predictive distribution with "
                "pm.sample_posterior_predictive"
            )
        self.name, self._model = name, model
        self.observed = evaluate([observation.data])[0]
        rv = observation.op.make_node(*observation.arguments).default_output()
        self.discrete = not rv.dtype.startswith("float")

        self._rv, self._value = _smallest(rv, list(self.observed.shape), model), pt.dscalar()
        (shape,), _ = measure([*model.inputs, self._value], [self._graph(pm.logp)])
        if row is None and np.prod(shape) > 1:
            raise InputError(f"the rows of {name} differ in distribution; choose one with row=")
        if row is not None and as_count(row, "row", least=0) >= self.observed.size:
            raise InputError(f"row must be less than {self.observed.size}, not {row}")
        position = np.unravel_index(row or 0, self.observed.shape)
        self._position = tuple(int(at) % size for at, size in zip(position, shape, strict=True))
        self._quadrature = quadrature()

    def pdf(self, x: ArrayLike) -> Array:
        """Return the density at each value, or its probability if the variable is discrete."""
        values = as_floats(x, "x")
        density = self._average(self._log_pdf, values)
        return np.where(self.discrete & (values % 1 > 0), 0.0, density)[()]

    pmf = pdf

    def cdf(self, x: ArrayLike) -> Array:
        """Return the probability of a new observation at or below each value."""
        values = as_floats(x, "x")
        return np.minimum(
            self._average(self._log_cdf, np.floor(values) if self.discrete else values), 1
        )

    def _graph(self, function: Callable[..., Tensor]) -> Tensor:
        value = pt.shape_padleft(self._value.astype(self._rv.dtype), self._rv.ndim)
        (graph,) = rebuild([function(self._rv, value, warn_rvs=False)], {})
        # A mixture's density asks its components for their shapes, which must not need a draw.
        return rewrite_graph(graph, include=("ShapeOpt", "canonicalize"), clone=False)

    def _compile(self, function: Callable[..., Tensor]) -> Callable[[Array, float], Array]:
        inputs, graph = self._model.inputs, entry(self._graph(function), self._position)
        compiled = vectorise(dict.fromkeys(inputs, (None,)) | {self._value: ()}, [graph])
        work = measure([*inputs, self._value], [graph])[1]

        def log_factor(t: Array, x: float) -> Array:
            values, result = self._quadrature.layout.values(t), np.empty(len(t))
            for batch in batches(len(t), work):
                result[batch] = compiled(*(values[each.name][batch] for each in inputs), x)[0]
            return np.fmax(result, -np.inf)

        return log_factor

    @cached_property
    def _log_pdf(self) -> Callable[[Array, float], Array]:
        return self._compile(pm.logp)

    @cached_property
    def _log_cdf(self) -> Callable[[Array, float], Array]:
        try:
            return self._compile(pm.logcdf)
        except NotImplementedError as error:
            raise InputError(f"PyMC has no distribution function for {self.name}") from error

    @np.errstate(all="ignore")
    def _average(self, log_factor: Callable[[Array, float], Array], values: Array) -> Array:
        """Integrate the posterior times a factor, refining where that has an edge or a peak."""
        grid, result = self._quadrature.layout.grid, np.full(values.shape, np.nan)
        points = grid.points()
        for index, x in np.ndenumerate(values):
            if np.isnan(x):
                continue
            product = np.exp(grid.log_values + log_factor(points, x).reshape(grid.shape))
            result[index] = np.vdot(product, grid.weights)
            error = sum(map(np.sum, grid.panel_errors(product)))
            if error > 30 * max(self._quadrature.error, 1e-9) * result[index]:
                finer = Grid(lambda t, x=x: grid.function(t) + log_factor(t, x), grid.axes)  # type: ignore[misc]
                result[index] = np.exp(
                    finer.refined(self._quadrature.work).log_total - grid.log_total
                )
        return result[()]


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
