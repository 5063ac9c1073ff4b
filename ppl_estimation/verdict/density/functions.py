"""A ``LogDensity`` as a target. Its draws say what it leaves unsaid."""

from typing import Any

import numpy as np

from ...targets.log_density import Density, FunctionDensity, LogDensity
from ...targets.variables import Variables
from ..draws import Draws, as_arrays, as_draws, axes_in, variables_in

_LARGEST_INTEGER = 2**23
"""Beyond this, every float32 is a whole number."""


def function_draws(function: LogDensity, draws: Any) -> Draws:
    """Convert draws of the function's variables, or of all if it names none."""
    return as_draws(draws, Variables(function.variables) if function.variables else None)


def function_density(function: LogDensity, draws: Draws) -> Density:
    """Take from the draws the labels of the variables, and which of them are discrete."""
    shapes = function.variables or variables_in(draws)
    variables, integers = Variables(shapes, axes_in(draws, shapes)), []
    for name, values in as_arrays(draws, variables).items():
        is_stuck = draws.posterior[name].dtype.kind == "f" and not np.ptp(values, axis=1).any()
        is_integer = (values == values.round()).all() and np.abs(values).max() < _LARGEST_INTEGER
        if is_integer and not is_stuck:
            integers.append(name)
    return FunctionDensity(function, variables, integers)
