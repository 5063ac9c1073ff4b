"""From what a user calls a closed form to a posterior over some of a model's variables."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ...errors import InputError
from ...targets.exact import ExactPosterior, independent_groups, variables_of
from ...targets.variables import Variables
from ..exact.marginals import Marginals
from .sampled import SampledForm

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


def as_stand_in(claimed: ExactPosterior) -> ExactPosterior | None:
    """Make a closed form that is the whole posterior a judge of draws, if it has normal scores."""
    if isinstance(claimed, Marginals):
        whole = claimed.as_whole()
        return None if claimed.unfit_to_judge or independent_groups(whole) is not None else whole
    return None if isinstance(claimed, SampledForm) else claimed
