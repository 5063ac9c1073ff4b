"""A user's model as functions of NumPy values."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode

from ..aliases import Array, Values
from ..targets.variables import Axis, Variables

INTERPRETED = Mode(linker="py", optimizer="fast_compile").including("stabilize")
"""Nothing is compiled, which is quickest for a function that is called a few hundred times."""


def model_variables(model: pm.Model, names: Iterable[str] | None = None) -> Variables:
    """Describe some variables or deterministics, or all the free variables."""
    names = [variable.name for variable in model.free_RVs] if names is None else list(names)
    values = model.replace_rvs_by_values([model[name] for name in names])
    arrays = pointwise(model.value_vars, values, INTERPRETED)(initial_point(model))
    shapes = {name: array.shape[1:] for name, array in zip(names, arrays, strict=True)}
    return Variables(shapes, axes_of(model))


def axes_of(model: pm.Model) -> dict[str, list[Axis]]:
    """Return the dimensions and coordinates of each variable that has any."""
    return {
        name: [Axis(dim, model.coords.get(dim)) for dim in dims]
        for name, dims in model.named_vars_to_dims.items()
    }


def initial_point(model: pm.Model) -> dict[str, Array]:
    """Return the sampler's starting values, as a single draw."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        return {name: value[None] for name, value in model.initial_point(0).items()}


def unconstrained(model: pm.Model) -> list[Any]:
    """Return each free variable on the sampler's scale. It is NaN outside its transform's range."""
    return [
        variable if transform is None else transform.forward(variable, *variable.owner.inputs)
        for variable in model.free_RVs
        for transform in [model.rvs_to_transforms.get(variable)]
    ]


def pointwise(
    inputs: Sequence[Any], outputs: Sequence[Any], mode: Any = None
) -> Callable[[Values], list[Array]]:
    """Make a function from draws of the inputs, by name, to the outputs at each draw."""
    function = pm.compile(inputs, list(outputs), mode=mode, on_unused_input="ignore")
    function.trust_input = True

    def evaluate(values: Values) -> list[Array]:
        columns = [np.ascontiguousarray(values[each.name], dtype=each.dtype) for each in inputs]
        with np.errstate(all="ignore"):
            rows = [
                function(*[column[index, ...] for column in columns])
                for index in range(len(columns[0]))
            ]
        return [np.array(output, dtype=float) for output in zip(*rows, strict=True)]

    return evaluate


def compile_for_nutpie(model: pm.Model, **options: Any) -> Any:
    """Compile a model with strict arithmetic, so that a seed fixes its draws.

    With fast math, freshly compiled code rounds differently from code read from the disk cache.
    """
    with pytensor.config.change_flags(numba__fastmath=False):
        return nutpie.compile_pymc_model(model, **options)
