"""A dictionary of SciPy distributions, as an exact posterior."""

import math
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
from scipy import stats

from ...aliases import Array, Distribution, Seed, Values
from ...conjugate.inverse_wishart import InverseWishart
from ...conjugate.mv_normal_mean import MvNormalMean
from ...errors import InputError
from ...targets.exact import ExactPosterior, Scores, normal_scores
from ...targets.variables import Variables
from .adapters import Estimated, as_frozen

_MOST_DRAWS, _MOST_CELLS = 40_000, 4_000_000
"""The draws know a median to 0.006 sd, and their values take at most 32 MB."""


def as_reference(reference: Any) -> ExactPosterior:
    """Return an exact posterior as it is, and wrap ``{name: frozen SciPy distribution}``."""
    if isinstance(reference, ExactPosterior):
        return reference
    if isinstance(reference, Mapping) and reference:
        marginals = Marginals(reference)
        if unfit := marginals.unfit_to_judge:
            raise InputError(
                f"the reference for {unfit[0]!r} must be a frozen continuous SciPy distribution "
                "whose marginals are known; pass this one's density as a LogDensity"
            )
        return marginals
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
            symmetric=[name for name, each in distributions.items() if isinstance(each, _WISHARTS)],
        )
        self.distributions, self._is_whole = dict(distributions), False

    @property
    def variables(self) -> Variables:
        return self._variables

    @property
    def unfit_to_judge(self) -> list[str]:
        """The variables that have no normal scores: those that are discrete, or only estimated."""
        return [
            name
            for name, part in self._parts.items()
            if isinstance(part.entries, Estimated) or getattr(part.entries, "is_discrete", False)
        ]

    def as_whole(self) -> "Marginals":
        """Return a copy that does claim its variables to be independent."""
        whole = copy(self)
        whole._is_whole = not any(isinstance(part, _Opaque) for part in self._parts.values())
        return whole

    def is_joint(self, name: str) -> bool:
        """Tell whether a variable's distribution says how its entries depend on each other."""
        return isinstance(self._parts[name], _Multivariate | _Opaque)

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

    def _joint_groups(self) -> list[list[str]] | None:
        if self._is_whole:
            return None
        return [
            [element.label for element in self.variables.elements(name)]
            for name, part in self._parts.items()
            if isinstance(part, _Multivariate)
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


class _Multivariate(_Entrywise):
    """A multivariate distribution, which says how its entries depend on each other."""

    def __init__(self, distribution: Distribution, entries: Distribution) -> None:
        super().__init__(entries)
        self.distribution = distribution

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.reshape(self.distribution.rvs(size=size, random_state=rng), (size, *self.shape))


class _Normal(_Multivariate):
    def __init__(self, distribution: Distribution) -> None:
        self._exact = MvNormalMean(distribution.mean, distribution.cov, distribution.cov)
        super().__init__(distribution, self._exact.marginal("mu"))

    def scores(self, values: Array) -> Array:
        return np.stack([*self._exact.scores({"mu": values}).values()], axis=-1)


class _Student(_Multivariate):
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


class _InverseWishart(_Multivariate):
    def __init__(self, distribution: Distribution) -> None:
        self._exact = InverseWishart(distribution.df, distribution.scale)
        super().__init__(distribution, self._exact.entries())

    def log_density(self, values: Array) -> Array:
        return self._exact.log_density(self._exact.inverse_roots(values))

    def entry_scores(self, values: Array) -> Array:
        return self._exact.entry_scores(values)

    def scores(self, values: Array) -> Array:
        return self._exact.scores(self._exact.inverse_roots(values))


class _Opaque(_Entrywise):
    """A multivariate distribution that has a density and a generator, but no joint scores."""

    def __init__(self, distribution: Distribution) -> None:
        shape = getattr(distribution, "event_shape", None)
        shape = shape or np.shape(distribution.rvs(size=2, random_state=0))[1:]
        self.distribution, self.shape = distribution, shape
        if isinstance(distribution, type(stats.dirichlet([1, 1]))):
            alpha = distribution.alpha
            self.entries = stats.beta(alpha, alpha.sum() - alpha)
        else:
            count = min(_MOST_DRAWS, _MOST_CELLS // math.prod(shape))
            self.entries = Estimated(
                lambda: self.sample(count, np.random.default_rng(0)), shape, count
            )

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.reshape(self.distribution.rvs(size=size, random_state=rng), (size, *self.shape))

    def log_density(self, values: Array) -> Array:
        own = self.distribution
        density, logs = getattr(own, "logpdf", None) or own.logpmf, np.full(len(values), -np.inf)
        # SciPy differs on which axis lists the points, and raises an error outside the support.
        for at, point in enumerate(values):
            with suppress(ValueError, np.linalg.LinAlgError):
                logs[at] = np.asarray(density(point)).item()
        return logs


_WISHARTS = (type(stats.wishart(1, 1)), type(stats.invwishart(1, 1)))
_JOINT: dict[type, Any] = {
    type(stats.multivariate_normal()): _Normal,
    type(stats.multivariate_t()): _Student,
    type(stats.invwishart(1, 1)): _InverseWishart,
}


def _part(distribution: Distribution) -> _Entrywise:
    if joint := _JOINT.get(type(distribution)):
        return joint(distribution)
    frozen = as_frozen(distribution)
    return _Entrywise(frozen) if hasattr(frozen, "ppf") else _Opaque(frozen)


def log_density_of(distribution: Distribution, values: Array) -> Array:
    """Return the log density of each draw, under any distribution that ``Marginals`` takes."""
    return _part(distribution).log_density(values)


def _wrap(name: str, distribution: Distribution) -> _Entrywise:
    def has(*methods: str) -> bool:
        return any(hasattr(distribution, each) for each in methods)

    if callable(distribution) or not (
        has("rvs", "sample", "ppf") and has("logpdf", "logpmf", "pdf")
    ):
        raise InputError(
            f"the reference for {name!r} must be a frozen continuous SciPy distribution, such as "
            f"norm(0, 1) or dirichlet([1, 2]), not {distribution!r:.60}"
        )
    if type(distribution) is type(stats.normal_inverse_gamma()):
        raise InputError(f"the reference for {name!r} is of two variables; use NormalInverseGamma")
    with np.errstate(invalid="ignore"):
        part = _part(distribution)
        if not np.isfinite(part.entries.ppf(0.5)).all():
            raise InputError(f"the reference for {name!r} has invalid parameters")
    return part
