"""A ``LogDensity`` as the subject of a check. Its draws say what it leaves unsaid."""

from collections.abc import Collection
from typing import Any, NoReturn

import numpy as np

from ...errors import InputError, NoExactPosterior
from ...targets.log_density import Density, FunctionDensity, LogDensity
from ...targets.variables import Variables
from ..draws import Draws, as_arrays, as_draws, axes_in, variables_in
from ..record import Finding

_NO_DRAWS = "a LogDensity is not sampled here; pass your sampler's draws"


class FunctionSubject:
    """All that a check asks of a function."""

    def __init__(self, model: LogDensity) -> None:
        self.model = model

    def read(self, draws: Any, also: Collection[str] = (), seed: int | None = None) -> Draws:
        shapes = self.model.variables
        return as_draws(draws, Variables(shapes) if shapes else None)

    def density(self, draws: Draws | None) -> Density:
        """Take from the draws the labels of the variables, and which of them are discrete."""
        if draws is None:
            raise InputError(_NO_DRAWS)
        shapes = self.model.variables or variables_in(draws)
        variables, integers = Variables(shapes, axes_in(draws, shapes)), []
        for name, values in as_arrays(draws, variables).items():
            is_stuck = draws.posterior[name].dtype.kind == "f" and not np.ptp(values, axis=1).any()
            if (values == values.round()).all() and np.abs(values).max() < 2**23 and not is_stuck:
                integers.append(name)
        return FunctionDensity(self.model, variables, integers)

    def claim(self, closed_form: Any) -> Any:
        return closed_form

    def describe(self, names: list[str]) -> Variables:
        if not (variables := Variables(self.model.variables)):
            raise InputError("to judge a closed form, give the LogDensity its variables")
        for name in names:
            variables.require(name)
        return variables.only(*names)

    def through_derived(self, claimed: Any, pool: Any) -> None:
        return None

    def exact(self, at_any_cost: bool) -> NoReturn:
        raise NoExactPosterior("a LogDensity has no exact posterior")

    def sample(self, draws: int, seed: int) -> NoReturn:
        raise InputError(_NO_DRAWS)

    def warnings(self) -> list[str]:
        return []

    def contradictions(self, seed: int | None) -> list[Finding]:
        return []

    def obstacle(self) -> None:
        return None
