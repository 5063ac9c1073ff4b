"""Which route leads to the exact marginal of a variable or a deterministic, if any does."""

from functools import partial
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from scipy import stats

from ...aliases import Array, Distribution
from ...errors import NoExactPosterior
from ..graph.evaluator import stepwise
from ..graph.nodes import Tensor
from .analysis.degree import degree
from .analysis.dependence import NONE, Dependence
from .analysis.snapshot import Parameter
from .blocks import valid_value
from .limits import LARGEST_ERROR
from .marginals import DerivedLaw, factor_laws, frozen_marginal
from .mixtures import Mixtures, mixture_law
from .quadrature.table import TabulatedLaw
from .quadrature.transforms import Bounds
from .quadrature.whitening import Ruler
from .solution import Product, Solution

_MOST_SOURCES = 40
"""Each entry of a deterministic computes all the others too, so the cost grows as a square."""


class Marginals:
    """The marginals of a solved model, each worked out when it is first asked for."""

    def __init__(self, product: Product) -> None:
        self._model, self._factors = product.model, product.factors
        self._parameters = {each.name: each for each in self._model.parameters}
        self._known: dict[str, Distribution] = {}

    def of(self, name: str, shape: tuple[int, ...]) -> Distribution:
        if name not in self._known:
            self._known[name] = self._find(name, shape)
        return self._known[name]

    def _find(self, name: str, shape: tuple[int, ...]) -> Distribution:
        parameter = self._parameters.get(name)
        if parameter and parameter.is_correlation:
            return frozen_marginal(factor_laws(self._laws(parameter)[0]), shape)
        if parameter and parameter.value is parameter.input:
            (solution, _), *others = (each for each in self._factors if name in each.places)
            if solution.block and solution.fixed and not others:
                own, fixed = solution.block.slices[name], solution.fixed
                return _normal(fixed.means[0, own], fixed.gaussians.variances[0, own], shape)
            return frozen_marginal(self._laws(parameter), shape)
        graph = parameter.value if parameter else self._model.deterministics[name]
        marginal = self._if_affine(graph, shape) or self._if_monotone(graph, shape)
        if marginal is None:
            raise NoExactPosterior(
                f"{name} has no exact marginal, since not every entry is linear in the Gaussian "
                "variables or a monotone function of one scalar; take exact draws of it with "
                f"posterior.sample(100_000)[{name!r}]"
            )
        return marginal

    def _laws(self, parameter: Parameter) -> list[TabulatedLaw]:
        """Return the law of each entry of a variable's input."""
        laws = {
            place: _law(solution, parameter.name, position)
            for solution, places in self._factors
            if parameter.name in places
            for position, place in np.ndenumerate(places[parameter.name])
        }
        return [laws[place] for place in sorted(laws)]

    def _if_affine(self, graph: Tensor, shape: tuple[int, ...]) -> Distribution | None:
        needed = set(ancestors([graph])).intersection(self._model.inputs)
        solution = next(
            (each for each, _ in self._factors if needed.issubset(each.model.inputs)), None
        )
        block = solution and solution.block
        if not (solution and block) or degree([graph], [e.input for e in block.parameters]) != 1:
            return None
        if not solution.quadrature:
            (means,), (variances,) = block.moments_of(graph)(solution.held, 1)
            return _normal(means, variances, shape) if (variances > 0).all() else None
        mixtures = Mixtures(solution.quadrature, block.moments_of(graph))
        if not mixtures.error < LARGEST_ERROR:
            return None
        return frozen_marginal([mixtures.law(i) for i in range(np.prod(shape, dtype=int))], shape)

    def _if_monotone(self, graph: Tensor, shape: tuple[int, ...]) -> Distribution | None:
        needed = set(ancestors([graph]))
        sources = [each for each in self._model.parameters if each.input in needed]
        ends = np.cumsum([0, *(each.lower.size for each in sources)])
        if not 0 < ends[-1] <= _MOST_SOURCES:
            return None

        def split(vectors: Any) -> dict[str, Any]:
            parts = zip(sources, np.split(vectors, ends[1:-1], axis=1), strict=True)
            return {each.name: part.reshape(-1, *each.lower.shape) for each, part in parts}

        inputs, function = [each.input for each in sources], self._model.function([graph])
        labels = [each[0] for each in split(np.arange(ends[-1])[None]).values()]
        steps = stepwise(inputs, [graph])(*map(valid_value, sources))
        dependence = Dependence([graph], dict(zip(inputs, labels, strict=True)), steps)
        scalars = dependence.labels.get(graph, np.array(NONE))
        if dependence.blocks().max() + 1 < ends[-1] or (scalars == NONE).any():
            return None
        bases = [law for each in sources for law in self._laws(each)]
        elsewhere = np.concatenate([valid_value(each).ravel() for each in sources])

        def entry(position: tuple[int, ...], x: Array) -> Array:
            vectors = np.where(np.arange(ends[-1]) == scalars[position], x[:, None], elsewhere)
            values: Any = function(split(vectors))[0]
            return values[:, *position]

        laws = [DerivedLaw(bases[scalars[at]], partial(entry, at)) for at in np.ndindex(shape)]
        return frozen_marginal(laws, shape) if all(law.is_monotone for law in laws) else None


def _law(solution: Solution, name: str, position: tuple[int, ...]) -> TabulatedLaw:
    block, fixed = solution.block, solution.fixed
    if not (block and name in block.slices):
        assert solution.quadrature is not None
        return solution.quadrature.law((name, position))
    index = block.split(np.arange(block.size))[name][position]
    if solution.mixtures:
        return solution.mixtures.law(index)
    assert fixed is not None
    mean, variance = fixed.means[0, index], fixed.gaussians.variances[0, index]
    ruler, one = Ruler(Bounds(), mean, variance**0.5), np.ones(1)
    return mixture_law(ruler, one, mean * one, ruler.width * one, lambda: (mean, variance))


def _normal(means: Array, variances: Array, shape: tuple[int, ...]) -> Distribution:
    return stats.norm(means.reshape(shape)[()], np.sqrt(variances).reshape(shape)[()])
