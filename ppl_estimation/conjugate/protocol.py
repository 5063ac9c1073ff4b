"""What every exact posterior offers, whether it is conjugate or derived from a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..errors import InputError
from ..gaussian.arrays import Array, Seed

Values = Mapping[str, Array]
"""Draws by variable. Each array has one leading axis of draws, then the variable's own shape."""

Scores = dict[str, Array]
"""A vector with one score for each draw, under the name of the scalar that it describes."""

Distribution = Any
"""A frozen SciPy distribution, or an object with the same methods."""


class Element(NamedTuple):
    """One scalar of a variable, such as ``mu[body_mass_g]``."""

    label: str
    variable: str
    position: tuple[int, ...]

    def of(self, values: Values) -> Array:
        """Pick this scalar from draws, or from any arrays that end in the variable's shape."""
        index: Any = (..., *self.position)
        return np.asarray(values[self.variable])[index]


class ExactPosterior(ABC):
    """A posterior that is known without MCMC, and so can judge MCMC draws.

    Attributes
    ----------
    log_evidence : float or None
        The log marginal likelihood of the data, or None under an improper prior.
    """

    log_evidence: float | None

    @property
    @abstractmethod
    def variables(self) -> dict[str, tuple[int, ...]]:
        """The shape of each variable that draws must hold."""

    @abstractmethod
    def marginal(self, name: str) -> Distribution:
        """Return the distribution of each entry of a variable, as a frozen SciPy distribution.

        It has ``mean``, ``std``, ``pdf``, ``cdf``, ``sf``, ``ppf`` and ``support``, which
        broadcast against the variable's shape. A moment that does not exist is not finite.
        """

    @abstractmethod
    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        """Return independent exact draws, with ``size`` as each array's first axis."""

    @abstractmethod
    def log_density(self, values: Values) -> Array:
        """Return the normalised joint log density of each draw."""

    @abstractmethod
    def scores(self, values: Values) -> Scores:
        """Map draws to scores that are independent N(0, 1) if the draws are right.

        A draw outside the support has NaN among its scores.
        """

    def _coords(self, name: str) -> Sequence[Sequence[str] | None]:
        """Give the labels along each axis of a variable, or None for an axis that has none."""
        return [None] * len(self.variables[name])

    def _elements(self, name: str | None = None) -> list[Element]:
        """List the distinct scalars of one variable, or of all."""
        if name is None:
            return [element for each in self.variables for element in self._elements(each)]
        coords, elements = self._coords(name), []
        for position in np.ndindex(self.variables[name]):
            parts = [axis[i] if axis else str(i) for axis, i in zip(coords, position, strict=True)]
            label = f"{name}[{', '.join(parts)}]" if parts else name
            elements.append(Element(label, name, position))
        return elements

    def _marginal_scores(self, name: str, values: Array) -> Array:
        """Score each entry of a variable against its own marginal, keeping the shape."""
        return normal_scores(self.marginal(name), values)

    def _joint_groups(self) -> list[list[str]] | None:
        """List the sets of ``scores`` known to be independent, or give None if all of them are."""
        return None

    def _label(self, name: str, scores: Array) -> Scores:
        """Split scores that have the shape of a variable's draws into its named scalars."""
        return {element.label: element.of({name: scores}) for element in self._elements(name)}

    def _require_variable(self, name: str) -> None:
        if name not in self.variables:
            raise InputError(f"no variable is named {name!r}; there are {list(self.variables)}")


def normal_scores(distribution: Distribution, values: Array) -> Array:
    """Return Φ⁻¹(F(value)): NaN outside the support, and ±∞ where a tail underflows."""
    lowest, highest = distribution.support()
    inside = np.clip(values, np.nextafter(lowest, np.inf), np.nextafter(highest, -np.inf))
    # Where the density is infinite at a bound, right draws get rounded onto it. They are spread
    # over the probability that lies nearer to the bound than any other float.
    share = np.ones(np.shape(inside))
    share[inside != values] = np.random.default_rng(0).random(np.count_nonzero(inside != values))
    below = np.asarray(distribution.cdf(inside))
    scores = np.array(special.ndtri(below * share))
    if (far := (below > 1 - 1e-9) | (values == highest)).any():
        scores[far] = -special.ndtri((distribution.sf(inside) * share)[far])
    return np.where((values < lowest) | (values > highest), np.nan, scores)
