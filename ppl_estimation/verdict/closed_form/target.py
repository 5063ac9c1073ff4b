"""What is known of a model's own posterior, from the surest source that there is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from ...aliases import Array, Values
from ...targets.exact import ExactPosterior
from ...targets.log_density import Density
from ..density.reference import modes_from, reference_from
from ..moments import Reference
from .quantiles import Quantiles, quantiles_of_derived, quantiles_of_sample, quantiles_of_variable

_ERROR_MARGIN = 10
"""A closed form may differ from the exact posterior by this many times its numerical error."""
_STARTS = 64
"""Enough prior draws for some to lie near each of a few modes, and few enough to be quick."""
_EXACT_DRAWS = 20_000
"""These know a mean to 0.007 sd, which is well within any useful tolerance."""


@dataclass(frozen=True)
class Target:
    """The model's density, its exact posterior if it has one, and else a reference run.

    Attributes
    ----------
    hints : values of some or all variables, from which a search or a run may start
    density_of_derived : gives the density of a closed form's variables, if some are deterministics
    """

    density: Density
    exact: ExactPosterior | None
    seed: int | None
    hints: Values
    density_of_derived: Callable[[ExactPosterior, Values], tuple[Values, Array] | None]

    @cached_property
    def starts(self) -> Array:
        """Points that the model suggests, and the same with the hints put in."""
        density = self.density
        points = density.dispersed(_STARTS, np.random.default_rng(self.seed or 0))
        hinted = {
            name: np.resize(each.astype(float), (_STARTS, *density.variables[name]))
            for name, each in self.hints.items()
            if name in density.variables
        }
        if hinted:
            rest = density.constrain(points) if len(points) else {}
            points = np.vstack([density.unconstrain(rest | hinted), points])
        return points

    @cached_property
    def modes(self) -> dict[str, Array]:
        """The model's local maxima, one of which a closed form may have overlooked."""
        return self.density.constrain(modes_from(self.density, self.starts, self.seed))

    @cached_property
    def _run(self) -> tuple[Reference, Array]:
        return reference_from(self.density, self.starts, self.seed)

    @property
    def doubts(self) -> list[str]:
        """Why the marginals cannot be relied on."""
        return [] if self.exact else self._run[0].doubts

    @property
    def error(self) -> float:
        """The error of the exact posterior's quantiles, in posterior sd."""
        return _ERROR_MARGIN * getattr(self.exact, "numerical_error", 0)

    def draws(self, names: Collection[str]) -> dict[str, Array]:
        """Return a sample of some variables or deterministics."""
        if self.exact:
            return {
                n: each for n, each in self.exact.sample(_EXACT_DRAWS, seed=0).items() if n in names
            }
        return self.density.named(names, self._run[1])

    def reference(self, values: Array) -> Reference:
        """Give columns made from ``draws`` the error with which those draws are known."""
        if self.exact:
            return Reference(values[None])
        run = self._run[0]
        errors = [np.full(values.shape[1], each.max()) for each in run.errors or ()]
        return Reference(values.reshape(4, -1, values.shape[1]), (errors[0], errors[1]))

    def quantiles(self, name: str, level: float) -> Quantiles:
        """Return a variable's quantiles. Chance takes one beyond its error at this level."""
        if self.exact:
            find = quantiles_of_variable if name in self.exact.variables else quantiles_of_derived
            return find(self.exact, name, self.error)
        values = self.draws([name])[name]
        reference = self.reference(values.reshape(len(values), -1))
        return quantiles_of_sample(reference, values.shape[1:], stats.norm.isf(level / 2))
