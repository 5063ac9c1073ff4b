"""Other kinds of distribution, given the methods of a frozen continuous one from SciPy."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special, stats

from ...aliases import Array, Distribution

_BISECTIONS = 70
"""More than the 53 bits of a double."""


class Adapter:
    """Passes on every attribute, with some under other names."""

    def __init__(self, original: Distribution, **names: str) -> None:
        self.original, self._names = original, names

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.original, self._names.get(name, name))


class Discrete(Adapter):
    """A frozen distribution of whole numbers."""

    is_discrete = True

    def __init__(self, original: Distribution) -> None:
        super().__init__(original, pdf="pmf", logpdf="logpmf")


class NewStyle(Adapter):
    """One such as ``stats.Normal``, or what ``make_distribution`` and ``truncate`` return."""

    def __init__(self, original: Distribution) -> None:
        super().__init__(original, sf="ccdf", ppf="icdf", std="standard_deviation")
        # SciPy gives a discrete one an infinite density at each of its values.
        self.is_discrete = bool(np.all(original.pdf(original.median()) == np.inf))
        if self.is_discrete:
            self._names |= {"pdf": "pmf", "logpdf": "logpmf"}

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        lead = size[: len(size) - np.ndim(self.original.median())]
        return self.original.sample(lead, rng=random_state)


def as_frozen(distribution: Distribution) -> Distribution:
    """Adapt a univariate distribution from SciPy, if it needs that."""
    if callable(distribution):
        return distribution
    if hasattr(distribution, "icdf"):
        return NewStyle(distribution)
    is_discrete = isinstance(getattr(distribution, "dist", None), stats.rv_discrete)
    return Discrete(distribution) if is_discrete else distribution


class Estimated:
    """The marginals of some draws (count, ...), which are made when they are first needed.

    Given a distribution function, the draws only tell where to look for its quantiles.

    Attributes
    ----------
    count : how many independent draws the quantiles are worth
    """

    def __init__(
        self,
        draw: Callable[[], Array],
        shape: tuple[int, ...],
        count: float,
        cdf: Callable[[Array], Array] | None = None,
    ) -> None:
        self._draw, self._shape, self._cdf = draw, shape, cdf
        self.count = count if cdf is None else np.inf

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self._draw(), axis=0).astype(float)

    def _by_entry(self, function: Callable[[Array, Array], Array], at: Array | float) -> Array:
        shape = self._shape
        points = np.broadcast_to(at, np.broadcast_shapes(np.shape(at), shape))
        results = np.empty(points.shape)
        for index in ((..., *each) for each in np.ndindex(shape)):
            results[index] = function(self._sorted[index], points[index])
        return results

    def cdf(self, values: Array) -> Array:
        if self._cdf:
            return self._cdf(values)
        return self._by_entry(lambda own, at: own.searchsorted(at, "right") / len(own), values)

    def sf(self, values: Array) -> Array:
        return 1 - self.cdf(values)

    def ppf(self, chances: Array | float) -> Array:
        rough = self._by_entry(lambda own, at: np.quantile(own, at, method="nearest"), chances)
        if not self._cdf:
            return rough
        width = np.ptp(self._sorted, axis=0) + 1e-300
        low, high = rough - width, rough + width
        for _ in range(_BISECTIONS):
            is_below = self._cdf(middle := (low + high) / 2) < chances
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return high

    def pdf(self, values: Array) -> Array:
        step = (self.ppf(0.75) - self.ppf(0.25)) / (1000 if self._cdf else 6)
        return (self.cdf(values + step) - self.cdf(values - step)) / (2 * step)

    def support(self) -> tuple[Array, Array]:
        return np.full(self._shape, -np.inf), np.full(self._shape, np.inf)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        if not self._cdf:
            return self._sorted.mean(axis=0), self._sorted.std(axis=0)
        scores = np.linspace(-4, 4, 161)
        values = self.ppf(special.ndtr(scores).reshape(-1, *[1] * len(self._shape)))
        mean = np.average(values, 0, weights := stats.norm.pdf(scores))
        return mean, np.sqrt(np.average((values - mean) ** 2, 0, weights))

    def mean(self) -> Array:
        return self._moments[0]

    def std(self) -> Array:
        return self._moments[1]
