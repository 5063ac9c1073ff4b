"""Which route leads to the exact marginal of a variable or a deterministic, if any does."""

from functools import partial
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from scipy import stats

from ...aliases import Array, Distribution
from ...errors import NoExactPosterior
from .derived import DerivedLaw
from .graph.degree import degree
from .graph.evaluation import Tensor
from .graph.snapshot import Parameter, Snapshot
from .limits import LARGEST_ERROR
from .marginals import frozen_marginal
from .mixtures import Mixtures, mixture_law
from .quadrature.table import TabulatedLaw
from .quadrature.transforms import Bounds
from .quadrature.whitening import Ruler
from .solution import Solution


class Marginals:
    """The marginals of a solved model, each worked out when it is first asked for."""

    def __init__(self, model: Snapshot, solution: Solution) -> None:
        self._model, self._solution = model, solution
        self._parameters = {each.name: each for each in model.parameters}
        self._known: dict[str, Distribution] = {}

    def of(self, name: str, shape: tuple[int, ...]) -> Distribution:
        if name not in self._known:
            self._known[name] = self._find(name, shape)
        return self._known[name]

    def _find(self, name: str, shape: tuple[int, ...]) -> Distribution:
        parameter, block, fixed = (
            self._parameters.get(name),
            self._solution.block,
            self._solution.fixed,
        )
        if parameter and parameter.value is parameter.input:
            if block and fixed:
                own = block.slices[name]
                return _normal(fixed.means[0, own], fixed.gaussians.variances[0, own], shape)
            return frozen_marginal([self._law(parameter, at) for at in np.ndindex(shape)], shape)
        graph = parameter.value if parameter else self._model.deterministics[name]
        marginal = self._if_affine(graph, shape) or self._if_monotone(graph, shape)
        if marginal is None:
            raise NoExactPosterior(
                f"{name} has no exact marginal, since not every entry is linear in the Gaussian "
                "variables or a monotone function of one scalar; take exact draws of it with "
                f"posterior.sample(100_000)[{name!r}]"
            )
        return marginal

    def _law(self, parameter: Parameter, position: tuple[int, ...]) -> TabulatedLaw:
        quadrature, block, fixed, mixtures = self._solution[3:]
        if not (block and parameter in block.parameters):
            assert quadrature is not None
            return quadrature.law((parameter.name, position))
        index = block.split(np.arange(block.size))[parameter.name][position]
        if mixtures:
            return mixtures.law(index)
        assert fixed is not None
        mean, variance = fixed.means[0, index], fixed.gaussians.variances[0, index]
        ruler = Ruler(Bounds(), mean, variance**0.5)
        one = np.ones(1)
        return mixture_law(ruler, one, mean * one, ruler.width * one, (mean, variance))

    def _if_affine(self, graph: Tensor, shape: tuple[int, ...]) -> Distribution | None:
        quadrature, block = self._solution.quadrature, self._solution.block
        if not block or degree([graph], [each.input for each in block.parameters]) != 1:
            return None
        if not quadrature:
            (means,), (variances,) = block.moments_of(graph)({}, 1)
            return _normal(means, variances, shape) if (variances > 0).all() else None
        mixtures = Mixtures(quadrature, block.moments_of(graph))
        if not mixtures.error < LARGEST_ERROR:
            return None
        return frozen_marginal([mixtures.law(i) for i in range(np.prod(shape, dtype=int))], shape)

    def _if_monotone(self, graph: Tensor, shape: tuple[int, ...]) -> Distribution | None:
        needed = set(ancestors([graph]))
        sources = [each for each in self._model.parameters if each.input in needed]
        if len(sources) != 1 or np.prod(sources[0].shape) != 1:
            return None
        source, function = sources[0], self._model.function([graph])
        base = self._law(source, (0,) * len(source.shape))

        def entry(position: tuple[int, ...], x: Array) -> Array:
            values: Any = function({source.name: x.reshape(-1, *source.shape)})[0]
            return values[:, *position]

        laws = [DerivedLaw(base, partial(entry, at)) for at in np.ndindex(shape)]
        return frozen_marginal(laws, shape) if all(law.is_monotone for law in laws) else None


def _normal(means: Array, variances: Array, shape: tuple[int, ...]) -> Distribution:
    return stats.norm(means.reshape(shape)[()], np.sqrt(variances).reshape(shape)[()])
