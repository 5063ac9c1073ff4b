"""From what a user calls a closed form to a posterior over some of a model's variables."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...aliases import Array, Distribution, Seed, Values
from ...errors import InputError
from ...targets.exact import ExactPosterior, Scores, independent_groups, variables_of
from ...targets.log_density import FunctionDensity, LogDensity
from ...targets.variables import Variables
from ..density.reference import reference_from
from ..exact.adapters import Estimated
from ..exact.marginals import Marginals

Describe = Callable[[list[str]], Variables]
"""Gives the shapes and labels that a model has for some names, or refuses a name that it lacks."""


def as_claim(closed_form: Any, describe: Describe) -> ExactPosterior:
    """Check that a posterior, or a dictionary of distributions, has the model's own shapes."""
    if isinstance(closed_form, Mapping) and closed_form:
        try:
            claimed: ExactPosterior = Marginals(closed_form)
        except InputError as error:
            raise InputError(f"closed_form is not usable: {error}") from error
    elif isinstance(closed_form, ExactPosterior):
        claimed = closed_form
    else:
        raise InputError(
            "closed_form must be an exact posterior, a LogDensity or {name: distribution}, "
            f"not {closed_form!r:.60}"
        )
    stated, variables = variables_of(claimed), describe(list(claimed.variables))
    require_shapes(stated, variables)
    has_same_scalars = stated == variables and len(stated.elements()) == len(variables.elements())
    if isinstance(closed_form, Mapping) and has_same_scalars:
        return Marginals(closed_form, variables)
    return claimed


def require_shapes(stated: Mapping[str, tuple[int, ...]], variables: Variables) -> None:
    """Refuse other shapes than the model's. A scalar may be held as a vector of one."""
    for name, shape in stated.items():
        if shape != variables[name] and not math.prod(shape) == math.prod(variables[name]) == 1:
            raise InputError(f"closed_form gives {name!r} the shape {shape}, not {variables[name]}")


def as_exact_reference(claimed: ExactPosterior) -> ExactPosterior | None:
    """Make a closed form that is the whole posterior a judge of draws, if it has normal scores."""
    if isinstance(claimed, Marginals):
        whole = claimed.as_whole()
        return None if claimed.unfit_to_judge or independent_groups(whole) is not None else whole
    return None if isinstance(claimed, SampledForm) else claimed


class SampledForm(ExactPosterior):
    """A closed form that is only a function, made into a posterior by a reference run.

    Its density is the user's own, up to a constant. Its marginals have sampling error.
    """

    log_evidence = None

    def __init__(
        self, given: LogDensity, variables: Variables, starts: Values, seed: int | None
    ) -> None:
        integers = [name for name in variables if (starts[name] == starts[name].round()).all()]
        self._density = density = FunctionDensity(given, variables, integers)
        self.reference, points = reference_from(density, density.unconstrain(starts), seed)
        if not len(points):
            raise InputError("closed_form is -inf wherever the model's posterior was sampled")
        self._draws: Mapping[str, Array] = density.constrain(points)

    @property
    def variables(self) -> Variables:
        return self._density.variables

    def marginal(self, name: str) -> Distribution:
        self.variables.require(name)
        worth = 1e-9 if self.reference.doubts else self.reference.moments.centre_error.max() ** -2
        return Estimated(lambda: self._draws[name], self.variables[name], worth)

    def sample(self, size: int, seed: Seed = None) -> dict[str, Array]:
        count = len(next(iter(self._draws.values())))
        rows = np.random.default_rng(seed).choice(count, size, replace=size > count)
        return {name: each[rows] for name, each in self._draws.items()}

    def log_density(self, values: Values) -> Array:
        return self._density.of_values(values)

    def scores(self, values: Values) -> Scores:
        raise InputError("a LogDensity has no normal scores")
