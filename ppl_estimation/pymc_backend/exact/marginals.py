"""Tabulated laws as a SciPy distribution, with one law for each entry of a variable."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from ...aliases import Array, Distribution
from .quadrature.table import Law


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
