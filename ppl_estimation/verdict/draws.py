"""Draws in any container, as checked arrays of shape (chain, draw, ...)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..conjugate.protocol import ExactPosterior
from ..errors import InputError
from ..gaussian.arrays import Array, as_floats


def as_arrays(draws: Any, reference: ExactPosterior) -> dict[str, Array]:
    """Return the draws of each of the reference's variables, with labelled axes in its order."""
    posterior = group(draws, "posterior")
    posterior = draws if posterior is None else posterior
    available = getattr(posterior, "data_vars", posterior)
    if not isinstance(available, Mapping):
        raise InputError(
            "draws must be a DataTree, InferenceData, Dataset or {name: array (chain, draw, ...)}, "
            f"not {type(draws).__name__}"
        )
    arrays = {}
    for name, shape in reference.variables.items():
        if name not in available:
            raise InputError(f"the draws lack the variable {name!r}; they have {list(available)}")
        values = available[name]
        if hasattr(values, "dims"):
            values = _aligned(values, name, reference._coords(name))
        arrays[name] = _checked(as_floats(values, f"variable {name!r}"), name, shape)
    sizes = {name: array.shape[:2] for name, array in arrays.items()}
    if len(set(sizes.values())) > 1:
        raise InputError(f"the variables differ in their numbers of chains and draws: {sizes}")
    return arrays


def flattened(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Put the chains end to end."""
    return {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}


def count_divergences(draws: Any) -> int | None:
    """Count the divergent transitions, if the draws record them."""
    stats = group(draws, "sample_stats")
    if stats is None or "diverging" not in stats:
        return None
    return int(np.count_nonzero(stats["diverging"]))


def group(draws: Any, name: str) -> Any:
    """Return a group of a DataTree or an InferenceData, or None."""
    if hasattr(draws, "children"):
        return draws.children.get(name)
    return None if hasattr(draws, "data_vars") else getattr(draws, name, None)


def _aligned(values: Any, name: str, wanted: Sequence[Sequence[str] | None]) -> Any:
    """Order the axes, and the labels on each. Labels with nothing in common go by position."""
    if not {"chain", "draw"} <= set(values.dims):
        raise InputError(f"variable {name!r} needs dimensions chain and draw, not {values.dims}")
    values = values.transpose("chain", "draw", ...)
    for dim, labels in zip(values.dims[2:], wanted, strict=False):
        if not labels or dim not in values.coords:
            continue
        given = [str(label) for label in values[dim].values]
        if sorted(given) == sorted(labels) and len(set(given)) == len(given):
            values = values.isel({dim: [given.index(label) for label in labels]})
        elif given != list(labels) and values[dim].dtype.kind not in "iu" and {*given} & {*labels}:
            raise InputError(f"variable {name!r} is labelled {given}, not {list(labels)}")
    return values


def _checked(array: Array, name: str, shape: tuple[int, ...]) -> Array:
    one_number = np.prod(array.shape[2:]) == np.prod(shape) == 1
    if array.ndim < 2 or (array.shape[2:] != shape and not one_number):
        wanted = ", ".join(["chain", "draw", *map(str, shape)])
        raise InputError(f"variable {name!r} must have shape ({wanted}), not {array.shape}")
    if not array.size:
        raise InputError(f"variable {name!r} has no draws")
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(
            f"variable {name!r} has {len(bad)} NaN or infinite value(s), "
            f"the first in chain {bad[0][0]}, draw {bad[0][1]}"
        )
    return array.reshape(*array.shape[:2], *shape)
