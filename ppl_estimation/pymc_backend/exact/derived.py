"""The distribution of a monotone function of one scalar."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import differentiate

from ...aliases import Array, Mask
from .quadrature.table import TabulatedLaw, bisect


class DerivedLaw:
    """The law of ``function(x)``. It holds only if :attr:`is_monotone`."""

    def __init__(self, base: TabulatedLaw, function: Callable[[Array], Array]) -> None:
        self._base, self._table, self._function = base, base.table, function
        self._knots = self._table.quantile(np.linspace(-8, 8, 3201))
        values = self._value(self._knots)
        self._sign = 1.0 if values[-1] > values[0] else -1.0
        self._rising = self._sign * values
        earlier, later = self._rising[:-1], self._rising[1:]
        # Far in a tail, the scalar or a function such as the logistic may round to a constant.
        is_sharp = ~self._blurs(base.ruler.value(self._knots[1:]))
        self.is_monotone = bool(
            (later >= earlier).all() and (later > earlier)[400:-400][is_sharp[400:-400]].all()
        )

    def _blurs(self, x: Array) -> Mask:
        """Tell where a function that is infinite at a bound, like the odds, magnifies rounding."""
        return self._base.ruler.bounds.blurs(x, gap=1e-11)

    def _value(self, t: Array) -> Array:
        return self._function(self._base.ruler.value(t.ravel())).reshape(t.shape)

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
        step = min(1.0, self._base.ruler.e_fold) / 100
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
