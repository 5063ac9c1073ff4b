"""Draws in any container: converted once, at the edge, and then read in one way."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from arviz_base import convert_to_datatree, ndarray_to_dataarray

from ..aliases import Array, Mask, Values
from ..errors import InputError
from ..targets.variables import Shape, Variables
from ..validation import as_floats
from .alignment import RUNS, aligned


class Draws(NamedTuple):
    """Labelled arrays by name. Unlike a ``DataTree``, it can hold any name, such as "m/s"."""

    posterior: Mapping[Hashable, xr.DataArray]
    sample_stats: Mapping[Hashable, xr.DataArray]


def as_draws(draws: Any, variables: Variables) -> Draws:
    """Convert what a user gave. Of a dictionary, only the entries in ``variables`` are read."""
    if isinstance(draws, Draws):
        return draws
    if not isinstance(draws, Mapping):
        raise InputError(
            "draws must be a DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}, "
            f"not {type(draws).__name__}"
        )
    if isinstance(draws, xr.DataTree) or hasattr(draws, "posterior"):
        tree = convert_to_datatree(draws)
        groups = {name: group.data_vars for name, group in tree.children.items()}
        # A column such as "weight" gives no weights if it is one of the variables.
        given = groups.get("sample_stats", {}).items()
        stats = {n: each for n, each in given if each.attrs.get("variable") not in variables}
        return Draws(groups.get("posterior", tree.data_vars), stats)
    if not variables.keys() & draws.keys():
        raise _lacking(next(iter(variables)), draws)
    return Draws({n: _labelled(draws[n], n, variables[n]) for n in variables if n in draws}, {})


def _labelled(values: Any, name: str, shape: Shape) -> xr.DataArray:
    if isinstance(values, xr.DataArray):
        return values
    array = _shaped(as_floats(values, f"variable {name!r}"), name, shape)
    return ndarray_to_dataarray(array, name, sample_dims=RUNS, check_conventions=False)


def as_arrays(draws: Draws, variables: Variables) -> dict[str, Array]:
    """Return each variable's draws as (chain, draw, ...), with labelled axes in its order."""
    available, arrays = draws.posterior, {}
    for name, shape in variables.items():
        if name not in available:
            raise _lacking(name, available)
        values = aligned(available[name], name, variables.axes(name))
        array = _shaped(as_floats(values, f"variable {name!r}"), name, shape)
        if len(bad := np.argwhere(~np.isfinite(array))):
            raise InputError(
                f"variable {name!r} has {len(bad)} NaN or infinite value(s), "
                f"the first in chain {bad[0][0]}, draw {bad[0][1]}"
            )
        arrays[name] = array
    sizes = {name: array.shape[:2] for name, array in arrays.items()}
    if len(set(sizes.values())) > 1:
        raise InputError(f"the variables differ in their numbers of chains and draws: {sizes}")
    return arrays


def flattened(arrays: Values) -> dict[str, Array]:
    """Put the chains end to end."""
    return {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}


def divergent(draws: Draws) -> Mask | None:
    """Mark the divergent transitions, if the draws record them."""
    marks = draws.sample_stats.get("diverging")
    return None if marks is None else marks.values > 0


def _lacking(name: str, available: Mapping[Any, Any]) -> InputError:
    return InputError(f"the draws lack the variable {name!r}; they have {list(available)}")


def _shaped(array: Array, name: str, shape: Shape) -> Array:
    one_number = np.prod(array.shape[2:]) == np.prod(shape) == 1
    if array.ndim < 2 or (array.shape[2:] != shape and not one_number):
        wanted = ", ".join([*RUNS, *map(str, shape)])
        raise InputError(f"variable {name!r} must have shape ({wanted}), not {array.shape}")
    if not array.size:
        raise InputError(f"variable {name!r} has no draws")
    return array.reshape(*array.shape[:2], *shape)
