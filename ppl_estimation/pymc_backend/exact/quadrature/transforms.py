"""Log, logit and stick-breaking transforms, which free the integrated scalars of their bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ....aliases import Array, Mask, Values
from ..analysis.snapshot import FreeVariable

Scalar = tuple[str, tuple[int, ...]]
"""A variable's name, and a position in it."""

_TINY = 1e-290
"""Not far below this, floats lose their digits one by one."""


class Bounds(NamedTuple):
    """An interval, with an increasing map onto it from the whole line."""

    lower: float = -np.inf
    upper: float = np.inf

    @property
    def is_line(self) -> bool:
        return self == Bounds()

    def constrain(self, u: Array) -> Array:
        lower, upper = self
        if np.isinf(upper):
            return u if self.is_line else lower + np.exp(u)
        if np.isinf(lower):
            return upper - np.exp(-u)
        # Measuring from the nearest of the ends and the middle keeps every digit.
        gap = (upper - lower) * special.expit(-np.abs(u))
        middle = (lower + upper) / 2 + (upper - lower) / 2 * np.tanh(u / 2)
        return np.select([u < -1, u > 1], [lower + gap, upper - gap], middle)

    def unconstrain(self, x: Array) -> Array:
        lower, upper = self
        if np.isinf(upper):
            return x if self.is_line else np.log(x - lower)
        if np.isinf(lower):
            return -np.log(upper - x)
        ratio = (2 * x - (lower + upper)) / (upper - lower)
        return np.where(abs(ratio) < 0.5, 2 * np.arctanh(ratio), np.log((x - lower) / (upper - x)))

    def log_jacobian(self, u: Array) -> Array:
        lower, upper = self
        if np.isinf(upper):
            return np.zeros_like(u) if self.is_line else u
        if np.isinf(lower):
            return -u
        return np.log(upper - lower) + special.log_expit(u) + special.log_expit(-u)

    def blurs(self, x: Array, gap: float = 1e-14) -> Mask:
        """Tell which values are so near a bound that floats lose their distance from it."""
        near = [abs(x - end) <= max(gap * abs(end), _TINY) for end in self if np.isfinite(end)]
        return np.any([~np.isfinite(x), *near], axis=0)


def repeated(point: Values, count: int) -> dict[str, Array]:
    """Turn a batch of one point into a batch of many."""
    return {name: each.repeat(count, axis=0) for name, each in point.items()}


class Transform:
    """A smooth one-to-one map from points with a coordinate for each scalar, to values.

    A simplex is a stick that its entries break in turn, so its last entry has no coordinate.
    What is ``held`` is passed on among the values, the same at every point.
    """

    def __init__(
        self, parameters: Sequence[FreeVariable], held: Values, first: Scalar | None = None
    ) -> None:
        self.parameters, self._held = {each.name: each for each in parameters}, held
        scalars = [(each.name, at) for each in parameters for at in np.ndindex(each.lower.shape)]
        self.scalars = sorted(scalars, key=lambda scalar: scalar != first)
        simplexes = {each.name for each in parameters if each.is_simplex}
        self._remainders = {name: at for name, at in self.scalars if name in simplexes}
        self.axes = [scalar for scalar in self.scalars if scalar not in self._remainders.items()]
        self.bounds = [
            Bounds(self.parameters[name].lower.item(at), self.parameters[name].upper.item(at))
            for name, at in self.axes
        ]

    def starting_with(self, scalar: Scalar) -> "Transform":
        """Return the transform whose first coordinate determines this scalar."""
        return Transform(list(self.parameters.values()), self._held, scalar)

    def is_direct(self, axis: int) -> bool:
        """Tell whether a coordinate determines its scalar without help from the others."""
        name = self.axes[axis][0]
        return name not in self._remainders or all(name != other for other, _ in self.axes[:axis])

    def values(self, points: Array) -> tuple[dict[str, Array], Array]:
        """Return the values, and the log Jacobian, which is NaN where floats blur a value."""
        count = len(points)
        values = {name: np.empty((count, *e.lower.shape)) for name, e in self.parameters.items()}
        values |= repeated(self._held, count)
        sticks = {name: np.ones(count) for name in self._remainders}
        log_jacobian = np.zeros(count)
        for (name, at), bounds, u in zip(self.axes, self.bounds, points.T, strict=True):
            x = bounds.constrain(u)
            log_jacobian += np.where(bounds.blurs(x), np.nan, bounds.log_jacobian(u))
            if name in sticks:
                log_jacobian += np.log(sticks[name])
                x, sticks[name] = x * sticks[name], sticks[name] * special.expit(-u)
            values[name][:, *at] = x
        for name, at in self._remainders.items():
            values[name][:, *at] = sticks[name]
        return values, log_jacobian

    def points(self, values: Values) -> Array:
        """Invert :meth:`values`."""
        columns = []
        for (name, at), bounds in zip(self.axes, self.bounds, strict=True):
            x = values[name][:, *at]
            if name in self._remainders:
                later = self.scalars[self.scalars.index((name, at)) + 1 :]
                rest = sum(values[name][:, *i] for other, i in later if other == name)
                columns.append(np.log(x) - np.log(rest))
            else:
                columns.append(bounds.unconstrain(x))
        return np.stack(columns, axis=-1)
