"""The exact marginal of a variable or a deterministic, as a frozen SciPy distribution."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from scipy import differentiate, special, stats

from ...aliases import Array, Distribution, Mask, Values
from ...errors import NoExactPosterior
from ...targets.variables import Axis, Element, Shape, Variables
from ..graph.evaluator import stepwise
from ..graph.nodes import Tensor
from .analysis.degree import degree
from .analysis.dependence import NONE, Dependence
from .analysis.snapshot import FreeVariable
from .blocks import valid_value
from .limits import LARGEST_ERROR
from .mixtures import Mixtures, mixture_law
from .quadrature.grid import PanelGrid
from .quadrature.table import Law, TabulatedLaw, bisect
from .quadrature.transforms import Bounds
from .quadrature.whitening import AxisMap
from .solution import Product, Solution

_MOST_SOURCES = 40
"""Each entry of a deterministic computes all the others too, so the cost grows as a square."""


class ModelMarginals:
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
            return frozen_marginal(_factor_laws(self._laws(parameter)[0]), shape)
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

    def _laws(self, parameter: FreeVariable) -> list[TabulatedLaw]:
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

        laws = [_DerivedLaw(bases[scalars[at]], partial(entry, at)) for at in np.ndindex(shape)]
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
    axis_map, one = AxisMap(Bounds(), mean, variance**0.5), np.ones(1)
    return mixture_law(axis_map, one, mean * one, axis_map.width * one, lambda: (mean, variance))


def _normal(means: Array, variances: Array, shape: tuple[int, ...]) -> Distribution:
    return stats.norm(means.reshape(shape)[()], np.sqrt(variances).reshape(shape)[()])


class _Tabulated(stats.rv_continuous):
    """Its one shape parameter says which law applies."""

    def __init__(self, laws: Sequence[Law], **options: Any) -> None:
        self.laws = laws
        with np.errstate(all="ignore"):
            self._supports = np.array([law.support() for law in laws]).T
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        return super()._updated_ctor_param() | {"laws": self.laws}

    @np.errstate(all="ignore")
    def by_entry(self, method: Callable[[Law, Array], Array], x: Array, entry: Any) -> Array:
        x, entry = np.broadcast_arrays(x, np.asarray(entry, np.min_scalar_type(len(self.laws))))
        flat, result = x.ravel(), np.empty(x.size)
        order = np.argsort(entry, axis=None, kind="stable")
        ends = np.bincount(entry.ravel(), minlength=len(self.laws)).cumsum()
        for law, places in zip(self.laws, np.split(order, ends[:-1]), strict=True):
            if places.size:
                result[places] = method(law, flat[places])
        return result.reshape(x.shape)

    def _argcheck(self, entry: Array) -> Any:
        return entry >= 0

    def _get_support(self, entry: Array) -> tuple[Array, Array]:
        lower, upper = self._supports[:, np.asarray(entry, dtype=int)]
        return lower, upper

    def _pdf(self, x: Array, entry: Array) -> Array:
        return self.by_entry(lambda law, x: law.pdf(x), x, entry)

    def _cdf(self, x: Array, entry: Array) -> Array:
        return self.by_entry(lambda law, x: special.ndtr(law.score(x)), x, entry)

    def _sf(self, x: Array, entry: Array) -> Array:
        return self.by_entry(lambda law, x: special.ndtr(-law.score(x)), x, entry)

    def _ppf(self, q: Array, entry: Array) -> Array:
        return self.by_entry(lambda law, q: law.quantile(special.ndtri(q)), q, entry)

    def _isf(self, q: Array, entry: Array) -> Array:
        return self.by_entry(lambda law, q: law.quantile(-special.ndtri(q)), q, entry)

    @np.errstate(all="ignore")
    def _stats(self, entry: Array) -> tuple[Array, Array, None, None]:
        mean, variance = np.array([law.moments() for law in self.laws]).T[:, entry.astype(int)]
        return mean, variance, None, None


def frozen_marginal(laws: Sequence[Law], shape: tuple[int, ...]) -> Distribution:
    """Return a frozen SciPy distribution of a variable, from the laws of its entries."""
    return _Tabulated(laws, name="marginal", shapes="entry")(np.arange(len(laws)).reshape(shape))


def marginal_scores(marginal: Distribution, values: Array) -> Array:
    """Return Φ⁻¹(F(value)) under such a distribution or a normal one, finite within the support."""
    if isinstance(marginal.dist, _Tabulated):
        scores = marginal.dist.by_entry(lambda law, x: law.score(x), values, *marginal.args)
    else:
        scores = (values - marginal.mean()) / marginal.std()
    lower, upper = marginal.support()
    inside = np.isfinite(values) & (values >= lower) & (values <= upper)
    return np.where(inside, finite_scores(scores), np.nan)


def finite_scores(scores: Array) -> Array:
    """Give a draw that is too far out to score the score of the smallest probability in floats."""
    return np.clip(np.nan_to_num(scores, nan=38.0, posinf=38.0, neginf=-38.0), -1e50, 1e50)


class _DerivedLaw:
    """The law of ``function(x)``. It holds only if :attr:`is_monotone`."""

    def __init__(self, base: TabulatedLaw, function: Callable[[Array], Array]) -> None:
        self._base, self._table, self._function = base, base.table, function
        self._knots = self._table.quantile(np.linspace(-8, 8, 3201))
        values = self._value(self._knots)
        self._sign = 1.0 if values[-1] > values[0] else -1.0
        self._rising = self._sign * values
        earlier, later = self._rising[:-1], self._rising[1:]
        # Far in a tail, the scalar or a function such as the logistic may round to a constant.
        is_sharp = ~self._blurs(base.axis_map.value(self._knots[1:]))
        self.is_monotone = bool(
            (later >= earlier).all() and (later > earlier)[400:-400][is_sharp[400:-400]].all()
        )

    def _blurs(self, x: Array) -> Mask:
        """Tell where a function that is infinite at a bound, like the odds, magnifies rounding."""
        return self._base.axis_map.bounds.blurs(x, gap=1e-11)

    def _value(self, t: Array) -> Array:
        return self._function(self._base.axis_map.value(t.ravel())).reshape(t.shape)

    def _coordinate(self, y: Array) -> Array:
        target = self._sign * y
        step = np.clip(np.searchsorted(self._rising, target), 1, len(self._knots) - 1)
        t = bisect(lambda t: self._sign * self._value(t), target, *self._knots[[step - 1, step]])
        return np.select(
            [target < self._rising[0], target > self._rising[-1]], [-np.inf, np.inf], t
        )

    def score(self, x: Array) -> Array:
        return self._sign * self._table.score(self._coordinate(x))

    def quantile(self, score: Array) -> Array:
        return self._value(self._table.quantile(self._sign * score))

    def pdf(self, x: Array) -> Array:
        t = self._coordinate(x)
        step = min(1.0, self._base.axis_map.e_fold) / 100
        slope = differentiate.derivative(self._value, t, initial_step=step, maxiter=2, order=4).df
        return np.where(np.isfinite(t), self._table.pdf(t) / np.abs(slope), 0.0)

    def support(self) -> tuple[float, float]:
        ends = self._sign * self._function(np.array(self._base.support()))
        # Beyond the knots the function may turn round, and then its ends bound nothing.
        beyond = [ends[0] <= self._rising[0], ends[1] >= self._rising[-1]]
        lower, upper = np.sort(self._sign * np.where(beyond, ends, [-np.inf, np.inf]))
        return lower, upper

    def moments(self) -> tuple[float, float]:
        return self._moments

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return self._base.moments_of(lambda x: np.where(self._blurs(x), np.nan, self._function(x)))


class WithFactors(Variables):
    """Variables that include 2 × 2 Cholesky factors, whose one free scalar is the correlation."""

    def __init__(
        self,
        shapes: Mapping[str, Shape],
        axes: Mapping[str, Sequence[Axis]],
        factors: Collection[str],
    ) -> None:
        super().__init__(shapes, axes)
        self._factors = factors

    def elements(self, name: str | None = None) -> list[Element]:
        every = super().elements(name)
        return [e for e in every if e.variable not in self._factors or e.position == (1, 0)]

    def stack(self, values: Values) -> Array:
        shapes = {name: () if name in self._factors else shape for name, shape in self.items()}
        correlations = {name: np.asarray(values[name])[..., 1, 0] for name in self._factors}
        return Variables(shapes).stack({**values, **correlations})


class _Constant:
    """The law of an entry that is fixed."""

    def __init__(self, value: float) -> None:
        self._value = value

    def score(self, x: Array) -> Array:
        return np.where(x < self._value, -np.inf, np.inf)

    def quantile(self, score: Array) -> Array:
        return np.full(score.shape, self._value)

    def pdf(self, x: Array) -> Array:
        return np.where(x == self._value, np.inf, 0.0)

    def support(self) -> tuple[float, float]:
        return self._value, self._value

    def moments(self) -> tuple[float, float]:
        return self._value, 0.0


def _factor_laws(r: TabulatedLaw) -> list[Law]:
    """Return the laws of the four entries, given that of the correlation."""
    bounds = Bounds(0.0, 1.0)
    typical = bounds.unconstrain(np.sqrt(1 - r.quantile(np.linspace(-2, 2, 20)) ** 2))
    axis_map = AxisMap(bounds, float(np.median(typical)), float(typical.std()))

    def density(t: Array) -> Array:
        diagonal = axis_map.value(t[:, 0])
        size = np.sqrt((1 - diagonal) * (1 + diagonal))
        logs = np.log((r.pdf(size) + r.pdf(-size)) * diagonal / size) + axis_map.log_jacobian(
            t[:, 0]
        )
        return np.where(bounds.blurs(diagonal, 1e-11) | bounds.blurs(size, 1e-11), np.nan, logs)

    grid = PanelGrid(density, [axis_map.axis(np.zeros(1), np.ones(1))]).refined(100)
    return [_Constant(1.0), _Constant(0.0), r, TabulatedLaw(grid, 0, axis_map, 100)]
