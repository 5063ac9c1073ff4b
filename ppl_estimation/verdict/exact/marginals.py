"""A dictionary of SciPy distributions, as an exact posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from ...aliases import Array, Distribution, Seed, Values
from ...conjugate.inverse_wishart import InverseWishart
from ...conjugate.mv_normal_mean import MvNormalMean
from ...errors import InputError
from ...targets.exact import ExactPosterior, Scores, normal_scores
from ...targets.variables import Variables


def as_reference(reference: Any) -> ExactPosterior:
    """Return an exact posterior as it is, and wrap ``{name: frozen SciPy distribution}``."""
    if isinstance(reference, ExactPosterior):
        return reference
    if isinstance(reference, Mapping) and reference:
        return Marginals(reference)
    raise InputError(
        "reference must be an exact posterior or {name: frozen SciPy distribution}, "
        f"not {reference!r:.60}"
    )


class Marginals(ExactPosterior):
    """Each variable's own distribution, with no claim on how the variables depend on each other.

    ``sample`` and ``log_density`` treat them as independent. The verdict does not: it looks for
    wrong dependence only within a variable whose distribution is a joint one.
    """

    log_evidence = None

    def __init__(
        self, distributions: Mapping[str, Distribution], variables: Variables | None = None
    ) -> None:
        self._parts = parts = {name: _wrap(name, each) for name, each in distributions.items()}
        self._variables = variables or Variables(
            {name: part.shape for name, part in parts.items()},
            symmetric=[name for name, part in parts.items() if isinstance(part, _InverseWishart)],
        )

    @property
    def variables(self) -> Variables:
        return self._variables

    def marginal(self, name: str) -> Distribution:
        self.variables.require(name)
        return self._parts[name].entries

    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        rng = np.random.default_rng(seed)
        return {name: part.sample(size, rng) for name, part in self._parts.items()}

    def log_density(self, values: Values) -> Array:
        return np.sum([part.log_density(values[name]) for name, part in self._parts.items()], 0)

    def scores(self, values: Values) -> Scores:
        return self.variables.by_label(
            {name: part.scores(values[name]) for name, part in self._parts.items()}
        )

    def _marginal_scores(self, name: str, values: Array) -> Array:
        return self._parts[name].entry_scores(values)

    def _joint_groups(self) -> list[list[str]]:
        return [
            [element.label for element in self.variables.elements(name)]
            for name, part in self._parts.items()
            if isinstance(part, _Joint)
        ]


class _Entrywise:
    """A univariate distribution, whose parameters may be arrays."""

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = self.entries = distribution
        self.shape: tuple[int, ...] = np.shape(distribution.support()[0])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self.distribution.rvs(size=(size, *self.shape), random_state=rng)

    def log_density(self, values: Array) -> Array:
        return self.distribution.logpdf(values).reshape(len(values), -1).sum(axis=1)

    def entry_scores(self, values: Array) -> Array:
        return normal_scores(self.entries, values)

    def scores(self, values: Array) -> Array:
        return self.entry_scores(values)


class _Joint(_Entrywise):
    """A multivariate distribution, which says how its entries depend on each other."""

    def __init__(self, distribution: Distribution, entries: Distribution) -> None:
        super().__init__(entries)
        self.distribution = distribution

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.reshape(self.distribution.rvs(size=size, random_state=rng), (size, *self.shape))


class _Normal(_Joint):
    def __init__(self, distribution: Distribution) -> None:
        self._exact = MvNormalMean(distribution.mean, distribution.cov, distribution.cov)
        super().__init__(distribution, self._exact.marginal("mu"))

    def scores(self, values: Array) -> Array:
        return np.stack([*self._exact.scores({"mu": values}).values()], axis=-1)


class _Student(_Joint):
    def __init__(self, distribution: Distribution) -> None:
        self._normal = MvNormalMean(distribution.loc, distribution.shape, distribution.shape)
        scale = np.sqrt(np.diagonal(distribution.shape))
        super().__init__(distribution, stats.t(distribution.df, distribution.loc, scale))

    def scores(self, values: Array) -> Array:
        # Given the whitened entries before it, each is a t with that many more degrees of freedom.
        white = np.stack([*self._normal.scores({"mu": values}).values()], axis=-1)
        earlier = np.cumsum(white**2, axis=1) - white**2
        df = self.distribution.df + np.arange(white.shape[1])
        return normal_scores(stats.t(df), white * np.sqrt(df / (self.distribution.df + earlier)))


class _InverseWishart(_Joint):
    def __init__(self, distribution: Distribution) -> None:
        self._exact = InverseWishart(distribution.df, distribution.scale)
        super().__init__(distribution, self._exact.entries())

    def log_density(self, values: Array) -> Array:
        return self._exact.log_density(self._exact.inverse_roots(values))

    def entry_scores(self, values: Array) -> Array:
        return self._exact.entry_scores(values)

    def scores(self, values: Array) -> Array:
        return self._exact.scores(self._exact.inverse_roots(values))


_JOINT: dict[type, Any] = {
    type(stats.multivariate_normal()): _Normal,
    type(stats.multivariate_t()): _Student,
    type(stats.invwishart(1, 1)): _InverseWishart,
}


def _wrap(name: str, distribution: Distribution) -> _Entrywise:
    for kind, wrapper in _JOINT.items():
        if isinstance(distribution, kind):
            return wrapper(distribution)
    methods = ("pdf", "cdf", "sf", "ppf", "support")
    if callable(distribution) or not all(hasattr(distribution, each) for each in methods):
        raise InputError(
            f"the reference for {name!r} must be a frozen continuous SciPy distribution: a "
            "univariate one such as norm(0, 1), multivariate_normal, multivariate_t or invwishart"
        )
    with np.errstate(invalid="ignore"):
        median = distribution.ppf(0.5)
    if not np.isfinite(median).all():
        raise InputError(f"the reference for {name!r} has invalid parameters")
    return _Entrywise(distribution)
