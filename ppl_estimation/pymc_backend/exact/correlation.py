"""The marginals of the Cholesky factor [[1, 0], [r, √(1 − r²)]] of a correlation matrix."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ...aliases import Array
from ...targets.variables import Axis, Element, Shape, Variables
from .quadrature.grid import Grid
from .quadrature.table import Law, TabulatedLaw
from .quadrature.transforms import Bounds
from .quadrature.whitening import Ruler


class WithFactors(Variables):
    """Variables of which some are such factors, whose only distinct scalar is the correlation."""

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


def factor_laws(r: TabulatedLaw) -> list[Law]:
    """Return the laws of the four entries, given that of the correlation."""
    bounds = Bounds(0.0, 1.0)
    typical = bounds.unconstrain(np.sqrt(1 - r.quantile(np.linspace(-2, 2, 20)) ** 2))
    ruler = Ruler(bounds, float(np.median(typical)), float(typical.std()))

    def density(t: Array) -> Array:
        diagonal = ruler.value(t[:, 0])
        size = np.sqrt((1 - diagonal) * (1 + diagonal))
        logs = np.log((r.pdf(size) + r.pdf(-size)) * diagonal / size) + ruler.log_slope(t[:, 0])
        return np.where(bounds.blurs(diagonal, 1e-11) | bounds.blurs(size, 1e-11), np.nan, logs)

    grid = Grid(density, [ruler.axis(np.zeros(1), np.ones(1))]).refined(100)
    return [_Constant(1.0), _Constant(0.0), r, TabulatedLaw(grid, 0, ruler, 100)]
