"""A least-squares search of a closed form's own family for the member that is the posterior."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import optimize, stats

from ...aliases import Array, Distribution
from ...targets.exact import ExactPosterior

Parameters = dict[str, Array]
Misfit = Callable[[Any], Array]
"""Takes a member of a family, and returns numbers that are all 0 if it is the posterior."""

_LOCATIONS = {"loc", "mean", "mu", "lower", "upper"}
_MOST_ENTRIES, _INVALID = 40, 1e6
"""The numbers that least squares fits in about a second, and the residual of an invalid member."""
_WORDS = {
    "norm": ("normal", {"loc": "mean", "scale": "sd"}),
    "gamma": ("gamma", {"a": "shape", "scale": "rate"}),
    "invgamma": ("inverse gamma", {"a": "shape"}),
    "expon": ("exponential", {"scale": "rate"}),
}
_MULTIVARIATE = {
    "multivariate_normal": ("mean", "cov"),
    "multivariate_t": ("loc", "shape", "df"),
    "dirichlet": ("alpha",),
    "wishart": ("df", "scale"),
    "invwishart": ("df", "scale"),
    "vonmises_fisher": ("mu", "kappa"),
}


@dataclass(frozen=True)
class Family:
    """A distribution's parameters, and the way to make another from other values of them."""

    name: str
    parameters: Parameters
    make: Callable[..., Any]
    words: dict[str, str] = field(default_factory=dict)
    """What a derivation calls a parameter. A "rate" is one over it."""

    def member(self, parameters: Parameters) -> Any:
        """Make the distribution with some parameters changed."""
        return self.make(
            **{name: each[()] for name, each in (self.parameters | parameters).items()}
        )

    def at(self, position: tuple[int, ...], shape: tuple[int, ...]) -> "Family":
        """Keep one entry of a univariate family whose parameters are arrays."""
        entry = {
            n: np.array(np.broadcast_to(e, shape)[position]) for n, e in self.parameters.items()
        }
        return Family(self.name, entry, self.make, self.words)

    def describe(self, parameters: Parameters) -> str:
        """List some values of the parameters, with the digits that tell them from the given."""
        parts = []
        for name, values in parameters.items():
            word, given = self.words.get(name, name), self.parameters[name]
            gaps = np.abs(values - given)[values != given] / np.abs(values).max()
            digits = int(np.clip(2 - np.log10(gaps.max() if gaps.size else 1), 5, 15))
            shown = 1 / values if word == "rate" != name else values
            shown = np.where(np.abs(shown) < 1e-9 * np.abs(shown).max(), 0, shown)
            text = np.array2string(
                shown, separator=", ", formatter={"all": f"{{:.{digits}g}}".format}
            )
            parts.append(f"{word} {' '.join(text.split())}")
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def family_of(distribution: Distribution) -> Family | None:
    """Read the parameters of a distribution from SciPy or PyMC, or of one of our posteriors."""
    kind = type(distribution)
    if isinstance(own := getattr(distribution, "family", None), Family):
        return own
    if isinstance(getattr(distribution, "dist", None), stats.rv_continuous | stats.rv_discrete):
        return _of_frozen(distribution)
    if (name := kind.__name__.removesuffix("_frozen")) in _MULTIVARIATE:
        values = {each: getattr(distribution, each) for each in _MULTIVARIATE[name]}
        return Family(name.replace("_", " "), _as_arrays(values), getattr(stats, name))
    with suppress(AttributeError, TypeError, ValueError):
        if isinstance(distribution, ExactPosterior):
            wanted = inspect.signature(kind).parameters.values()
            values = {e.name: getattr(distribution, e.name) for e in wanted if e.default is e.empty}
        else:
            values = vars(distribution).get("_original_parameters", {})
        kind(**values)
        return Family(kind.__name__, _as_arrays(values), kind) if values else None
    return None


def _as_arrays(values: dict[str, Any]) -> Parameters:
    return {name: np.array(each, dtype=float) for name, each in values.items()}


def _of_frozen(frozen: Distribution) -> Family:
    """Take the parameters that were given, and a location and a scale that no edge fixes."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    values = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    is_open = [np.isinf(edge).all() for edge in frozen.support()]
    if isinstance(frozen.dist, stats.rv_continuous):
        values = (
            ({"loc": 0} if all(is_open) else {}) | ({"scale": 1} if any(is_open) else {}) | values
        )
    name, words = _WORDS.get(frozen.dist.name, (frozen.dist.name, {}))
    return Family(
        name, _as_arrays({n: values[n] for n in names if n in values}), frozen.dist, words
    )


def correction(family: Family, misfit: Misfit, allowed: float, unit: float) -> Parameters | None:
    """Return the fewest changes that make a member fit, or {} if none does, or None if unsure.

    ``unit`` is about one sd of the variable.
    """
    names = list(family.parameters)
    choices = [[name] for name in names]
    if len(names) > 1:
        choices.append(names)
    if sum(each.size for each in family.parameters.values()) > _MOST_ENTRIES:
        return None
    for free in choices:
        moved, result = _fit(family, free, misfit, unit)
        if 2 * len(result.x) >= len(result.fun) + 2:
            return None
        if np.abs(result.fun).max() <= allowed:
            return {n: e for n, e in moved.items() if not _is_same(e, family.parameters[n])} or None
    is_settled = result.success and 100 * allowed < np.abs(result.fun).max() < _INVALID
    return {} if is_settled else None


def _is_same(fitted: Array, given: Array) -> bool:
    return np.allclose(fitted, given, rtol=1e-7, atol=0)


def _fit(family: Family, free: list[str], misfit: Misfit, unit: float) -> tuple[Parameters, Any]:
    entries = [(name, at) for name in free for at in _entries(family.parameters[name])]

    def moved(steps: Array) -> Parameters:
        values = {name: family.parameters[name].copy() for name in free}
        for (name, at), step in zip(entries, steps, strict=True):
            array = values[name]
            if name in _LOCATIONS:
                array[at] += step * unit
            elif len(set(at)) == 2:
                size = np.sqrt(np.abs(family.parameters[name].diagonal()[list(at)].prod()))
                array[at] = array[at[::-1]] = array[at] + step * size
            else:
                array[at] = array[at] * np.exp(step) if array[at] > 0 else array[at] + step
        return values

    with np.errstate(all="ignore"):
        count = len(misfit(family.member({})))

        def residuals(steps: Array) -> Array:
            with suppress(ValueError, np.linalg.LinAlgError):
                found = misfit(family.member(moved(steps)))
                return np.where(np.isfinite(found), found, _INVALID)
            return np.full(count, _INVALID)

        result = optimize.least_squares(
            residuals, np.zeros(len(entries)), gtol=1e-13, xtol=1e-12, max_nfev=60
        )
    return moved(result.x), result


def _entries(values: Array) -> Iterator[tuple[int, ...]]:
    """List the free entries of a parameter. Every matrix among them is symmetric."""
    return (at for at in np.ndindex(values.shape) if at == tuple(sorted(at)))


def sentence(family: Family, changes: Parameters, of: str) -> str:
    """Put a correction in words."""
    if not changes:
        names = ", ".join(family.words.get(name, name) for name in family.parameters)
        return f"The family is wrong: the posterior of {of} is not {family.name}, for any {names}."
    given = Family(family.name, family.parameters | changes, family.make, family.words)
    return (
        f"The posterior of {of} is {family.name} with {family.describe(given.parameters)}; "
        f"you wrote {given.describe({name: family.parameters[name] for name in changes})}."
    )
